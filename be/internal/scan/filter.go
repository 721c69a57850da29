package scan

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/dolthub/go-mysql-server/sql"

	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/schema"
	"github.com/pennondb/pennon/internal/sqlexpr"
)

// evaluator computes one expression, row by row.
type evaluator struct {
	encoded *pb.Expr
	tree    sql.Expression
	// columns are those that it reads, and positions their places in row.
	columns   schema.Schema
	positions []int
	arrays    []arrow.Array
	row       sql.Row
}

func (r *run) newEvaluator(encoded *pb.Expr) (e *evaluator, err error) {
	e = &evaluator{encoded: encoded, row: make(sql.Row, len(r.columns))}
	var collect func(*pb.Expr)
	collect = func(part *pb.Expr) {
		if column, ok := part.GetNode().(*pb.Expr_Column); ok && !slices.Contains(e.positions, int(column.Column)) {
			e.positions, e.columns = append(e.positions, int(column.Column)), append(e.columns, r.columns[column.Column])
		}
		for _, operand := range part.GetOperands() {
			collect(operand)
		}
	}
	collect(encoded)
	e.tree, err = sqlexpr.Decode(r.ctx, encoded, r.columns)
	return e, err
}

func (e *evaluator) bind(ctx *sql.Context, b arrow.RecordBatch) {
	// Nobody reads the warnings, and they would pile up.
	ctx.ClearWarnings()
	e.arrays = e.arrays[:0]
	for _, column := range e.columns {
		e.arrays = append(e.arrays, b.Column(b.Schema().FieldIndices(column.Name)[0]))
	}
}

func (e *evaluator) eval(ctx *sql.Context, row int) (any, error) {
	for i, position := range e.positions {
		t := e.columns[i].Type
		e.row[position] = sqlexpr.ToEngine(t, schema.Value(t, e.arrays[i], row))
	}
	return e.tree.Eval(ctx, e.row)
}

// column returns the array of an expression that is just a column, or nil.
func (e *evaluator) column() arrow.Array {
	if _, ok := e.encoded.GetNode().(*pb.Expr_Column); ok {
		return e.arrays[0]
	}
	return nil
}

// filter is conditions that must all hold.
type filter struct {
	conditions []*evaluator
	columns    schema.Schema
	rows       []int32
}

func (r *run) newFilter(encoded *pb.Expr) (*filter, error) {
	f := new(filter)
	for pending := []*pb.Expr{encoded}; encoded != nil && len(pending) > 0; {
		e := pending[0]
		if pending = pending[1:]; e.GetOperator() == "and" {
			pending = slices.Concat(e.Operands, pending)
			continue
		}
		condition, err := r.newEvaluator(e)
		if err != nil {
			return nil, err
		}
		f.conditions, f.columns = append(f.conditions, condition), union(f.columns, condition.columns)
	}
	return f, nil
}

// apply returns the rows that pass, in memory that the next call uses again.
func (f *filter) apply(ctx *sql.Context, b arrow.RecordBatch) (rows []int32, err error) {
	f.rows = slices.Grow(f.rows[:0], int(b.NumRows()))[:b.NumRows()]
	for i := range f.rows {
		f.rows[i] = int32(i)
	}
	rows = f.rows
	for _, c := range f.conditions {
		c.bind(ctx, b)
		if kept, ok := compareColumn(c, rows); ok {
			rows = kept
			continue
		}
		rows = slices.DeleteFunc(rows, func(row int32) bool {
			var value any
			var holds bool
			if err == nil {
				value, err = c.eval(ctx, int(row))
			}
			if err == nil && value != nil {
				holds, err = sql.ConvertToBool(ctx, value)
			}
			return !holds
		})
	}
	return rows, err
}

// outcomes says, for each operator, whether less, equal and greater pass.
var outcomes = map[string][3]bool{
	"<": {true, false, false}, "<=": {true, true, false}, "=": {false, true, false}, ">=": {false, true, true}, ">": {false, false, true},
}

// columnOf recognises a column, or the key of a float column.
func columnOf(e *pb.Expr) (position int32, isKey, ok bool) {
	if isKey = e.GetOperator() == "as float"; isKey {
		e = e.Operands[0]
	}
	_, ok = e.GetNode().(*pb.Expr_Column)
	return e.GetColumn(), isKey, ok
}

func integerOf(literal *pb.Literal) (int64, bool) {
	switch v := literal.GetValue().GetKind().(type) {
	case *pb.Value_Signed:
		return v.Signed, true
	case *pb.Value_Unsigned:
		return sqlexpr.Integer(v.Unsigned)
	case *pb.Value_Boolean:
		return sqlexpr.Integer(v.Boolean)
	}
	return 0, false
}

// binaryTextOf recognises text that compares by its bytes.
func binaryTextOf(literal *pb.Literal) (string, bool) {
	text, ok := literal.GetValue().GetKind().(*pb.Value_Text)
	if !ok || sql.CollationID(literal.Collation) != sql.Collation_Default {
		return "", false
	}
	return string(text.Text), true
}

// compareColumn is the fast way for a comparison of a column with a constant of its own kind.
func compareColumn(c *evaluator, rows []int32) (kept []int32, ok bool) {
	passes, ok := outcomes[c.encoded.GetOperator()]
	if !ok {
		return nil, false
	}
	_, isKey, isColumn := columnOf(c.encoded.Operands[0])
	if !isColumn {
		return nil, false
	}
	literal, column := c.encoded.Operands[1].GetLiteral(), c.arrays[0]
	n, isInteger := integerOf(literal)
	var order func(row int) int
	switch values := column.(type) {
	case *array.Int64:
		order, ok = func(row int) int { return cmp.Compare(values.Value(row), n) }, isInteger && !isKey
	case *array.Int32:
		order, ok = func(row int) int { return cmp.Compare(int64(values.Value(row)), n) }, isInteger && !isKey
	case *array.Float64:
		order, ok = func(row int) int { return cmp.Compare(sqlexpr.FloatKey(values.Value(row)), n) }, isInteger && isKey
	case *array.Float32:
		order, ok = func(row int) int { return cmp.Compare(sqlexpr.FloatKey(float64(values.Value(row))), n) }, isInteger && isKey
	case *array.String:
		text, isText := binaryTextOf(literal)
		order, ok = func(row int) int { return cmp.Compare(values.Value(row), text) }, isText && !isKey
	}
	if !ok || order == nil {
		return nil, false
	}
	kept, nulls := rows[:0], column.NullN() > 0
	for _, row := range rows {
		if passes[order(int(row))+1] && (!nulls || column.IsValid(int(row))) {
			kept = append(kept, row)
		}
	}
	return kept, true
}
