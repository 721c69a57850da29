package file

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/pennondb/pennon/lance/internal/field"
)

// must unwraps a result that a test has no reason to doubt.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// wantError checks the kind of err, and that its text has a name in it.
func wantError(t *testing.T, err, kind error, naming string) {
	t.Helper()
	if !errors.Is(err, kind) || err != nil && !strings.Contains(err.Error(), naming) {
		t.Fatalf("got error %v, want %v naming %q", err, kind, naming)
	}
}

// fixtures holds what testdata/generate.py had the SDK write.
var fixtures = sync.OnceValue(func() fs.FS {
	data := must(os.ReadFile("testdata/files.zip"))
	return must(zip.NewReader(bytes.NewReader(data), int64(len(data))))
})

// fixture is a file's name, less its extension.
type fixture string

func allFixtures() (all []fixture) {
	for _, name := range must(fs.Glob(fixtures(), "*.lance")) {
		all = append(all, fixture(strings.TrimSuffix(name, ".lance")))
	}
	return all
}

func (f fixture) source() *memoryFile {
	return &memoryFile{data: must(fs.ReadFile(fixtures(), string(f)+".lance")), sidecars: string(f)}
}

// rows returns what the SDK was given to write.
func (f fixture) rows() arrow.RecordBatch {
	return must(must(ipc.NewReader(bytes.NewReader(must(fs.ReadFile(fixtures(), string(f)+".arrow"))))).Read())
}

// memoryFile is a Source that counts what is asked of it.
type memoryFile struct {
	data            []byte
	sidecars        string
	local           bool
	failure         error
	requests, bytes atomic.Int64
}

func (m *memoryFile) Local() bool { return m.local }

func (m *memoryFile) ReadAt(_ context.Context, off int64, n int) ([]byte, error) {
	m.requests.Add(1)
	m.bytes.Add(int64(n))
	return m.data[off : off+int64(n) : off+int64(n)], m.failure
}

func (m *memoryFile) Sidecar(_ context.Context, name string) (Source, int64, error) {
	data, err := fs.ReadFile(fixtures(), path.Join(m.sidecars, name))
	return &memoryFile{data: data}, int64(len(data)), err
}

func (m *memoryFile) open() (*Reader, error) {
	return Open(context.Background(), m, int64(len(m.data)))
}

func newWriterFor(out *bytes.Buffer, schema *arrow.Schema, v Version) (*Writer, error) {
	convert := field.FromArrow
	if v == V2_2 {
		convert = field.FromArrowBlobV2
	}
	return NewWriter(out, must(convert(schema, 0)), v)
}

func written(t *testing.T, v Version, batches ...arrow.RecordBatch) *memoryFile {
	t.Helper()
	var out bytes.Buffer
	w := must(newWriterFor(&out, batches[0].Schema(), v))
	for _, batch := range batches {
		wantError(t, w.Write(batch), nil, "")
	}
	if summary := must(w.Close()); summary.Size != int64(out.Len()) {
		t.Fatalf("a file of %d bytes is summed up as %+v", out.Len(), summary)
	}
	return &memoryFile{data: out.Bytes()}
}

// wantRanges checks some rows of every column.
func wantRanges(t *testing.T, r *Reader, want arrow.RecordBatch, ranges ...Range) {
	t.Helper()
	for i, root := range must(field.Tree(r.Fields())) {
		got, err := r.Read(t.Context(), root.Id, ranges)
		wantError(t, err, nil, "")
		var at int64
		for _, rows := range ranges {
			if !sameValues(array.NewSlice(got, at, at+rows.Len()), array.NewSlice(want.Column(i), rows.Start, rows.End)) {
				t.Fatalf("%s differs in rows %v of %v", root.Name, rows, ranges)
			}
			at += rows.Len()
		}
		if int64(got.Len()) != at {
			t.Fatalf("%s has %d values for the rows %v", root.Name, got.Len(), ranges)
		}
	}
}

// sameValues forgives how dictionaries number their values, and what lies under a null struct.
func sameValues(got, want arrow.Array) bool {
	return array.Equal(got, want) ||
		arrow.TypeEqual(got.DataType(), want.DataType()) && bytes.Equal(must(got.MarshalJSON()), must(want.MarshalJSON()))
}

// wantRows checks a whole file, then none of it, then seeded stretches of it.
func wantRows(t *testing.T, r *Reader, want arrow.RecordBatch) {
	t.Helper()
	rows := want.NumRows()
	if r.Rows() != rows {
		t.Fatalf("the file has %d rows, want %d", r.Rows(), rows)
	}
	wantRanges(t, r, want, Range{End: rows})
	wantRanges(t, r, want)
	rng := rand.New(rand.NewPCG(1, uint64(rows)))
	for round := range int64(6) {
		var ranges []Range
		for at := rng.Int64N(rows); at < rows; at += rng.Int64N(rows/4 + 2) {
			end := min(at+1+rng.Int64N(round*rows/16+1), rows)
			ranges, at = append(ranges, Range{Start: at, End: end}), end
		}
		wantRanges(t, r, want, ranges...)
	}
}
