package lance_test

import (
	"archive/zip"
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/lance/store"
)

// orPanic unwraps a result that a test has no reason to doubt.
func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func storeAt(dir string) store.Store { return orPanic(store.Open(dir, store.S3Config{})) }

// sdkTables unpacks a folder of what testdata/tables/generate.py made.
func sdkTables(t testing.TB, folder string) string {
	archive := orPanic(zip.OpenReader("testdata/tables/tables.zip"))
	defer archive.Close()
	dir := t.TempDir()
	wantError(t, os.CopyFS(dir, orPanic(fs.Sub(archive, folder))), nil)
	return dir
}

var idSchema = arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64}}, nil)

func idBatch(ids ...int64) arrow.RecordBatch {
	builder := array.NewInt64Builder(memory.DefaultAllocator)
	builder.AppendValues(ids, nil)
	return array.NewRecordBatch(idSchema, []arrow.Array{builder.NewArray()}, int64(len(ids)))
}

func batchesOf(batches ...arrow.RecordBatch) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for _, batch := range batches {
			if !yield(batch, nil) {
				return
			}
		}
	}
}

func newIDTable(t *testing.T, st store.Store) *lance.Dataset {
	return orPanic(lance.Create(t.Context(), st, idSchema, lance.CreateOptions{}))
}

// idChange writes one fragment, and returns the change that appends it.
func idChange(t *testing.T, d *lance.Dataset, ids ...int64) lance.Change {
	return lance.Change{Append: orPanic(d.WriteFragments(t.Context(), batchesOf(idBatch(ids...)), lance.WriteOptions{}))}
}

func appendIDs(t *testing.T, d *lance.Dataset, ids ...int64) *lance.Dataset {
	return orPanic(d.Commit(t.Context(), idChange(t, d, ids...)))
}

func scanIDs(t *testing.T, d *lance.Dataset) (ids []int64) {
	t.Helper()
	for batch, err := range d.Scan(t.Context(), lance.ScanOptions{Columns: []string{"id"}}) {
		wantError(t, err, nil)
		ids = append(ids, batch.Column(0).(*array.Int64).Int64Values()...)
	}
	return ids
}

// wantIDs checks the latest version, through a fresh handle with an empty cache.
func wantIDs(t *testing.T, st store.Store, want ...int64) {
	t.Helper()
	if got := scanIDs(t, orPanic(lance.Open(t.Context(), st))); !slices.Equal(got, want) {
		t.Fatalf("the table holds %v, want %v", got, want)
	}
}

func storedPaths(t *testing.T, st store.Store, dir string) (paths []string) {
	for object, err := range st.List(t.Context(), dir) {
		wantError(t, err, nil)
		paths = append(paths, object.Path)
	}
	return paths
}

// hookedStore lets a test stand between a dataset and its store.
type hookedStore struct {
	store.Store
	putIfAbsent func(path string, put func() error) error
	delete      func(path string) error
}

func (h *hookedStore) PutIfAbsent(ctx context.Context, path string, data []byte) error {
	put := func() error { return h.Store.PutIfAbsent(context.WithoutCancel(ctx), path, data) }
	if h.putIfAbsent == nil {
		return put()
	}
	return h.putIfAbsent(path, put)
}

func (h *hookedStore) Delete(ctx context.Context, path string) error {
	if h.delete != nil {
		if err := h.delete(path); err != nil {
			return err
		}
	}
	return h.Store.Delete(ctx, path)
}

// aroundPut wraps one put-if-absent, after letting skip of them pass.
func (h *hookedStore) aroundPut(skip int, hook func(put func() error) error) {
	h.putIfAbsent = func(_ string, put func() error) error {
		if skip--; skip != -1 {
			return put()
		}
		return hook(put)
	}
}

// rivals returns two handles of one new table, the first behind hooks.
func rivals(t *testing.T) (hooks *hookedStore, ours, theirs *lance.Dataset) {
	hooks = &hookedStore{Store: storeAt(t.TempDir())}
	ours = newIDTable(t, hooks)
	return hooks, ours, orPanic(lance.Open(t.Context(), hooks.Store))
}
