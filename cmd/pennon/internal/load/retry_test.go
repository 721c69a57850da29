package load

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pennondb/pennon/internal/schema/schematest"
)

const (
	dropReply  = ""
	succeed    = `{"Status": "Success"}`
	running    = `{"Status": "Label Already Exists", "ExistingJobStatus": "RUNNING"}`
	finished   = `{"Status": "Label Already Exists", "ExistingJobStatus": "FINISHED"}`
	noLeader   = `{"Status": "Fail", "Message": "no leader", "Retryable": true}`
	notAllowed = `{"Status": "Fail", "Message": "not allowed"}`
)

// loadAgainst loads a file through a frontend that gives the replies in turn.
// It returns what was printed and the labels of the requests that arrived whole.
func loadAgainst(t *testing.T, content string, retryFor time.Duration, replies ...string) (out string, labels []string, err error) {
	var mutex sync.Mutex
	frontend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			return
		}
		mutex.Lock()
		defer mutex.Unlock()
		labels = append(labels, r.Header.Get("label"))
		if replies[len(labels)-1] == dropReply {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, replies[len(labels)-1])
	}))
	path := filepath.Join(t.TempDir(), "a.csv")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	var printed strings.Builder
	l := &loader{
		Config: Config{Table: Table{"d", "t"}, Files: []string{path}, RetryFor: retryFor, Out: &printed, Err: io.Discard, Progress: true},
		client: newClient(nil), endpoints: []string{frontend.Listener.Addr().String()}, columns: schematest.Parse("id INT"),
	}
	err = l.loadFile(t.Context(), path)
	frontend.Close()
	return printed.String(), labels, err
}

func TestRetriesKeepTheLabel(t *testing.T) {
	for want, replies := range map[string][]string{
		"loaded 2 rows into d.t": {noLeader, succeed},
		"loaded 2 rows":          {dropReply, running, finished},
		"skipped":                {running, finished},
	} {
		out, labels, err := loadAgainst(t, "id\n1\n2\n", time.Hour, replies...)
		if err != nil || !strings.Contains(out, want) || len(labels) != len(replies) || len(slices.Compact(labels)) != 1 {
			t.Errorf("%q: printed %q with labels %q, %v", replies, out, labels, err)
		}
	}
}

func TestRefusalIsFinal(t *testing.T) {
	if _, labels, err := loadAgainst(t, "id\n1\n", time.Hour, notAllowed); err == nil || errors.Is(err, ErrOutcomeUnknown) || len(labels) != 1 {
		t.Errorf("%v after %d requests", err, len(labels))
	}
}

func TestLostReplyNamesTheLabel(t *testing.T) {
	_, labels, err := loadAgainst(t, "id\n1\n", 0, dropReply)
	if !errors.Is(err, ErrOutcomeUnknown) || !strings.Contains(err.Error(), "--label "+labels[0]) {
		t.Errorf("got %v", err)
	}
}

func TestBadRowBreaksOffTheRequest(t *testing.T) {
	_, labels, err := loadAgainst(t, "id\n1\nx\n", time.Hour, succeed)
	if err == nil || !strings.Contains(err.Error(), "line 3") || len(labels) != 0 {
		t.Errorf("%v after %d whole requests", err, len(labels))
	}
}

func TestNamesStayNames(t *testing.T) {
	table, err := ParseTable("`my.db`.t; DROP")
	if got := createStatement(table, schematest.Parse("a`) INT")); err != nil || got != "CREATE TABLE IF NOT EXISTS `my.db`.`t; DROP` (\n  `a``)` INT\n)" {
		t.Errorf("got %q, %v", got, err)
	}
}
