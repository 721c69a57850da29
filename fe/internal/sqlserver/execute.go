package sqlserver

import (
	"errors"
	"fmt"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/pennondb/pennon/fe/internal/query"
	"github.com/pennondb/pennon/fe/internal/session"
	"github.com/pennondb/pennon/fe/internal/setting"
	"github.com/pennondb/pennon/fe/internal/statement"
	"github.com/pennondb/pennon/rpc"
)

func (c *connection) execute(ctx *sql.Context, text string) (result, error) {
	if definition, ok := c.server.router.Route(text); ok {
		return c.executeOwn(ctx, definition, text)
	}
	// Parsing resolves table functions, which may warn.
	if statement.Opening(text, 2) != "SHOW WARNINGS" {
		ctx.ClearWarnings()
	}
	text, label := cutLabel(text)
	parsed, err := c.server.Queries.Parse(ctx, text)
	if errors.Is(err, ast.ErrEmpty) {
		return result{}, nil
	} else if err != nil {
		return result{}, err
	}
	if err := c.refreshVariables(ctx, parsed); err != nil {
		return result{}, err
	}
	switch tree := parsed.Tree.(type) {
	case ast.SelectStatement, *ast.Show, *ast.Explain:
		return c.read(ctx, parsed)
	case *ast.Insert:
		return c.insert(ctx, parsed, tree, label)
	case *ast.Load:
		return c.loadData(ctx, tree)
	case *ast.Set:
		return result{}, c.set(ctx, parsed, tree)
	case *ast.Begin:
		err := c.commit(ctx)
		c.transaction.begun = err == nil
		return result{}, err
	case *ast.Commit:
		return result{}, c.commit(ctx)
	case *ast.Rollback:
		c.transaction = transaction{}
		return result{}, nil
	case *ast.Update, *ast.Delete:
		return result{}, rpc.Errorf(rpc.Unsupported, "%s is unsupported: tables are append-only logs", statement.Opening(text, 1))
	}
	return result{}, rpc.Errorf(rpc.Unsupported, "%s is unsupported; HELP lists the statements", statement.Opening(text, 2))
}

func (c *connection) read(ctx *sql.Context, parsed query.Parsed) (result, error) {
	if seconds := c.session.Setting(setting.QueryTimeout); seconds > 0 {
		const timedOut = 3024
		interrupt := c.observe().interrupt
		timer := time.AfterFunc(time.Duration(seconds)*time.Second, func() {
			interrupt(mysql.NewSQLError(timedOut, "HY000", "the query ran past its %s of %d seconds", setting.QueryTimeout.Name, seconds))
		})
		query.OnEnd(ctx, func() { timer.Stop() })
	}
	columns, rows, err := c.server.Queries.Run(ctx, parsed)
	return result{columns: columns, rows: rows}, err
}

func (c *connection) executeOwn(ctx *sql.Context, definition statement.Definition, text string) (result, error) {
	ctx.ClearWarnings()
	var tail string
	if definition.Listing {
		text, tail = statement.CutTail(text, definition.Columns[0].Name)
	}
	run, err := definition.Parse(text)
	if err == nil && !definition.KeepsTransaction {
		// As in MySQL, a definition ends the transaction.
		err = c.commit(ctx)
	}
	if err != nil {
		return result{}, err
	}
	if definition.Local {
		c.session.ReadFrom(c.server.Env.Log.Current())
	}
	call, err := session.Call(ctx)
	if err != nil {
		return result{}, err
	}
	values, err := run(call)
	if err != nil || definition.Columns == nil {
		return result{}, err
	}
	columns, rows := engineColumns(definition.Columns), make([]sql.Row, len(values))
	for i, row := range values {
		rows[i] = row
	}
	if tail == "" {
		return result{columns: columns, rows: sql.RowsToRowIter(rows...)}, nil
	}
	parsed, err := c.server.Queries.Parse(ctx, fmt.Sprintf("SELECT * FROM %s %s", query.Temporary(ctx, columns, rows), tail))
	if err != nil {
		return result{}, err
	}
	return c.read(ctx, parsed)
}

func engineColumns(columns []statement.Column) (converted sql.Schema) {
	for _, column := range columns {
		var t sql.Type = types.LongText
		if column.Integer {
			t = types.Int64
		}
		converted = append(converted, &sql.Column{Name: column.Name, Type: t, Nullable: true})
	}
	return converted
}
