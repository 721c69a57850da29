//go:build interop

// Package lancetable checks whole tables against the official Lance SDK: each
// side reads and changes what the other made, and their commits race.
package lancetable

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/pennondb/pennon/integration/internal/storetest"
	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/lance/store"
)

func must[T any](value T, err error) T { return storetest.Must(value, err) }

// sdk is a process that runs the functions of sdk.py, one at a time.
type sdk struct {
	requests *json.Encoder
	replies  *json.Decoder
}

func startSDK(t *testing.T) sdk {
	python := os.Getenv("PENNON_PYTHON")
	if python == "" {
		t.Fatal("set PENNON_PYTHON to a Python that has pylance, or run make interop")
	}
	var complaints bytes.Buffer
	command := exec.Command(python, "-B", "sdk.py")
	command.Env, command.Stderr = append(os.Environ(), "LANCE_CPU_THREADS=2"), &complaints
	in, out := must(command.StdinPipe()), must(command.StdoutPipe())
	storetest.Want(t, command.Start(), nil)
	t.Cleanup(func() {
		_ = in.Close()
		if err := command.Wait(); err != nil {
			t.Errorf("the SDK failed: %v\n%s", err, &complaints)
		}
	})
	return sdk{json.NewEncoder(in), json.NewDecoder(out)}
}

// try calls a function, and returns what it raised. A dead process is a panic.
func (s sdk) try(result any, call ...any) error {
	reply := struct {
		Result any
		Error  string
	}{Result: result}
	must(0, s.requests.Encode(call))
	if must(0, s.replies.Decode(&reply)); reply.Error != "" {
		return fmt.Errorf("the SDK's %s: %s", call[0], reply.Error)
	}
	return nil
}

func (s sdk) call(t *testing.T, result any, call ...any) {
	t.Helper()
	storetest.Want(t, s.try(result, call...), nil)
}

// wantNoProblems calls a function that lists what it finds wrong.
func (s sdk) wantNoProblems(t *testing.T, call ...any) {
	t.Helper()
	var problems []string
	if s.call(t, &problems, call...); problems == nil || len(problems) > 0 {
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
