package sqlexpr

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function"

	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/schema"
)

// An expression travels to a backend as a tree, from which the backend builds
// the engine's own nodes again, so both sides compute the same.

// portable functions depend on nothing but their arguments.
var portable = strings.Fields(`abs ceil floor round sign lower upper length character_length char_length concat substring left right
	reverse instr coalesce ifnull nullif if greatest least year quarter month day hour minute second dayofweek date`)

// steady functions give one value throughout a statement, if their arguments do.
var steady = strings.Fields("now current_date curdate current_timestamp utc_timestamp date_add date_sub str_to_date from_unixtime")

var functions = sync.OnceValue(function.NewRegistry)

// Encode returns nil for an expression that a backend cannot compute. position
// gives a field's place among the source's columns, or -1.
func Encode(ctx *sql.Context, e sql.Expression, position func(*expression.GetField) int) *pb.Expr {
	switch e := e.(type) {
	case *expression.Alias:
		return Encode(ctx, e.Child, position)
	case *expression.GetField:
		if column := position(e); column >= 0 {
			return &pb.Expr{Node: &pb.Expr_Column{Column: int32(column)}}
		}
		return nil
	}
	if IsConstant(e) {
		if value, err := e.Eval(ctx, nil); err == nil {
			if literal := encodeLiteral(ctx, value, e.Type(ctx)); literal != nil {
				return &pb.Expr{Node: &pb.Expr_Literal{Literal: literal}}
			}
		}
		return nil
	}
	name := operatorOf(e)
	if name == "" {
		return nil
	}
	encoded := &pb.Expr{Node: &pb.Expr_Operator{Operator: name}}
	for _, child := range e.Children() {
		operand := Encode(ctx, child, position)
		if operand == nil {
			return nil
		}
		encoded.Operands = append(encoded.Operands, operand)
	}
	return encoded
}

// IsConstant reports whether a scalar has the same value for every row of a statement.
func IsConstant(e sql.Expression) bool {
	_, isList := e.(expression.Tuple)
	return !isList && isFixed(e)
}

func isFixed(e sql.Expression) bool {
	switch e := e.(type) {
	case *expression.Literal, *expression.Convert, *expression.Interval:
	default:
		f, isFunction := e.(sql.FunctionExpression)
		if operatorOf(e) == "" && (!isFunction || !slices.Contains(steady, strings.ToLower(f.FunctionName()))) {
			return false
		}
	}
	return !slices.ContainsFunc(e.Children(), func(child sql.Expression) bool { return child != nil && !isFixed(child) })
}

func operatorOf(e sql.Expression) string {
	switch e := e.(type) {
	case *expression.Equals:
		return "="
	case *expression.NullSafeEquals:
		return "<=>"
	case *expression.LessThan:
		return "<"
	case *expression.LessThanOrEqual:
		return "<="
	case *expression.GreaterThan:
		return ">"
	case *expression.GreaterThanOrEqual:
		return ">="
	case *expression.And:
		return "and"
	case *expression.Or:
		return "or"
	case *expression.Not:
		return "not"
	case *expression.IsNull:
		return "is null"
	case *expression.Between:
		return "between"
	case *expression.InTuple:
		return "in"
	case *expression.HashInTuple:
		return "in set"
	case expression.Tuple:
		return "list"
	case *expression.Arithmetic:
		return e.Op
	case *expression.Div:
		return "/"
	case *expression.IntDiv:
		return "div"
	case *expression.Mod:
		return "%"
	case *expression.UnaryMinus:
		return "negate"
	case *expression.Like:
		return pick(e.Escape == nil, "like", "")
	case *expression.Case:
		return pick(e.Expr == nil, "case", "")
	case *Operand:
		return pick(e.Float, "as float", "as decimal")
	case sql.FunctionExpression:
		name := strings.ToLower(e.FunctionName())
		return pick(slices.Contains(portable, name), name, "")
	}
	return ""
}

func pick(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// Decode reverses Encode. A field's index is its place among columns.
func Decode(ctx *sql.Context, encoded *pb.Expr, columns schema.Schema) (sql.Expression, error) {
	switch node := encoded.GetNode().(type) {
	case *pb.Expr_Column:
		column := columns[node.Column]
		return expression.NewGetField(int(node.Column), Type(column.Type), column.Name, column.Nullable), nil
	case *pb.Expr_Literal:
		return decodeLiteral(node.Literal)
	}
	operands := make([]sql.Expression, len(encoded.GetOperands()))
	for i, operand := range encoded.GetOperands() {
		var err error
		if operands[i], err = Decode(ctx, operand, columns); err != nil {
			return nil, err
		}
	}
	return apply(ctx, encoded.GetOperator(), operands)
}

func apply(ctx *sql.Context, operator string, x []sql.Expression) (sql.Expression, error) {
	switch operator {
	case "=":
		return expression.NewEquals(x[0], x[1]), nil
	case "<=>":
		return expression.NewNullSafeEquals(x[0], x[1]), nil
	case "<":
		return expression.NewLessThan(x[0], x[1]), nil
	case "<=":
		return expression.NewLessThanOrEqual(x[0], x[1]), nil
	case ">":
		return expression.NewGreaterThan(x[0], x[1]), nil
	case ">=":
		return expression.NewGreaterThanOrEqual(x[0], x[1]), nil
	case "and":
		return expression.NewAnd(x[0], x[1]), nil
	case "or":
		return expression.NewOr(x[0], x[1]), nil
	case "not":
		return expression.NewNot(x[0]), nil
	case "is null":
		return expression.NewIsNull(x[0]), nil
	case "between":
		return expression.NewBetween(x[0], x[1], x[2]), nil
	case "in":
		return expression.NewInTuple(x[0], x[1]), nil
	case "in set":
		return expression.NewHashInTuple(ctx, x[0], x[1])
	case "list":
		return expression.NewTuple(x...), nil
	case "+", "-", "*":
		return expression.NewArithmetic(x[0], x[1], operator), nil
	case "/":
		return expression.NewDiv(x[0], x[1]), nil
	case "div":
		return expression.NewIntDiv(x[0], x[1]), nil
	case "%":
		return expression.NewMod(x[0], x[1]), nil
	case "negate":
		return expression.NewUnaryMinus(x[0]), nil
	case "like":
		return expression.NewLike(x[0], x[1], nil), nil
	case "case":
		return newCase(x), nil
	case "as float", "as decimal":
		return &Operand{x[0], operator == "as float"}, nil
	}
	if f, ok := functions().Function(ctx, "", operator); ok && slices.Contains(portable, operator) {
		return f.NewInstance(ctx, x)
	}
	return nil, fmt.Errorf("this backend does not know the operator %q", operator)
}

func newCase(operands []sql.Expression) sql.Expression {
	var branches []expression.CaseBranch
	for ; len(operands) >= 2; operands = operands[2:] {
		branches = append(branches, expression.CaseBranch{Cond: operands[0], Value: operands[1]})
	}
	var otherwise sql.Expression
	if len(operands) == 1 {
		otherwise = operands[0]
	}
	return expression.NewCase(nil, branches, otherwise)
}
