//go:build interop

package cluster_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pennondb/pennon/integration/internal/clustertest"
)

func run(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
	return string(output)
}

func TestStockClientsThroughLeaderAndFollower(t *testing.T) {
	c, _, peers := start(t, 3, 1)
	for _, frontend := range c.Info().Frontends {
		db, name := c.NewDatabase(t)
		peers.Call(t, nil, "use_pymysql", frontend.MySQL, name)
		peers.Call(t, nil, "use_pandas", frontend.MySQL, name)
		run(t, "", "java", "-cp", os.Getenv("PENNON_JDBC"), "Client.java", frontend.MySQL+"/"+name)

		host, port, _ := net.SplitHostPort(frontend.MySQL)
		file := clustertest.WriteFile(t, filepath.Join(t.TempDir(), "ids.txt"), "0\n1\n")
		mariadb := []string{"--no-defaults", "--protocol=tcp", "--local-infile", "-h", host, "-P", port}
		must(t, expect(run(t, fmt.Sprintf(`USE %s; CREATE TABLE ids (id INT); LOAD DATA LOCAL INFILE '%s' INTO TABLE ids;
			SELECT id FROM ids WHERE id < 0; SELECT id FROM ids ORDER BY id; CREATE USER u%[1]s IDENTIFIED BY 'secret';`, name, file),
			"mariadb", append(mariadb, "-u", "root")...), "id\n0\n1\n"))
		for _, method := range []string{"mysql_native_password", "caching_sha2_password"} {
			contains(t, run(t, "SELECT CURRENT_USER()", "mariadb", append(mariadb, "-u", "u"+name, "-psecret", "--default-auth", method)...), "u"+name)
		}

		db.Exec("TRUNCATE ids")
		url := fmt.Sprintf("http://%s/api/%s/ids/_stream_load", frontend.HTTP, name)
		contains(t, peers.Text(t, "stream_load", url, 10), `"Success"`)
		for i, expectHeader := range []string{"Expect: 100-continue", "Expect:"} {
			contains(t, run(t, fmt.Sprintln(10+i), "curl", "-sS", "--noproxy", "*", "--location-trusted", "-u", "root:", "-H", expectHeader, "-T", "-", url), `"Success"`)
		}
		clustertest.HoldsOnce(t, db, "ids", 12)
		contains(t, run(t, strings.Repeat("x\n", 3_000_000), "curl", "-sS", "--noproxy", "*", "-u", "root:", "-T", "-", url), `"Fail"`, "line 1")
		contains(t, run(t, "1\n", "curl", "-sS", "--noproxy", "*", "-u", "root:wrong", "-w", "%{http_code}", "-T", "-", url), "401")
	}
}
