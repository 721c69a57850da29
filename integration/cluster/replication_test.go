package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pennondb/pennon/integration/internal/clustertest"
	"github.com/pennondb/pennon/internal/pause"
)

const logOnly = `(id INT) DISTRIBUTED BY RANDOM BUCKETS 1 PROPERTIES ("table.datalake.enabled"="false")`

// awaitWhole waits until a table's replicas are complete, and checks that they are equal.
func awaitWhole(t *testing.T, db clustertest.SQL, table string) {
	t.Helper()
	eventually(t, func() error {
		byTablet := map[string][]string{}
		for _, replica := range db.Records("ADMIN CHECK TABLE " + table) {
			if replica["Error"] != "" {
				return fmt.Errorf("%v", replica)
			}
			byTablet[replica["TabletId"]] = append(byTablet[replica["TabletId"]], replica["Checksum"])
		}
		for tablet, checksums := range byTablet {
			if len(distinct(checksums)) != 1 {
				t.Fatalf("the replicas of tablet %s differ: %v", tablet, checksums)
			}
		}
		return expect(db.Text("SHOW REPLICA STATUS FROM "+table+" WHERE LastFailedVersion <> -1 OR Status <> 'OK'"), "")
	})
}

func TestReplicaWithAGapDoesNotCountTowardsQuorum(t *testing.T) {
	c, db := start(t, 1, 3)
	db.Exec("SET GLOBAL disable_tablet_scheduler = true")
	db.Exec("CREATE TABLE t " + logOnly)
	kill(t, c, db, "be3")
	db.Exec("INSERT INTO t VALUES (0)")
	restart(t, c, "be3")
	contains(t, db.Records("SHOW REPLICA STATUS FROM t WHERE Backend = 'be3'"), "LastFailedVersion:2", "Status:VERSION_ERROR")

	kill(t, c, db, "be2")
	_, _, err := db.Try("INSERT INTO t VALUES (100)")
	contains(t, err, "9002", "be1 (backend", ") succeeded", ") gapped", ") failed")
	reply := streamLoad(t, c.Node("be1").HTTP, "d.t", text("100\n"))
	contains(t, reply, "Status:Fail", "no quorum", "gapped")
	holdsOnce(t, db, "t", 1)

	restart(t, c, "be2")
	kill(t, c, db, "be3")
	db.Exec("INSERT INTO t VALUES (1)")
	restart(t, c, "be3")
	kill(t, c, db, "be1")
	kill(t, c, db, "be2")
	db.Refuses("is complete up to version 3", "SELECT * FROM t")

	restart(t, c, "be1", "be2")
	db.Exec("SET GLOBAL disable_tablet_scheduler = false")
	awaitWhole(t, db, "t")
	kill(t, c, db, "be1")
	kill(t, c, db, "be2")
	holdsOnce(t, db, "t", 2)
}

func TestGapThatAppearsDuringALoadIsCaughtAtCommit(t *testing.T) {
	c, db := start(t, 1, 3)
	db.Exec("SET GLOBAL disable_tablet_scheduler = true")
	db.Exec("CREATE TABLE t " + logOnly)
	kill(t, c, db, "be2")
	must(t, c.Steps.Arm("load.before-commit"))
	onOneAndThree := inBackground(db, "INSERT INTO t WITH LABEL late VALUES (100)")
	c.HeldAt(t, "load.before-commit")
	restart(t, c, "be2")
	kill(t, c, db, "be3")
	db.Exec("INSERT INTO t VALUES (0)")
	c.Steps.Release("load.before-commit")
	contains(t, <-onOneAndThree, "no quorum", "gapped")
	holdsOnce(t, db, "t", 1)
}

func TestKillingABackendAtEachStepOfALoadLosesNothing(t *testing.T) {
	c, db := start(t, 1, 3)
	db.Exec("CREATE TABLE t " + logOnly)
	rows := 0
	// The larger writes get files of their own, and the smaller share the journal.
	for _, size := range []int{10, 100_000} {
		for _, step := range []string{"replica.before-sync", "replica.after-sync", "load.before-commit", "load.after-commit", "replica.before-publish", "replica.after-publish"} {
			must(t, c.Steps.Arm(step))
			done := inBackground(db, "INSERT INTO t VALUES "+values(rows, rows+size))
			victim := c.HeldAt(t, step)
			if victim == "fe1" {
				victim = "be2"
			}
			must(t, c.Kill(victim))
			c.Steps.Release(step)
			must(t, <-done)
			rows += size
			db.Want(fmt.Sprint(rows), "SELECT COUNT(*) FROM t")
			restart(t, c, victim)
			awaitWhole(t, db, "t")
		}
	}
	holdsOnce(t, db, "t", rows)
	eventually(t, func() error { return expect(filesUnder(c.Dir(), ".staged"), []string{}) })
}

func TestDamagedReplicasHeal(t *testing.T) {
	c, db := start(t, 1, 3)
	db.Exec("CREATE TABLE t " + logOnly)
	db.Exec("INSERT INTO t VALUES " + values(0, 200_000))
	var segments []string
	eventually(t, func() error {
		segments = filesUnder(filepath.Join(c.Dir(), "be1"), ".seg")
		return expect(len(segments), 1)
	})
	file, err := os.OpenFile(segments[0], os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteAt([]byte("rot"), 100_000)
	must(t, err)
	must(t, file.Close())
	holdsOnce(t, db, "t", 200_000)
	awaitWhole(t, db, "t")

	kill(t, c, db, "be2")
	must(t, os.RemoveAll(filepath.Join(c.Dir(), "be2")))
	restart(t, c, "be2")
	awaitWhole(t, db, "t")

	for i, fault := range []pause.Fault{pause.DiskFull, pause.SlowDisk} {
		step := fault.Step(c.Node("be3").PID)
		must(t, c.Steps.Arm(step))
		db.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d)", 200_000+i))
		c.Steps.Release(step)
		awaitWhole(t, db, "t")
	}
	holdsOnce(t, db, "t", 200_002)
}

func TestReplicasMoveWithTheBackends(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := clustertest.StartIn(t, dir, 1, 3)
	c.SQL(t).Exec("CREATE DATABASE d")
	c.SQL(t).Exec("CREATE TABLE d.t (id INT) DISTRIBUTED BY HASH(id) BUCKETS 10")
	c.SQL(t).Exec("INSERT INTO d.t VALUES " + values(0, 1000))
	c.SQL(t).Refuses("only 2 backends would be left", "ALTER SYSTEM DECOMMISSION BACKEND 'be1'")
	must(t, c.Stop())

	c = clustertest.StartIn(t, dir, 1, 5)
	db := c.SQLAs(t, "root", "", "d")
	w := startWriters(t, db, "t", 1000)
	loads := func(want string) {
		eventually(t, func() error { return expect(column(db.Records("SHOW BACKENDS"), "TabletNum"), want) })
	}
	loads("[6 6 6 6 6]")
	db.Exec("ALTER SYSTEM DECOMMISSION BACKEND 'be5'")
	eventually(t, func() error { return expect(column(db.Records("SHOW BACKENDS"), "Name"), "[be1 be2 be3 be4]") })
	must(t, c.Kill("be5"))
	if refused := w.stop(); refused > 0 {
		t.Errorf("moving replicas failed %d writes", refused)
	}
	db.Exec("SET GLOBAL tablet_replace_after_seconds = 1")
	must(t, c.Kill("be1"))
	loads("[0 10 10 10]")
	awaitWhole(t, db, "t")
	w.check(t, db)
	restart(t, c, "be1")
	db.Exec("DROP TABLE t")
	eventually(t, func() error { return expect(filesUnder(filepath.Join(c.Dir(), "be1", "tablets"), ""), []string{}) })
}

// writers insert distinct ids until they are stopped.
type writers struct {
	table         string
	first         int
	stopped       atomic.Bool
	running       sync.WaitGroup
	next, acked   atomic.Int64
	mu            sync.Mutex
	kept, refused map[int64]bool
}

func startWriters(t *testing.T, db clustertest.SQL, table string, first int) *writers {
	w := &writers{table: table, first: first, kept: map[int64]bool{}, refused: map[int64]bool{}}
	w.next.Store(int64(first))
	for range 3 {
		w.running.Go(func() {
			for !w.stopped.Load() {
				id := w.next.Add(1)
				_, _, err := db.Try(fmt.Sprintf("INSERT INTO %s (id) VALUES (%d)", table, id))
				w.mu.Lock()
				if err == nil {
					w.kept[id] = true
					w.acked.Add(1)
				} else {
					// Only a lost connection and error 9003 leave a write in doubt.
					w.refused[id] = strings.HasPrefix(err.Error(), "Error ") && !strings.HasPrefix(err.Error(), "Error 9003")
				}
				w.mu.Unlock()
			}
		})
	}
	t.Cleanup(func() { w.stop() })
	return w
}

// progress waits for more acknowledged writes.
func (w *writers) progress(t *testing.T) {
	t.Helper()
	from := w.acked.Load()
	eventually(t, func() error { return expect(w.acked.Load() > from+30, true) })
}

func (w *writers) stop() (failed int) {
	w.stopped.Store(true)
	w.running.Wait()
	return len(w.refused)
}

func (w *writers) check(t *testing.T, db clustertest.SQL) {
	t.Helper()
	w.stop()
	seen := map[string]int{}
	for _, row := range db.Rows(fmt.Sprintf("SELECT id FROM %s WHERE id > %d", w.table, w.first)) {
		seen[row[0]]++
	}
	for id := int64(w.first) + 1; id <= w.next.Load(); id++ {
		if n := seen[fmt.Sprint(id)]; n > 1 || w.kept[id] && n == 0 || w.refused[id] && n > 0 {
			t.Fatalf("row %d is there %d times; acknowledged: %v, refused: %v", id, n, w.kept[id], w.refused[id])
		}
	}
}

func TestNothingIsLostWithTheLeaderOrWithEveryProcess(t *testing.T) {
	c, db := start(t, 3, 3)
	db.Exec(`CREATE TABLE t (id INT) PROPERTIES ("table.datalake.freshness"="1s")`)
	w := startWriters(t, db, "t", 0)
	w.progress(t)
	job := db.Text("CREATE INDEX by_id ON t (id) USING BTREE")
	db.AwaitJob(job, "FINISHED")
	contains(t, streamLoad(t, c.Node("fe1").HTTP, "d.t", text("-1\n"), "label", "once"), "Status:Success")
	for range 3 {
		_, leader := follower(t, c)
		must(t, c.Kill(leader))
		w.progress(t)
		restart(t, c, leader)
	}
	var names []string
	for _, node := range c.Nodes() {
		must(t, c.Kill(node.Name))
		names = append(names, node.Name)
	}
	w.stop()
	restart(t, c, names...)
	db = c.SQLAs(t, "root", "", "d")
	w.check(t, db)
	db.AwaitJob(job, "FINISHED")
	must(t, expect(column(db.Records("SHOW INDEX FROM t"), "Key_name"), "[by_id]"))
	contains(t, streamLoad(t, c.Node("fe2").HTTP, "d.t", text("-1\n"), "label", "once"), "Label Already Exists", "FINISHED")
	_, state := get(t, "http://"+c.Node("fe3").HTTP+"/api/d/get_load_state?label=once", "root", "")
	contains(t, state, "VISIBLE")
	db.Exec("ADMIN TIER TABLE t")
	w.table = "t$lake"
	w.check(t, db)
}
