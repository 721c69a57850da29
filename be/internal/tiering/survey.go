package tiering

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pennondb/pennon/internal/lake"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/rpc"
)

// finding is what a round learns of the dataset before it changes anything.
type finding struct {
	// progress has no offsets if the metadata is lost.
	progress lake.Progress
	// present has, by bucket, the offsets of the rows in the dataset. It is nil
	// when the dataset's history vouches for the progress.
	present    []*roaring64.Bitmap
	newColumns []arrow.Field
}

const wayOut = "; restore a version that Pennon wrote, or move the dataset away"

func survey(ctx context.Context, dataset *lance.Dataset, request *pb.TierRequest, owner lake.Owner, schema *arrow.Schema) (found finding, err error) {
	if found.progress, err = claim(dataset, request.Known, owner); err != nil {
		return found, err
	}
	if found.newColumns, err = newColumns(dataset.Schema(), schema, found.progress.Columns); err != nil {
		return found, err
	}
	// An Overwrite keeps the metadata, so the offsets there prove nothing by themselves.
	if offsets := found.progress.Offsets; offsets != nil && !lake.Behind(offsets, request.Known.Offsets) {
		if continues, err := dataset.Continues(ctx, max(request.Known.Version, 1)); err != nil || continues {
			return found, err
		}
	}
	found.present, err = census(ctx, dataset, request.Cuts)
	return found, err
}

// claim returns the dataset's progress, or refuses a dataset that is another log's.
func claim(dataset *lance.Dataset, known *pb.Lake, owner lake.Owner) (lake.Progress, error) {
	progress, err := lake.ReadProgress(dataset)
	switch {
	case rpc.CodeOf(err) == rpc.Conflict && known.Version > 0:
		return lake.Progress{}, nil
	case err != nil:
		return progress, err
	case progress.Cluster != owner.Cluster || progress.Table != owner.Table || progress.Epoch > owner.Epoch:
		return lake.OwnProgress(dataset, owner)
	case len(progress.Offsets) != len(known.Offsets):
		return progress, rpc.Errorf(rpc.Conflict, "the dataset has offsets for %d buckets, and the table has %d", len(progress.Offsets), len(known.Offsets))
	case progress.Epoch == owner.Epoch:
		return progress, nil
	case lake.Behind(known.Offsets, progress.Offsets):
		// The restored log gives those offsets to other rows.
		return progress, rpc.Errorf(rpc.Conflict, "the dataset has rows that were tiered after the backup from which the cluster was restored; restore its version %d", known.Version)
	}
	progress.RevokedUpkeep = 0
	return progress, nil
}

// newColumns lists the columns that the table has gained. The first tiered columns must be there.
func newColumns(have, want *arrow.Schema, tiered int) (missing []arrow.Field, _ error) {
	for i, field := range want.Fields() {
		switch same, found := have.FieldsByName(field.Name); {
		case found && !sameType(same[0].Type, field.Type):
			return nil, rpc.Errorf(rpc.Conflict, "another tool has made the dataset's column %s %s in place of %s"+wayOut, field.Name, same[0].Type, field.Type)
		case found:
		case i < tiered || !field.Nullable:
			return nil, rpc.Errorf(rpc.Conflict, "another tool has overwritten or altered the dataset, which lacks column %s now"+wayOut, field.Name)
		default:
			missing = append(missing, field)
		}
	}
	return missing, nil
}

// sameType ignores how a list's items are named and declared.
func sameType(a, b arrow.DataType) bool {
	aList, isList := a.(arrow.ListLikeType)
	if !isList || a.ID() != b.ID() {
		return arrow.TypeEqual(a, b)
	}
	if fixed, ok := a.(*arrow.FixedSizeListType); ok && fixed.Len() != b.(*arrow.FixedSizeListType).Len() {
		return false
	}
	return sameType(aList.Elem(), b.(arrow.ListLikeType).Elem())
}

func nothing(buckets int) []*roaring64.Bitmap {
	present := make([]*roaring64.Bitmap, buckets)
	for bucket := range present {
		present[bucket] = roaring64.New()
	}
	return present
}

// census reads from the system columns which of the log's rows the dataset has.
func census(ctx context.Context, dataset *lance.Dataset, cuts []*pb.TabletCut) ([]*roaring64.Bitmap, error) {
	present := nothing(len(cuts))
	for rows, err := range dataset.Scan(ctx, lance.ScanOptions{Columns: []string{lake.BucketColumn, lake.OffsetColumn}}) {
		if err != nil {
			return nil, err
		}
		buckets, offsets := rows.Column(0).(*array.Int32), rows.Column(1).(*array.Int64)
		for i := range buckets.Len() {
			bucket, offset := int(buckets.Value(i)), offsets.Value(i)
			if buckets.IsNull(i) || offsets.IsNull(i) || bucket < 0 || bucket >= len(cuts) || offset < 0 || offset >= cuts[bucket].EndOffset {
				return nil, rpc.Errorf(rpc.Conflict, "another tool has written a row that the log never had, at bucket %s and offset %s"+wayOut, buckets.ValueStr(i), offsets.ValueStr(i))
			}
			if !present[bucket].CheckedAdd(uint64(offset)) {
				return nil, rpc.Errorf(rpc.Conflict, "another tool has written a second row at bucket %d and offset %d"+wayOut, bucket, offset)
			}
		}
	}
	return present, nil
}
