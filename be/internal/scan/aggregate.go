package scan

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pennondb/pennon/internal/aggregate"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/schema"
)

const groupsPerMessage = 4096

type aggregator struct {
	*run
	groups          aggregate.Groups
	keys, arguments []*evaluator
	// of has each row's group.
	of []*aggregate.Group
}

func (r *run) aggregate(from source, send func(*pb.SplitResponse) error) error {
	a := &aggregator{run: r, groups: aggregate.Groups{Charge: r.budget.Charge}}
	var wanted schema.Schema
	for _, encoded := range r.Aggregation.Keys {
		key, err := r.newEvaluator(encoded)
		if err != nil {
			return err
		}
		a.keys, a.groups.KeyTypes, wanted = append(a.keys, key), append(a.groups.KeyTypes, key.tree.Type(r.ctx)), union(wanted, key.columns)
	}
	for _, function := range r.Aggregation.Aggregates {
		argument, err := r.newEvaluator(function.Argument)
		if err != nil {
			return err
		}
		a.arguments, wanted = append(a.arguments, argument), union(wanted, argument.columns)
		a.groups.Funcs = append(a.groups.Funcs, aggregate.New(aggregate.Kind(function.Function), argument.tree.Type(r.ctx)))
	}
	for b, err := range from.rows(r.Filter, wanted) {
		if err == nil {
			err = a.assign(b)
		}
		for i := 0; err == nil && i < len(a.arguments); i++ {
			err = a.accumulate(b, i)
		}
		if err != nil {
			return err
		}
	}
	for groups := range slices.Chunk(a.groups.All, groupsPerMessage) {
		response := new(pb.SplitResponse)
		for _, group := range groups {
			encoded, err := group.Encode(r.ctx)
			if err != nil {
				return err
			}
			response.Groups = append(response.Groups, encoded)
		}
		if err := send(response); err != nil {
			return err
		}
	}
	return nil
}

func (a *aggregator) assign(b arrow.RecordBatch) (err error) {
	for _, key := range a.keys {
		key.bind(a.ctx, b)
	}
	a.of = slices.Grow(a.of[:0], int(b.NumRows()))[:b.NumRows()]
	values := make([]any, len(a.keys))
	for row := range a.of {
		if row > 0 && len(a.keys) == 0 {
			a.of[row] = a.of[0]
			continue
		}
		for i, key := range a.keys {
			if values[i], err = key.eval(a.ctx, row); err != nil {
				return err
			}
		}
		if a.of[row], err = a.groups.Find(a.ctx, values); err != nil {
			return err
		}
	}
	return nil
}

func (a *aggregator) accumulate(b arrow.RecordBatch, i int) error {
	function, argument := a.groups.Funcs[i], a.arguments[i]
	argument.bind(a.ctx, b)
	if add := fastAdd(function.Kind, argument); add != nil {
		column := argument.column()
		nulls := column != nil && column.NullN() > 0
		for row, group := range a.of {
			if !nulls || column.IsValid(row) {
				add(&group.States[i], row)
			}
		}
		return nil
	}
	for row, group := range a.of {
		if function.Kind == aggregate.First && !group.States[i].IsEmpty() {
			continue
		}
		value, err := argument.eval(a.ctx, row)
		if err == nil {
			err = function.Add(a.ctx, &group.States[i], value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fastAdd returns a way to take in a row that is not NULL without boxing its value, or nil.
func fastAdd(kind aggregate.Kind, argument *evaluator) func(*aggregate.State, int) {
	if kind == aggregate.Count && argument.encoded.GetLiteral().GetValue().GetKind() != nil {
		return func(s *aggregate.State, _ int) { s.AddCount(1) }
	}
	if kind != aggregate.Sum && kind != aggregate.Avg {
		return nil
	}
	switch values := argument.column().(type) {
	case *array.Int64:
		return func(s *aggregate.State, row int) { s.AddInteger(values.Value(row)) }
	case *array.Int32:
		return func(s *aggregate.State, row int) { s.AddInteger(int64(values.Value(row))) }
	case *array.Float64:
		return func(s *aggregate.State, row int) { s.AddFloat(values.Value(row)) }
	case *array.Float32:
		return func(s *aggregate.State, row int) { s.AddFloat(float64(values.Value(row))) }
	}
	return nil
}
