//go:build interop

// Package lancetable checks whole tables against the official Lance SDK: each
// side reads and changes what the other made, and their commits race.
package lancetable

import (
	"testing"

	"github.com/pennondb/pennon/integration/internal/python"
	"github.com/pennondb/pennon/integration/internal/storetest"
	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/lance/store"
)

func must[T any](value T, err error) T { return storetest.Must(value, err) }

type sdk struct{ python.Script }

func startSDK(t *testing.T) sdk { return sdk{python.Start(t, "sdk.py")} }

// wantNoProblems calls a function that lists what it finds wrong.
func (s sdk) wantNoProblems(t *testing.T, call ...any) {
	t.Helper()
	var problems []string
	if s.Call(t, &problems, call...); problems == nil || len(problems) > 0 {
		t.Fatalf("the SDK's %s found %q", call[0], problems)
	}
}

// table is a dataset on disk.
type table struct {
	dir string
	store.Store
}

func tableAt(dir string) table { return table{dir, must(store.Open(dir, store.S3Config{}))} }

func (tb table) latest(t *testing.T) *lance.Dataset { return must(lance.Open(t.Context(), tb.Store)) }
