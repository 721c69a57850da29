// Package lease keeps log trimming and version cleanup away from what running
// queries read. Leases live in each frontend's memory, so taking one costs no
// message; the leader asks for them.
package lease

import (
	"context"
	"slices"
	"sync"

	"github.com/pennondb/pennon/internal/pb"
)

// Registry has one frontend's leases. The zero value is ready to use.
type Registry struct {
	mu   sync.Mutex
	held map[*pb.Lease]int64
}

// Hold keeps a version of a table's dataset, and the log from its offsets on.
// They must come from a view that is younger than Grace.
func (r *Registry) Hold(table int64, version uint64, offsets []int64) (release func()) {
	lease := &pb.Lease{Version: version, Offsets: offsets}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held == nil {
		r.held = map[*pb.Lease]int64{}
	}
	r.held[lease] = table
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.held, lease)
	}
}

// Leases implements pb.LeaseServiceServer.
func (r *Registry) Leases(context.Context, *pb.LeasesRequest) (*pb.LeasesResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	floors := Floors{}
	for lease, table := range r.held {
		floors.lower(table, lease)
	}
	return &pb.LeasesResponse{ByTable: floors}, nil
}

// Floors has, by table, a lease that covers all its others.
type Floors map[int64]*pb.Lease

func (f Floors) lower(table int64, lease *pb.Lease) {
	floor := f[table]
	if floor == nil {
		f[table] = lease
		return
	}
	offsets := slices.Clone(floor.Offsets)
	for bucket := range offsets {
		if bucket < len(lease.Offsets) {
			offsets[bucket] = min(offsets[bucket], lease.Offsets[bucket])
		} else {
			offsets[bucket] = 0
		}
	}
	f[table] = &pb.Lease{Version: min(floor.Version, lease.Version), Offsets: offsets}
}
