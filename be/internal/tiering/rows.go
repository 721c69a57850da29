package tiering

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pennondb/pennon/internal/batch"
	"github.com/pennondb/pennon/internal/lake"
	"github.com/pennondb/pennon/internal/pb"
)

var errStopped = errors.New("the reader stopped")

// rows streams each bucket from its offset to the cut, in the dataset's schema.
func (s *Service) rows(ctx context.Context, request *pb.TierRequest, from []int64, want *arrow.Schema) batch.Seq {
	return batch.Coalesce(func(yield func(arrow.RecordBatch, error) bool) {
		for bucket, cut := range request.Cuts {
			offset := from[bucket]
			err := s.Read(ctx, request.Caller, cut, offset, cut.EndOffset, func(chunk *pb.LogChunk) error {
				rows, err := batch.Decode(chunk.Frame.Arrow)
				if err != nil {
					return err
				}
				if rows, err = batch.Conform(withSystemColumns(rows, int32(bucket), offset, chunk.Version.Time), want); err != nil {
					return err
				}
				if offset += rows.NumRows(); !yield(rows, nil) {
					return errStopped
				}
				return nil
			})
			if err != nil {
				if !errors.Is(err, errStopped) {
					yield(nil, err)
				}
				return
			}
		}
	})
}

func withSystemColumns(rows arrow.RecordBatch, bucket int32, firstOffset, commitMicros int64) arrow.RecordBatch {
	buckets := array.NewInt32Builder(memory.DefaultAllocator)
	offsets := array.NewInt64Builder(memory.DefaultAllocator)
	times := array.NewTimestampBuilder(memory.DefaultAllocator, &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"})
	for i := range rows.NumRows() {
		buckets.Append(bucket)
		offsets.Append(firstOffset + i)
		times.Append(arrow.Timestamp(commitMicros))
	}
	rows = batch.With(rows, lake.BucketColumn, buckets.NewArray())
	rows = batch.With(rows, lake.OffsetColumn, offsets.NewArray())
	return batch.With(rows, lake.TimestampColumn, times.NewArray())
}
