//go:build unix

// Package lanceindex measures IVF_PQ builds and searches. It reports processor
// time, which a busy machine disturbs less than the clock's.
package lanceindex

import (
	"flag"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pennondb/pennon/integration/internal/fashion"
	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/lance/store"
)

var fashionDir = flag.String("fashion", fashion.Dir, "the folder of the Fashion-MNIST files")

func BenchmarkFashion(b *testing.B) {
	images, err := fashion.Pixels(*fashionDir, "train")
	check(b, err)
	queries, err := fashion.Pixels(*fashionDir, "t10k")
	check(b, err)
	d := write(b, fashion.Dim, 1, func() []float32 { return images })
	images = nil
	measure(b, d, lance.IndexSpec{Partitions: 128, SubVectors: 49}, slices.Collect(slices.Chunk(queries, fashion.Dim))[:300], 0.97)
}

// BenchmarkMillion has vectors that fill 16 of their 128 dimensions, but for noise.
func BenchmarkMillion(b *testing.B) {
	const dim, latent = 128, 16
	r, basis := rand.New(rand.NewPCG(1, 1)), make([]float32, latent*dim)
	for i := range basis {
		basis[i] = float32(r.NormFloat64())
	}
	draw := func(n int) []float32 {
		values := make([]float32, n*dim)
		for vector := range slices.Chunk(values, dim) {
			for direction := range slices.Chunk(basis, dim) {
				weight := float32(r.NormFloat64())
				for d, x := range direction {
					vector[d] += weight * x
				}
			}
			for d := range vector {
				vector[d] += r.Float32() - 0.5
			}
		}
		return values
	}
	d := write(b, dim, 50, func() []float32 { return draw(20_000) })
	measure(b, d, lance.IndexSpec{Partitions: 256, SubVectors: 16}, slices.Collect(slices.Chunk(draw(20), dim)), 0.7)
}

func write(b *testing.B, dim, batches int, next func() []float32) *lance.Dataset {
	st, err := store.Open(b.TempDir(), store.S3Config{})
	check(b, err)
	vector := arrow.FixedSizeListOf(int32(dim), arrow.PrimitiveTypes.Float32)
	d, err := lance.Create(b.Context(), st, arrow.NewSchema([]arrow.Field{{Name: "vector", Type: vector}}, nil), lance.CreateOptions{})
	check(b, err)
	fragments, err := d.WriteFragments(b.Context(), func(yield func(arrow.RecordBatch, error) bool) {
		for range batches {
			values := next()
			buffer, rows := memory.NewBufferBytes(arrow.Float32Traits.CastToBytes(values)), len(values)/dim
			items := array.NewData(vector.Elem(), len(values), []*memory.Buffer{nil, buffer}, nil, 0, 0)
			column := array.MakeFromData(array.NewData(vector, rows, []*memory.Buffer{nil}, []arrow.ArrayData{items}, 0, 0))
			if !yield(array.NewRecordBatch(d.Schema(), []arrow.Array{column}, int64(rows)), nil) {
				return
			}
		}
	}, lance.WriteOptions{})
	check(b, err)
	d, err = d.Commit(b.Context(), lance.Change{Append: fragments})
	check(b, err)
	return d
}

// measure times the build, and then warm searches on one goroutine.
func measure(b *testing.B, d *lance.Dataset, spec lance.IndexSpec, queries [][]float32, leastRecall float64) {
	spec.Name, spec.Column, spec.Type = "ann", "vector", lance.IVFPQ
	var built *lance.BuiltIndex
	var err error
	b.Run("build", func(b *testing.B) {
		start := processorTime(b)
		for b.Loop() {
			built, err = d.BuildIndex(b.Context(), spec)
			check(b, err)
		}
		b.ReportMetric((processorTime(b)-start).Seconds()/float64(b.N), "cpu-s/op")
	})
	b.Run("search", func(b *testing.B) {
		if built == nil {
			built, err = d.BuildIndex(b.Context(), spec)
			check(b, err)
		}
		indexed, err := d.Commit(b.Context(), lance.Change{AddIndex: built})
		check(b, err)
		search := func(vector []float32, exact bool) []lance.Neighbor {
			found, err := indexed.Search(b.Context(), lance.Query{Column: "vector", Vector: vector, K: 10, Probes: 8, RefineFactor: 5, Exact: exact})
			check(b, err)
			return found
		}
		recall := 0.0
		for _, vector := range queries {
			truth := search(vector, true)
			for _, n := range search(vector, false) {
				if slices.Contains(truth, n) {
					recall += 1 / float64(len(truth)*len(queries))
				}
			}
		}
		if recall < leastRecall {
			b.Errorf("recall@10 is %.4f, below %v", recall, leastRecall)
		}
		b.ReportAllocs()
		start := processorTime(b)
		for i := 0; b.Loop(); i++ {
			search(queries[i%len(queries)], false)
		}
		b.ReportMetric(float64(b.N)/(processorTime(b)-start).Seconds(), "queries/cpu-s")
		b.ReportMetric(recall, "recall@10")
	})
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func check(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}
