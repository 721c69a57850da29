//go:build bench && linux

package bench_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/pennondb/pennon/integration/internal/clustertest"
	"github.com/pennondb/pennon/integration/internal/storetest"
)

// fluss is ZooKeeper, a coordinator and three tablet servers, on their defaults.
type fluss struct {
	t       *testing.T
	address string
}

func (f fluss) java(args ...string) *exec.Cmd {
	flags := []string{"--add-opens=java.base/java.nio=ALL-UNNAMED", "-Dzookeeper.admin.enableServer=false", "-cp", os.Getenv("PENNON_FLUSS") + "/*"}
	return exec.CommandContext(f.t.Context(), "java", append(flags, args...)...)
}

func startFluss(t *testing.T) fluss {
	ports := storetest.FreePorts(5)
	address := func(i int) string { return fmt.Sprint("127.0.0.1:", ports[i]) }
	f, remote := fluss{t, address(1)}, t.TempDir()
	for i := range ports {
		dir := t.TempDir()
		args := []string{"org.apache.fluss.server.tablet.TabletServer", "--configDir", dir}
		clustertest.WriteFile(t, filepath.Join(dir, "server.yaml"), fmt.Sprintf(
			"zookeeper.address: %s\nbind.listeners: FLUSS://%s\ntablet-server.id: %d\ndata.dir: %s/data\nremote.data.dir: %s\nremote.log.task-interval-duration: 0s\n", address(0), address(i), i, dir, remote))
		switch i {
		case 0:
			config := fmt.Sprintf("clientPortAddress=127.0.0.1\nclientPort=%d\ndataDir=%s\n", ports[0], dir)
			args = []string{"org.apache.fluss.shaded.zookeeper3.org.apache.zookeeper.server.ZooKeeperServerMain", clustertest.WriteFile(t, filepath.Join(dir, "zoo.cfg"), config)}
		case 1:
			args[0] = "org.apache.fluss.server.coordinator.CoordinatorServer"
		}
		server := f.java(args...)
		server.Stderr = t.Output()
		must(t, server.Start())
		t.Cleanup(func() { _ = server.Wait() })
		eventually(t, func() error {
			conn, err := net.Dial("tcp", address(i))
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
	return f
}

// load returns the seconds of a load by a warm client.
func (f fluss) load(rows int) (elapsed float64) {
	client := f.java("FlussLoad.java", f.address, fmt.Sprint(rows))
	client.Stderr = f.t.Output()
	output, err := client.Output()
	must(f.t, err)
	_, err = fmt.Sscan(string(output), &elapsed)
	must(f.t, err)
	// What it left unsynced must not slow the next contender.
	syscall.Sync()
	return elapsed
}
