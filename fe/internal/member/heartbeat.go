package member

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/rpc"
)

const (
	heartbeatInterval = 200 * time.Millisecond
	// A backend is down after this many failed heartbeats in a row, which takes
	// well under a second if it refuses connections, and about five if it is silent.
	missesUntilDown  = 3
	heartbeatTimeout = 1500 * time.Millisecond
)

// Lead keeps the log's record of the nodes true.
func (d *Directory) Lead(ctx context.Context, term state.Term) {
	var heartbeats state.Tasks[string]
	defer heartbeats.Wait()
	state.Watch(ctx, term, state.Pace{AtMost: heartbeatInterval / 4, AtLeast: heartbeatInterval / 2}, func(view *state.View) {
		// A proposal that fails here is made again at the next look.
		if cluster.Get(view, nil) == nil {
			_ = state.Do(ctx, term, &pb.InitCluster{Id: uuid.NewString()})
			return
		}
		heartbeats.Start("", func() { d.tendFrontends(ctx, term) })
		for node := range d.backendsInSight(view) {
			heartbeats.Start(node, func() { d.heartbeat(ctx, term, node) })
		}
	})
}

// backendsInSight has, by node, the best known addresses of every backend.
func (d *Directory) backendsInSight(view *state.View) map[string]*pb.Backend {
	backends := map[string]*pb.Backend{}
	for b := range Backends.All(view) {
		backends[b.Node] = &pb.Backend{Node: b.Node, Name: b.Name, Rpc: b.Rpc, Http: b.Http, ComputeGroup: b.ComputeGroup}
	}
	for _, m := range d.Gossip(rpc.Backend) {
		backends[m.Node] = &pb.Backend{Node: m.Node, Name: m.Name, Rpc: m.RPC, Http: m.HTTP, ComputeGroup: m.ComputeGroup}
		if Banned.Get(view, state.Name(m.Node)) != nil {
			delete(backends, m.Node)
		}
	}
	return backends
}

func (d *Directory) heartbeat(ctx context.Context, term state.Term, node string) {
	var lastComplaint string
	for misses := 0; ; {
		view := term.Current()
		target := d.backendsInSight(view)[node]
		if target == nil {
			return
		}
		var recorded *pb.Backend
		for b := range Backends.All(view) {
			if b.Node == node {
				recorded = b
			}
		}
		err := d.Ping(ctx, Caller(view, term.Number), target)
		if misses++; err == nil {
			misses = 0
			if !recorded.GetAlive() || recorded.Incarnation != target.Incarnation || recorded.Rpc != target.Rpc || recorded.Http != target.Http || recorded.Name != target.Name || recorded.ComputeGroup != target.ComputeGroup {
				err = state.Do(ctx, term, &pb.BackendUp{Backend: target})
			}
		} else if misses >= missesUntilDown && recorded != nil && (recorded.Alive || recorded.Since == 0) && state.Do(ctx, term, &pb.BackendDown{Id: recorded.Id}) == nil {
			d.Logger.Warn("a backend is down", "backend", target.Name, "error", err)
		}
		if code := rpc.CodeOf(err); (code == rpc.Fenced || code == rpc.Exists) && err.Error() != lastComplaint {
			lastComplaint = err.Error()
			d.Logger.Warn("a backend cannot join", "backend", target.Name, "error", err)
		}
		if !state.Sleep(ctx, heartbeatInterval) {
			return
		}
	}
}

// Ping fills in the backend's incarnation.
func (d *Directory) Ping(ctx context.Context, caller *pb.Caller, backend *pb.Backend) error {
	ctx, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	response, err := pb.NewBackendServiceClient(d.Pool.Conn(backend.Rpc)).Sync(ctx, &pb.SyncRequest{Caller: caller.To(backend)})
	backend.Incarnation = response.GetIncarnation()
	return err
}
