package tiering

import (
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/pennondb/pennon/internal/lake"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/rpc"
)

// span is one bucket's rows to copy: from an offset on a version boundary up to the cut.
type span struct {
	bucket int32
	cut    *pb.TabletCut
	from   int64
	// except, unless nil, has the offsets that are in the dataset already.
	except *roaring64.Bitmap
}

// plan decides what a round copies, and at which offsets the dataset then stands.
func plan(found finding, request *pb.TierRequest) (spans []span, offsets []int64, _ error) {
	from, ends := found.progress.Offsets, make([]int64, len(request.Cuts))
	for bucket, cut := range request.Cuts {
		ends[bucket] = cut.EndOffset
	}
	if from == nil {
		if from = endsOf(found.present); lake.Behind(from, request.Known.Offsets) {
			return nil, nil, rpc.Errorf(rpc.Conflict, "the dataset has neither Pennon's metadata nor the rows that were tiered, so Pennon leaves it alone"+wayOut)
		}
	}
	switch {
	case lake.Behind(ends, from):
		return nil, nil, rpc.Errorf(rpc.Conflict, "the dataset is ahead of the log: it has offsets %d, and the log ends at %d", from, ends)
	case found.present != nil && !intact(found.present, from, request.Known):
		spans, err := refill(found.present, request)
		return spans, ends, err
	case request.LookOnly:
		return nil, from, nil
	}
	for bucket, cut := range request.Cuts {
		if from[bucket] < cut.EndOffset {
			spans = append(spans, span{bucket: int32(bucket), cut: cut, from: from[bucket]})
		}
	}
	return spans, ends, nil
}

// endsOf rebuilds the offsets from the rows.
func endsOf(present []*roaring64.Bitmap) []int64 {
	ends := make([]int64, len(present))
	for bucket, offsets := range present {
		if !offsets.IsEmpty() {
			ends[bucket] = int64(offsets.Maximum()) + 1
		}
	}
	return ends
}

// missingBelow counts the offsets under a limit that are not present.
func missingBelow(present *roaring64.Bitmap, limit int64) int64 {
	if limit == 0 {
		return 0
	}
	return limit - int64(present.Rank(uint64(limit-1)))
}

// givenUp counts the rows that the recorded version lacked already: another
// tool deleted them in plain sight, or the operator accepted their loss.
func givenUp(known *pb.Lake) int64 { return max(0, lake.Total(known.Offsets)-known.Shape.GetRows()) }

// intact reports whether the rows bear the offsets out.
func intact(present []*roaring64.Bitmap, offsets []int64, known *pb.Lake) bool {
	var missing int64
	for bucket, offset := range offsets {
		missing += missingBelow(present[bucket], offset)
	}
	return missing <= givenUp(known) && !lake.Behind(offsets, known.Offsets) && !lake.Behind(offsets, endsOf(present))
}

// refill copies whatever the log has and the dataset lacks.
func refill(present []*roaring64.Bitmap, request *pb.TierRequest) (spans []span, _ error) {
	var lost int64
	for bucket, cut := range request.Cuts {
		has, from := present[bucket], cut.StartOffset
		lost += missingBelow(has, from)
		if recorded := request.Known.Offsets[bucket]; missingBelow(has, recorded) == missingBelow(has, from) {
			from = recorded
		}
		if missingBelow(has, cut.EndOffset) > missingBelow(has, from) {
			spans = append(spans, span{bucket: int32(bucket), cut: cut, from: from, except: has})
		}
	}
	if lost -= givenUp(request.Known); lost > 0 && !request.AcceptLoss {
		return nil, rpc.Errorf(rpc.Conflict, "another tool has overwritten, restored or removed the dataset, and the log no longer reaches %d of the rows that it lost; "+
			"restore its version %d, or go on without them by ADMIN TIER TABLE %s FORCE", lost, request.Known.Version, request.Table.FullName())
	}
	return spans, nil
}
