package sqlexpr

import (
	"context"
	"fmt"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"
	"github.com/dolthub/vitess/go/vt/proto/query"

	"github.com/pennondb/pennon/internal/pb"
)

// Travels reports whether EncodeValue takes the values of a type.
func Travels(t sql.Type) bool {
	return t == types.Null || types.IsInteger(t) || types.IsFloat(t) || types.IsDecimal(t) || types.IsText(t) || types.IsTime(t)
}

// EncodeValue prepares one of the engine's values to be sent.
func EncodeValue(ctx context.Context, value any) (*pb.Value, error) {
	value, err := sql.UnwrapAny(ctx, value)
	encoded := new(pb.Value)
	switch v := value.(type) {
	case nil:
	case bool:
		encoded.Kind = &pb.Value_Boolean{Boolean: v}
	case uint64:
		encoded.Kind = &pb.Value_Unsigned{Unsigned: v}
	case float32:
		encoded.Kind = &pb.Value_Single{Single: v}
	case float64:
		encoded.Kind = &pb.Value_Double{Double: v}
	case *apd.Decimal:
		encoded.Kind = &pb.Value_Decimal{Decimal: v.String()}
	case string:
		encoded.Kind = &pb.Value_Text{Text: []byte(v)}
	case []byte:
		encoded.Kind = &pb.Value_Binary{Binary: v}
	case time.Time:
		var marshalled []byte
		marshalled, err = v.MarshalBinary()
		encoded.Kind = &pb.Value_Time{Time: marshalled}
	default:
		n, ok := Integer(v)
		if !ok {
			return nil, fmt.Errorf("a value of type %T cannot be sent", v)
		}
		encoded.Kind = &pb.Value_Signed{Signed: n}
	}
	return encoded, err
}

// DecodeValue reverses EncodeValue for a value of type t.
func DecodeValue(encoded *pb.Value, t sql.Type) (any, error) {
	switch v := encoded.GetKind().(type) {
	case *pb.Value_Boolean:
		return v.Boolean, nil
	case *pb.Value_Signed:
		return narrow(v.Signed, t.Type()), nil
	case *pb.Value_Unsigned:
		return v.Unsigned, nil
	case *pb.Value_Single:
		return v.Single, nil
	case *pb.Value_Double:
		return v.Double, nil
	case *pb.Value_Decimal:
		decimal, _, err := apd.NewFromString(v.Decimal)
		return decimal, err
	case *pb.Value_Text:
		return string(v.Text), nil
	case *pb.Value_Binary:
		return append([]byte{}, v.Binary...), nil
	case *pb.Value_Time:
		var at time.Time
		err := at.UnmarshalBinary(v.Time)
		return at, err
	}
	return nil, nil
}

// narrow gives an integer the Go type that the engine expects of its SQL type, if it fits.
func narrow(n int64, t query.Type) any {
	switch {
	case t == sqltypes.Int8 && n == int64(int8(n)):
		return int8(n)
	case t == sqltypes.Int16 && n == int64(int16(n)):
		return int16(n)
	case t == sqltypes.Int32 && n == int64(int32(n)):
		return int32(n)
	case t == sqltypes.Uint8 && n == int64(uint8(n)):
		return uint8(n)
	case t == sqltypes.Uint16 && n == int64(uint16(n)):
		return uint16(n)
	case t == sqltypes.Uint32 && n == int64(uint32(n)):
		return uint32(n)
	}
	return n
}

// encodeLiteral returns nil unless the backend would get a literal of the same type.
func encodeLiteral(ctx *sql.Context, value any, t sql.Type) *pb.Literal {
	encoded, err := EncodeValue(ctx, value)
	if err != nil || !Travels(t) {
		return nil
	}
	literal := &pb.Literal{Value: encoded, Type: int32(t.Type())}
	switch t := t.(type) {
	case sql.StringType:
		literal.Length, literal.Collation = t.Length(), int32(t.Collation())
	case sql.DecimalType:
		literal.Length, literal.Scale = int64(t.Precision()), int32(t.Scale())
	case sql.DatetimeType:
		literal.Scale = int32(t.Precision())
	}
	if _, err := decodeLiteral(literal); err != nil {
		return nil
	}
	return literal
}

func decodeLiteral(literal *pb.Literal) (_ sql.Expression, err error) {
	var t sql.Type
	switch base := query.Type(literal.Type); {
	case base == sqltypes.Null:
		t = types.Null
	case base == sqltypes.Decimal:
		t, err = types.CreateDecimalType(uint8(literal.Length), uint8(literal.Scale))
	case base == sqltypes.Date || base == sqltypes.Datetime || base == sqltypes.Timestamp:
		t, err = types.CreateDatetimeType(base, int(literal.Scale))
	case sqltypes.IsQuoted(base):
		t, err = types.CreateString(base, literal.Length, sql.CollationID(literal.Collation))
	default:
		t, err = types.CreateNumberType(base)
	}
	if err != nil {
		return nil, err
	}
	value, err := DecodeValue(literal.Value, t)
	return expression.NewLiteral(value, t), err
}
