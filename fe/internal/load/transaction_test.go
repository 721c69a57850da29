package load

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pennondb/pennon/fe/internal/catalog"
	"github.com/pennondb/pennon/fe/internal/member"
	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/fe/internal/state/statetest"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/quorum/quorumtest"
	"github.com/pennondb/pennon/rpc"
)

// setGaps stands in for the missed writes that would lead to a case.
var setGaps = state.Handle(func(tx *state.Tx, gapped *pb.BackendList) error {
	tablet := state.Clone(catalog.Tablets.First(tx, nil))
	for _, id := range gapped.Ids {
		catalog.ReplicaOn(tablet, id).LastFailedVersion = tablet.Version + 1
	}
	catalog.Tablets.Put(tx, state.ID(tablet.Id), tablet)
	return nil
})

func TestTheFrontendReachesTheBackendsVerdict(t *testing.T) {
	for c := range quorumtest.Cases() {
		log := statetest.New(t, Handlers, catalog.Handlers, member.Handlers, []state.Handler{setGaps})
		var gapped, wrote []int64
		for i := range c.Gap {
			log.Do(&pb.BackendUp{Backend: &pb.Backend{Name: fmt.Sprint(i), Node: fmt.Sprint(i)}})
			if c.Gap[i] {
				gapped = append(gapped, int64(i+1))
			}
			if c.Writes[i] {
				wrote = append(wrote, int64(i+1))
			}
		}
		options := &pb.TableOptions{Replicas: int32(len(c.Gap)), MinLoadReplicas: c.Minimum}
		log.Do(&pb.CreateDatabase{Name: "d"}, &pb.CreateTable{Table: &pb.Table{Database: "d", Name: "t", Options: options}, Buckets: 1})
		// The gaps appear during the load, so the backend has counted every replica that wrote.
		log.Do(new(pb.BeginTransaction), &pb.BackendList{Ids: gapped})
		table := catalog.Tables.First(log.Current(), nil)
		plan := Plan(log.Current(), table, 1)
		if told := slices.Sorted(slices.Values(plan.TabletVersionGapBackends[table.Tablets[0]].GetIds())); !slices.Equal(told, gapped) || (len(c.Counted) >= int(plan.RequiredReplicas)) != c.Accepted {
			t.Fatalf("%+v: the plan is %v", c, plan)
		}
		err := state.Do(t.Context(), log, &pb.CommitTransaction{Id: 1, Writes: []*pb.TabletWrite{{Tablet: table.Tablets[0], Digest: &pb.Digest{Rows: 1}, Succeeded: wrote}}})
		tablet := catalog.Tablets.First(log.Current(), nil)
		if c.Accepted != (err == nil) || c.Accepted != (tablet.EndOffset == 1) || err != nil && rpc.CodeOf(err) != rpc.NoQuorum {
			t.Fatalf("%+v: the commit gives %v, and the tablet is %v", c, err, tablet)
		}
		for _, replica := range tablet.Replicas {
			if c.Accepted && replica.HasGap() == slices.Contains(c.Counted, replica.Backend) {
				t.Fatalf("%+v: afterwards, the replica is %v", c, replica)
			}
		}
	}
}
