package query

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/pennondb/pennon/fe/internal/session"
	"github.com/pennondb/pennon/fe/internal/setting"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/sqlexpr"
	"github.com/pennondb/pennon/rpc"
)

// optimize works on a finished plan, bottom up. No step changes the shape of a
// node's rows, so the field indexes that the engine has assigned stay right.
func optimize(ctx *sql.Context, root sql.Node) (sql.Node, error) {
	push := session.Of(ctx).Setting(setting.PushDown) != 0
	root, _, err := transform.NodeWithOpaque(ctx, root, func(ctx *sql.Context, node sql.Node) (sql.Node, transform.TreeIdentity, error) {
		if into, ok := node.(*plan.Into); ok && into.Outfile+into.Dumpfile != "" {
			return nil, transform.SameTree, errNoServerFiles
		}
		fixed, _, err := transform.OneNodeExpressions(ctx, node, fixExpression)
		if err == nil {
			fixed, err = fixSort(ctx, fixed)
		}
		if err == nil && push {
			fixed, err = pushDown(ctx, fixed)
		}
		if err == nil {
			fixed, err = meter(ctx, fixed)
		}
		return fixed, transform.NewTree, err
	})
	return root, err
}

func fixExpression(ctx *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
	if subquery, ok := e.(*plan.Subquery); ok {
		optimized, err := optimize(ctx, subquery.Query)
		return subquery.WithQuery(optimized), transform.NewTree, err
	}
	fixed, changed, err := sqlexpr.FixComparison(ctx, e)
	return fixed, transform.TreeIdentity(!changed), err
}

// fixSort gives NaN a place in the order.
func fixSort(ctx *sql.Context, node sql.Node) (sql.Node, error) {
	switch node.(type) {
	case *plan.Sort, *plan.TopN:
		keys := slices.Clone(node.(sql.Expressioner).Expressions())
		for i, key := range keys {
			if types.IsFloat(key.Type(ctx)) {
				keys[i] = &sqlexpr.Operand{Child: key, Float: true}
			}
		}
		return node.(sql.Expressioner).WithExpressions(ctx, keys...)
	}
	return node, nil
}

func pushDown(ctx *sql.Context, node sql.Node) (sql.Node, error) {
	switch n := node.(type) {
	case *plan.Filter:
		return pushFilter(ctx, n)
	case *plan.GroupBy:
		return pushGroups(ctx, n), nil
	case *plan.TopN:
		if !n.CalcFoundRows {
			return pushLimit(ctx, n, n.Child, n.SortConditions, n.Limit)
		}
	case *plan.Limit:
		if offset, ok := n.Child.(*plan.Offset); ok && !n.CalcFoundRows {
			return pushLimit(ctx, n, offset.Child, nil, n.Limit, offset.Offset)
		} else if !n.CalcFoundRows {
			return pushLimit(ctx, n, n.Child, nil, n.Limit)
		}
	}
	return node, nil
}

// leaf is a scan that gives a node one row for each of its own.
type leaf struct {
	node  *plan.ResolvedTable
	table *table
}

func leafOf(node sql.Node) (leaf, bool) {
	switch n := node.(type) {
	case *plan.TableAlias:
		return leafOf(n.Child)
	case *plan.Project:
		if !n.IncludesNestedIters {
			return leafOf(n.Child)
		}
	case *plan.ResolvedTable:
		t, ok := n.UnderlyingTable().(*table)
		return leaf{n, t}, ok && t.search == nil && t.limit == nil
	}
	return leaf{}, false
}

// encode returns nil for an expression that needs more than the scan's own columns.
func (l leaf) encode(ctx *sql.Context, e sql.Expression) *pb.Expr {
	return sqlexpr.Encode(ctx, e, func(field *expression.GetField) int {
		if !l.node.Columns().Contains(field.Id()) {
			return -1
		}
		return l.table.columns.Index(field.Name())
	})
}

// replace swaps the table at the bottom of a chain of nodes.
func replace(ctx *sql.Context, node sql.Node, t *table) (sql.Node, error) {
	if resolved, ok := node.(*plan.ResolvedTable); ok {
		return resolved.ReplaceTable(ctx, t)
	}
	child, err := replace(ctx, node.Children()[0], t)
	if err != nil {
		return nil, err
	}
	return node.WithChildren(ctx, child)
}

func pushFilter(ctx *sql.Context, filter *plan.Filter) (sql.Node, error) {
	l, ok := leafOf(filter.Child)
	if !ok {
		return filter, nil
	}
	t := l.table
	var rest []sql.Expression
	for _, condition := range expression.SplitConjunction(ctx, filter.Expression) {
		encoded := l.encode(ctx, condition)
		if encoded == nil {
			rest = append(rest, condition)
			continue
		}
		if t.filter != nil {
			encoded = &pb.Expr{Node: &pb.Expr_Operator{Operator: "and"}, Operands: []*pb.Expr{t.filter, encoded}}
		}
		t = t.with("filter: "+condition.String(), func(t *table) { t.filter = encoded })
	}
	child, err := replace(ctx, filter.Child, t)
	if err != nil || len(rest) == 0 {
		return child, err
	}
	return plan.NewFilter(ctx, expression.JoinAnd(rest...), child), nil
}

// A longer top-N would mostly sort the rows twice.
const maxPushedTop = 100_000

// pushLimit has each split return only as many rows as the counts add up to. The node stays, to merge them.
func pushLimit(ctx *sql.Context, node, child sql.Node, conditions sql.SortConditions, counts ...sql.Expression) (sql.Node, error) {
	l, ok := leafOf(child)
	var limit int64
	for _, count := range counts {
		n, known := constantCount(ctx, count)
		limit, ok = limit+n, ok && known
	}
	if !ok || len(conditions) > 0 && limit > maxPushedTop {
		return node, nil
	}
	what := fmt.Sprint("limit: ", limit)
	var order []*pb.SortKey
	for _, condition := range conditions {
		key := l.encode(ctx, condition.Expr)
		if key == nil || condition.NullOrdering != sql.NullsFirst {
			return node, nil
		}
		order, what = append(order, &pb.SortKey{Expr: key, Descending: condition.Order == sql.Descending}), what+fmt.Sprint(", by ", condition.Expr, " ", condition.Order)
	}
	return replace(ctx, node, l.table.with(what, func(t *table) { t.limit, t.order = &limit, order }))
}

func constantCount(ctx *sql.Context, e sql.Expression) (int64, bool) {
	if !sqlexpr.IsConstant(e) {
		return 0, false
	}
	value, err := e.Eval(ctx, nil)
	n, ok := sqlexpr.Integer(value)
	return n, err == nil && ok && n >= 0 && n < math.MaxInt64/2
}

func (s *Service) explain(ctx *sql.Context, parsed Parsed) (sql.Schema, sql.RowIter, error) {
	if _, ok := parsed.Tree.(ast.SelectStatement); !ok {
		return nil, nil, rpc.Errorf(rpc.Unsupported, "EXPLAIN takes a SELECT, or CREATE PIPELINE")
	}
	root, err := s.plan(ctx, parsed)
	if err != nil {
		return nil, nil, err
	}
	var lines []sql.Row
	outline(ctx, root, 0, func(depth int, line string) { lines = append(lines, sql.Row{strings.Repeat("  ", depth) + line}) })
	return sql.Schema{{Name: "Explain String", Type: types.LongText}}, sql.RowsToRowIter(lines...), nil
}

func outline(ctx *sql.Context, node sql.Node, depth int, print func(depth int, line string)) {
	if m, ok := node.(*metered); ok {
		node = m.Child
	}
	line, _, _ := strings.Cut(node.String(), "\n")
	if resolved, ok := node.(*plan.ResolvedTable); ok {
		if line = resolved.Name(); asScan(resolved) != nil {
			line = asScan(resolved).explain()
		}
	} else if e, ok := node.(sql.Expressioner); ok && !strings.Contains(line, "(") && len(e.Expressions()) > 0 {
		line += " " + strings.Join(strings.Fields(fmt.Sprint(e.Expressions())), " ")
	}
	print(depth, line)
	for _, child := range node.Children() {
		outline(ctx, child, depth+1, print)
	}
}

func asScan(resolved *plan.ResolvedTable) interface{ explain() string } {
	scan, _ := resolved.UnderlyingTable().(interface{ explain() string })
	return scan
}
