// Package parallel spreads a loop over goroutines.
package parallel

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// For calls do(i) for each i below n on at most workers goroutines. It stops
// early at the first error, or when ctx ends.
func For(ctx context.Context, workers, n int, do func(i int) error) error {
	var next atomic.Int64
	work := func() error {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			err := ctx.Err()
			if err == nil {
				err = do(i)
			}
			if err != nil {
				next.Store(int64(n))
				return err
			}
		}
		return nil
	}
	if min(workers, n) <= 1 {
		return work()
	}
	var g errgroup.Group
	for range min(workers, n) {
		g.Go(work)
	}
	return g.Wait()
}

// Chunks is For over consecutive ranges of at most size items.
func Chunks(ctx context.Context, workers, n, size int, do func(start, end int)) error {
	return For(ctx, workers, (n+size-1)/size, func(i int) error {
		do(i*size, min(n, (i+1)*size))
		return nil
	})
}
