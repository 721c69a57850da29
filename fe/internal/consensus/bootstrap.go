package consensus

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/raftlog"
	"github.com/pennondb/pennon/rpc"
)

// Bootstrap forms a new cluster once exactly expect frontends are in sight and
// none of them has ever been in one. It returns when this node is in a cluster.
func (n *Node) Bootstrap(ctx context.Context, expect int, members func() []rpc.Member, log *slog.Logger) {
	var lastReason string
	for !n.raft.Formed() {
		peers, err := n.founders(ctx, expect, members())
		if err == nil {
			err = n.raft.Bootstrap(peers)
		}
		if err != nil && err.Error() != lastReason {
			lastReason = err.Error()
			log.Info("waiting to be part of a cluster", "reason", lastReason)
		}
		if !state.Sleep(ctx, 50*time.Millisecond) {
			return
		}
	}
}

func (n *Node) founders(ctx context.Context, expect int, members []rpc.Member) ([]raftlog.Peer, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var peers []raftlog.Peer
	for _, member := range members {
		frontend := n.dial(member.Node)
		if frontend == nil {
			return nil, fmt.Errorf("%s has gone", member.Name)
		}
		status, err := frontend.Status(ctx, new(pb.StatusRequest))
		if err != nil || status.Node != member.Node {
			return nil, fmt.Errorf("%s does not answer", member.Name)
		}
		if status.Formed {
			return nil, fmt.Errorf("%s is in a cluster, whose leader has not called this frontend", member.Name)
		}
		peers = append(peers, raftlog.Peer{ID: member.Node, Address: member.Raft})
	}
	if len(peers) != expect {
		return nil, fmt.Errorf("%d frontends are in sight, and --bootstrap-expect is %d", len(peers), expect)
	}
	return peers, nil
}
