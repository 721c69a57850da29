package pipeline

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pennondb/pennon/internal/aggregate"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/schema"
	"github.com/pennondb/pennon/internal/sqlexpr"
)

// window is stored by its keys and then its start, and is due at its end.
type window struct {
	*pb.WindowOperator
	*state
	input     schema.Schema
	arguments []evaluator
	funcs     []aggregate.Func
	emit      consumer

	// open has the windows that the step has read or made, by their keys, and for tumbling ones their start too.
	open   map[string]*openWindows
	key    []byte
	values []any
}

type openWindows struct {
	prefix  []byte
	keys    []any
	windows []*openWindow
	// stored has the starts of the windows that were read.
	stored []int64
}

type openWindow struct {
	start, end int64
	states     []aggregate.State
}

func (t *task) newWindow(node *pb.PipelineNode, emit consumer) (_ *window, err error) {
	w := &window{WindowOperator: node.GetWindow(), emit: emit, open: map[string]*openWindows{}}
	if w.input, err = pb.Schema(node.Inputs[0].Columns); err != nil {
		return nil, err
	}
	for _, function := range w.Aggregates {
		argument, err := t.newEvaluator(function.Argument, w.input)
		if err != nil {
			return nil, err
		}
		argumentType, err := schema.ParseType(function.Type)
		if err != nil {
			return nil, err
		}
		w.arguments, w.funcs = append(w.arguments, argument), append(w.funcs, aggregate.New(aggregate.Kind(function.Function), sqlexpr.Type(argumentType)))
	}
	w.values = make([]any, len(w.funcs))
	w.state, err = t.openState(node.Id)
	return w, err
}

func (w *window) add(r row) (err error) {
	for i, argument := range w.arguments {
		if w.values[i], err = argument(r.values); err != nil {
			return w.task.blame(r, err)
		}
	}
	at, ok := w.timeOf(r, w.Time, 0)
	if !ok {
		return nil
	}
	start := at
	if !w.Session {
		start = at - (at%w.Length+w.Length)%w.Length
	}
	// A session that such a row might have joined may be closed already.
	if start+w.Length <= w.watermark || w.Session && at < w.watermark {
		w.summary.LateRows++
		return nil
	}
	group, err := w.find(r, start)
	if err != nil {
		return err
	}
	target, err := w.cover(group, start, start+w.Length)
	for i := 0; err == nil && i < len(w.funcs); i++ {
		err = w.funcs[i].Add(w.task.ctx, &target.states[i], w.engineValue(i))
	}
	return err
}

func (w *window) engineValue(i int) any {
	if argument := w.Aggregates[i].Argument; argument.Expression == "" {
		return sqlexpr.ToEngine(w.input[argument.Column].Type, w.values[i])
	}
	return w.values[i]
}

func (w *window) find(r row, start int64) (_ *openWindows, err error) {
	if w.key, err = w.task.appendKey(w.key[:0], w.input, w.Keys, r.values); err != nil {
		return nil, err
	}
	keyLength := len(w.key)
	if !w.Session {
		w.key = appendTime(w.key, start)
	}
	if group := w.open[string(w.key)]; group != nil {
		return group, nil
	}
	group := &openWindows{prefix: prefixOf(string(w.key[:keyLength]))}
	for _, position := range w.Keys {
		group.keys = append(group.keys, sqlexpr.ToEngine(w.input[position].Type, r.values[position]))
	}
	w.open[string(w.key)] = group
	for e := range w.scan(slices.Concat(group.prefix, w.key[keyLength:]), nil) {
		stored, _, err := w.decode(e)
		if err != nil {
			return nil, err
		}
		group.windows, group.stored = append(group.windows, stored), append(group.stored, stored.start)
	}
	return group, nil
}

// cover returns the window that spans a range, after merging all that overlap it.
func (w *window) cover(group *openWindows, start, end int64) (target *openWindow, err error) {
	group.windows = slices.DeleteFunc(group.windows, func(other *openWindow) bool {
		switch {
		case other.start >= end || other.end <= start:
			return false
		case target == nil:
			target = other
			return false
		}
		target.start, target.end = min(target.start, other.start), max(target.end, other.end)
		for i := 0; err == nil && i < len(w.funcs); i++ {
			var partial *pb.Partial
			if partial, err = other.states[i].Partial(w.task.ctx); err == nil {
				err = w.funcs[i].Merge(w.task.ctx, &target.states[i], partial)
			}
		}
		return true
	})
	if target == nil {
		target = &openWindow{start, end, make([]aggregate.State, len(w.funcs))}
		group.windows = append(group.windows, target)
	}
	target.start, target.end = min(target.start, start), max(target.end, end)
	return target, err
}

func (w *window) decode(e entry) (_ *openWindow, keys []*pb.Value, _ error) {
	stored := new(pb.WindowEntry)
	err := proto.Unmarshal(e.value, stored)
	decoded := &openWindow{stored.Start, stored.End, make([]aggregate.State, len(w.funcs))}
	for i := 0; err == nil && i < len(w.funcs); i++ {
		err = w.funcs[i].Merge(w.task.ctx, &decoded.states[i], stored.Group.Partials[i])
	}
	return decoded, stored.Group.GetKeys(), err
}

func (w *window) finish() error {
	if w.task.Close == w.id {
		return w.closeDue(w.closeOne)
	}
	for _, key := range slices.Sorted(maps.Keys(w.open)) {
		group := w.open[key]
		for _, start := range group.stored {
			if !slices.ContainsFunc(group.windows, func(open *openWindow) bool { return open.start == start }) {
				if err := w.put(entry{key: appendTime(group.prefix, start)}); err != nil {
					return err
				}
			}
		}
		for _, open := range group.windows {
			if err := w.save(group, open); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *window) save(group *openWindows, open *openWindow) error {
	encoded, err := (&aggregate.Group{Keys: group.keys, States: open.states}).Encode(w.task.ctx)
	if err != nil {
		return err
	}
	value, err := proto.Marshal(&pb.WindowEntry{Start: open.start, End: open.end, Group: encoded})
	if err != nil {
		return err
	}
	return w.put(entry{appendTime(group.prefix, open.start), open.end, value})
}

func (w *window) closeOne(e entry) error {
	closed, keys, err := w.decode(e)
	out := row{values: []any{time.UnixMicro(w.task.Now).UTC()}, origin: origin{place: fmt.Sprintf("window '%s', entry %x", w.id, e.key), offset: -1}}
	var value any
	for i := 0; err == nil && i < len(keys); i++ {
		value, err = sqlexpr.DecodeValue(keys[i], sqlexpr.Type(w.input[w.Keys[i]].Type))
		out.values = append(out.values, value)
	}
	for i := 0; err == nil && i < len(w.funcs); i++ {
		value, err = w.funcs[i].Result(&closed.states[i])
		out.values = append(out.values, value)
	}
	if err != nil {
		return err
	}
	out.values = append(out.values, time.UnixMicro(closed.start).UTC(), time.UnixMicro(closed.end).UTC())
	return w.emit(out)
}
