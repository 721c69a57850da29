// Package tiering moves a log table's committed rows into its Lance dataset,
// exactly once, and keeps that dataset healthy.
package tiering

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pennondb/pennon/be/internal/fence"
	"github.com/pennondb/pennon/internal/lake"
	"github.com/pennondb/pennon/internal/pause"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/rpc"
)

// ReadCut reads a range of a tablet from any good replica.
type ReadCut func(ctx context.Context, caller *pb.Caller, cut *pb.TabletCut, start, end int64, visit func(*pb.LogChunk) error) error

// Service runs the tiering rounds and the upkeep that the leader hands out.
type Service struct {
	Fence    *fence.Fence
	Datasets *lake.Datasets
	Read     ReadCut
}

const maxTries = 5

var errOvertaken = fmt.Errorf("%w: the dataset changed during the round", lance.ErrConflict)

// Tier brings the dataset up to the request's cut, and says where it then stands.
func (s *Service) Tier(ctx context.Context, request *pb.TierRequest) (response *pb.TierResponse, err error) {
	if err := s.Fence.Admit(request.Caller); err != nil {
		return nil, err
	}
	if len(request.GetKnown().GetOffsets()) != len(request.Cuts) {
		return nil, rpc.Errorf(rpc.Invalid, "a round needs the recorded offsets of every bucket")
	}
	for range maxTries {
		if response, err = s.round(ctx, request); !errors.Is(err, lance.ErrConflict) {
			break
		}
	}
	return response, err
}

func (s *Service) round(ctx context.Context, request *pb.TierRequest) (*pb.TierResponse, error) {
	columns, err := pb.Schema(lake.Columns(request.Table))
	if err != nil {
		return nil, err
	}
	schema, owner := columns.Arrow(), lake.OwnerOf(request.Caller, request.Table.Id)
	dataset, err := s.openOrCreate(ctx, request, owner, schema)
	if err != nil {
		return nil, err
	}
	found, err := survey(ctx, dataset, request, owner, schema)
	if err != nil {
		return nil, err
	}
	spans, offsets, err := plan(found, request)
	if err != nil {
		return nil, err
	}
	if len(found.newColumns) > 0 {
		dataset, err = dataset.AddColumns(ctx, lance.NewColumns{Fields: found.newColumns, Before: lake.BucketColumn, Check: unchanged(ctx, dataset)})
		if err != nil {
			return nil, err
		}
	}
	was := found.progress
	if len(spans) > 0 || was.Owner != owner || !slices.Equal(offsets, was.Offsets) || request.RevokeUpkeep > was.RevokedUpkeep {
		fragments, err := s.write(ctx, request, dataset, schema, spans)
		if err != nil {
			return nil, err
		}
		dataset, err = commit(ctx, dataset, fragments, lake.Progress{
			Owner: owner, Offsets: offsets, Base: dataset.Version(),
			Columns: max(was.Columns, len(request.Table.Columns)), RevokedUpkeep: max(was.RevokedUpkeep, request.RevokeUpkeep),
		})
		if err != nil {
			return nil, err
		}
	}
	return &pb.TierResponse{Version: dataset.Version(), Offsets: offsets, Shape: shapeOf(ctx, dataset, request.Table.Options.FragmentRows)}, nil
}

// unchanged lets a commit through only while what the round found still holds.
func unchanged(ctx context.Context, found *lance.Dataset) func(*lance.Dataset) error {
	return func(base *lance.Dataset) error {
		if !lake.SameProgress(found, base) {
			return errOvertaken
		}
		continues, err := base.Continues(ctx, found.Version())
		if err == nil && !continues {
			return errOvertaken
		}
		return err
	}
}

// commit adds the rows and their end offsets together.
func commit(ctx context.Context, dataset *lance.Dataset, fragments []lance.NewFragment, to lake.Progress) (*lance.Dataset, error) {
	pause.At("tiering.written")
	check := unchanged(ctx, dataset)
	committed, err := dataset.Commit(ctx, lance.Change{Append: fragments, SetMetadata: to.Metadata(), Check: func(base *lance.Dataset) error {
		defer pause.At("tiering.checked")
		return check(base)
	}})
	if err == nil {
		pause.At("tiering.committed")
	} else if !errors.Is(err, lance.ErrOutcomeUnknown) {
		discard(ctx, dataset, fragments)
	}
	return committed, err
}
