package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/pennondb/pennon/fe/internal/catalog"
	"github.com/pennondb/pennon/fe/internal/env"
	"github.com/pennondb/pennon/fe/internal/load"
	"github.com/pennondb/pennon/fe/internal/member"
	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/rpc"
)

const (
	stepTimeout = time.Hour
	// Rounds this far apart share each commit among many rows.
	roundInterval   = 100 * time.Millisecond
	tasksPerBackend = 2
)

var errStale = rpc.Errorf(rpc.Conflict, "the pipeline has changed since the step began")

func beginStep(tx *state.Tx, command *pb.BeginStep) (begun *pb.Pipeline, _ error) {
	begun = new(pb.Pipeline)
	return begun, change(tx, command.Id, func(p *pb.Pipeline) error {
		if interrupt(tx, p); p.Paused || p.Version != command.Version {
			return errStale
		}
		for range command.Tasks {
			txn, err := load.Begin(tx, &pb.BeginTransaction{Database: p.DatabaseId, TimeoutMicros: stepTimeout.Microseconds()})
			if err != nil {
				return err
			}
			p.Transactions = append(p.Transactions, txn.Id)
		}
		begun.Transactions = p.Transactions
		return nil
	})
}

func endStep(tx *state.Tx, command *pb.EndStep) error {
	return change(tx, command.Id, func(p *pb.Pipeline) error {
		if len(p.Transactions) == 0 || !slices.Equal(p.Transactions, command.Transactions) {
			return errStale
		}
		p.Paused, p.Trouble, p.BadRow = command.Pause, command.Trouble, command.BadRow
		for i, response := range command.Responses {
			if err := load.Commit(tx, &pb.CommitTransaction{Id: p.Transactions[i], Writes: response.Writes}); err != nil {
				return err
			}
			absorb(tx, p, response)
		}
		interrupt(tx, p)
		return nil
	})
}

func absorb(tx *state.Tx, p *pb.Pipeline, response *pb.StepResponse) {
	p.SkippedRows += response.SkippedRows
	for _, moved := range response.Cursors {
		c := p.Cursors[slices.IndexFunc(p.Cursors, func(c *pb.PipelineCursor) bool { return c.Tablet == moved.Tablet && c.Ordinal == moved.Ordinal })]
		c.Offset, c.Boundary = moved.Offset, moved.Boundary
	}
	for _, tablet := range slices.Sorted(maps.Keys(response.Checkpoints)) {
		catalog.Trim(tx, tablet, response.Checkpoints[tablet])
	}
	for id, now := range response.Stores {
		bucket := p.Operators[id].Buckets[response.Bucket]
		if bucket.Bytes, bucket.Due, bucket.LateRows = now.Bytes, now.Due, bucket.LateRows+now.LateRows; bucket.Inputs == nil {
			bucket.Inputs = map[int32]*pb.Activity{}
		}
		for input, seen := range now.Inputs {
			bucket.Inputs[input] = &pb.Activity{Latest: max(seen.Latest, cmp.Or(bucket.Inputs[input], seen).Latest), At: tx.Now}
		}
	}
}

// Service is the capability.
type Service struct{ env *env.Env }

// New returns the capability.
func New(e *env.Env) *Service { return &Service{e} }

// Lead drives each pipeline, one step at a time.
func (s *Service) Lead(ctx context.Context, term state.Term) {
	var drivers state.Tasks[int64]
	defer drivers.Wait()
	state.Watch(ctx, term, state.Pace{AtMost: roundInterval / 4, AtLeast: roundInterval}, func(view *state.View) {
		for p := range Pipelines.All(view) {
			if !p.Paused || isOrphan(view, p) {
				drivers.Start(p.Id, func() { s.drive(ctx, term, p.Id) })
			}
		}
	})
}

// drive returns once the pipeline is paused or gone. A command that fails is decided on again.
func (s *Service) drive(ctx context.Context, term state.Term, id int64) {
	for failures := 0; ctx.Err() == nil; {
		view := term.Current()
		p := Pipelines.Get(view, state.ID(id))
		if p != nil && isOrphan(view, p) {
			_ = state.Do(ctx, term, &pb.DropPipeline{Id: id})
			return
		} else if p == nil || p.Paused {
			return
		}
		now := time.Now().UnixMicro()
		var err error
		if next := nextStep(view, p); next != nil {
			err = s.run(ctx, term, p, next, failures)
		} else if now-p.RoundBegan >= roundInterval.Microseconds() && advanceDue(view, p, now) {
			err = state.Do(ctx, term, &pb.AdvancePipeline{Id: id})
		} else {
			state.Sleep(ctx, roundInterval/2)
		}
		if failures++; err == nil {
			failures = 0
		} else {
			state.Sleep(ctx, min(time.Duration(failures)*roundInterval, 2*time.Second))
		}
	}
}

func (s *Service) run(ctx context.Context, term state.Term, p *pb.Pipeline, next *step, failures int) error {
	begun, err := state.Ask[*pb.Pipeline](ctx, term, &pb.BeginStep{Id: p.Id, Version: p.Version, Tasks: int32(len(next.buckets))})
	if err != nil {
		return err
	}
	// Only the state from after the transactions began says where the step stands.
	view := term.Current()
	if p = Pipelines.Get(view, state.ID(p.Id)); !slices.Equal(p.GetTransactions(), begun.Transactions) {
		return errStale
	}
	end := &pb.EndStep{Id: p.Id, Transactions: p.Transactions, Responses: make([]*pb.StepResponse, len(next.buckets))}
	tasks, working := errgroup.WithContext(ctx)
	tasks.SetLimit(max(1, tasksPerBackend*len(member.Alive(view))))
	for i, bucket := range next.buckets {
		tasks.Go(func() (err error) {
			end.Responses[i], err = s.runTask(working, view, term.Number, p, next, bucket, p.Transactions[i], failures)
			return err
		})
	}
	err = tasks.Wait()
	if i := slices.IndexFunc(end.Responses, func(r *pb.StepResponse) bool { return r.GetBadRow() != "" }); i >= 0 {
		end.Pause, end.BadRow, end.Trouble, end.Responses = true, end.Responses[i].BadRow, end.Responses[i].BadRowDetail, nil
	} else if err != nil {
		end.Pause, end.Trouble, end.Responses = rpc.CodeOf(err) == rpc.NoSuchTable, pb.NewFailure(err).Message, nil
	}
	return cmp.Or(state.Do(ctx, term, end), err)
}

// home picks a bucket's backend, which stays the same, with its state, while it is up and its steps succeed.
func home(r state.Reader, p *pb.Pipeline, bucket int32, failures int) *pb.Backend {
	alive := member.Alive(r)
	if len(alive) == 0 {
		return nil
	}
	rank := func(b *pb.Backend) uint64 { return xxhash.Sum64(fmt.Append(nil, p.Id, bucket, b.Id)) }
	slices.SortFunc(alive, func(a, b *pb.Backend) int { return cmp.Compare(rank(a), rank(b)) })
	const triesPerBackend = 3
	return alive[failures/triesPerBackend%len(alive)]
}

func (s *Service) runTask(ctx context.Context, r state.Reader, term uint64, p *pb.Pipeline, next *step, bucket int32, txn int64, failures int) (*pb.StepResponse, error) {
	backend := home(r, p, bucket, failures)
	if backend == nil {
		return nil, rpc.Errorf(rpc.Unavailable, "no backend is up")
	}
	request := &pb.StepRequest{
		Caller: member.Caller(r, term).To(backend), Stage: next.stage, Bucket: bucket, Close: next.closing, Skip: p.Skip, Now: time.Now().UnixMicro(),
		Stores: map[string]*pb.StepStore{},
	}
	output := catalog.Tables.Get(r, state.ID(outputOf(p, next.stage)))
	if output == nil {
		return nil, tableGone(next.stage.GetInsert().GetName())
	}
	request.Output = load.Plan(r, output, txn)
	for _, node := range next.stage.Stage() {
		if node.HasStore() {
			request.Stores[node.Id] = storeOf(r, p.Operators[node.Id], bucket, txn)
		} else if node.IsLeaf() {
			c := state.Clone(cursorsOf(p, node)[bucket])
			table := catalog.Tables.Get(r, state.ID(c.Table))
			if c.Goal = goal(r, node, c); table == nil {
				return nil, tableGone(node.GetSource().GetName())
			}
			request.Inputs = append(request.Inputs, &pb.StepInput{
				Cursor: c, Log: catalog.Cut(r, catalog.Tablets.Get(r, state.ID(c.Tablet))), Lake: s.env.Location(table.Id, table.LakeUri), Name: table.FullName(),
			})
		}
	}
	conn, ctx, cancel := s.env.Directory.Connect(ctx, backend)
	defer cancel()
	return pb.NewPipelineServiceClient(conn).RunStep(ctx, request)
}

func tableGone(name string) error {
	return rpc.Errorf(rpc.NoSuchTable, "table '%s' was dropped or truncated; CREATE OR REPLACE the pipeline to go on with the new one", name)
}

func storeOf(r state.Reader, operator *pb.OperatorState, bucket int32, txn int64) *pb.StepStore {
	changelog := catalog.Tables.Get(r, state.ID(operator.Table))
	plan := load.Plan(r, changelog, txn)
	// A task writes only its own bucket.
	plan.Tablets = plan.Tablets[bucket : bucket+1]
	return &pb.StepStore{Format: operator.Format, Watermark: operator.Watermark, Plan: plan, Changelog: catalog.Cut(r, catalog.Tablets.Get(r, state.ID(changelog.Tablets[bucket])))}
}
