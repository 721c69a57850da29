package scan

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pennondb/pennon/internal/batch"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/schema"
	"github.com/pennondb/pennon/internal/sqlexpr"
	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/rpc"
)

const distanceColumn = "_distance"

// search finds the rows of one split that are nearest to a vector.
type search struct {
	*pb.Search
	column schema.Column
	output schema.Schema
	filter *sqlexpr.Expr // nil passes every row
}

func newSearch(request *pb.Search, columns, output schema.Schema) (*search, error) {
	s := &search{Search: request, column: columns[request.Column], output: output}
	if request.Filter != "" {
		var err error
		if s.filter, err = sqlexpr.Compile(request.Filter, columns); err != nil {
			return nil, rpc.Errorf(rpc.Invalid, "filter: %v", err)
		}
	}
	return s, nil
}

// inRows searches exactly, holding the nearest rows so far and one batch.
func (s *search) inRows(ctx context.Context, rows batch.Seq) (arrow.RecordBatch, error) {
	want := s.output.Arrow()
	best, distances := schema.NewBuilder(s.output).Flush(), []float32(nil)
	for b, err := range rows {
		if err != nil {
			return nil, err
		}
		found, err := s.distances(ctx, b)
		if err != nil {
			return nil, err
		}
		if b, err = batch.Conform(b, want); err != nil {
			return nil, err
		}
		if b, found, err = s.nearest(ctx, b, found); err != nil {
			return nil, err
		}
		if best, err = batch.Concat([]arrow.RecordBatch{best, b}); err != nil {
			return nil, err
		}
		if best, distances, err = s.nearest(ctx, best, append(distances, found...)); err != nil {
			return nil, err
		}
	}
	return withDistances(best, distances), nil
}

// distances gives NaN for a row that has no vector or fails the filter.
func (s *search) distances(ctx context.Context, b arrow.RecordBatch) ([]float32, error) {
	found := make([]float32, b.NumRows())
	vectors, _ := b.Column(int(s.Column)).(*array.FixedSizeList)
	if err := lance.Distances(lance.Metric(s.Metric), s.Vector, vectors, found); err != nil || s.filter == nil {
		return found, err
	}
	return found, s.filter.EachRow(ctx, b, func(row int, matches bool) {
		if !matches {
			found[row] = float32(math.NaN())
		}
	})
}

func (s *search) nearest(ctx context.Context, b arrow.RecordBatch, distances []float32) (arrow.RecordBatch, []float32, error) {
	var rows []int32
	for row, distance := range distances {
		if !math.IsNaN(float64(distance)) {
			rows = append(rows, int32(row))
		}
	}
	slices.SortFunc(rows, func(a, b int32) int { return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(a, b)) })
	rows = rows[:min(len(rows), int(s.TopK))]
	kept := make([]float32, len(rows))
	for i, row := range rows {
		kept[i] = distances[row]
	}
	b, err := batch.Take(ctx, b, rows)
	return b, kept, err
}

func (s *search) inLake(ctx context.Context, dataset *lance.Dataset, fragments []uint32) (arrow.RecordBatch, error) {
	if !dataset.Schema().HasField(s.column.Name) {
		return s.inRows(ctx, batch.Of())
	}
	query := lance.Query{
		Column: s.column.Name, Vector: s.Vector, K: int(s.TopK), Metric: lance.Metric(s.Metric),
		Probes: int(s.Probes), RefineFactor: int(s.RefineFactor), Exact: s.Exact, Fragments: fragments,
	}
	if s.filter != nil {
		allowed, err := s.matchingAddresses(ctx, dataset, fragments)
		if err != nil {
			return nil, err
		}
		query.Allow = allowed.Contains
	}
	neighbors, err := dataset.Search(ctx, query)
	if err != nil {
		return nil, err
	}
	addresses, distances := make([]uint64, len(neighbors)), make([]float32, len(neighbors))
	for i, neighbor := range neighbors {
		addresses[i], distances[i] = neighbor.Address, neighbor.Distance
	}
	rows, err := dataset.Take(ctx, addresses, stored(dataset, s.output))
	if err == nil {
		rows, err = batch.Conform(rows, s.output.Arrow())
	}
	if err != nil {
		return nil, err
	}
	return withDistances(rows, distances), nil
}

func (s *search) matchingAddresses(ctx context.Context, dataset *lance.Dataset, fragments []uint32) (*roaring64.Bitmap, error) {
	allowed := roaring64.New()
	for b, err := range dataset.Scan(ctx, lance.ScanOptions{Columns: stored(dataset, s.filter.Columns()), Fragments: fragments, WithRowAddress: true}) {
		if err != nil {
			return nil, err
		}
		addresses := arrow.GetValues[uint64](b.Column(int(b.NumCols())-1).Data(), 1)
		err := s.filter.EachRow(ctx, b, func(row int, matches bool) {
			if matches {
				allowed.Add(addresses[row])
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return allowed, nil
}

func withDistances(rows arrow.RecordBatch, distances []float32) arrow.RecordBatch {
	column := array.NewFloat32Builder(memory.DefaultAllocator)
	column.AppendValues(distances, nil)
	return batch.With(rows, distanceColumn, column.NewArray())
}
