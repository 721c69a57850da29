package query

import (
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dolthub/go-mysql-server/sql"

	"github.com/pennondb/pennon/fe/internal/session"
	"github.com/pennondb/pennon/fe/internal/setting"
	"github.com/pennondb/pennon/fe/internal/statement"
	"github.com/pennondb/pennon/internal/batch"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/schema"
	"github.com/pennondb/pennon/internal/sqlexpr"
)

// table is a scan that backends run. It is copied, never changed, once the engine has it.
type table struct {
	whole
	service        *Service
	database, name string
	columns        schema.Schema
	source         source
	// denied, unless nil, refuses to read a table whose columns the account may see.
	denied error
	search *search
	// projection is nil for all columns.
	projection []string

	filter *pb.Expr
	limit  *int64
	order  []*pb.SortKey
	// pushed says, for EXPLAIN, what the backends do.
	pushed []string
}

func (t *table) Name() string { return t.name }

func (t *table) String() string { return t.name }

// offered are the columns that can be selected.
func (t *table) offered() schema.Schema {
	if t.search != nil {
		return append(slices.Clone(t.columns), distanceColumn)
	}
	return t.columns
}

func (t *table) selected() schema.Schema {
	offered := t.offered()
	if t.projection == nil {
		return offered
	}
	selected := make(schema.Schema, len(t.projection))
	for i, name := range t.projection {
		selected[i] = offered[offered.Index(name)]
	}
	return selected
}

func (t *table) Schema(*sql.Context) sql.Schema {
	return sqlexpr.Schema(t.database, t.name, t.selected())
}

// PrimaryKeySchema is how the engine learns of the columns that were projected away.
func (t *table) PrimaryKeySchema(*sql.Context) sql.PrimaryKeySchema {
	return sql.NewPrimaryKeySchema(sqlexpr.Schema(t.database, t.name, t.offered()))
}

func (t *table) Projections() []string { return t.projection }

func (t *table) WithProjections(_ *sql.Context, names []string) (sql.Table, error) {
	projected := *t
	projected.projection = append([]string{}, names...)
	return &projected, nil
}

// with returns a copy whose backends do one thing more.
func (t *table) with(what string, change func(*table)) *table {
	changed := *t
	changed.pushed = append(slices.Clone(t.pushed), what)
	change(&changed)
	return &changed
}

func (t *table) explain() string {
	selected := "columns: " + strings.Join(t.selected().Names(), ", ")
	return "Scan " + t.source.String() + " on backends [" + strings.Join(append([]string{selected}, t.pushed...), "; ") + "]"
}

// start begins the scan of some of the source's columns.
func (t *table) start(ctx *sql.Context, columns schema.Schema, aggregation *pb.Aggregation) (*scan, error) {
	call, err := session.Call(ctx)
	if err != nil {
		return nil, err
	}
	if t.denied != nil {
		return nil, t.denied
	}
	plan := &pb.ScanPlan{
		Columns: pb.Columns(t.columns), Filter: t.filter, Limit: t.limit, Order: t.order, Aggregation: aggregation,
		UseCache: on(call, setting.FileCache), UseIndexes: on(call, setting.UseIndexes), MemoryLimit: call.Setting(call.View, setting.MemoryLimit),
	}
	for _, column := range columns {
		plan.Projection = append(plan.Projection, int32(t.columns.Index(column.Name)))
	}
	if t.search != nil {
		plan.Search = t.search.request()
	}
	return t.service.startScan(call, t.source, plan)
}

func on(call *statement.Call, s setting.Setting) bool { return call.Setting(call.View, s) != 0 }

// PartitionRows starts nothing, since the engine may open a table and never read it.
func (t *table) PartitionRows(*sql.Context, sql.Partition) (sql.RowIter, error) {
	if t.search != nil {
		return &lazyRows{compute: t.nearest}, nil
	}
	return &scannedRows{table: t, columns: t.selected()}, nil
}

type scannedRows struct {
	table   *table
	columns schema.Schema
	scan    *scan
	batch   arrow.RecordBatch
	row     int
	rows    int
}

func (r *scannedRows) Next(ctx *sql.Context) (_ sql.Row, err error) {
	if r.scan == nil {
		if r.scan, err = r.table.start(ctx, r.columns, nil); err != nil {
			return nil, err
		}
	}
	for r.row == r.rows {
		response, err := r.scan.next()
		if err == nil && len(response.Arrow) > 0 {
			r.batch, err = batch.Decode(response.Arrow)
		}
		if err != nil {
			return nil, err
		}
		r.row, r.rows = 0, int(response.Rows)
	}
	if r.row++; r.row%1024 == 0 && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return sqlexpr.Row(r.columns, r.batch, r.row-1), nil
}

func (r *scannedRows) Close(*sql.Context) error {
	if r.scan != nil {
		r.scan.close()
	}
	return nil
}

// whole gives a table the single partition that the engine sees. Splits are our own affair.
type whole struct{}

func (whole) Collation() sql.CollationID { return sql.Collation_Default }
func (whole) Key() []byte                { return nil }

func (w whole) Partitions(*sql.Context) (sql.PartitionIter, error) {
	return sql.PartitionsToPartitionIter(w), nil
}

// computed is a table whose rows are made all at once.
type computed struct {
	whole
	name    string
	columns sql.Schema
	rows    func(*sql.Context) ([]sql.Row, error)
}

func (c *computed) Name() string                   { return c.name }
func (c *computed) String() string                 { return c.name }
func (c *computed) Schema(*sql.Context) sql.Schema { return c.columns }

func (c *computed) PartitionRows(*sql.Context, sql.Partition) (sql.RowIter, error) {
	return &lazyRows{compute: c.rows}, nil
}

type lazyRows struct {
	compute func(*sql.Context) ([]sql.Row, error)
	rows    []sql.Row
}

func (r *lazyRows) Next(ctx *sql.Context) (row sql.Row, err error) {
	if compute := r.compute; compute != nil {
		r.compute = nil
		if r.rows, err = compute(ctx); err != nil {
			return nil, err
		}
	}
	if len(r.rows) == 0 {
		return nil, io.EOF
	}
	row, r.rows = r.rows[0], r.rows[1:]
	return row, nil
}

func (*lazyRows) Close(*sql.Context) error { return nil }
