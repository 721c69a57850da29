package raftlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"
)

const (
	maxEntryBytes = 1 << 20
	// Commands that arrive while this many entries are committing share the next one.
	maxEntriesInFlight = 2
)

type proposal struct {
	command []byte
	done    chan<- verdict
}

type verdict struct {
	result []byte
	err    error
}

// Propose commits a command and returns what applying it gave. An error other
// than ErrOutcomeUnknown means that the command will never be applied.
func (l *Log) Propose(ctx context.Context, command []byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	done := make(chan verdict, 1)
	select {
	case l.proposals <- proposal{command, done}:
	case <-l.closing:
		return nil, ErrNotLeader
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case v := <-done:
		return v.result, v.err
	case <-l.closing:
		return nil, ErrOutcomeUnknown
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", ErrOutcomeUnknown, ctx.Err())
	}
}

func (l *Log) commitProposals() {
	slots := make(chan struct{}, maxEntriesInFlight)
	for {
		select {
		case slots <- struct{}{}:
		case <-l.closing:
			return
		}
		batch := l.nextBatch()
		if batch == nil {
			return
		}
		commands := make([][]byte, len(batch))
		for i, p := range batch {
			commands[i] = p.command
		}
		future := l.raft.Apply(encodeEntry(commands), 0)
		go func() {
			answer(batch, future)
			<-slots
		}()
	}
}

// nextBatch waits for one proposal, and takes the others that are waiting.
func (l *Log) nextBatch() (batch []proposal) {
	select {
	case p := <-l.proposals:
		batch = append(batch, p)
	case <-l.closing:
		return nil
	}
	for size := len(batch[0].command); size < maxEntryBytes; {
		select {
		case p := <-l.proposals:
			batch = append(batch, p)
			size += len(p.command)
		default:
			return batch
		}
	}
	return batch
}

func answer(batch []proposal, future raft.ApplyFuture) {
	err := future.Error()
	var results [][]byte
	if err == nil {
		results, _ = future.Response().([][]byte)
	}
	for i, p := range batch {
		switch {
		case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress):
			p.done <- verdict{err: ErrNotLeader}
		case len(results) != len(batch):
			p.done <- verdict{err: ErrOutcomeUnknown}
		default:
			p.done <- verdict{result: results[i]}
		}
	}
}
