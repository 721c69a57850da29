package sqlexpr

import (
	"sync/atomic"

	"github.com/pennondb/pennon/rpc"
)

// Budget is the memory that one query may hold on one node. A Limit of 0 allows any.
type Budget struct {
	Limit int64
	held  atomic.Int64
}

// Charge adds to what is held, or gives some back.
func (b *Budget) Charge(bytes int64) error {
	if b.held.Add(bytes) > b.Limit && b.Limit > 0 {
		return rpc.Errorf(rpc.LimitReached, "the query needs more memory than its exec_mem_limit of %d bytes", b.Limit)
	}
	return nil
}
