package sqlexpr

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// FloatKey maps floats to integers in the same order. The two zeros are equal,
// and NaN is equal to itself and above every number.
func FloatKey(f float64) int64 {
	switch {
	case math.IsNaN(f):
		return math.MaxInt64
	case f < 0:
		return -int64(math.Float64bits(-f))
	}
	return int64(math.Float64bits(math.Abs(f)))
}

// KeyFloat reverses FloatKey.
func KeyFloat(key int64) float64 {
	if key < 0 {
		return -math.Float64frombits(uint64(-key))
	}
	return math.Float64frombits(uint64(key))
}

// Operand stands for one side of a comparison that the engine would get wrong:
// it has no consistent place for NaN, and rounds to a DECIMAL column's scale first.
type Operand struct {
	Child sql.Expression
	// Float makes the value its FloatKey. Otherwise it is a decimal of no fixed scale.
	Float bool
}

// Resolved implements sql.Expression.
func (o *Operand) Resolved() bool { return o.Child.Resolved() }

func (o *Operand) String() string { return o.Child.String() }

// IsNullable implements sql.Expression.
func (o *Operand) IsNullable(ctx *sql.Context) bool { return o.Child.IsNullable(ctx) }

// Children implements sql.Expression.
func (o *Operand) Children() []sql.Expression { return []sql.Expression{o.Child} }

// WithChildren implements sql.Expression.
func (o *Operand) WithChildren(_ *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	return &Operand{children[0], o.Float}, nil
}

// Type implements sql.Expression.
func (o *Operand) Type(*sql.Context) sql.Type {
	if o.Float {
		return types.Int64
	}
	return types.InternalDecimalType
}

// Eval implements sql.Expression.
func (o *Operand) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	value, err := o.Child.Eval(ctx, row)
	if err != nil || value == nil || !o.Float {
		return value, err
	}
	f, err := Float(ctx, value)
	return FloatKey(f), err
}

// Float converts a value as arithmetic does: text counts for as much as reads as a number.
func Float(ctx *sql.Context, value any) (float64, error) {
	switch v := value.(type) {
	case float64:
		return v, nil
	case float32:
		return float64(v), nil
	}
	value, err := sql.UnwrapAny(ctx, value)
	if err == nil {
		value, _, err = types.Float64.Convert(ctx, value)
	}
	if sql.ErrTruncatedIncorrect.Is(err) {
		err = nil
	}
	f, _ := value.(float64)
	return f, err
}

// KeepDigits hides the decimal literals in a tree's comparisons from the engine,
// which would round them to the scale of the column on the other side.
func KeepDigits(tree ast.SQLNode) {
	hide := func(operands ...*ast.Expr) {
		for _, operand := range operands {
			if literal, ok := (*operand).(*ast.SQLVal); ok && literal.Type == ast.FloatVal && !bytes.ContainsAny(literal.Val, "eE") {
				*operand = &ast.BinaryExpr{Operator: ast.PlusStr, Left: literal, Right: ast.NewIntVal([]byte("0"))}
			}
		}
	}
	_ = ast.Walk(func(node ast.SQLNode) (bool, error) { // the visitor gives no error
		switch n := node.(type) {
		case *ast.ComparisonExpr:
			hide(&n.Left, &n.Right)
		case *ast.RangeCond:
			hide(&n.From, &n.To)
		}
		return true, nil
	}, tree)
}

// FixComparison gives a comparison of floats or decimals its Operands. It does not look at subexpressions.
func FixComparison(ctx *sql.Context, e sql.Expression) (fixed sql.Expression, changed bool, err error) {
	operands, isList := e.Children(), false
	switch e.(type) {
	case *expression.InTuple, *expression.HashInTuple:
		list, ok := operands[1].(expression.Tuple)
		if !ok {
			return e, false, nil
		}
		operands, isList = append([]sql.Expression{operands[0]}, list...), true
	case *expression.Equals, *expression.NullSafeEquals, *expression.Between, *expression.LessThan,
		*expression.LessThanOrEqual, *expression.GreaterThan, *expression.GreaterThanOrEqual:
		operands = slices.Clone(operands)
	default:
		return e, false, nil
	}
	var floats, decimals bool
	for _, operand := range operands {
		t := operand.Type(ctx)
		if _, done := operand.(*Operand); done || !types.IsNumber(t) && !types.IsTextOnly(t) && t != types.Null {
			return e, false, nil
		}
		floats, decimals = floats || types.IsFloat(t), decimals || types.IsDecimal(t)
	}
	if !floats && !decimals {
		return e, false, nil
	}
	for i, operand := range operands {
		if floats || types.IsDecimal(operand.Type(ctx)) {
			operands[i] = &Operand{operand, floats}
		}
	}
	if isList {
		return expression.NewInTuple(operands[0], expression.NewTuple(operands[1:]...)), true, nil
	}
	fixed, err = e.WithChildren(ctx, operands...)
	return fixed, true, err
}

// Compare orders two values of a type, NULL first and NaN last.
func Compare(ctx *sql.Context, t sql.Type, a, b any) (int, error) {
	switch {
	case a == nil && b == nil:
		return 0, nil
	case a == nil:
		return -1, nil
	case b == nil:
		return 1, nil
	case !types.IsFloat(t):
		return t.Compare(ctx, a, b)
	}
	x, err := Float(ctx, a)
	if err != nil {
		return 0, err
	}
	y, err := Float(ctx, b)
	return cmp.Compare(FloatKey(x), FloatKey(y)), err
}

// AppendKey appends bytes that are the same for two values of a type only if the values are equal.
func AppendKey(ctx *sql.Context, key []byte, t sql.Type, value any) ([]byte, error) {
	value, err := sql.UnwrapAny(ctx, value)
	if err != nil || value == nil {
		return append(key, 0), err
	}
	if n, ok := Integer(value); ok && !types.IsDecimal(t) && !types.IsFloat(t) {
		return binary.LittleEndian.AppendUint64(append(key, 1), uint64(n)), nil
	}
	var text string
	switch v := value.(type) {
	case string:
		text = v
		if s, ok := t.(sql.StringType); ok && s.Collation() != sql.Collation_Default && s.Collation() != sql.Collation_binary {
			weights := keyWriter{}
			err = s.Collation().WriteWeightString(&weights, v)
			text = string(weights)
		}
	case []byte:
		text = string(v)
	case time.Time:
		return binary.LittleEndian.AppendUint64(append(key, 2), uint64(v.UnixMicro())), nil
	case *apd.Decimal:
		reduced, _ := new(apd.Decimal).Reduce(v)
		text = reduced.Text('f')
	case sql.JSONWrapper:
		text, err = types.JsonToMySqlString(ctx, v)
	case float32, float64:
		f, _ := Float(ctx, v)
		return binary.LittleEndian.AppendUint64(append(key, 3), uint64(FloatKey(f))), nil
	default:
		text = fmt.Sprint(v)
	}
	return append(binary.AppendUvarint(append(key, 4), uint64(len(text))), text...), err
}

type keyWriter []byte

func (w *keyWriter) Write(p []byte) (int, error) {
	*w = append(*w, p...)
	return len(p), nil
}

// Integer returns a value that is a truth value or a whole number within int64.
func Integer(value any) (int64, bool) {
	switch v := value.(type) {
	case int64:
		return v, true
	case int32:
		return int64(v), true
	case int16:
		return int64(v), true
	case int8:
		return int64(v), true
	case int:
		return int64(v), true
	case uint64:
		return int64(v), v <= math.MaxInt64
	case uint32:
		return int64(v), true
	case uint16:
		return int64(v), true
	case uint8:
		return int64(v), true
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

// Size is about the memory that a value takes.
func Size(value any) int64 {
	const boxed = 32
	switch v := value.(type) {
	case nil:
		return boxed / 2
	case string:
		return boxed + int64(len(v))
	case []byte:
		return boxed + int64(len(v))
	case *listText:
		if vector, ok := v.value.([]float32); ok {
			return 4*boxed + 4*int64(len(vector))
		}
		return Size(v.value)
	case []any:
		size := int64(boxed)
		for _, element := range v {
			size += Size(element)
		}
		return size
	}
	return boxed
}
