package replica

import (
	"errors"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/pennondb/pennon/be/internal/tablet"
	"github.com/pennondb/pennon/internal/pb"
)

const syncsAtOnce = 8

// Write stages the frames of one transaction, and answers once they are on disk.
func (s *Service) Write(stream pb.BackendService_WriteServer) error {
	stages := map[int64]*tablet.Stage{}
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = s.stage(stages, request)
		}
		if err != nil {
			for _, stage := range stages {
				stage.Abandon()
			}
			return err
		}
	}
	response := &pb.WriteResponse{Stored: map[int64]*pb.Digest{}}
	var mu sync.Mutex
	var syncs errgroup.Group
	syncs.SetLimit(syncsAtOnce)
	for id, stage := range stages {
		syncs.Go(func() error {
			digest, err := stage.Finish()
			mu.Lock()
			defer mu.Unlock()
			response.Stored[id] = digest
			return err
		})
	}
	if err := syncs.Wait(); err != nil {
		return err
	}
	return stream.SendAndClose(response)
}

func (s *Service) stage(stages map[int64]*tablet.Stage, request *pb.WriteRequest) error {
	if stages[request.Tablet] == nil {
		if err := s.Fence.Admit(request.Caller); err != nil {
			return err
		}
		t, err := s.Store.Tablet(request.Tablet)
		if err != nil {
			return err
		}
		stage, err := t.Stage(request.Transaction)
		if err != nil {
			return err
		}
		stages[request.Tablet] = stage
	}
	return stages[request.Tablet].Append(request.Frame)
}
