//go:build interop

package cluster_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pennondb/pennon/integration/internal/clustertest"
)

// render returns the document that Chromium makes of a page. With PENNON_SCREENSHOTS set, it saves a picture in that folder.
func render(t *testing.T, url, name string) string {
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--hide-scrollbars", "--window-size=1100,1000", "--user-data-dir=" + t.TempDir(),
		"--screenshot=" + filepath.Join(cmp.Or(os.Getenv("PENNON_SCREENSHOTS"), t.TempDir()), name+".png"), "--dump-dom",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	document, err := exec.CommandContext(t.Context(), "chromium", append(flags, url)...).Output()
	must(t, err)
	return string(document)
}

func TestTheStatusPageLeadsWithWhatNeedsAttention(t *testing.T) {
	c, db, _ := start(t, 3, 3)
	db.Exec("CREATE TABLE clicks (item INT, details STRING)")
	db.Exec("CREATE TABLE kinds (kind STRING)")
	db.Exec("CREATE PIPELINE extract_kind AS FROM clicks |> SELECT JSON_UNQUOTE(JSON_EXTRACT(details, '$.kind')) AS kind |> INSERT INTO kinds")
	db.Exec(`INSERT INTO clicks VALUES (1, '{"kind": "view"}')`)
	db.Index("CREATE INDEX by_item ON clicks (item) USING BTREE")
	db.Exec("CREATE USER ops IDENTIFIED BY 'pw'")
	db.Exec("GRANT ADMIN ON *.* TO ops")
	url := "http://ops:pw@" + c.Node("fe1").HTTP + "/"
	contains(t, render(t, url, "calm"), "Nothing needs attention", "<td>by_item</td>", "<td>extract_kind</td>")

	await := func(listing string) {
		eventually(t, func() error { return expect(len(db.Rows(listing)) > 0, true) })
	}
	must(t, c.Kill("be3"))
	db.Exec(`INSERT INTO clicks VALUES (2, '{"kind": "buy"}')`)
	await("SHOW BACKENDS WHERE Alive = 'false'")
	attention, _, _ := strings.Cut(render(t, url, "status"), "<h2>")
	contains(t, attention, "Backend be3 is down", `DECOMMISSION BACKEND "be3"`, "version gap")

	db.Exec(`INSERT INTO clicks VALUES (3, '<i>text</i>')`)
	await("SHOW PIPELINES WHERE State = 'PAUSED'")
	document := render(t, url, "paused")
	if contains(t, document, "&lt;i&gt;text", "SKIP ROW"); strings.Contains(document, "<i>") {
		t.Error("a row's text became markup")
	}
}

func TestTheDrillReportInABrowser(t *testing.T) {
	t.Parallel()
	report := filepath.Join(t.TempDir(), "report.html")
	output, _ := clustertest.Pennon(t, "drill", "leader-paused", "pipeline", "--html", report)
	contains(t, strings.Count(output, "PASS"), "2")
	contains(t, render(t, "file://"+report, "drill"), "<svg", "leader-paused", "paused</")
}
