package query

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pennondb/pennon/fe/internal/lancecatalog"
	"github.com/pennondb/pennon/fe/internal/member"
	"github.com/pennondb/pennon/fe/internal/statement"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/rpc"
)

// Statements implements env.Capability.
func (s *Service) Statements() []statement.Definition {
	return []statement.Definition{
		statement.KeepsTransaction(statement.Command("USE", runUse)),
		statement.Listing("SHOW DATABASES, SHOW SCHEMAS", "Database", showDatabases),
		statement.Listing("DESC, DESCRIBE, SHOW COLUMNS, SHOW FIELDS, SHOW FULL COLUMNS", "Field Type Null Key Default Extra", s.describe),
		statement.Local(statement.Listing("SHOW SPLITS", splitColumns, showSplits)),
	}
}

type useSyntax struct {
	Database statement.DatabaseName `parser:"'USE' @@?"`
	Group    statement.Text         `parser:"('@' @(Word|Quoted))?"`
}

func runUse(call *statement.Call, s *useSyntax) error {
	group := string(s.Group)
	if group != "" && !slices.ContainsFunc(slices.Collect(member.Backends.All(call.View)), func(b *pb.Backend) bool { return b.ComputeGroup == group }) {
		return rpc.Errorf(rpc.NotFound, "no backend is in compute group '%s'", group)
	}
	if name := s.Database.String(); name != "" || group == "" {
		if err := use(call, name); err != nil {
			return err
		}
	}
	if group != "" {
		call.Locals().Store(computeGroup{}, group)
	}
	return nil
}

type showDatabasesSyntax struct {
	Catalog statement.Text `parser:"'SHOW' ('DATABASES'|'SCHEMAS') (('FROM'|'IN') @(Word|Quoted))?"`
}

func showDatabases(call *statement.Call, s *showDatabasesSyntax) (rows statement.Rows, _ error) {
	name := cmp.Or(string(s.Catalog), statement.OwnCatalog)
	databases := append([]string{informationSchema}, visibleDatabases(call)...)
	if !strings.EqualFold(name, statement.OwnCatalog) {
		if err := call.Require(statement.Any, statement.Object{Catalog: name}); err != nil {
			return nil, err
		}
		external, err := lancecatalog.Find(call.View, name)
		if err == nil {
			databases, err = external.Databases(call)
		}
		if err != nil {
			return nil, err
		}
		databases = slices.DeleteFunc(databases, func(database string) bool { return !call.Sees(statement.Object{Catalog: name, Database: database}) })
	}
	for _, database := range databases {
		rows = append(rows, []any{database})
	}
	return rows, nil
}

type describeSyntax struct {
	Table    statement.TableName    `parser:"('DESC' | 'DESCRIBE' | 'SHOW' 'FULL'? ('COLUMNS'|'FIELDS') ('FROM'|'IN')) @@"`
	Database statement.DatabaseName `parser:"(('FROM'|'IN') @@)?"`
}

func (s *Service) describe(call *statement.Call, syntax *describeSyntax) (rows statement.Rows, _ error) {
	database, name, err := syntax.Table.In(cmp.Or(syntax.Database.String(), call.Database))
	if err != nil {
		return nil, err
	}
	t, err := s.open(call, database, name, "")
	if err != nil {
		return nil, err
	}
	for _, column := range t.columns {
		nullable := "NO"
		if column.Nullable {
			nullable = "YES"
		}
		rows = append(rows, []any{column.Name, strings.ToLower(column.Type.String()), nullable, "", nil, ""})
	}
	return rows, nil
}
