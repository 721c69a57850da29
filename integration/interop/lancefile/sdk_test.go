//go:build interop

// Package lancefile checks the Lance file formats against the official SDK, in
// both directions. sdk.py describes the files that the two sides exchange.
package lancefile

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/lance/store"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sdk runs sdk.py and returns what it prints.
func sdk(t testing.TB, args ...string) []byte {
	t.Helper()
	python := os.Getenv("PENNON_PYTHON")
	if python == "" {
		t.Fatal("set PENNON_PYTHON to a Python that has pylance, or run make interop")
	}
	var complaints bytes.Buffer
	command := exec.CommandContext(t.Context(), python, append([]string{"-B", "sdk.py"}, args...)...)
	command.Env, command.Stderr = append(os.Environ(), "LANCE_CPU_THREADS=2"), &complaints
	out, err := command.Output()
	if err != nil {
		t.Fatalf("sdk.py %v: %v\n%s", args, err, &complaints)
	}
	return out
}

// testCase is the folder of one table.
type testCase string

func listCases(t testing.TB, root string) (cases []testCase) {
	entries, err := os.ReadDir(root)
	check(t, err)
	if len(entries) == 0 {
		t.Fatal("the SDK generated no cases")
	}
	for _, entry := range entries {
		cases = append(cases, testCase(filepath.Join(root, entry.Name())))
	}
	return cases
}

func (c testCase) name() string            { return filepath.Base(string(c)) }
func (c testCase) path(name string) string { return filepath.Join(string(c), name) }

func (c testCase) format() string {
	format, _, _ := strings.Cut(c.name(), "-")
	return format
}

func (c testCase) store(t testing.TB, name string) store.Store {
	st, err := store.Open(c.path(name), store.S3Config{})
	check(t, err)
	return st
}

func (c testCase) open(t testing.TB, name string) *lance.Dataset {
	d, err := lance.Open(t.Context(), c.store(t, name))
	check(t, err)
	return d
}

// rows returns the rows to take. With one fragment, they are addresses too.
func (c testCase) rows(t testing.TB) (rows []uint64) {
	data, err := os.ReadFile(c.path("rows.json"))
	check(t, err)
	check(t, json.Unmarshal(data, &rows))
	return rows
}

func (c testCase) save(t testing.TB, name string, batches ...arrow.RecordBatch) {
	var out bytes.Buffer
	w := ipc.NewWriter(&out, ipc.WithSchema(batches[0].Schema()))
	for _, batch := range batches {
		check(t, w.Write(batch))
	}
	check(t, w.Close())
	check(t, os.WriteFile(c.path(name), out.Bytes(), 0o600))
}

// readTheirs saves a scan and a take of the SDK's dataset.
func (c testCase) readTheirs(t testing.TB) {
	d := c.open(t, "theirs.lance")
	var batches []arrow.RecordBatch
	// An odd size, so that batches start and end inside chunks.
	for batch, err := range d.Scan(t.Context(), lance.ScanOptions{BatchRows: int(d.Rows()/3 + 1)}) {
		check(t, err)
		batches = append(batches, batch)
	}
	c.save(t, "scan.arrow", batches...)
	taken, err := d.Take(t.Context(), c.rows(t), nil)
	check(t, err)
	c.save(t, "take.arrow", taken)
}

// writeOurs writes the case's data as a dataset, slicing each batch in two.
func (c testCase) writeOurs(t testing.TB) *lance.Dataset {
	data, err := os.ReadFile(c.path("want.arrow"))
	check(t, err)
	in, err := ipc.NewReader(bytes.NewReader(data))
	check(t, err)
	format := map[string]lance.Format{"2.1": lance.Format21, "2.2": lance.Format22}[c.format()]
	d, err := lance.Create(t.Context(), c.store(t, "ours.lance"), in.Schema(), lance.CreateOptions{Format: format})
	check(t, err)
	fragments, err := d.WriteFragments(t.Context(), func(yield func(arrow.RecordBatch, error) bool) {
		for in.Next() {
			batch := in.RecordBatch()
			if cut := batch.NumRows() / 3; !yield(batch.NewSlice(0, cut), nil) || !yield(batch.NewSlice(cut, batch.NumRows()), nil) {
				return
			}
		}
	}, lance.WriteOptions{})
	check(t, err)
	check(t, in.Err())
	d, err = d.Commit(t.Context(), lance.Change{Append: fragments})
	check(t, err)
	return d
}

// exchange has each side read what the other wrote, and the SDK compare it all with the source.
func exchange(t *testing.T, root string) {
	cases := listCases(t, root)
	for _, c := range cases {
		t.Run(c.name(), func(t *testing.T) {
			if c.readTheirs(t); c.format() != "2.0" {
				c.writeOurs(t)
			}
		})
	}
	if t.Failed() {
		return
	}
	var problems map[string][]string
	check(t, json.Unmarshal(sdk(t, "check", root), &problems))
	for _, c := range cases {
		if found, checked := problems[c.name()]; !checked || len(found) > 0 {
			t.Errorf("%s: checked %t, found %q", c.name(), checked, found)
		}
	}
}
