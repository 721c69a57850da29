//go:build bench && linux

package bench_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/pennondb/pennon/integration/internal/clustertest"
	"github.com/pennondb/pennon/integration/internal/python"
)

const csvRows, csvSum = 1_000_000, 1_000_000 / 1000 * 999 * 500

// pinnedCluster has a backend on each core, and a CSV of a million rows.
func pinnedCluster(t *testing.T, backends int) (c *clustertest.Cluster, db clustertest.SQL, path, query string) {
	c, db = start(t, 1, backends)
	for core, backend := range c.Info().Backends {
		must(t, exec.Command("taskset", "--all-tasks", "--cpu-list", "--pid", fmt.Sprint(core), fmt.Sprint(backend.PID)).Run())
	}
	text := []byte("id,name,n\n")
	for id := range csvRows {
		text = fmt.Appendf(text, "%d,name-%d,%d\n", id, id%9973, id%1000)
	}
	path = clustertest.WriteFile(t, filepath.Join(c.Info().WarehouseDir, "million.csv"), string(text))
	return c, db, path, `SELECT SUM(n) FROM s3("uri"="s3://lake/million.csv", "format"="csv_with_names", ` + c.S3Properties() + ")"
}

func sumOnce(db clustertest.SQL, query string) error {
	_, rows, err := db.Try(query)
	return expect([]any{rows, err}, []any{[][]int{{csvSum}}, nil})
}

func remoteBytes(t *testing.T, c *clustertest.Cluster) (total string) {
	for _, backend := range c.Info().Backends {
		total += metric(t, backend.HTTP, "pennon_file_cache_miss_bytes_total") + " "
	}
	return total
}

func TestCSVSum(t *testing.T) {
	const times = 5
	_, db, path, query := pinnedCluster(t, 1)
	peers := python.Start(t, "peers.py")
	must(t, sumOnce(db, query))
	compare("SUM over a CSV of 1,000,000 rows, on one core", seconds, 5**rounds,
		contender{"Pennon", func() float64 { return 1 / rate(t, 1, times, func(int, int) error { return sumOnce(db, query) }) }},
		contender{"DuckDB", func() float64 { return checked(t, peers, csvSum, "duckdb_sum", path, times) / times }})
}

func TestSplitSpreading(t *testing.T) {
	c, db, _, query := pinnedCluster(t, 2)
	mode := func(spread int) contender {
		return contender{fmt.Sprint("spread_num ", spread), func() float64 {
			db.Exec(fmt.Sprint("SET GLOBAL external_scan_consistent_hash_spread_num = ", spread))
			clients := c.SQL(t)
			defer clients.DB.Close()
			clients.DB.SetMaxIdleConns(64)
			return rate(t, 64, 256, func(int, int) error { return sumOnce(clients, query) })
		}}
	}
	mode(0).run()
	warm := remoteBytes(t, c)
	compare("The same by 64 clients, on two backends with a core each", "queries/s", *rounds, mode(0), mode(1))
	must(t, expect(remoteBytes(t, c), warm))
}
