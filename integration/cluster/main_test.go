// Package cluster_test runs Pennon as its users do: real processes, a stock MySQL driver and HTTP.
package cluster_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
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
	must       = clustertest.Must
	eventually = clustertest.Eventually
	expect     = clustertest.Expect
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

// values spells the rows (from), (from+1), ... up to but not including to.
func values(from, to int) string {
	var rows []string
	for id := from; id < to; id++ {
		rows = append(rows, fmt.Sprintf("(%d)", id))
	}
	return strings.Join(rows, ",")
}

// holdsOnce checks that a table has exactly the ids 0 to n-1.
func holdsOnce(t *testing.T, db clustertest.SQL, table string, n int) {
	t.Helper()
	db.Want(fmt.Sprintf("%d,%d,%d", n, n, n*(n-1)/2), "SELECT COUNT(*), COUNT(DISTINCT id), COALESCE(SUM(id), 0) FROM "+table)
}

func column(records []map[string]string, name string) (cells []string) {
	for _, record := range records {
		cells = append(cells, record[name])
	}
	return cells
}

func distinct(cells []string) []string { return slices.Compact(slices.Sorted(slices.Values(cells))) }

// inBackground runs a statement, and delivers its error.
func inBackground(db clustertest.SQL, query string) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, _, err := db.Try(query)
		done <- err
	}()
	return done
}

func restart(t *testing.T, c *clustertest.Cluster, names ...string) {
	t.Helper()
	for _, name := range names {
		must(t, c.Restart(name))
	}
	c.Ready(t)
}

// kill returns once the cluster knows that the backend is down.
func kill(t *testing.T, c *clustertest.Cluster, db clustertest.SQL, name string) {
	t.Helper()
	must(t, c.Kill(name))
	eventually(t, func() error { return expect(db.Records("SHOW BACKENDS WHERE Name = ?", name)[0]["Alive"], "false") })
}

// follower connects to a frontend that does not lead.
func follower(t *testing.T, c *clustertest.Cluster) (db clustertest.SQL, leader string) {
	leader, other := c.SQL(t).Leader(), "fe1"
	if leader == other {
		other = "fe2"
	}
	return c.SQLAs(t, "root", "", "d", other), leader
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

func get(t *testing.T, url, user, password string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, url, nil)
	must(t, err)
	if user != "" {
		request.SetBasicAuth(user, password)
	}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(content)
}

// pennon runs the binary, and returns both its outputs and its exit status.
func pennon(t *testing.T, args ...string) (output string, status int) {
	t.Helper()
	content, err := exec.CommandContext(t.Context(), clustertest.Binary(t), args...).CombinedOutput()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return string(content), exit.ExitCode()
	}
	must(t, err)
	return string(content), 0
}

func contains(t *testing.T, text any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(text), part) {
			t.Fatalf("%q is missing from: %.3000v", part, text)
		}
	}
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
	return path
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
