package lease

import (
	"context"
	"sync"
	"time"

	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/internal/pb"
)

const (
	// Grace is the time that a query has between reading the state and taking its lease.
	Grace = 2 * time.Second
	// A frontend that is silent this long is taken to run no queries.
	silenceLimit = 30 * time.Second
	askTimeout   = 2 * time.Second
)

// Collector gathers every frontend's leases for the leader.
type Collector struct {
	// Recorded returns what a query that began now would read of each table.
	Recorded func() Floors
	// Frontends lists the frontends' ids, and Ask calls one.
	Frontends func() []string
	Ask       func(ctx context.Context, frontend string) (*pb.LeasesResponse, error)

	silentSince map[string]time.Time
}

// Run calls found, until ctx ends, with floors below which no query reads or ever will.
func (c *Collector) Run(ctx context.Context, found func(Floors)) {
	for {
		floors := c.Recorded()
		if !state.Sleep(ctx, Grace) {
			return
		}
		if c.lower(ctx, floors, time.Now()) {
			found(floors)
		}
	}
}

// lower brings floors down to the leases, and reports whether it knows of them all.
func (c *Collector) lower(ctx context.Context, floors Floors, now time.Time) (complete bool) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	frontends := c.Frontends()
	answers := make([]*pb.LeasesResponse, len(frontends))
	var asking sync.WaitGroup
	for i, frontend := range frontends {
		asking.Go(func() {
			if answer, err := c.Ask(ctx, frontend); err == nil {
				answers[i] = answer
			}
		})
	}
	asking.Wait()
	silent, complete := map[string]time.Time{}, true
	for i, frontend := range frontends {
		if answers[i] == nil {
			since, known := c.silentSince[frontend]
			if !known {
				since = now
			}
			silent[frontend], complete = since, complete && now.Sub(since) >= silenceLimit
		}
		for table, lease := range answers[i].GetByTable() {
			if floors[table] != nil {
				floors.lower(table, lease)
			}
		}
	}
	c.silentSince = silent
	return complete
}
