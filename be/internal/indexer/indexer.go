// Package indexer runs index jobs: it builds or drops an index, and commits the
// change with a receipt.
package indexer

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pennondb/pennon/be/internal/fence"
	"github.com/pennondb/pennon/internal/lake"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/rpc"
)

// Service runs the jobs that the leader dispatches.
type Service struct {
	Fence    *fence.Fence
	Datasets *lake.Datasets
}

// RunIndexJob reports progress and then the outcome. Only an outcome that is
// certain is sent as one; anything else ends the stream with an error.
func (s *Service) RunIndexJob(request *pb.IndexJobRequest, stream pb.BackendService_RunIndexJobServer) error {
	var mu sync.Mutex
	var reported int32
	err := s.run(stream.Context(), request, func(fraction float64) {
		mu.Lock()
		defer mu.Unlock()
		if percent := min(int32(fraction*100), 99); percent > reported {
			reported = percent
			// A broken stream also cancels the build.
			_ = stream.Send(&pb.IndexJobEvent{Percent: percent})
		}
	})
	switch {
	case err == nil:
		return stream.Send(&pb.IndexJobEvent{Committed: true})
	case errors.Is(err, lance.ErrOutcomeUnknown):
		return rpc.Errorf(rpc.OutcomeUnknown, "%v", err)
	case errors.Is(err, lance.ErrConflict):
		err = rpc.Errorf(rpc.Conflict, "%v", err)
	}
	return stream.Send(&pb.IndexJobEvent{NotCommitted: pb.NewFailure(err)})
}

func (s *Service) run(ctx context.Context, request *pb.IndexJobRequest, progress func(float64)) error {
	if err := s.Fence.Admit(request.Caller); err != nil {
		return err
	}
	dataset, err := s.Datasets.Latest(ctx, request.Location)
	if err != nil {
		return err
	}
	cluster, wanted := request.Caller.Cluster, request.Change
	change := lance.Change{
		SetMetadata: map[string]string{
			lake.ReceiptKey(cluster, request.Job): wanted.Name,
			lake.FenceKey(cluster, wanted.Name):   strconv.FormatInt(request.Job, 10),
		},
		DeleteMetadata: lake.SpentReceipts(dataset, cluster, request.Job, request.UnresolvedJobs),
		Check:          func(base *lance.Dataset) error { return permitted(ctx, base, request) },
	}
	if err := change.Check(dataset); err != nil {
		return err
	}
	if wanted.Drop {
		change.DropIndex = wanted.Name
	} else {
		spec := lake.IndexSpec(wanted)
		spec.Progress = progress
		if change.AddIndex, err = dataset.BuildIndex(ctx, spec); err != nil {
			return err
		}
	}
	_, err = dataset.Commit(ctx, change)
	return err
}

// permitted is checked on the very manifest that a commit builds on.
func permitted(ctx context.Context, base *lance.Dataset, request *pb.IndexJobRequest) error {
	if _, err := lake.Offsets(base, lake.OwnerOf(request.Caller, request.Location.Table)); err != nil {
		return err
	}
	name := request.Change.Name
	if lake.Fenced(base, request.Caller.Cluster, name, request.Job) {
		return rpc.Errorf(rpc.Fenced, "a newer job has changed index %s", name)
	}
	indexes, err := base.Indexes(ctx)
	if err != nil {
		return err
	}
	exists := slices.ContainsFunc(indexes, func(index lance.Index) bool { return strings.EqualFold(index.Name, name) })
	switch {
	case request.Change.Drop && !exists:
		return rpc.Errorf(rpc.NotFound, "index %s does not exist", name)
	case !request.Change.Drop && !request.Change.Replace && exists:
		return rpc.Errorf(rpc.Exists, "index %s already exists", name)
	}
	return nil
}
