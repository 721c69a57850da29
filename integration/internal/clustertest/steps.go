package clustertest

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Values spells the rows (from), (from+1), ... up to but not including to.
func Values(from, to int) string {
	var rows []string
	for id := from; id < to; id++ {
		rows = append(rows, fmt.Sprintf("(%d)", id))
	}
	return strings.Join(rows, ",")
}

// HoldsOnce checks that a table has exactly the ids 0 to n-1.
func HoldsOnce(t testing.TB, db SQL, table string, n int) {
	t.Helper()
	db.Want(fmt.Sprintf("%d,%d,%d", n, n, n*(n-1)/2), "SELECT COUNT(*), COUNT(DISTINCT id), COALESCE(SUM(id), 0) FROM "+table)
}

// Column returns one cell of each record.
func Column(records []map[string]string, name string) (cells []string) {
	for _, record := range records {
		cells = append(cells, record[name])
	}
	return cells
}

// InBackground runs a statement, and delivers its error.
func InBackground(db SQL, query string) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, _, err := db.Try(query)
		done <- err
	}()
	return done
}

// Restart starts nodes again, and waits until the cluster is ready.
func Restart(t testing.TB, c *Cluster, names ...string) {
	t.Helper()
	for _, name := range names {
		Must(t, c.Restart(name))
	}
	c.Ready(t)
}

// Follower connects to a frontend that does not lead.
func Follower(t testing.TB, c *Cluster) (db SQL, leader string) {
	leader, other := c.SQL(t).Leader(), "fe1"
	if leader == other {
		other = "fe2"
	}
	return c.SQLAs(t, "root", "", "d", other), leader
}

// Pennon runs the binary, and returns both its outputs and its exit status.
func Pennon(t testing.TB, args ...string) (output string, status int) {
	t.Helper()
	content, err := exec.CommandContext(t.Context(), Binary(t), args...).CombinedOutput()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return string(content), exit.ExitCode()
	}
	Must(t, err)
	return string(content), 0
}

// Contains ends the test unless text, as it prints, has all the parts.
func Contains(t testing.TB, text any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(text), part) {
			t.Fatalf("%q is missing from: %.3000s", part, fmt.Sprint(text))
		}
	}
}

// WriteFile makes a file and its folders, and returns its path.
func WriteFile(t testing.TB, path, content string) string {
	t.Helper()
	Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
	return path
}

// Get fetches a URL, with a login unless user is "".
func Get(t testing.TB, url, user, password string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, url, nil)
	Must(t, err)
	if user != "" {
		request.SetBasicAuth(user, password)
	}
	response, err := http.DefaultClient.Do(request)
	Must(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	Must(t, err)
	return response.StatusCode, string(content)
}
