package load

import (
	"context"

	"github.com/pennondb/pennon/internal/batch"
)

// Rows join a group only if they have the same columns.
type queueKey struct {
	table   int64
	columns int
}

type waiter struct {
	rows Rows
	done chan error
}

// A larger write has little to gain from a group, and would hold up the small ones.
const maxGroupedBytes = 256 << 10

// Insert is Write for one table without a label. Small inserts that arrive
// while one is under way share the next transaction, its fsyncs and its Raft entries.
func (s *Service) Insert(ctx context.Context, rows Rows) error {
	if len(rows.Batches) != 1 || batch.Size(rows.Batches[0]) > maxGroupedBytes {
		return s.Write(ctx, "", rows)
	}
	key, w := queueKey{rows.Table.Id, len(rows.Table.Columns)}, &waiter{rows, make(chan error, 1)}
	s.mu.Lock()
	queue, draining := s.queues[key]
	s.queues[key] = append(queue, w)
	s.mu.Unlock()
	if !draining {
		go s.drain(key)
	}
	// Leaving early would only hide the outcome, since the rows are the group's now.
	return <-w.done
}

func (s *Service) drain(key queueKey) {
	for group := s.nextGroup(key); len(group) > 0; group = s.nextGroup(key) {
		// The last to arrive has the newest table options.
		all := Rows{Table: group[len(group)-1].rows.Table}
		for _, w := range group {
			all.Batches = append(all.Batches, w.rows.Batches...)
		}
		err := s.Write(context.Background(), "", all)
		for _, w := range group {
			w.done <- err
		}
	}
}

// nextGroup takes all that waits. A key stays in the map for as long as it is drained.
func (s *Service) nextGroup(key queueKey) []*waiter {
	s.mu.Lock()
	defer s.mu.Unlock()
	group := s.queues[key]
	if s.queues[key] = nil; len(group) == 0 {
		delete(s.queues, key)
	}
	return group
}
