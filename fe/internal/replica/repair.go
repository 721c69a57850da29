package replica

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pennondb/pennon/fe/internal/catalog"
	"github.com/pennondb/pennon/fe/internal/load"
	"github.com/pennondb/pennon/fe/internal/member"
	"github.com/pennondb/pennon/fe/internal/setting"
	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/internal/pb"
)

const (
	repairsPerBackend = 4
	// Balancing is never urgent, so it moves few tablets at a time.
	maxMoves = 4
)

// placement names a replica.
type placement struct{ tablet, backend int64 }

func (s *Service) schedule(ctx context.Context, term state.Term, view *state.View, repairs *state.Tasks[placement]) {
	if setting.DisableRepair.On(view) {
		return
	}
	began := time.Now()
	gaps, changes := plan(view, began.UnixMicro())
	// With many tablets, planning must not take up a core.
	rest := 20 * time.Since(began)
	defer state.Sleep(ctx, rest)
	for _, change := range changes {
		// One that fails is planned again.
		_ = state.Do(ctx, term, change)
	}
	running := map[int64]int{}
	for _, p := range repairs.Running() {
		running[p.backend]++
	}
	// A tablet that cannot be repaired must not keep the others waiting.
	for _, p := range shuffled(gaps) {
		if running[p.backend]++; running[p.backend] <= repairsPerBackend {
			repairs.Start(p, func() { s.repair(ctx, term, p) })
		}
	}
}

func (s *Service) repair(ctx context.Context, term state.Term, p placement) {
	view := term.Current()
	tablet, backend := catalog.Tablets.Get(view, state.ID(p.tablet)), member.Backend(view, p.backend)
	if catalog.ReplicaOn(tablet, p.backend) == nil {
		return
	}
	cut := catalog.Cut(view, tablet)
	if old := tablet.Predecessor; old != nil {
		cut.Tablet, cut.Sources = old.Tablet, nil
		for _, id := range old.Holders {
			if holder := member.Backend(view, id); holder.GetAlive() {
				cut.Sources = append(cut.Sources, &pb.LogSource{Backend: holder})
			}
		}
	}
	client, calls, cancel := s.env.Directory.Dial(ctx, backend)
	defer cancel()
	_, err := client.Repair(calls, &pb.RepairRequest{
		Caller: member.Caller(view, term.Number).To(backend), Tablet: tablet.Id, Cut: cut,
		Publish: slices.Collect(catalog.Unpublished.Scan(view, state.ID(p.backend, p.tablet))),
	})
	if err != nil && ctx.Err() == nil {
		s.env.Logger.Warn("a repair failed", "tablet", p.tablet, "backend", backend.Name, "error", err)
		state.Sleep(ctx, time.Second)
	}
}

// planner decides from one state.
type planner struct {
	state.Reader
	now   int64
	loads map[int64]int64
	// homes are the backends that may get a new replica.
	homes      []*pb.Backend
	oldestOpen *pb.Transaction
	changes    []proto.Message
}

// plan returns the replicas to repair, and those to add and to drop.
func plan(r state.Reader, now int64) (gaps []placement, changes []proto.Message) {
	p := &planner{Reader: r, now: now, loads: catalog.ReplicaCounts(r), oldestOpen: load.Transactions.First(r, nil)}
	p.homes = slices.DeleteFunc(member.Alive(r), func(b *pb.Backend) bool { return b.Decommissioning })
	var calm []*pb.Tablet
	for tablet := range catalog.Tablets.All(r) {
		var staying, healthy, alive int
		for _, replica := range tablet.Replicas {
			backend := member.Backend(r, replica.Backend)
			staying, healthy, alive = staying+count(!p.leaves(backend)), healthy+count(p.isHealthy(replica)), alive+count(backend.Alive)
		}
		earlierGaps := len(gaps)
		for _, replica := range tablet.Replicas {
			if replica.HasGap() && (alive > 1 || tablet.Predecessor != nil) && member.Backend(r, replica.Backend).Alive {
				gaps = append(gaps, placement{tablet.Id, replica.Backend})
			}
		}
		switch want := wanted(r, tablet); {
		case staying < want && alive > 0:
			p.addTo(tablet, p.emptiest(tablet))
		// A replica that is being filled may be the one that was added to relieve another.
		case len(tablet.Replicas) > want && healthy >= want && len(gaps) == earlierGaps:
			p.dropFrom(tablet)
		case len(tablet.Replicas) == want && healthy == want:
			calm = append(calm, tablet)
		}
	}
	for backend := range member.Backends.All(r) {
		if backend.Decommissioning && catalog.ReplicaCounts(r)[backend.Id] == 0 {
			p.changes = append(p.changes, &pb.DropBackend{Id: backend.Id})
		}
	}
	if len(gaps)+len(p.changes) == 0 && !p.hasSurplus() {
		p.balance(calm)
	}
	return gaps, p.changes
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (p *planner) leaves(b *pb.Backend) bool {
	return b.Decommissioning || member.IsLost(p, b, p.now)
}

func (p *planner) isHealthy(replica *pb.Replica) bool {
	backend := member.Backend(p, replica.Backend)
	return backend.Alive && !backend.Decommissioning && !replica.HasGap()
}

func (p *planner) hasSurplus() bool {
	for tablet := range catalog.Tablets.All(p) {
		if len(tablet.Replicas) > wanted(p, tablet) {
			return true
		}
	}
	return false
}

// emptiest returns the best backend for another replica of a tablet, or nil.
func (p *planner) emptiest(tablet *pb.Tablet) (best *pb.Backend) {
	for _, b := range p.homes {
		if catalog.ReplicaOn(tablet, b.Id) == nil && (best == nil || p.loads[b.Id] < p.loads[best.Id]) {
			best = b
		}
	}
	return best
}

func (p *planner) addTo(tablet *pb.Tablet, home *pb.Backend) {
	if home != nil {
		p.loads[home.Id]++
		p.changes = append(p.changes, &pb.AddReplica{Tablet: tablet.Id, Backend: home.Id})
	}
}

// worst is the replica to give up: one that is not healthy, or else that of the fullest backend.
func (p *planner) worst(tablet *pb.Tablet) *pb.Replica {
	return slices.MaxFunc(tablet.Replicas, func(a, b *pb.Replica) int {
		return cmp.Or(count(p.isHealthy(b))-count(p.isHealthy(a)), cmp.Compare(p.loads[a.Backend], p.loads[b.Backend]))
	})
}

func (p *planner) dropFrom(tablet *pb.Tablet) {
	// A load that was planned without the new replica still needs the old ones for its quorum.
	for _, replica := range tablet.Replicas {
		if p.oldestOpen != nil && p.oldestOpen.Id <= replica.AddedAfterTransaction {
			return
		}
	}
	backend := p.worst(tablet).Backend
	p.loads[backend]--
	p.changes = append(p.changes, &pb.DropReplica{Tablet: tablet.Id, Backend: backend})
}

// balance adds replicas where they even the load. The surplus is dropped once they are complete.
func (p *planner) balance(calm []*pb.Tablet) {
	for _, tablet := range calm {
		from, to := p.worst(tablet).Backend, p.emptiest(tablet)
		if to != nil && p.loads[from] > p.loads[to.Id]+1 && len(p.changes) < maxMoves {
			p.loads[from]--
			p.addTo(tablet, to)
		}
	}
}

func shuffled[T any](items []T) []T {
	rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
