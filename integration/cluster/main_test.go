// Package cluster_test runs Pennon as its users do: real processes, a stock MySQL driver and HTTP.
package cluster_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pennondb/pennon/integration/internal/clustertest"
	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/lance/store"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

var (
	must         = clustertest.Must
	eventually   = clustertest.Eventually
	expect       = clustertest.Expect
	values       = clustertest.Values
	holdsOnce    = clustertest.HoldsOnce
	column       = clustertest.Column
	inBackground = clustertest.InBackground
	restart      = clustertest.Restart
	follower     = clustertest.Follower
	pennon       = clustertest.Pennon
	contains     = clustertest.Contains
	writeFile    = clustertest.WriteFile
	get          = clustertest.Get
)

// start gives a test a cluster of its own, with a database that is the connections' current one.
func start(t *testing.T, frontends, backends int) (*clustertest.Cluster, clustertest.SQL) {
	t.Parallel()
	c := clustertest.Start(t, frontends, backends)
	c.SQL(t).Exec("CREATE DATABASE d")
	return c, c.SQLAs(t, "root", "", "d")
}

// share gives a test that injects no faults a database on the common cluster.
func share(t *testing.T) (*clustertest.Cluster, clustertest.SQL, string) {
	t.Parallel()
	c := clustertest.Shared(t)
	db, name := c.NewDatabase(t)
	return c, db, name
}

func distinct(cells []string) []string { return slices.Compact(slices.Sorted(slices.Values(cells))) }

// kill returns once the cluster knows that the backend is down.
func kill(t *testing.T, c *clustertest.Cluster, db clustertest.SQL, name string) {
	t.Helper()
	must(t, c.Kill(name))
	eventually(t, func() error { return expect(db.Records("SHOW BACKENDS WHERE Name = ?", name)[0]["Alive"], "false") })
}

// streamLoad returns the reply, with its HTTP status as "HTTP". Headers are pairs of name and value.
func streamLoad(t *testing.T, address, table string, body io.Reader, headers ...string) map[string]any {
	t.Helper()
	request, err := http.NewRequest(http.MethodPut, fmt.Sprintf("http://%s/api/%s/_stream_load", address, strings.Replace(table, ".", "/", 1)), body)
	must(t, err)
	request.SetBasicAuth("root", "")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	reply := map[string]any{"HTTP": response.StatusCode}
	must(t, json.NewDecoder(response.Body).Decode(&reply))
	return reply
}

// filesUnder lists the files below a folder whose names end in a suffix.
func filesUnder(dir, suffix string) (paths []string) {
	_ = filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// warehouse opens a folder of the warehouse through its S3 endpoint, as another tool would.
func warehouse(t *testing.T, c *clustertest.Cluster, path string) store.Store {
	t.Helper()
	s3 := c.Info().S3
	storage, err := store.Open("s3://lake/"+path, store.S3Config{Endpoint: s3.Endpoint, Region: s3.Region, AccessKey: s3.AccessKey, SecretKey: s3.SecretKey, PathStyle: true})
	must(t, err)
	return storage
}

func openDataset(t *testing.T, c *clustertest.Cluster, path string) *lance.Dataset {
	t.Helper()
	dataset, err := lance.Open(t.Context(), warehouse(t, c, path))
	must(t, err)
	return dataset
}

func text(s string) io.Reader { return bytes.NewReader([]byte(s)) }
