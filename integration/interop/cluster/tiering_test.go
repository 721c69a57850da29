//go:build interop

package cluster_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/pennondb/pennon/integration/internal/clustertest"
	"github.com/pennondb/pennon/integration/internal/python"
)

// table is d.t, with the ids from 0 on.
type table struct {
	*testing.T
	db    clustertest.SQL
	peers python.Script
	path  string
	rows  int
}

func newTable(t *testing.T, frontends, backends int) (*clustertest.Cluster, *table) {
	c, db, peers := start(t, frontends, backends)
	db.Exec(`CREATE TABLE t (id INT) DISTRIBUTED BY HASH(id) BUCKETS 3 PROPERTIES ("table.datalake.freshness"="1h")`)
	db.Exec("ADMIN TIER TABLE t")
	return c, &table{T: t, db: db, peers: peers, path: datasetOf(c, "t")}
}

func (t *table) insert() {
	t.db.Exec("INSERT INTO t VALUES " + clustertest.Values(t.rows, t.rows+20))
	t.rows += 20
}

func (t *table) tierAndCheck() {
	t.Helper()
	clustertest.HoldsOnce(t.T, t.db, "t", t.rows)
	t.db.Exec("ADMIN TIER TABLE t")
	must(t, expect(t.peers.Text(t, "census", t.path), fmt.Sprintf("[%d %[1]d true]", t.rows)))
	clustertest.HoldsOnce(t.T, t.db, "t", t.rows)
}

func TestKillsAtEachStepOfARoundLeaveEachRowOnce(t *testing.T) {
	c, tb := newTable(t, 3, 3)
	for _, step := range []string{"tiering.writing", "tiering.written", "tiering.checked", "tiering.committed", "tiering.before-record"} {
		for _, killLeader := range []bool{false, true} {
			var leader string
			tb.db, leader = clustertest.Follower(t, c)
			tb.insert()
			must(t, c.Steps.Arm(step))
			tiered := clustertest.InBackground(tb.db, "ADMIN TIER TABLE t")
			victim := c.HeldAt(t, step)
			if killLeader {
				victim = leader
			}
			must(t, c.Kill(victim))
			// A backend that was spared wakes only after its successor has committed.
			must(t, <-tiered)
			c.Steps.Release(step)
			clustertest.Restart(t, c, victim)
			tb.tierAndCheck()
		}
	}
}

func TestATiererThatWakesAfterCleanupFreedItsVersion(t *testing.T) {
	c, tb := newTable(t, 1, 3)
	tb.insert()
	must(t, c.Steps.Arm("tiering.checked"))
	tiered := clustertest.InBackground(tb.db, "ADMIN TIER TABLE t")
	frozen := c.HeldAt(t, "tiering.checked")
	must(t, c.Pause(frozen))
	must(t, <-tiered)
	for range 2 {
		tb.insert()
		tb.tierAndCheck()
	}
	must(t, expect(tb.peers.Text(t, "compact_and_clean", tb.path), 1))
	must(t, c.Resume(frozen))
	c.Steps.Release("tiering.checked")
	c.Ready(t)
	tb.insert()
	tb.tierAndCheck()
}

func TestOtherToolsMayChangeTheDataset(t *testing.T) {
	_, tb := newTable(t, 1, 1)
	version := func() int {
		n, err := strconv.Atoi(tb.db.Records("SHOW TIERING")[0]["DatasetVersion"])
		must(t, err)
		return n
	}
	tb.insert()
	tb.tierAndCheck()
	early := version()
	for _, changes := range [][][]any{
		{{"restore", tb.path, early}}, {{"overwrite", tb.path}}, {{"compact_and_clean", tb.path}}, {{"forget_metadata", tb.path}, {"compact_and_clean", tb.path}},
	} {
		tb.insert()
		tb.tierAndCheck()
		tb.insert()
		for _, change := range changes {
			tb.peers.Call(t, nil, change...)
		}
		tb.db.Exec("ADMIN TIER TABLE t")
		tb.tierAndCheck()
	}

	// The recorded version and its files go, and the next query comes before any round.
	tb.insert()
	tb.tierAndCheck()
	tb.peers.Call(t, nil, "compact_and_clean", tb.path)
	tb.db.Exec("SET GLOBAL enable_file_cache = false")
	clustertest.HoldsOnce(t, tb.db, "t", tb.rows)

	tb.db.Exec(`ALTER TABLE t SET ("table.log.ttl"="1s")`)
	eventually(t, func() error { return expect(tb.db.Records("SHOW TIERING")[0]["LogRows"], 0) })
	good := version()
	tb.peers.Call(t, nil, "overwrite", tb.path)
	tb.db.Refuses("the log no longer reaches", "ADMIN TIER TABLE t")
	tb.peers.Call(t, nil, "restore", tb.path, good)
	tb.insert()
	tb.tierAndCheck()
}

func TestTheSDKReadsTheColumnsAsSpecified(t *testing.T) {
	c, db, peers := start(t, 1, 1)
	db.Exec("CREATE TABLE t (id INT, image BLOB, v VECTOR(2))")
	db.Exec("INSERT INTO t VALUES (1, X'00ff', [1, 2])")
	db.Exec("ADMIN TIER TABLE t")
	db.Exec("ALTER TABLE t ADD COLUMN later STRING")
	db.Exec("ADMIN TIER TABLE t")
	must(t, expect(peers.Text(t, "describe", datasetOf(c, "t")), "[id: int32 image: large_binary v: fixed_size_list<item: float>[2] later: string "+
		"__bucket: int32 __offset: int64 __timestamp: timestamp[us, tz=UTC]]"))
	must(t, expect(peers.Text(t, "read_blob", datasetOf(c, "t")), "00ff"))
}
