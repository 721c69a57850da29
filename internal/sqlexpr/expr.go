package sqlexpr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/dolthub/go-mysql-server/memory"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"
	"github.com/dolthub/go-mysql-server/sql/transform"
	_ "github.com/dolthub/go-mysql-server/sql/variables" // registers the variables that a session starts from
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/pennondb/pennon/internal/schema"
)

// Expr is a scalar SQL expression over the columns of one row. It is not safe for concurrent use.
type Expr struct {
	root    sql.Expression
	session sql.Session
	engine  *sql.Context
	// used are the columns that root reads, and positions their places in a whole row.
	used      schema.Schema
	positions []int
}

const rowTable = "input"

var errNotScalar = errors.New("it must be one expression over the row's columns, without subqueries, variables or aggregates")

// Compile parses an expression and resolves its names against columns.
func Compile(text string, columns schema.Schema) (*Expr, error) {
	parsed, err := parse(text)
	if err != nil {
		return nil, err
	}
	session := sql.NewBaseSession()
	session.SetViewRegistry(sql.NewViewRegistry())
	e := &Expr{session: session}
	ctx := e.context(context.Background())
	ctx.SetCurrentDatabase(rowTable)
	catalog := analyzer.NewCatalog(memory.NewDBProvider(oneTable{Schema(rowTable, rowTable, columns)}), sql.EngineOverrides{})
	catalog.AuthHandler = sql.NoopAuthorizationHandler{}
	node, _, err := planbuilder.New(ctx, catalog, nil).BindOnly(parsed, text, nil)
	if err != nil {
		return nil, err
	}
	project, ok := node.(*plan.Project)
	if !ok || len(project.Projections) != 1 {
		return nil, errNotScalar
	}
	if _, plain := project.Child.(*plan.ResolvedTable); !plain {
		return nil, errNotScalar
	}
	e.root, _, err = transform.Expr(ctx, project.Projections[0], func(_ *sql.Context, part sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
		field, ok := part.(*expression.GetField)
		if !ok {
			fixed, changed, err := FixComparison(ctx, part)
			return fixed, transform.TreeIdentity(!changed), err
		}
		position := columns.Index(field.Name())
		if position < 0 {
			return nil, transform.SameTree, errNotScalar
		}
		if !slices.Contains(e.positions, position) {
			e.positions, e.used = append(e.positions, position), append(e.used, columns[position])
		}
		return field.WithIndex(slices.Index(e.positions, position)), transform.NewTree, nil
	})
	return e, err
}

// parse returns SELECT text FROM the row. Only the expression's tree is taken
// from what the user wrote, so the text cannot become anything more.
func parse(text string) (*ast.Select, error) {
	const lead = "SELECT "
	statement, err := ast.Parse(lead + text)
	if err != nil {
		return nil, fmt.Errorf("%q is not an expression: %w", text, err)
	}
	whole, ok := statement.(*ast.Select)
	if !ok || len(whole.SelectExprs) != 1 {
		return nil, errNotScalar
	}
	only, ok := whole.SelectExprs[0].(*ast.AliasedExpr)
	if !ok || !only.As.IsEmpty() || ast.String(whole) != ast.String(&ast.Select{SelectExprs: whole.SelectExprs}) {
		return nil, errNotScalar
	}
	if err := ast.Walk(refuseOutsideInput, only.Expr); err != nil {
		return nil, err
	}
	KeepDigits(only.Expr)
	return &ast.Select{
		SelectExprs: ast.SelectExprs{&ast.AliasedExpr{Expr: only.Expr}},
		From:        ast.TableExprs{&ast.AliasedTableExpr{Expr: ast.TableName{Name: ast.NewTableIdent(rowTable)}}},
	}, nil
}

func refuseOutsideInput(node ast.SQLNode) (bool, error) {
	switch n := node.(type) {
	case *ast.Subquery:
		return false, errNotScalar
	case *ast.ColName:
		if name := n.Name.String(); name != "" && name[0] == '@' {
			return false, errNotScalar
		}
	case *ast.SQLVal:
		if n.Type == ast.ValArg {
			return false, errNotScalar
		}
	case *ast.FuncExpr:
		if n.Name.EqualString("load_file") {
			return false, errors.New("LOAD_FILE is not allowed here")
		}
	}
	return true, nil
}

func (e *Expr) context(ctx context.Context) *sql.Context {
	if e.engine == nil || e.engine.Context != ctx {
		e.engine = sql.NewContext(ctx, sql.WithSession(e.session))
	}
	return e.engine
}

// A session is costly to make, since it copies every system variable.
var sessions = sync.Pool{New: func() any { return sql.NewBaseSession() }}

// NewContext returns a context in which to evaluate expressions until done is called.
func NewContext(ctx context.Context) (_ *sql.Context, done func()) {
	session := sessions.Get().(*sql.BaseSession)
	return sql.NewContext(ctx, sql.WithSession(session)), func() {
		session.ClearWarnings()
		sessions.Put(session)
	}
}

// Columns are those that the expression reads.
func (e *Expr) Columns() schema.Schema { return e.used }

// Tree is the expression as the engine holds it. A field's index is its place among the Columns.
func (e *Expr) Tree() sql.Expression { return e.root }

// Eval takes a whole row of values as schema.Value gives them, and returns one that a schema.Builder takes.
func (e *Expr) Eval(ctx context.Context, row []any) (any, error) {
	value, err := e.eval(e.context(ctx), e.project(row))
	if err != nil {
		return nil, err
	}
	return FromEngine(ctx, value)
}

// Matches reports whether the expression is true of a whole row. NULL is not true.
func (e *Expr) Matches(ctx context.Context, row []any) (bool, error) {
	return e.matches(e.context(ctx), e.project(row))
}

// MatchesColumns is Matches for the engine's values of just the Columns.
func (e *Expr) MatchesColumns(ctx context.Context, row sql.Row) (bool, error) {
	return e.matches(e.context(ctx), row)
}

func (e *Expr) project(row []any) sql.Row {
	projected := make(sql.Row, len(e.used))
	for i, position := range e.positions {
		projected[i] = ToEngine(e.used[i].Type, row[position])
	}
	return projected
}

func (e *Expr) eval(ctx *sql.Context, row sql.Row) (any, error) {
	// Nobody reads the warnings, and they would pile up row by row.
	defer e.session.ClearWarnings()
	return e.root.Eval(ctx, row)
}

func (e *Expr) matches(ctx *sql.Context, row sql.Row) (bool, error) {
	value, err := e.eval(ctx, row)
	if err != nil || value == nil {
		return false, err
	}
	return sql.ConvertToBool(ctx, value)
}

// oneTable is a database and its only table, which has a schema and no rows.
type oneTable struct{ columns sql.Schema }

func (oneTable) Name() string                                 { return rowTable }
func (oneTable) String() string                               { return rowTable }
func (t oneTable) Schema(*sql.Context) sql.Schema             { return t.columns }
func (oneTable) Collation() sql.CollationID                   { return sql.Collation_Default }
func (oneTable) GetTableNames(*sql.Context) ([]string, error) { return []string{rowTable}, nil }

func (t oneTable) GetTableInsensitive(*sql.Context, string) (sql.Table, bool, error) {
	return t, true, nil
}

func (oneTable) Partitions(*sql.Context) (sql.PartitionIter, error) {
	return sql.PartitionsToPartitionIter(), nil
}

func (oneTable) PartitionRows(*sql.Context, sql.Partition) (sql.RowIter, error) {
	return sql.RowsToRowIter(), nil
}
