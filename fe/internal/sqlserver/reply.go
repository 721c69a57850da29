package sqlserver

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strconv"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/pennondb/pennon/fe/internal/mysqlwire"
)

// result has rows, or else says how many were written.
type result struct {
	columns  sql.Schema
	rows     sql.RowIter
	affected int64
	info     string
}

type replyStyle struct{ binary, more bool }

func (c *connection) reply(ctx *sql.Context, r result, style replyStyle) error {
	var more mysqlwire.Status
	if style.more {
		more = mysqlwire.MoreResults
	}
	if r.rows != nil && (len(r.columns) == 0 || types.IsOkResultSchema(r.columns)) {
		if _, err := sql.RowIterToRows(ctx, r.rows); err != nil {
			return err
		}
		r.rows = nil
	}
	if r.rows == nil {
		c.wire.WriteOK(uint64(r.affected), r.info, c.summary(more))
		return nil
	}
	defer r.rows.Close(ctx)
	// Most errors come before the first row, and clients show those best without a header.
	row, err := r.rows.Next(ctx)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	columns := wireColumns(ctx, r.columns)
	c.wire.WriteHeader(columns, c.summary(more))
	speller := rowSpeller{columns: r.columns, cells: make([][]byte, len(columns))}
	for ; err == nil; row, err = r.rows.Next(ctx) {
		if err = speller.spell(ctx, row); err == nil && style.binary {
			err = c.wire.WriteBinaryRow(columns, speller.cells)
		} else if err == nil {
			err = c.wire.WriteRow(speller.cells)
		}
		if err != nil {
			return err
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	c.wire.WriteEnd(c.summary(more))
	return nil
}

func wireColumns(ctx *sql.Context, columns sql.Schema) []mysqlwire.Column {
	// This many decimals tells a client not to round a float.
	const floating = 31
	converted := make([]mysqlwire.Column, len(columns))
	for i, column := range columns {
		t, flags := sqltypes.TypeToMySQL(column.Type.Type())
		converted[i] = mysqlwire.Column{
			Database: column.DatabaseSource, Table: column.Source, Name: column.Name, Type: mysqlwire.Type(t), Flags: uint16(flags),
			Length: column.Type.MaxTextResponseByteLength(ctx),
			Binary: types.IsBinaryType(column.Type) && !types.IsJSON(column.Type) || types.IsNumber(column.Type) || types.IsTime(column.Type),
		}
		switch t := column.Type.(type) {
		case sql.DecimalType:
			converted[i].Decimals = t.Scale()
		case sql.DatetimeType:
			converted[i].Decimals = byte(t.Precision())
		}
		if types.IsFloat(column.Type) {
			converted[i].Decimals = floating
		}
	}
	return converted
}

// rowSpeller turns rows into text, in memory that it uses again.
type rowSpeller struct {
	columns sql.Schema
	cells   [][]byte
	text    []byte
}

func (s *rowSpeller) spell(ctx *sql.Context, row sql.Row) (err error) {
	s.text = s.text[:0]
	for i, column := range s.columns {
		start := len(s.text)
		if s.cells[i] = nil; row[i] == nil {
			continue
		}
		if s.text, err = appendValue(ctx, s.text, column.Type, row[i]); err != nil {
			return err
		}
		if s.cells[i] = s.text[start:]; s.text == nil {
			s.cells[i] = []byte{}
		}
	}
	return nil
}

func appendValue(ctx *sql.Context, text []byte, t sql.Type, value any) ([]byte, error) {
	switch v := value.(type) {
	case int64:
		if t == types.Int64 {
			return strconv.AppendInt(text, v, 10), nil
		}
	case string:
		if types.IsTextOnly(t) {
			return append(text, v...), nil
		}
	case []byte:
		if types.IsText(t) {
			return append(text, v...), nil
		}
	case float64:
		if t == types.Float64 {
			return appendFloat(text, v, 64), nil
		}
	case float32:
		if t == types.Float32 {
			return appendFloat(text, float64(v), 32), nil
		}
	}
	spelled, err := t.SQL(ctx, nil, value)
	return append(text, spelled.Raw()...), err
}

// appendFloat gives the shortest digits that read back the same, laid out as MySQL does.
func appendFloat(text []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 0):
		return append(text, "-Infinity"[int(max(0, math.Copysign(1, f))):]...)
	case size == 0 || size >= 1e-5 && size < 1e15:
		return strconv.AppendFloat(text, f, 'f', -1, bits)
	}
	spelled := bytes.Replace(strconv.AppendFloat(nil, f, 'e', -1, bits), []byte("+"), nil, 1)
	return append(text, bytes.Replace(spelled, []byte("e-0"), []byte("e-"), 1)...)
}
