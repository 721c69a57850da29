package query

import (
	"fmt"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function/aggregation"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/pennondb/pennon/internal/aggregate"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/sqlexpr"
)

var exactFunctions = map[aggregate.Kind]func(sql.Expression) sql.Aggregation{
	aggregate.Sum: func(e sql.Expression) sql.Aggregation { return aggregation.NewSum(e) },
	aggregate.Avg: func(e sql.Expression) sql.Aggregation { return aggregation.NewAvg(e) },
	aggregate.Min: func(e sql.Expression) sql.Aggregation { return aggregation.NewMin(e) },
	aggregate.Max: func(e sql.Expression) sql.Aggregation { return aggregation.NewMax(e) },
}

// Function takes the place of some of the engine's functions.
func (provider) Function(_ *sql.Context, _, name string) (sql.Function, bool) {
	kind := aggregate.Kind(strings.ToLower(name))
	if kind == "load_file" {
		return sql.FunctionN{Name: name, Fn: func(*sql.Context, ...sql.Expression) (sql.Expression, error) { return nil, errNoServerFiles }}, true
	}
	engines, ok := exactFunctions[kind]
	return sql.Function1{Name: name, Fn: func(_ *sql.Context, e sql.Expression) sql.Expression { return &exact{engines(e), kind} }}, ok
}

// exact is an aggregate that gives the same answer here as in parts on backends.
// The engine's own sum rounds integers. As a window function it is the engine's.
type exact struct {
	sql.Aggregation
	kind aggregate.Kind
}

func (e *exact) function(ctx *sql.Context) aggregate.Func {
	return aggregate.New(e.kind, e.Children()[0].Type(ctx))
}

func (e *exact) Type(ctx *sql.Context) sql.Type { return e.function(ctx).Type() }
func (*exact) IsNullable(*sql.Context) bool     { return true }

func (e *exact) WithId(id sql.ColumnId) sql.IdExpression {
	return &exact{e.Aggregation.WithId(id).(sql.Aggregation), e.kind}
}

func (e *exact) WithChildren(ctx *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	inner, err := e.Aggregation.WithChildren(ctx, children...)
	if err != nil {
		return nil, err
	}
	return &exact{inner.(sql.Aggregation), e.kind}, nil
}

func (e *exact) NewBuffer(ctx *sql.Context) (_ sql.AggregationBuffer, err error) {
	argument := e.Children()[0]
	if _, remembers := argument.(*expression.DistinctExpression); remembers {
		argument, err = transform.Clone(ctx, argument)
	}
	return &buffer{function: e.function(ctx), argument: argument}, err
}

type buffer struct {
	function aggregate.Func
	argument sql.Expression
	state    aggregate.State
}

func (b *buffer) Update(ctx *sql.Context, row sql.Row) error {
	value, err := b.argument.Eval(ctx, row)
	if err != nil {
		return err
	}
	return b.function.Add(ctx, &b.state, value)
}

func (b *buffer) Eval(*sql.Context) (any, error) { return b.function.Result(&b.state) }
func (b *buffer) Dispose(ctx *sql.Context)       { expression.Dispose(ctx, b.argument) }

// groupedScan is a table of groups that backends compute in parts.
type groupedScan struct {
	computed
	scan     *table
	request  *pb.Aggregation
	keyTypes []sql.Type
	funcs    []aggregate.Func
}

func (g *groupedScan) explain() string { return g.scan.explain() }

func pushGroups(ctx *sql.Context, node *plan.GroupBy) sql.Node {
	l, ok := leafOf(node.Child)
	if !ok {
		return node
	}
	g := &groupedScan{request: new(pb.Aggregation)}
	for _, key := range node.GroupByExprs {
		encoded := l.encode(ctx, key)
		if encoded == nil || !sqlexpr.Travels(key.Type(ctx)) {
			return node
		}
		g.request.Keys, g.keyTypes = append(g.request.Keys, encoded), append(g.keyTypes, key.Type(ctx))
	}
	for _, selected := range node.SelectDeps {
		kind, argument := classify(selected)
		encoded := l.encode(ctx, argument)
		if encoded == nil || !sqlexpr.Travels(argument.Type(ctx)) {
			return node
		}
		g.request.Aggregates = append(g.request.Aggregates, &pb.Aggregate{Function: string(kind), Argument: encoded})
		g.funcs = append(g.funcs, aggregate.New(kind, argument.Type(ctx)))
	}
	g.scan = l.table.with(fmt.Sprintf("aggregate: %v by %v", node.SelectDeps, node.GroupByExprs), func(*table) {})
	g.computed = computed{name: l.table.name, columns: node.Schema(ctx), rows: g.merge}
	return plan.NewResolvedTable(g, l.node.SqlDatabase, nil)
}

// classify takes anything else for a column of the group. If it is another aggregate, it cannot be encoded.
func classify(selected sql.Expression) (aggregate.Kind, sql.Expression) {
	switch e := selected.(type) {
	case *exact:
		return e.kind, e.Children()[0]
	case *aggregation.Count:
		if _, all := e.Child.(*expression.Star); all {
			return aggregate.Count, expression.NewLiteral(int64(1), types.Int64)
		}
		return aggregate.Count, e.Child
	}
	return aggregate.First, selected
}

func (g *groupedScan) merge(ctx *sql.Context) (rows []sql.Row, err error) {
	held := newTab(ctx)
	defer held.release()
	groups := &aggregate.Groups{KeyTypes: g.keyTypes, Funcs: g.funcs, Charge: held.charge}
	if len(g.keyTypes) == 0 {
		if _, err := groups.Find(ctx, nil); err != nil {
			return nil, err
		}
	}
	scan, err := g.scan.start(ctx, nil, g.request)
	if err != nil {
		return nil, err
	}
	err = scan.each(func(response *pb.SplitResponse) (err error) {
		for i := 0; err == nil && i < len(response.Groups); i++ {
			err = groups.Merge(ctx, response.Groups[i])
		}
		return err
	})
	rows = make([]sql.Row, len(groups.All))
	for i := 0; err == nil && i < len(rows); i++ {
		rows[i], err = groups.Results(groups.All[i])
	}
	return rows, err
}
