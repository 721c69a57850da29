package raftlog

import (
	"context"
	"errors"

	"github.com/hashicorp/raft"
)

// Join adds a member, or gives a learner its vote. Only the leader can.
func (l *Log) Join(ctx context.Context, peer Peer) error {
	add := l.raft.AddVoter
	if peer.Learner {
		add = l.raft.AddNonvoter
	}
	return l.change(ctx, add(raft.ServerID(peer.ID), raft.ServerAddress(peer.Address), 0, l.config.Timeout))
}

// Remove takes a member out. Only the leader can.
func (l *Log) Remove(ctx context.Context, id string) error {
	return l.change(ctx, l.raft.RemoveServer(raft.ServerID(id), 0, l.config.Timeout))
}

// HandOver makes another member the leader: the one with this id, or with "" the one that is furthest along.
func (l *Log) HandOver(ctx context.Context, id string) error {
	if id == "" {
		return l.change(ctx, l.raft.LeadershipTransfer())
	}
	return l.change(ctx, l.raft.LeadershipTransferToServer(raft.ServerID(id), raft.ServerAddress(l.addressOf(id))))
}

func (l *Log) change(ctx context.Context, future raft.Future) error {
	err := l.await(ctx, future)
	if errors.Is(err, ErrNotLeader) && l.raft.State() == raft.Leader {
		return future.Error()
	}
	return err
}

// Term returns the member's current term.
func (l *Log) Term() uint64 { return l.raft.CurrentTerm() }
