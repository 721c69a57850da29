//go:build interop

// Package cluster_test checks a running cluster against the official Lance SDK and stock clients.
package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/pennondb/pennon/integration/internal/clustertest"
	"github.com/pennondb/pennon/integration/internal/fashion"
	"github.com/pennondb/pennon/integration/internal/python"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

var (
	must       = clustertest.Must
	eventually = clustertest.Eventually
	expect     = clustertest.Expect
	contains   = clustertest.Contains
)

func start(t *testing.T, frontends, backends int) (*clustertest.Cluster, clustertest.SQL, python.Script) {
	t.Parallel()
	c := clustertest.Start(t, frontends, backends)
	c.SQL(t).Exec("CREATE DATABASE d")
	return c, c.SQLAs(t, "root", "", "d"), python.Start(t, "peers.py")
}

func datasetOf(c *clustertest.Cluster, table string) string {
	return filepath.Join(c.Info().WarehouseDir, "d", table+".lance")
}

func TestTheMainJobOnFashionMNIST(t *testing.T) {
	c, db, peers := start(t, 3, 3)
	file, address := filepath.Join(t.TempDir(), "train.parquet"), c.Node("fe2").MySQL
	peers.Call(t, nil, "write_fashion", fashion.Dir, file)
	db.Exec("CREATE TABLE items (id BIGINT NOT NULL, embedding VECTOR(784)) DISTRIBUTED BY HASH(id) BUCKETS 4")

	whole, err := os.ReadFile(file)
	must(t, err)
	output, status := clustertest.Pennon(t, "load", "--addr", address, "d.items", clustertest.WriteFile(t, file+".cut.parquet", string(whole[:len(whole)/2])))
	contains(t, fmt.Sprint(output, " status ", status), "cut short", "status 1")
	output, status = clustertest.Pennon(t, "load", "--addr", address, "d.items", file)
	contains(t, fmt.Sprint(output, " status ", status), "60000", "status 0")
	db.Index(`CREATE INDEX by_look ON items (embedding) USING ANN PROPERTIES ("index_type"="IVF_PQ", "metric"="l2", "num_partitions"="128", "num_sub_vectors"="49")`)

	for options, least := range map[string]float64{`, "nprobes"="8", "refine_factor"="5"`: 0.97, "": 0.95} {
		var recall float64
		if peers.Call(t, &recall, "recall", fashion.Dir, address, options); recall < least {
			t.Errorf("recall@10 is under %v", least)
		}
		t.Logf("recall@10 with (%s) is %v", options, recall)
	}
	must(t, expect(peers.Text(t, "census", datasetOf(c, "items")), "[60000 60000 true]"))
	contains(t, peers.Text(t, "search_plan", datasetOf(c, "items")), "ANNSubIndex: name=by_look")
	clustertest.HoldsOnce(t, db, "items", 60_000)

	must(t, os.Rename(file, filepath.Join(c.Info().WarehouseDir, "train.parquet")))
	db = db.OneConnection()
	db.Exec("SET file_split_size = 10000000")
	clustertest.HoldsOnce(t, db, `s3("uri"="s3://lake/*.parquet", `+c.S3Properties()+")", 60_000)
	must(t, expect(len(db.Rows("SHOW SPLITS WHERE `Rows` > 0")) > 1, true))
}
