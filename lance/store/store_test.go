package store_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/pennondb/pennon/lance/store"
)

// The contract of both stores is checked in integration/lances3, which has an S3 server.

func TestOpen(t *testing.T) {
	s3 := store.S3Config{Endpoint: "http://127.0.0.1:9000", Region: "us-east-1", AccessKey: "a", SecretKey: "s"}
	for uri, want := range map[string]string{
		"s3://bucket/a/b/":  "s3://bucket/a/b",
		"file:///tmp/a%20b": "/tmp/a b",
		"/tmp/a%20b/":       "/tmp/a%20b",
		"":                  "",
		"gs://bucket/a":     "",
		"s3+ddb://bucket/a": "",
		"file://host/a":     "",
		"s3://":             "",
		"s3://bucket/../a":  "",
	} {
		st, err := store.Open(uri, s3)
		if refused := errors.Is(err, store.ErrInvalid); refused != (want == "") || (!refused && fmt.Sprint(st) != want) {
			t.Errorf("%q gave %v, %v; want %q", uri, st, err, want)
		}
	}
	for _, bad := range []store.S3Config{{}, {Endpoint: "ftp://127.0.0.1"}, {Endpoint: s3.Endpoint + "/path"}, {Endpoint: s3.Endpoint, AccessKey: "a"}} {
		if _, err := store.Open("s3://bucket", bad); !errors.Is(err, store.ErrInvalid) {
			t.Errorf("%+v gave %v", bad, err)
		}
	}
}

func TestLocalPutsSurviveThePruningOfTheirFolder(t *testing.T) {
	root := filepath.Join(t.TempDir(), "table")
	st, err := store.Open(root, store.S3Config{})
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for writer := range 3 {
		group.Go(func() {
			path := fmt.Sprint("a/b/", writer)
			for range 40 {
				if err := errors.Join(st.Put(t.Context(), path, func(io.Writer) error { return nil }), st.Delete(t.Context(), path)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	if left, err := os.ReadDir(filepath.Dir(root)); err != nil || len(left) > 0 {
		t.Errorf("want the root gone and its parent kept, not %v, %v", left, err)
	}
}
