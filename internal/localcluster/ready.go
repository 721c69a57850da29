package localcluster

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

const (
	pollInterval = 25 * time.Millisecond
	readyTimeout = 2 * time.Minute
)

// WaitReady returns once every node listens and every frontend sees all the
// backends alive. It leaves out nodes that were ended with Kill, and fails as
// soon as any other is down.
func (c *Cluster) WaitReady(ctx context.Context) error {
	var expected []*process
	var frontends, backends []Node
	c.mu.Lock()
	for _, node := range slices.Concat([]Node{c.info.Store}, c.info.Frontends, c.info.Backends) {
		p := c.processes[node.Name]
		if p.doomed.Load() {
			continue
		}
		expected = append(expected, p)
		if node.MySQL != "" {
			frontends = append(frontends, node)
		} else if node.Name != storeName {
			backends = append(backends, node)
		}
	}
	c.mu.Unlock()

	return await(ctx, expected, func(ctx context.Context) error {
		for _, p := range expected {
			if err := listens(ctx, p.node); err != nil {
				return err
			}
		}
		for _, frontend := range frontends {
			if err := seesAlive(ctx, frontend, backends); err != nil {
				return fmt.Errorf("%s: %w", frontend.Name, err)
			}
		}
		return nil
	})
}

// await repeats check until it passes, one of the processes ends, or time is up.
func await(ctx context.Context, processes []*process, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for {
		attempt, endAttempt := context.WithTimeout(ctx, 15*time.Second)
		err := check(attempt)
		endAttempt()
		if i := slices.IndexFunc(processes, (*process).hasExited); i >= 0 {
			return processes[i].fate
		}
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the cluster is not ready: %w (last seen: %w)", ctx.Err(), err)
		case <-time.After(pollInterval):
		}
	}
}

func listens(ctx context.Context, node Node) error {
	for _, address := range []string{node.HTTP, node.MySQL} {
		if address == "" {
			continue
		}
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return fmt.Errorf("%s: %w", node.Name, err)
		}
		connection.Close()
	}
	return nil
}

func seesAlive(ctx context.Context, frontend Node, backends []Node) error {
	config := mysql.NewConfig()
	config.User, config.Net, config.Addr, config.Logger = "root", "tcp", frontend.MySQL, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	alive, err := aliveBackends(ctx, db)
	if err != nil {
		return err
	}
	for _, backend := range backends {
		if !alive[backend.Name] {
			return fmt.Errorf("%s is not alive", backend.Name)
		}
	}
	return nil
}

func aliveBackends(ctx context.Context, db *sql.DB) (map[string]bool, error) {
	rows, err := db.QueryContext(ctx, "SHOW BACKENDS")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var name, flag string
	targets := make([]any, len(columns))
	for i, column := range columns {
		switch strings.ToLower(column) {
		case "name":
			targets[i] = &name
		case "alive":
			targets[i] = &flag
		default:
			targets[i] = new(any)
		}
	}
	alive := map[string]bool{}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		alive[name] = flag == "true"
	}
	return alive, rows.Err()
}
