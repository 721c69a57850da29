package fe

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/pennondb/pennon/fe/internal/catalog"
	"github.com/pennondb/pennon/fe/internal/indexjob"
	"github.com/pennondb/pennon/fe/internal/load"
	"github.com/pennondb/pennon/fe/internal/member"
	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/internal/pb"
)

func pick[T any](random *rand.Rand, items []T) (item T) {
	if len(items) > 0 {
		item = items[random.IntN(len(items))]
	}
	return item
}

// randomCommand is plausible in a state, which may be an old one by the time that it is applied.
func randomCommand(random *rand.Rand, r state.Reader) proto.Message {
	name := fmt.Sprint("n", random.IntN(4))
	table, tablet := pick(random, slices.Collect(catalog.Tables.All(r))), pick(random, slices.Collect(catalog.Tablets.All(r)))
	backend, txn := pick(random, slices.Collect(member.Backends.All(r))).GetId(), pick(random, slices.Collect(load.Transactions.All(r))).GetId()
	job := pick(random, slices.Collect(indexjob.Unresolved(r)))
	write := &pb.TabletWrite{Tablet: tablet.GetId(), Digest: &pb.Digest{Rows: 1 + random.Int64N(9)}}
	for _, replica := range tablet.GetReplicas() {
		if random.IntN(5) > 0 {
			write.Succeeded = append(write.Succeeded, replica.Backend)
		}
	}
	common := []proto.Message{
		&pb.BackendUp{Backend: &pb.Backend{Name: name, Node: name}},
		&pb.CreateDatabase{Name: name},
		&pb.CreateTable{Buckets: 2, Table: &pb.Table{Database: name, Name: fmt.Sprint("t", random.IntN(2)), LakeUri: "s3://b/t", Options: &pb.TableOptions{LakeEnabled: true}}},
		&pb.BeginTransaction{Label: fmt.Sprint("l", random.IntN(200)), TimeoutMicros: 1e6},
		&pb.CommitTransaction{Id: txn, Writes: []*pb.TabletWrite{write}},
		&pb.RecordReplicas{Backend: backend, Replicas: []*pb.ReplicaReport{{Tablet: tablet.GetId(), EndOffset: tablet.GetEndOffset(), Settled: []int64{tablet.GetVersion()}}}},
		&pb.SubmitIndexJob{Target: &pb.IndexTarget{Table: table.GetId(), Uri: "s3://b/t", Identity: fmt.Sprint(table.GetId())}, Change: &pb.IndexChange{Name: name}},
		&pb.MoveIndexJob{Id: job.GetId(), From: job.GetState(), To: pb.JobState(1 + random.IntN(9)), Baseline: new(pb.IndexBaseline)},
		&pb.MoveIndexJob{Id: job.GetId(), From: job.GetState(), To: pb.JobState(1 + random.IntN(9)), Baseline: new(pb.IndexBaseline)},
	}
	if random.IntN(5) > 0 {
		return pick(random, common)
	}
	return pick(random, []proto.Message{
		&pb.BackendDown{Id: backend}, &pb.DecommissionBackend{Id: backend}, &pb.DropBackend{Id: backend},
		&pb.DropDatabase{Name: name}, &pb.DropTable{Table: table.GetId()}, &pb.TruncateTable{Table: table.GetId()},
		&pb.AddReplica{Tablet: tablet.GetId(), Backend: backend}, &pb.DropReplica{Tablet: tablet.GetId(), Backend: backend},
		&pb.AbortTransaction{Id: txn}, &pb.RequestTiering{Table: table.GetId()},
		&pb.CancelIndexJobs{Ids: []int64{job.GetId()}}, &pb.ResolveIndexJob{Id: job.GetId(), Note: name}, new(pb.ExpireIndexJobs),
		&pb.ObserveIndexJob{Id: job.GetId(), Evidence: pb.Evidence(random.IntN(4)), Revoked: true},
		&pb.SetSettings{Settings: []*pb.Setting{{Name: "lance_index_job_retention_seconds", Value: random.Int64N(100)}}},
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func saved(t *testing.T, m *state.Machine) []byte {
	var snapshot bytes.Buffer
	must(t, m.Snapshot()(&snapshot))
	return snapshot.Bytes()
}

func TestAFullReplayEqualsASnapshotAndItsTail(t *testing.T) {
	succeeded := map[string]bool{}
	for seed := range uint64(20) {
		random, leader := rand.New(rand.NewPCG(seed, 0)), newMachine()
		var log, outcomes [][]byte
		snapshots, views := map[int][]byte{0: nil}, []*state.View{leader.View()}
		for i := range 600 {
			body, err := state.Pack(randomCommand(random, views[max(0, len(views)-1-random.IntN(3))]))
			must(t, err)
			entry, err := proto.Marshal(&pb.Command{Body: body, Time: int64(i+1) * 1e6, Request: &pb.RequestID{Proposer: "p", Sequence: int64(i + 1), OldestOpen: int64(i)}})
			must(t, err)
			// A proposer that hears no reply sends its command again.
			entries := slices.Repeat([][]byte{entry}, 1+random.IntN(4)/3)
			results, err := leader.Apply(entries)
			must(t, err)
			outcome := new(pb.Outcome)
			if must(t, proto.Unmarshal(results[0], outcome)); !bytes.Equal(results[0], results[len(results)-1]) {
				t.Fatalf("seed %d: a repeated %s has another outcome", seed, body.TypeUrl)
			} else if outcome.Failure == nil {
				succeeded[body.TypeUrl] = true
			}
			if log, outcomes, views = append(log, entries...), append(outcomes, results...), append(views, leader.View()); random.IntN(100) == 0 {
				snapshots[len(log)] = saved(t, leader)
			}
		}
		for at, snapshot := range snapshots {
			follower := newMachine()
			must(t, follower.Restore(bytes.NewReader(snapshot)))
			for batch := range slices.Chunk(log[at:], 1+at%7) {
				results, err := follower.Apply(batch)
				if must(t, err); !slices.EqualFunc(results, outcomes[at:at+len(batch)], bytes.Equal) {
					t.Fatalf("seed %d: the outcomes from entry %d differ", seed, at)
				}
				at += len(batch)
			}
			if !bytes.Equal(saved(t, follower), saved(t, leader)) {
				t.Fatalf("seed %d: the states differ", seed)
			}
		}
	}
	if len(succeeded) < 22 {
		t.Errorf("only these commands ever succeeded: %v", succeeded)
	}
}
