// Package replica serves a backend's tablets to the cluster: it stages and
// publishes writes, reads the log out, and repairs it from other replicas.
package replica

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/pennondb/pennon/be/internal/fence"
	"github.com/pennondb/pennon/be/internal/tablet"
	"github.com/pennondb/pennon/internal/pb"
)

// Service is the part of pb.BackendServiceServer that works on tablets.
type Service struct {
	Store *tablet.Store
	Fence *fence.Fence
	// Dial returns a client of another backend.
	Dial        func(*pb.Backend) pb.BackendServiceClient
	Node        string
	Incarnation string
	Log         *slog.Logger
}

// Sync does what the leader asks and reports on the replicas. A step that fails
// shows in the report, and the leader asks again.
func (s *Service) Sync(_ context.Context, request *pb.SyncRequest) (*pb.SyncResponse, error) {
	if err := s.Fence.Admit(request.Caller); err != nil {
		return nil, err
	}
	for _, id := range request.DropTablets {
		s.warn("drop", id, s.Store.Drop(id))
	}
	for _, staged := range request.Discard {
		if t := s.Store.Find(staged.Tablet); t != nil {
			s.warn("discard", staged.Tablet, t.Discard(staged.Transaction))
		}
	}
	pending := map[int64][]*pb.Version{}
	if request.ReportAll {
		for _, id := range s.Store.IDs() {
			pending[id] = nil
		}
	}
	for _, v := range request.Publish {
		pending[v.Tablet] = append(pending[v.Tablet], v)
	}
	response := &pb.SyncResponse{Incarnation: s.Incarnation}
	for _, id := range slices.Sorted(maps.Keys(pending)) {
		t, err := s.Store.Tablet(id)
		if err != nil {
			s.warn("open", id, err)
			continue
		}
		settled, err := t.Publish(pending[id])
		s.warn("publish", id, err)
		response.Replicas = append(response.Replicas, &pb.ReplicaReport{Tablet: id, Version: t.Version(), Settled: settled, Staged: t.Staged()})
	}
	return response, nil
}

func (s *Service) warn(step string, tablet int64, err error) {
	if err != nil {
		s.Log.Warn("a step on a tablet failed", "step", step, "tablet", tablet, "error", err)
	}
}
