package scan

import (
	"cmp"
	"math"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pennondb/pennon/internal/batch"
	"github.com/pennondb/pennon/internal/schema"
	"github.com/pennondb/pennon/lance"
)

func (r *run) search(from source, write batch.Write) error {
	if dataset, ok := from.(*fragments); ok {
		return dataset.nearest(write)
	}
	column := r.columns[r.Search.Column]
	best := &ranking[float32]{run: r, limit: int(r.Search.TopK), compare: cmp.Compare[float32]}
	err := batch.Drain(from.rows(r.Search.Filter, union(schema.Schema{column}, r.selected())), func(b arrow.RecordBatch) error {
		distances := make([]float32, b.NumRows())
		vectors, _ := b.Column(0).(*array.FixedSizeList)
		if err := lance.Distances(cmp.Or(lance.Metric(r.Search.Metric), lance.L2), r.Search.Vector, vectors, distances); err != nil {
			return err
		}
		return best.add(b, func(row int) (float32, bool) { return distances[row], !math.IsNaN(float64(distances[row])) })
	})
	if err == nil {
		err = best.settle()
	}
	if err != nil || len(best.keys) == 0 {
		return err
	}
	return write(withDistances(best.batches[0], best.keys))
}

func (s *fragments) nearest(write batch.Write) error {
	search := s.Search
	query := lance.Query{
		Column: s.columns[search.Column].Name, Vector: search.Vector, K: int(search.TopK), Metric: cmp.Or(lance.Metric(search.Metric), lance.L2),
		Probes: int(search.Probes), RefineFactor: int(search.RefineFactor), Exact: search.Exact, Fragments: s.ids,
	}
	if !s.dataset.Schema().HasField(query.Column) {
		return nil
	}
	if search.Filter != nil {
		allowed, err := s.allowed()
		if err != nil {
			return err
		}
		query.Allow = allowed.Contains
	}
	neighbors, err := s.dataset.Search(s.ctx, query)
	if err != nil || len(neighbors) == 0 {
		return err
	}
	addresses, distances := make([]uint64, len(neighbors)), make([]float32, len(neighbors))
	for i, neighbor := range neighbors {
		addresses[i], distances[i] = neighbor.Address, neighbor.Distance
	}
	rows, err := s.dataset.Take(s.ctx, addresses, s.stored(union(s.selected())))
	if err != nil {
		return err
	}
	return write(withDistances(s.pick(rows), distances))
}

func (s *fragments) allowed() (*roaring64.Bitmap, error) {
	f, err := s.newFilter(s.Search.Filter)
	if err != nil {
		return nil, err
	}
	lookup, err := s.indexed(f)
	if err != nil {
		return nil, err
	}
	allowed := roaring64.New()
	return allowed, s.matches(f, lookup, func(addresses []uint64) error {
		allowed.AddMany(addresses)
		return nil
	})
}

func withDistances(rows arrow.RecordBatch, distances []float32) arrow.RecordBatch {
	column := array.NewFloat32Builder(memory.DefaultAllocator)
	column.AppendValues(distances, nil)
	return batch.With(rows, "_distance", column.NewArray())
}
