// Package query gives the SQL engine Pennon's tables and table functions.
package query

import (
	"context"

	"github.com/dolthub/go-mysql-server/memory"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/pennondb/pennon/fe/internal/env"
	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/fe/internal/statement"
)

type Service struct{}

func New(*env.Env) *Service                         { return &Service{} }
func (*Service) Statements() []statement.Definition { return nil }
func (*Service) Lead(context.Context, state.Term)   {}
func (*Service) Provider() sql.DatabaseProvider     { return memory.NewDBProvider() }
func (*Service) Configure(*analyzer.Builder)        {}
func (*Service) Rewrite(ast.Statement) error        { return nil }
