package coordinator

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pennondb/pennon/internal/batch"
	"github.com/pennondb/pennon/internal/bucket"
	"github.com/pennondb/pennon/rpc"
)

// partition splits rows by bucket, keeping their order within each.
func (w *Writer) partition(rows arrow.RecordBatch) (map[int]arrow.RecordBatch, error) {
	if rows.NumRows() == 0 {
		return nil, nil
	}
	if len(w.plan.Table.BucketKey) == 0 {
		return map[int]arrow.RecordBatch{w.anyBucket(): rows}, nil
	}
	keys := make([]arrow.Array, len(w.plan.Table.BucketKey))
	for i, column := range w.plan.Table.BucketKey {
		keys[i] = rows.Column(int(column))
	}
	buckets, err := bucket.Of(keys, len(w.plan.Tablets))
	if err != nil {
		return nil, rpc.Errorf(rpc.Invalid, "%v", err)
	}
	members := map[int][]int32{}
	for row, b := range buckets {
		members[int(b)] = append(members[int(b)], int32(row))
	}
	parts := map[int]arrow.RecordBatch{}
	for b, indices := range members {
		if len(members) == 1 {
			parts[b] = rows
		} else if parts[b], err = batch.Take(w.ctx, rows, indices); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// anyBucket takes buckets in turn, passing over those that cannot reach quorum.
func (w *Writer) anyBucket() int {
	for range w.plan.Tablets {
		if w.nextBucket = (w.nextBucket + 1) % len(w.plan.Tablets); w.judge(w.nextBucket, w.mayStore) == nil {
			break
		}
	}
	return w.nextBucket
}
