//go:build bench && linux

package bench_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/pennondb/pennon/integration/internal/clustertest"
	"github.com/pennondb/pennon/integration/internal/storetest"
)

// etcd is three members on their defaults.
type etcd struct {
	t       *testing.T
	dir     string
	ports   []int
	members [3]*exec.Cmd
	conns   [3]*grpc.ClientConn
}

func (e *etcd) url(port int) string { return fmt.Sprint("http://127.0.0.1:", e.ports[port]) }

func startEtcd(t *testing.T) *etcd {
	e := &etcd{t: t, dir: t.TempDir(), ports: storetest.FreePorts(6)}
	for i := range e.members {
		e.start(i)
	}
	e.leader()
	return e
}

func (e *etcd) start(i int) {
	member := exec.CommandContext(e.t.Context(), filepath.Join(os.Getenv("PENNON_ETCD"), "etcd"), "--name", fmt.Sprint(i), "--data-dir", filepath.Join(e.dir, fmt.Sprint(i)),
		"--listen-client-urls", e.url(i), "--advertise-client-urls", e.url(i), "--listen-peer-urls", e.url(3+i), "--initial-advertise-peer-urls", e.url(3+i),
		"--initial-cluster", fmt.Sprintf("0=%s,1=%s,2=%s", e.url(3), e.url(4), e.url(5)))
	conn, err := grpc.NewClient(strings.TrimPrefix(e.url(i), "http://"), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	must(e.t, errors.Join(err, member.Start()))
	e.t.Cleanup(func() { _, _ = conn.Close(), member.Wait() })
	e.members[i], e.conns[i] = member, conn
}

func (e *etcd) control(result any, args ...string) error {
	output, err := exec.Command(filepath.Join(os.Getenv("PENNON_ETCD"), "etcdctl"), append(args, "-w", "json", "--endpoints", e.url(0)+","+e.url(1)+","+e.url(2))...).Output()
	return errors.Join(err, json.Unmarshal(output, result))
}

// leader waits until all members answer.
func (e *etcd) leader() (leader int) {
	type member struct {
		Status struct {
			Leader uint64
			Header struct {
				ID uint64 `json:"member_id"`
			}
		}
	}
	eventually(e.t, func() error {
		var members []member
		err := e.control(&members, "endpoint", "status")
		leader = slices.IndexFunc(members, func(m member) bool { return m.Status.Leader == m.Status.Header.ID })
		return errors.Join(err, expect(leader >= 0, true), e.put(e.t.Context(), 0, "ready"), e.put(e.t.Context(), 1, "ready"), e.put(e.t.Context(), 2, "ready"))
	})
	return leader
}

// put spells etcd's PutRequest, whose fields 1 and 2 are the key and the value.
func (e *etcd) put(ctx context.Context, member int, key string) error {
	var fields []byte
	for i, text := range []string{key, payload} {
		fields = protowire.AppendString(protowire.AppendTag(fields, protowire.Number(i+1), protowire.BytesType), text)
	}
	request := new(emptypb.Empty)
	request.ProtoReflect().SetUnknown(fields)
	return e.conns[member].Invoke(ctx, "/etcdserverpb.KV/Put", request, new(emptypb.Empty))
}

var payload = strings.Repeat("x", 64)

func TestOneRowInserts(t *testing.T) {
	const clients, each = 64, 10_000
	_, db := start(t, 3, 3)
	db.Exec("CREATE TABLE t (id BIGINT, value STRING)")
	e := startEtcd(t)
	leader, done := e.leader(), 0
	compare("One-row writes by 64 clients", "writes/s", 5**rounds, contender{"Pennon", func() float64 {
		return rate(t, clients, each, func(_, i int) error {
			_, err := db.DB.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d, '%s')", done+i, payload))
			return err
		})
	}}, contender{"etcd", func() float64 {
		defer func() { done += each }()
		return rate(t, clients, each, func(_, i int) error { return e.put(t.Context(), leader, fmt.Sprint("k", done+i)) })
	}})
	clustertest.HoldsOnce(t, db, "t", done)
	var found struct{ Count int }
	must(t, errors.Join(e.control(&found, "get", "--prefix", "k", "--limit", "1"), expect(found.Count, done)))
}

// firstWrite starts a write every 10 ms, since one that was sent too early may hang, and returns when one has succeeded.
func firstWrite(t *testing.T, kill func() error, write func(context.Context) error) float64 {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	ctx, succeeded := context.WithTimeout(t.Context(), clustertest.Patience)
	defer succeeded()
	return timed(func() {
		must(t, kill())
		for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; {
			attempts.Go(func() {
				if write(ctx) == nil {
					succeeded()
				}
			})
			select {
			case <-tick:
			case <-ctx.Done():
			}
		}
		must(t, expect(ctx.Err(), context.Canceled))
	})
}

func TestFailover(t *testing.T) {
	c, db := start(t, 3, 3)
	db.Exec("CREATE TABLE t (id INT)")
	e := startEtcd(t)
	ours := func(fault, heal func(string) error) func() float64 {
		return func() float64 {
			survivor, leader := clustertest.Follower(t, c)
			survivor.Exec("INSERT INTO t VALUES (1)")
			elapsed := firstWrite(t, func() error { return fault(leader) }, func(ctx context.Context) error {
				_, err := survivor.DB.ExecContext(ctx, "INSERT INTO t VALUES (1)")
				return err
			})
			must(t, heal(leader))
			c.Ready(t)
			return elapsed
		}
	}
	compare("From SIGKILL of the leader to the first acknowledged write", seconds, 5**rounds, contender{"Pennon", ours(c.Kill, c.Restart)}, contender{"etcd", func() float64 {
		leader := e.leader()
		defer e.start(leader)
		return firstWrite(t, e.members[leader].Process.Kill, func(ctx context.Context) error { return e.put(ctx, (leader+1)%3, "k") })
	}})
	compare("The same from SIGSTOP", seconds, 5**rounds, contender{"Pennon", ours(c.Pause, c.Resume)})
}
