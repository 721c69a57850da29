// Package scan runs the splits of a query: ranges of a tablet's log and
// fragments of a Lance dataset, read in full or searched for nearest rows.
package scan

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pennondb/pennon/be/internal/fence"
	"github.com/pennondb/pennon/internal/batch"
	"github.com/pennondb/pennon/internal/lake"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/schema"
	"github.com/pennondb/pennon/lance"
)

// Service answers the frontends' scans.
type Service struct {
	Fence    *fence.Fence
	Datasets *lake.Datasets
	// ReadLog reads this backend's replica of a tablet.
	ReadLog func(*pb.ReadLogRequest, func(*pb.LogChunk) error) error
}

// Scan sends a split's rows. Their order is the same on every backend, so
// another one can take over by skipping the rows already sent.
func (s *Service) Scan(request *pb.ScanRequest, stream pb.BackendService_ScanServer) error {
	if err := s.Fence.Admit(request.Caller); err != nil {
		return err
	}
	rows, err := s.open(stream.Context(), request)
	if err != nil {
		return err
	}
	skip := request.SkipRows
	for b, err := range rows {
		if err != nil {
			return err
		}
		skipped := min(skip, b.NumRows())
		if skip -= skipped; skipped == b.NumRows() {
			continue
		}
		encoded, err := batch.Encode(b.NewSlice(skipped, b.NumRows()))
		if err != nil {
			return err
		}
		if err := stream.Send(&pb.Rows{Arrow: encoded}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) open(ctx context.Context, request *pb.ScanRequest) (batch.Seq, error) {
	columns, err := pb.Schema(request.Columns)
	if err != nil {
		return nil, err
	}
	output := make(schema.Schema, len(request.Projection))
	for i, column := range request.Projection {
		output[i] = columns[column]
	}
	var dataset *lance.Dataset
	split := request.GetLake()
	if split != nil {
		if dataset, err = s.Datasets.At(ctx, split.Location, split.Version); err != nil {
			return nil, err
		}
		if _, err := lake.Offsets(dataset, lake.OwnerOf(request.Caller, split.Location.Table)); err != nil {
			return nil, err
		}
	}
	if request.Search == nil {
		if split == nil {
			return s.logRows(request.GetLog(), output), nil
		}
		return lakeRows(ctx, dataset, split.Fragments, output), nil
	}
	search, err := newSearch(request.Search, columns, output)
	if err != nil {
		return nil, err
	}
	var nearest arrow.RecordBatch
	if split == nil {
		nearest, err = search.inRows(ctx, s.logRows(request.GetLog(), columns))
	} else {
		nearest, err = search.inLake(ctx, dataset, split.Fragments)
	}
	return batch.Of(nearest), err
}

var errStopped = errors.New("the reader stopped")

func (s *Service) logRows(request *pb.ReadLogRequest, columns schema.Schema) batch.Seq {
	want := columns.Arrow()
	return batch.Coalesce(func(yield func(arrow.RecordBatch, error) bool) {
		err := s.ReadLog(request, func(chunk *pb.LogChunk) error {
			rows, err := batch.Decode(chunk.Frame.Arrow)
			if err == nil {
				rows, err = batch.Conform(rows, want)
			}
			if err == nil && !yield(rows, nil) {
				return errStopped
			}
			return err
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	})
}

func lakeRows(ctx context.Context, dataset *lance.Dataset, fragments []uint32, columns schema.Schema) batch.Seq {
	want := columns.Arrow()
	rows := dataset.Scan(ctx, lance.ScanOptions{Columns: stored(dataset, columns), Fragments: fragments})
	return batch.Map(rows, func(b arrow.RecordBatch) (arrow.RecordBatch, error) { return batch.Conform(b, want) })
}

// stored names the columns that the dataset has; one added since its last round is NULL there.
func stored(dataset *lance.Dataset, columns schema.Schema) []string {
	names := []string{}
	for _, column := range columns {
		if dataset.Schema().HasField(column.Name) {
			names = append(names, column.Name)
		}
	}
	return names
}
