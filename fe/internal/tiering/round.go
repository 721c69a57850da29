package tiering

import (
	"slices"
	"time"

	"github.com/pennondb/pennon/fe/internal/catalog"
	"github.com/pennondb/pennon/fe/internal/member"
	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/internal/lake"
	"github.com/pennondb/pennon/internal/pause"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/rpc"
)

// A request outlasts the loss of this many backends in a row.
const lostBackendsTolerated = 6

// roundPace is what the leader remembers of a dataset's rounds.
type roundPace struct {
	lookedAt, notBefore time.Time
	failures, turn      int
	// tried is the newest request that a round has set out to serve.
	tried int64
}

func (p *roundPace) after(err error, now time.Time) {
	if p.lookedAt, p.notBefore = now, now; err == nil {
		p.failures = 0
		return
	}
	p.notBefore = now.Add(min(50*time.Millisecond<<min(p.failures, 8), 5*time.Second))
	p.failures, p.turn = p.failures+1, p.turn+1
}

type roundKind int

const (
	noRound roundKind = iota
	// A look appends nothing. It notices what upkeep or another tool has done.
	look
	fullRound
)

// due decides on a table's next round.
func due(table *pb.Table, recorded *pb.Lake, pace roundPace, changed bool, now time.Time) roundKind {
	freshness := time.Duration(table.Options.FreshnessMicros) * time.Microsecond
	requested := recorded.Requested > max(recorded.Served, recorded.Failed)
	switch {
	// A new request does not wait out the pause after an older one has failed.
	case now.Before(pace.notBefore) && (!requested || recorded.Requested == pace.tried):
		return noRound
	case requested:
		return fullRound
	case !table.Options.LakeEnabled:
		return noRound
	// The other half of the freshness is for the round itself.
	case recorded.Served < recorded.Requested, recorded.UntieredSince != 0 && now.Sub(time.UnixMicro(recorded.UntieredSince)) >= freshness/2:
		return fullRound
	case changed || recorded.Error != "" || now.Sub(pace.lookedAt) >= min(max(freshness, 5*time.Second), time.Minute):
		return look
	}
	return noRound
}

func (l *leader) nextRound(view *state.View, t *tended, table *pb.Table, recorded *pb.Lake, now time.Time) func() {
	kind, floor := due(table, recorded, t.pace, t.changed.Load(), now), l.floor(table.Id)
	trim := !now.Before(t.pace.notBefore) && floor != nil && trimPoints(view, table, floor.Offsets, now.UnixMicro()) != nil
	if kind == noRound && !trim {
		if !markDue(view, table, now.UnixMicro()) {
			return nil
		}
		return func() { _ = state.Do(l.ctx, l.term, &pb.MarkLog{Table: table.Id}) } // it stays due if this fails
	}
	return func() {
		// Only what the latest manifest has just been seen to hold is trimmed.
		err := l.round(t, table.Id, kind == fullRound)
		if err == nil && trim {
			err = state.Do(l.ctx, l.term, &pb.TrimLog{Table: table.Id, KeepFrom: floor.Offsets})
		}
		if err == nil && markDue(l.term.Current(), table, time.Now().UnixMicro()) {
			err = state.Do(l.ctx, l.term, &pb.MarkLog{Table: table.Id})
		}
		t.pace.after(err, time.Now())
	}
}

// round runs a round or a look, and records what it found. The caller holds t.rounds.
func (l *leader) round(t *tended, id int64, full bool) error {
	t.changed.Store(false)
	began, view := time.Now(), l.term.Current()
	table, err := catalog.TableByID(view, id)
	if err != nil {
		return err
	}
	recorded := catalog.Lakes.Get(view, state.ID(id))
	request := &pb.TierRequest{Table: table, Location: l.Location(id, table.LakeUri), Known: recorded, LookOnly: !full}
	outcome := &pb.RecordTiering{Table: id, KnownVersion: recorded.Version}
	if full {
		outcome.Request, outcome.Began, t.pace.tried = recorded.Requested, began.UnixMicro(), recorded.Requested
		request.AcceptLoss = recorded.Forced > max(recorded.Served, recorded.Failed)
		if kept := upkeepOf(view, id); kept.Open > 0 && upkeepHeld(view, id) {
			request.RevokeUpkeep, outcome.RevokedUpkeep = kept.Attempt, kept.Attempt
		}
	}
	response, err := l.tier(view, t, request)
	if err != nil {
		l.fail(t, recorded, outcome, err)
		return err
	}
	outcome.Version, outcome.Offsets, outcome.Shape = response.Version, response.Offsets, response.Shape
	if !full && recorded.Error == "" && response.Version == recorded.Version && slices.Equal(response.Offsets, recorded.Offsets) {
		return nil
	}
	pause.At("tiering.before-record")
	return state.Do(l.ctx, l.term, outcome)
}

func (l *leader) tier(view *state.View, t *tended, request *pb.TierRequest) (*pb.TierResponse, error) {
	if err := member.CheckWritable(view, request.Location.Uri); err != nil {
		return nil, err
	}
	if err := l.removeDropped(t, request.Location.Uri); err != nil {
		return nil, err
	}
	backend, err := worker(view, request.Table, t.pace.turn)
	if err != nil {
		return nil, err
	}
	request.Caller = member.Caller(view, l.term.Number).To(backend)
	for _, tablet := range catalog.TabletsOf(view, request.Table) {
		request.Cuts = append(request.Cuts, catalog.Cut(view, tablet))
	}
	client, ctx, cancel := l.Directory.Dial(l.ctx, backend)
	defer cancel()
	return client.Tier(ctx, request)
}

func (l *leader) fail(t *tended, recorded *pb.Lake, outcome *pb.RecordTiering, cause error) {
	if code := rpc.CodeOf(cause); l.ctx.Err() != nil || (code == rpc.Unreachable || code == rpc.Fenced) && t.pace.failures < lostBackendsTolerated {
		return
	}
	outcome.Error = pb.NewFailure(lake.Typed(cause)).Message
	if t.pace.failures == 0 {
		l.Logger.Warn("tiering failed", "table", outcome.Table, "error", cause)
	}
	if outcome.Error != recorded.Error || outcome.Request > max(recorded.Served, recorded.Failed) {
		_ = state.Do(l.ctx, l.term, outcome) // the next failure is recorded instead
	}
}
