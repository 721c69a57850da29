package replica

import (
	"context"
	"time"

	"github.com/pennondb/pennon/internal/pause"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/rpc"
)

// Repair copies the versions that this replica lacks, up to the cut. The leader
// learns of the result from the next Sync.
func (s *Service) Repair(ctx context.Context, request *pb.RepairRequest) (*pb.RepairResponse, error) {
	if err := s.Fence.Admit(request.Caller); err != nil {
		return nil, err
	}
	t, err := s.Store.Tablet(request.Tablet)
	if err != nil {
		return nil, err
	}
	if err := t.Trim(request.Cut.StartOffset); err != nil {
		return nil, err
	}
	if _, err := t.Publish(request.Publish); err != nil {
		return nil, err
	}
	for filled := int64(-1); ; {
		start, end := t.FirstHole()
		if start >= request.Cut.EndOffset {
			return &pb.RepairResponse{}, nil
		}
		if start == filled {
			return nil, rpc.Errorf(rpc.Conflict, "tablet %d changed at offset %d while it was repaired", request.Cut.Tablet, start)
		}
		filled = start
		err := t.Fill(func(visit func(*pb.LogChunk) error) error {
			defer pause.At("replica.mid-repair")
			return s.ReadCut(ctx, request.Caller, request.Cut, start, min(end, request.Cut.EndOffset), visit)
		})
		if err != nil {
			return nil, err
		}
	}
}

// Survey publishes what the backup knew to be committed, and reports.
func (s *Service) Survey(_ context.Context, request *pb.SurveyRequest) (*pb.ReplicaReport, error) {
	if err := s.Fence.Admit(request.Caller); err != nil || s.Store.Find(request.Tablet) == nil {
		return new(pb.ReplicaReport), err
	}
	return s.syncTablet(request.Tablet, request.StartOffset, request.Publish), nil
}

const (
	// The first pass comes early, or a backend that is often restarted would never make one.
	firstScrubAfter     = 10 * time.Minute
	scrubInterval       = 6 * time.Hour
	scrubBytesPerSecond = 16 << 20
)

// Scrub keeps verifying every replica at a gentle pace, until ctx ends.
func (s *Service) Scrub(ctx context.Context) {
	wait := func(d time.Duration) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	var unpaid int
	pace := func(bytes int) error {
		if unpaid += bytes; unpaid < scrubBytesPerSecond {
			return ctx.Err()
		}
		unpaid = 0
		return wait(time.Second)
	}
	for rest := firstScrubAfter; wait(rest) == nil; rest = scrubInterval {
		for _, id := range s.Store.IDs() {
			if t := s.Store.Find(id); t != nil && ctx.Err() == nil {
				s.warn("scrub", id, t.Scrub(pace))
			}
		}
	}
}
