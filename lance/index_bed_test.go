package lance_test

import (
	"cmp"
	"context"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/float16"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/lance/store"
)

// indexBed is a dataset under test, whose storage is watched.
type indexBed struct {
	testing.TB
	*lance.Dataset
	disk *indexDisk
}

// indexDisk counts reads, and lets a test see or fail each read and write.
type indexDisk struct {
	store.Store
	dataReads, indexReads atomic.Int64
	before                func(path string) error
}

func (s *indexDisk) ReadAt(ctx context.Context, path string, off int64, n int) ([]byte, error) {
	if strings.HasPrefix(path, "_indices/") {
		s.indexReads.Add(1)
	} else {
		s.dataReads.Add(1)
	}
	if err := s.before(path); err != nil {
		return nil, err
	}
	return s.Store.ReadAt(ctx, path, off, n)
}

// Put fails after storing, as when a reply is lost.
func (s *indexDisk) Put(ctx context.Context, path string, write func(io.Writer) error) error {
	return cmp.Or(s.Store.Put(ctx, path, write), s.before(path))
}

func indexBedAt(t testing.TB, dir string) *indexBed {
	st, err := store.Open(dir, store.S3Config{})
	b := &indexBed{TB: t, disk: &indexDisk{Store: st, before: func(string) error { return nil }}}
	b.check(err)
	return b
}

func newIndexBed(t testing.TB, schema *arrow.Schema, opts lance.CreateOptions) *indexBed {
	b := indexBedAt(t, t.TempDir())
	b.advance(lance.Create(t.Context(), b.disk, schema, opts))
	return b
}

// sdkIndexBed opens a copy of a dataset that testdata/indexes/generate.py wrote.
func sdkIndexBed(t testing.TB, name string) *indexBed {
	dir := t.TempDir()
	b := indexBedAt(t, dir)
	b.check(os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "indexes", name+".lance"))))
	b.reopen()
	return b
}

func (b *indexBed) check(err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}

func (b *indexBed) advance(d *lance.Dataset, err error) {
	b.Helper()
	b.check(err)
	b.Dataset = d
}

// reopen empties the cache and zeroes the counts.
func (b *indexBed) reopen() {
	b.advance(lance.Open(b.Context(), b.disk))
	b.disk.dataReads.Store(0)
	b.disk.indexReads.Store(0)
}

func (b *indexBed) append(column arrow.Array) {
	batch := array.NewRecordBatch(b.Schema(), []arrow.Array{column}, int64(column.Len()))
	fragments, err := b.WriteFragments(b.Context(), func(yield func(arrow.RecordBatch, error) bool) { yield(batch, nil) }, lance.WriteOptions{})
	b.check(err)
	b.advance(b.Commit(b.Context(), lance.Change{Append: fragments}))
}

func (b *indexBed) appendVectors(vectors [][]float32) {
	b.append(vectorArray(b.Schema().Field(0).Type, vectors))
}

func (b *indexBed) build(spec lance.IndexSpec) {
	b.Helper()
	built, err := b.BuildIndex(b.Context(), spec)
	b.check(err)
	b.advance(b.Commit(b.Context(), lance.Change{AddIndex: built}))
}

func (b *indexBed) extend(name string) {
	b.Helper()
	built, err := b.ExtendIndex(b.Context(), name, lance.ExtendOptions{})
	b.check(err)
	b.advance(b.Commit(b.Context(), lance.Change{AddIndex: built}))
}

func (b *indexBed) indexes() []lance.Index {
	b.Helper()
	indexes, err := b.Indexes(b.Context())
	b.check(err)
	return indexes
}

func (b *indexBed) indexFiles() (paths []string) {
	for object, err := range b.disk.List(b.Context(), "_indices") {
		b.check(err)
		paths = append(paths, object.Path)
	}
	return paths
}

func (b *indexBed) search(q lance.Query) []lance.Neighbor {
	q.Column = cmp.Or(q.Column, "vector")
	found, err := b.Search(b.Context(), q)
	b.check(err)
	return found
}

func (b *indexBed) lookup(f lance.Filter) []uint64 {
	b.Helper()
	found, err := b.Lookup(b.Context(), f)
	b.check(err)
	return found
}

// recall is the share of the exact answers that a query finds.
func (b *indexBed) recall(q lance.Query, vectors [][]float32) float64 {
	hits, total := 0, 0
	for _, q.Vector = range vectors {
		found, exact := b.search(q), q
		exact.Exact = true
		for _, n := range b.search(exact) {
			if total++; slices.Contains(found, n) {
				hits++
			}
		}
	}
	return float64(hits) / float64(total)
}

func vectorSchema(dim int32, element arrow.DataType) *arrow.Schema {
	return arrow.NewSchema([]arrow.Field{{Name: "vector", Type: arrow.FixedSizeListOf(dim, element), Nullable: true}}, nil)
}

// vectorArray makes a nil vector null.
func vectorArray(t arrow.DataType, vectors [][]float32) *array.FixedSizeList {
	list := array.NewBuilder(memory.DefaultAllocator, t).(*array.FixedSizeListBuilder)
	for _, vector := range vectors {
		if vector == nil {
			list.AppendNull()
			continue
		}
		list.Append(true)
		for _, x := range vector {
			switch items := list.ValueBuilder().(type) {
			case *array.Float16Builder:
				items.Append(float16.New(x))
			case *array.Float32Builder:
				items.Append(x)
			case *array.Float64Builder:
				items.Append(float64(x))
			}
		}
	}
	return list.NewListArray()
}

func normalVectors(seed uint64, n, dim int) [][]float32 {
	r, values := rand.New(rand.NewPCG(seed, 0)), make([]float32, n*dim)
	for i := range values {
		values[i] = float32(r.NormFloat64())
	}
	return slices.Collect(slices.Chunk(values, dim))
}
