package lance_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pennondb/pennon/lance"
)

var (
	searchMetrics = []lance.Metric{lance.L2, lance.Cosine, lance.Dot}
	annSpec       = lance.IndexSpec{Name: "ann", Column: "vector", Type: lance.IVFPQ}
)

func vectorBed(t *testing.T, vectors [][]float32, metric lance.Metric, partitions int) *indexBed {
	b := newIndexBed(t, vectorSchema(int32(len(vectors[0])), arrow.PrimitiveTypes.Float32), lance.CreateOptions{})
	b.appendVectors(vectors)
	spec := annSpec
	spec.Metric, spec.Partitions = metric, partitions
	b.build(spec)
	return b
}

func textbookDistance(metric lance.Metric, a, b []float32) float64 {
	var ab, aa, bb, squared float64
	for i := range a {
		x, y := float64(a[i]), float64(b[i])
		ab, aa, bb, squared = ab+x*y, aa+x*x, bb+y*y, squared+(x-y)*(x-y)
	}
	return map[lance.Metric]float64{lance.L2: squared, lance.Dot: 1 - ab, lance.Cosine: 1 - ab/math.Sqrt(aa*bb)}[metric]
}

func TestSearchAgreesWithTheTextbook(t *testing.T) {
	vectors := normalVectors(1, 900, 13)
	for _, metric := range searchMetrics {
		b := vectorBed(t, vectors[:600], metric, 6)
		b.appendVectors(vectors[600:])
		for _, query := range normalVectors(2, 10, 13) {
			order := make([]int, len(vectors))
			for i := range order {
				order[i] = i
			}
			slices.SortFunc(order, func(i, j int) int {
				return cmp.Compare(textbookDistance(metric, query, vectors[i]), textbookDistance(metric, query, vectors[j]))
			})
			for _, exact := range []bool{false, true} {
				found := b.search(lance.Query{Vector: query, K: 7, Exact: exact})
				for rank, row := range order[:7] {
					n, want := found[rank], textbookDistance(metric, query, vectors[row])
					if n.Address != uint64(row/600)<<32|uint64(row%600) || math.Abs(float64(n.Distance)-want) > 1e-4 {
						t.Fatalf("%s, exact %v: rank %d is %+v, want row %d at %v", metric, exact, rank, n, row, want)
					}
				}
			}
		}
	}
}

func TestSearchFarFromTheOrigin(t *testing.T) {
	vectors := normalVectors(1, 2020, 8)
	for _, vector := range vectors {
		for d := range vector {
			vector[d] += 1e4
		}
	}
	b := vectorBed(t, vectors[20:], lance.L2, 8)
	if recall := b.recall(lance.Query{K: 10, Probes: 5, RefineFactor: 2}, vectors[:20]); recall < 0.95 {
		t.Errorf("recall is %v", recall)
	}
}

func TestSearchPassesOverVectorsWithoutADistance(t *testing.T) {
	inf := float32(math.Inf(1))
	vectors := append(normalVectors(1, 300, 2), nil, []float32{inf - inf, 1}, []float32{1, -inf}, []float32{0, 0},
		[]float32{3e25, 3e25}, []float32{1e-30, -1e-30})
	vectors = append(vectors, slices.Repeat([][]float32{{1, 2}}, 300)...)
	for metric, absent := range map[lance.Metric][]uint64{
		lance.L2: {300, 301, 302, 304}, lance.Cosine: {300, 301, 302, 303}, lance.Dot: {300, 301, 302},
	} {
		b := vectorBed(t, vectors, metric, 8)
		q := lance.Query{Vector: []float32{1, 2}, K: 1000}
		found := b.search(q)
		if q.Exact = true; !slices.Equal(found, b.search(q)) || len(found) != len(vectors)-len(absent) {
			t.Errorf("%s: the index finds %d rows and a scan %d", metric, len(found), len(b.search(q)))
		}
		if i := slices.IndexFunc(found, func(n lance.Neighbor) bool { return slices.Contains(absent, n.Address) }); i >= 0 {
			t.Errorf("%s: found %+v", metric, found[i])
		}
		if recall := b.recall(lance.Query{K: 5}, vectors[:20]); recall < 0.95 {
			t.Errorf("%s: recall is %v", metric, recall)
		}
	}
}

func TestTinyAndUniformTablesGetAWorkingIndex(t *testing.T) {
	for _, vectors := range [][][]float32{
		normalVectors(1, 1, 1), normalVectors(1, 2, 4), normalVectors(1, 255, 4), slices.Repeat([][]float32{{3, 4}}, 500),
	} {
		for _, metric := range searchMetrics {
			b := vectorBed(t, vectors, metric, 64)
			index := b.indexes()[0]
			if recall := b.recall(lance.Query{K: 3, Probes: 64}, vectors[:1]); recall != 1 || index.Partitions != min(64, len(vectors)) {
				t.Errorf("%d rows: recall %v with %+v", len(vectors), recall, index)
			}
		}
	}
}

func TestSelectiveSearchStillReturnsK(t *testing.T) {
	vectors := normalVectors(1, 4000, 8)
	b := vectorBed(t, vectors, lance.L2, 64)
	for name, allow := range map[string]func(uint64) bool{
		"twelve rows": func(address uint64) bool { return address%333 == 7 },
		"a tenth":     func(address uint64) bool { return address%10 == 0 },
		"one side":    func(address uint64) bool { return vectors[address][0] > 1 },
	} {
		q := lance.Query{K: 10, Probes: 2, RefineFactor: 2, Allow: allow}
		if recall := b.recall(q, normalVectors(2, 20, 8)); recall < 0.85 {
			t.Errorf("%s: recall is %v", name, recall)
		}
		q.Vector = vectors[0]
		if found := b.search(q); len(found) != 10 || slices.ContainsFunc(found, func(n lance.Neighbor) bool { return !allow(n.Address) }) {
			t.Errorf("%s: found %v", name, found)
		}
	}
}

func TestSearchKeepsToItsFragments(t *testing.T) {
	b := vectorBed(t, normalVectors(1, 500, 4), lance.L2, 8)
	b.appendVectors(normalVectors(2, 3, 4))
	b.build(annSpec)
	b.appendVectors(normalVectors(3, 2, 4))
	for _, c := range []struct {
		fragments []uint32
		rows      int
	}{{[]uint32{}, 0}, {[]uint32{1}, 3}, {[]uint32{2, 1, 2}, 5}, {nil, 9}} {
		if found := b.search(lance.Query{Vector: make([]float32, 4), K: 9, Probes: 1, Fragments: c.fragments}); len(found) != c.rows {
			t.Errorf("fragments %v: found %v", c.fragments, found)
		}
	}
}

func TestConcurrentSearchesShareTheirReads(t *testing.T) {
	b := vectorBed(t, normalVectors(1, 3000, 16), lance.L2, 32)
	q := lance.Query{Column: "vector", Vector: make([]float32, 16), K: 10, Probes: 4}
	b.reopen()
	want := b.search(q)
	alone := b.disk.indexReads.Load() + b.disk.dataReads.Load()
	if b.disk.indexReads.Load() == 0 || alone > 20 {
		t.Errorf("a cold search made %d reads of the index and %d of the data", b.disk.indexReads.Load(), b.disk.dataReads.Load())
	}
	b.reopen()
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if got, err := b.Search(t.Context(), q); err != nil || !slices.Equal(got, want) {
				t.Errorf("found %v, error %v", got, err)
			}
		})
	}
	wg.Wait()
	b.advance(b.Commit(t.Context(), lance.Change{SetMetadata: map[string]string{"next": "version"}}))
	b.search(q)
	if reads := b.disk.indexReads.Load() + b.disk.dataReads.Load(); reads != alone {
		t.Errorf("nine searches made %d reads, and one made %d", reads, alone)
	}
}

func TestSearchWithAnotherMetricScans(t *testing.T) {
	b := vectorBed(t, normalVectors(1, 2000, 8), lance.L2, 64)
	if recall := b.recall(lance.Query{K: 10, Metric: lance.Dot, Probes: 1, RefineFactor: 1}, normalVectors(2, 5, 8)); recall != 1 {
		t.Errorf("recall is %v", recall)
	}
}

func TestSearchRefusesBadQueries(t *testing.T) {
	b, good := sdkIndexBed(t, "plain"), normalVectors(1, 1, 8)[0]
	for name, q := range map[string]lance.Query{
		"no column":       {Column: "none", Vector: good, K: 1},
		"not a vector":    {Column: "id", Vector: good, K: 1},
		"short":           {Column: "single", Vector: good[1:], K: 1},
		"not finite":      {Column: "single", Vector: append(good[1:], float32(math.NaN())), K: 1},
		"zero for cosine": {Column: "half", Vector: make([]float32, 8), K: 1},
		"no K":            {Column: "single", Vector: good},
		"negative probes": {Column: "single", Vector: good, K: 1, Probes: -1},
		"unknown metric":  {Column: "single", Vector: good, K: 1, Metric: "manhattan"},
	} {
		if _, err := b.Search(t.Context(), q); !errors.Is(err, lance.ErrInvalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := b.Search(t.Context(), lance.Query{Column: "single", Vector: good, K: 1, Fragments: []uint32{99}}); !errors.Is(err, lance.ErrNotFound) {
		t.Errorf("a missing fragment: %v", err)
	}
	greedy := lance.Query{Column: "single", Vector: good, K: math.MaxInt, Probes: math.MaxInt, RefineFactor: math.MaxInt}
	if found := b.search(greedy); int64(len(found)) != b.Rows() {
		t.Errorf("found %d of %d rows", len(found), b.Rows())
	}
}

func TestDistancesOfASlicedArray(t *testing.T) {
	for _, element := range []arrow.DataType{arrow.FixedWidthTypes.Float16, arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64} {
		whole := vectorArray(arrow.FixedSizeListOf(2, element), [][]float32{{9, 9}, {0, 2}, nil, {-3, 0}, {0, 0}})
		vectors, got := array.NewSlice(whole, 1, 5).(*array.FixedSizeList), make([]float32, 4)
		for metric, want := range map[lance.Metric]string{lance.L2: "[5 NaN 16 1]", lance.Cosine: "[1 NaN 2 NaN]", lance.Dot: "[1 NaN 4 1]"} {
			if err := lance.Distances(metric, []float32{1, 0}, vectors, got); err != nil || fmt.Sprint(got) != want {
				t.Errorf("%s of %s: %v, want %s; error %v", metric, element, got, want, err)
			}
		}
		if err := lance.Distances(lance.L2, []float32{1, 0}, vectors, got[:3]); !errors.Is(err, lance.ErrInvalid) {
			t.Errorf("too little room: %v", err)
		}
	}
}
