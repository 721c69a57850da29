package coordinator

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/pennondb/pennon/internal/pb"
)

const queuedFrames = 4

var errTooSlow = errors.New("it was too slow")

// link streams a load's frames to one backend, beside the others.
type link struct {
	queue  chan *pb.WriteRequest
	cancel context.CancelFunc
	// delayed is how long the load has waited for this link alone.
	delayed time.Duration

	mu       sync.Mutex
	response *pb.WriteResponse
	err      error
}

func openLink(ctx context.Context, backend pb.BackendServiceClient, progress chan<- struct{}) *link {
	ctx, cancel := context.WithCancel(ctx)
	l := &link{queue: make(chan *pb.WriteRequest, queuedFrames), cancel: cancel}
	moved := func() {
		select {
		case progress <- struct{}{}:
		default:
		}
	}
	go func() {
		l.end(l.stream(ctx, backend, moved))
		moved()
	}()
	return l
}

func (l *link) stream(ctx context.Context, backend pb.BackendServiceClient, moved func()) (*pb.WriteResponse, error) {
	stream, err := backend.Write(ctx)
	for err == nil {
		select {
		case request, more := <-l.queue:
			if !more {
				return stream.CloseAndRecv()
			}
			moved()
			err = stream.Send(request)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if errors.Is(err, io.EOF) {
		// The backend ended the call, and only its answer says why.
		return stream.CloseAndRecv()
	}
	return nil, err
}

// end keeps the first outcome, so a replica that was given up on stays failed.
func (l *link) end(response *pb.WriteResponse, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.response == nil && l.err == nil {
		l.response, l.err = response, err
	}
	l.cancel()
}

func (l *link) fail(err error) { l.end(nil, err) }

// send queues a frame on a link that has room or has failed.
func (l *link) send(request *pb.WriteRequest) {
	if l.failure() == nil {
		l.queue <- request
	}
}

func (l *link) finish()       { close(l.queue) }
func (l *link) hasRoom() bool { return len(l.queue) < queuedFrames }
func (l *link) idle() bool    { return len(l.queue) == 0 }

func (l *link) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

func (l *link) done() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.response != nil
}

func (l *link) digest(tablet int64) *pb.Digest {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.response.GetStored()[tablet]
}
