// Package sqlexpr joins Pennon's columns to the SQL engine: it maps types and
// values, and evaluates the engine's expressions over rows.
package sqlexpr

import (
	"context"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/pennondb/pennon/internal/schema"
)

var plainTypes = map[schema.Kind]sql.Type{
	schema.Boolean: types.Boolean, schema.TinyInt: types.Int8, schema.SmallInt: types.Int16,
	schema.Int: types.Int32, schema.BigInt: types.Int64, schema.Float: types.Float32, schema.Double: types.Float64,
	schema.String: types.LongText, schema.Blob: types.LongBlob, schema.Date: types.Date,
}

// Type returns the engine's type for a column's.
func Type(t schema.Type) sql.Type {
	if plain, ok := plainTypes[t.Kind]; ok {
		return plain
	}
	switch t.Kind {
	case schema.Decimal:
		return types.MustCreateColumnDecimalType(uint8(t.Precision), uint8(t.Scale))
	case schema.DateTime, schema.Timestamp:
		// The engine's own TIMESTAMP ends in 2038.
		return types.MustCreateDatetimeType(sqltypes.Datetime, t.Precision)
	case schema.Char, schema.Varchar:
		if text, err := types.CreateStringWithDefaults(sqltypes.VarChar, int64(t.Length)); err == nil {
			return text
		}
		return types.LongText
	case schema.Varbinary:
		if binary, err := types.CreateBinary(sqltypes.VarBinary, int64(t.Length)); err == nil {
			return binary
		}
		return types.LongBlob
	}
	// JSON, arrays and vectors are JSON text, which every client and JSON function takes.
	return types.LongText
}

// Stored returns a column's type that holds every value of one of the engine's.
func Stored(t sql.Type) schema.Type {
	switch decimal, isDecimal := t.(sql.DecimalType); {
	case t == types.Boolean:
		return schema.Type{Kind: schema.Boolean}
	case isDecimal:
		return schema.Type{Kind: schema.Decimal, Precision: schema.MaxDecimalPrecision, Scale: min(int(decimal.Scale()), schema.MaxDecimalPrecision/2)}
	case types.IsInteger(t):
		return schema.Type{Kind: schema.BigInt}
	case types.IsFloat(t):
		return schema.Type{Kind: schema.Double}
	case types.IsDateType(t):
		return schema.Type{Kind: schema.Date}
	case types.IsTime(t):
		return schema.Type{Kind: schema.DateTime, Precision: schema.MaxTimePrecision}
	case types.IsJSON(t):
		return schema.Type{Kind: schema.JSON}
	case types.IsBinaryType(t):
		return schema.Type{Kind: schema.Blob}
	}
	return schema.Type{Kind: schema.String}
}

// Schema returns the engine's schema for a table's columns.
func Schema(database, table string, columns schema.Schema) sql.Schema {
	converted := make(sql.Schema, len(columns))
	for i, column := range columns {
		converted[i] = &sql.Column{Name: column.Name, Type: Type(column.Type), Nullable: column.Nullable, Source: table, DatabaseSource: database}
	}
	return converted
}

// Row returns one row of a batch as the engine wants it.
func Row(columns schema.Schema, b arrow.RecordBatch, row int) sql.Row {
	values := make(sql.Row, len(columns))
	for i, column := range columns {
		values[i] = ToEngine(column.Type, schema.Value(column.Type, b.Column(i), row))
	}
	return values
}

// ToEngine converts a value as schema.Value gives it.
func ToEngine(t schema.Type, value any) any {
	switch v := value.(type) {
	case bool:
		if v {
			return int8(1)
		}
		return int8(0)
	case []float32, []any:
		return &listText{t, v}
	}
	return value
}

// FromEngine converts a result of the engine to what a schema.Builder takes.
func FromEngine(ctx context.Context, value any) (any, error) {
	switch v := value.(type) {
	case *listText:
		return v.value, nil
	case sql.JSONWrapper:
		return types.JsonToMySqlString(ctx, v)
	case types.Timespan:
		return v.String(), nil
	}
	return sql.UnwrapAny(ctx, value)
}

// listText spells a vector or an array only when its text is needed, which for
// most scanned rows is never.
type listText struct {
	t     schema.Type
	value any
}

func (l *listText) String() string                         { return string(schema.AppendText(nil, l.t, l.value)) }
func (l *listText) Unwrap(context.Context) (string, error) { return l.String(), nil }
func (l *listText) UnwrapAny(context.Context) (any, error) { return l.String(), nil }
func (l *listText) Hash() any                              { return l.String() }
func (*listText) IsExactLength() bool                      { return false }
func (*listText) MaxByteLength() int64                     { return math.MaxInt32 }

func (l *listText) Compare(_ context.Context, other any) (int, bool, error) {
	text, ok := other.(string)
	if !ok {
		return 0, false, nil
	}
	return strings.Compare(l.String(), text), true, nil
}
