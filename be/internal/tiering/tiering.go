// Package tiering moves a log table's committed rows into its Lance dataset, exactly once.
package tiering

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pennondb/pennon/be/internal/fence"
	"github.com/pennondb/pennon/internal/lake"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/schema"
	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/rpc"
)

// ReadCut reads a range of a tablet from any good replica.
type ReadCut func(ctx context.Context, caller *pb.Caller, cut *pb.TabletCut, start, end int64, visit func(*pb.LogChunk) error) error

// Service runs the tiering rounds that the leader hands out.
type Service struct {
	Fence    *fence.Fence
	Datasets *lake.Datasets
	Read     ReadCut
}

var errOvertaken = errors.New("another round committed first")

// Tier brings the dataset up to the request's cut, and says where it then stands.
func (s *Service) Tier(ctx context.Context, request *pb.TierRequest) (*pb.TierResponse, error) {
	if err := s.Fence.Admit(request.Caller); err != nil {
		return nil, err
	}
	columns, err := pb.Schema(lake.Columns(request.Table))
	if err != nil {
		return nil, err
	}
	for {
		response, err := s.round(ctx, request, columns)
		if !errors.Is(err, errOvertaken) {
			return response, err
		}
	}
}

func (s *Service) round(ctx context.Context, request *pb.TierRequest, columns schema.Schema) (*pb.TierResponse, error) {
	owner := lake.OwnerOf(request.Caller, request.Table.Id)
	dataset, err := s.openOrCreate(ctx, request, owner, columns)
	if err != nil {
		return nil, err
	}
	from, err := lake.Offsets(dataset, owner)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", request.Location.Uri, err)
	}
	if len(from) != len(request.Cuts) {
		return nil, rpc.Errorf(rpc.Conflict, "the dataset has offsets for %d buckets, and the table has %d", len(from), len(request.Cuts))
	}
	if dataset, err = addNewColumns(ctx, dataset, columns); err != nil {
		return nil, err
	}
	to := make([]int64, len(from))
	for bucket, cut := range request.Cuts {
		if to[bucket] = cut.EndOffset; to[bucket] < from[bucket] {
			// A later round has run. The leader checks the offsets against its log.
			return &pb.TierResponse{Version: dataset.Version(), Offsets: from}, nil
		}
	}
	if !slices.Equal(from, to) {
		if dataset, err = s.append(ctx, request, dataset, from, lake.Progress{Owner: owner, Offsets: to}); err != nil {
			return nil, err
		}
	}
	return &pb.TierResponse{Version: dataset.Version(), Offsets: to}, nil
}

// append commits the rows and their end offsets together, and only onto a
// manifest that still has the offsets that the round began from.
func (s *Service) append(ctx context.Context, request *pb.TierRequest, dataset *lance.Dataset, from []int64, to lake.Progress) (*lance.Dataset, error) {
	fragments, err := dataset.WriteFragments(ctx, s.rows(ctx, request, from, dataset.Schema()),
		lance.WriteOptions{RowsPerFragment: int(request.Table.Options.FragmentRows)})
	if err != nil {
		return nil, err
	}
	committed, err := dataset.Commit(ctx, lance.Change{
		Append:      fragments,
		SetMetadata: to.Metadata(),
		Check: func(base *lance.Dataset) error {
			offsets, err := lake.Offsets(base, to.Owner)
			if err == nil && !slices.Equal(offsets, from) {
				return errOvertaken
			}
			return err
		},
	})
	if err != nil && !errors.Is(err, lance.ErrOutcomeUnknown) {
		// Files that stay behind only waste space.
		_ = dataset.Discard(context.WithoutCancel(ctx), fragments)
	}
	return committed, err
}
