package drill

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// Rehearse hands a live cluster's leadership over while reads go through every
// address. It writes nothing. It returns what to tell the operator, or why it failed.
func Rehearse(ctx context.Context, addresses []string, login Login) (string, error) {
	var clients []*client
	for _, address := range addresses {
		c, err := newClient(address, address, login)
		if err == nil {
			defer c.db.Close()
			err = c.db.PingContext(ctx)
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", address, err)
		}
		clients = append(clients, c)
	}
	leader := func() string {
		leaders, _ := clients[0].query(ctx, "SHOW FRONTENDS WHERE IsMaster = 'true'")
		return append(leaders, record{"Name": "nobody"})[0]["Name"]
	}
	reading, stop := context.WithCancel(ctx)
	var readers sync.WaitGroup
	var mu sync.Mutex
	var failures error
	var reads int
	var longest time.Duration
	for _, c := range clients {
		readers.Go(func() {
			for err := error(nil); err == nil && sleep(reading, 5*time.Millisecond); {
				began := time.Now()
				_, err = c.query(ctx, "SHOW DATABASES")
				mu.Lock()
				failures, reads, longest = errors.Join(failures, err), reads+1, max(longest, time.Since(began))
				mu.Unlock()
			}
		})
	}
	before := leader()
	_, err := clients[0].query(ctx, "ALTER SYSTEM TRANSFER LEADER")
	sleep(ctx, time.Second)
	stop()
	readers.Wait()
	return fmt.Sprintf("%s handed over to %s. None of %d reads failed, and the longest took %.3f s.", before, leader(), reads, longest.Seconds()), errors.Join(err, failures)
}
