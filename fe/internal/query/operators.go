package query

import (
	"errors"
	"io"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/plan"

	"github.com/pennondb/pennon/internal/aggregate"
	"github.com/pennondb/pennon/internal/sqlexpr"
)

// operators runs the nodes that Pennon does not leave to the engine.
type operators struct{ engine sql.NodeExecBuilder }

func (o operators) Build(ctx *sql.Context, node sql.Node, outer sql.Row) (sql.RowIter, error) {
	switch n := node.(type) {
	case *plan.GroupBy:
		// The engine's own hangs when an aggregate fails on a large input.
		return &lazyRows{compute: func(ctx *sql.Context) ([]sql.Row, error) { return o.group(ctx, n, outer) }}, nil
	case *metered:
		rows, err := o.engine.Build(ctx, n.Child, outer)
		return &meteredRows{RowIter: rows, held: newTab(ctx)}, err
	}
	return nil, nil
}

func (o operators) group(ctx *sql.Context, node *plan.GroupBy, outer sql.Row) ([]sql.Row, error) {
	input, err := o.engine.Build(ctx, node.Child, outer)
	if err != nil {
		return nil, err
	}
	defer input.Close(ctx)
	g := &grouper{node: node, held: newTab(ctx), byKey: map[string][]sql.AggregationBuffer{}}
	defer g.held.release()
	if len(node.GroupByExprs) == 0 {
		_, err = g.find(ctx, nil)
	}
	for err == nil {
		var row sql.Row
		var buffers []sql.AggregationBuffer
		if row, err = input.Next(ctx); err == nil {
			buffers, err = g.find(ctx, row)
		}
		for i := 0; err == nil && i < len(buffers); i++ {
			err = buffers[i].Update(ctx, row)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return g.results(ctx)
}

type grouper struct {
	node  *plan.GroupBy
	held  *tab
	key   []byte
	byKey map[string][]sql.AggregationBuffer
	all   [][]sql.AggregationBuffer
}

func (g *grouper) find(ctx *sql.Context, row sql.Row) (buffers []sql.AggregationBuffer, _ error) {
	g.key = g.key[:0]
	for _, key := range g.node.GroupByExprs {
		value, err := key.Eval(ctx, row)
		if err == nil {
			g.key, err = sqlexpr.AppendKey(ctx, g.key, key.Type(ctx), value)
		}
		if err != nil {
			return nil, err
		}
	}
	if known, ok := g.byKey[string(g.key)]; ok {
		return known, nil
	}
	for _, selected := range g.node.SelectDeps {
		var b sql.AggregationBuffer = &buffer{function: aggregate.New(aggregate.First, selected.Type(ctx)), argument: selected}
		if function, ok := selected.(sql.Aggregation); ok {
			var err error
			if b, err = function.NewBuffer(ctx); err != nil {
				return nil, err
			}
			if holdsItsInput(function) {
				b = meteredBuffer{b, g.held}
			}
		}
		buffers = append(buffers, b)
	}
	g.byKey[string(g.key)], g.all = buffers, append(g.all, buffers)
	return buffers, g.held.charge(int64(2*len(g.key) + 2*aggregate.StateBytes*len(buffers)))
}

func (g *grouper) results(ctx *sql.Context) (rows []sql.Row, err error) {
	for _, buffers := range g.all {
		row := make(sql.Row, len(buffers))
		for i, b := range buffers {
			if row[i], err = b.Eval(ctx); err != nil {
				return nil, err
			}
			b.Dispose(ctx)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// tab is one operator's share of the statement's memory.
type tab struct {
	budget *sqlexpr.Budget
	bytes  int64
}

func newTab(ctx *sql.Context) *tab { return &tab{budget: budgetOf(ctx)} }

func (t *tab) charge(bytes int64) error {
	t.bytes += bytes
	return t.budget.Charge(bytes)
}

func (t *tab) chargeRow(row sql.Row) error {
	var bytes int64
	for _, value := range row {
		bytes += sqlexpr.Size(value)
	}
	return t.charge(bytes)
}

func (t *tab) release() { _ = t.charge(-t.bytes) }

func holdsItsInput(function sql.Aggregation) bool {
	switch function.(type) {
	case *aggregation.GroupConcat, *aggregation.JsonArray, *aggregation.JSONObjectAgg:
		return true
	}
	return false
}

type meteredBuffer struct {
	sql.AggregationBuffer
	held *tab
}

func (b meteredBuffer) Update(ctx *sql.Context, row sql.Row) error {
	return errors.Join(b.held.chargeRow(row), b.AggregationBuffer.Update(ctx, row))
}

// meter counts the input of a node that keeps all of it.
func meter(ctx *sql.Context, node sql.Node) (sql.Node, error) {
	switch node.(type) {
	case *plan.Sort, *plan.Window, *plan.HashLookup:
		return node.WithChildren(ctx, &metered{plan.UnaryNode{Child: node.Children()[0]}})
	}
	return node, nil
}

type metered struct{ plan.UnaryNode }

func (m *metered) String() string   { return m.Child.String() }
func (m *metered) IsReadOnly() bool { return m.Child.IsReadOnly() }

func (*metered) WithChildren(_ *sql.Context, children ...sql.Node) (sql.Node, error) {
	return &metered{plan.UnaryNode{Child: children[0]}}, nil
}

type meteredRows struct {
	sql.RowIter
	held *tab
}

func (r *meteredRows) Next(ctx *sql.Context) (sql.Row, error) {
	row, err := r.RowIter.Next(ctx)
	if err != nil {
		return nil, err
	}
	return row, r.held.chargeRow(row)
}

func (r *meteredRows) Close(ctx *sql.Context) error {
	r.held.release()
	return r.RowIter.Close(ctx)
}
