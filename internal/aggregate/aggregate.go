// Package aggregate computes COUNT, SUM, AVG, MIN and MAX in parts. Sums are
// exact until the end, so a result does not depend on how the rows were split.
package aggregate

import (
	"fmt"
	"math/big"

	"github.com/cockroachdb/apd/v3"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/sqlexpr"
)

// Kind names a function. The names are sent.
type Kind string

// The kinds. First is the value in a group's first row, even if it is NULL.
const (
	First Kind = "first"
	Count Kind = "count"
	Sum   Kind = "sum"
	Avg   Kind = "avg"
	Min   Kind = "min"
	Max   Kind = "max"
)

// Func is a function over arguments of one type.
type Func struct {
	Kind     Kind
	Argument sql.Type
	exact    bool
}

// New returns a function.
func New(kind Kind, argument sql.Type) Func {
	return Func{kind, argument, types.IsInteger(argument) || types.IsDecimal(argument)}
}

// State is what a function has seen of one group. The zero value has seen nothing.
type State struct {
	count int64
	// value is the first, least or greatest value, or the sum of the decimals.
	value    any
	integers integerSum
	floats   floatSum
}

// StateBytes is about the memory of a State without its value.
const StateBytes = 128

// Size is about the memory that the state takes.
func (s *State) Size() int64 { return StateBytes + sqlexpr.Size(s.value) }

// IsEmpty reports whether the state has seen nothing.
func (s *State) IsEmpty() bool { return s.count == 0 }

// AddCount counts rows for Count.
func (s *State) AddCount(rows int64) { s.count += rows }

// AddInteger is Add for Sum and Avg of an integer type.
func (s *State) AddInteger(n int64) {
	s.count++
	s.integers.add(n>>63, uint64(n))
}

// AddFloat is Add for Sum and Avg of a type that is neither integer nor decimal.
func (s *State) AddFloat(f float64) {
	s.count++
	s.floats.add(f)
}

// Add takes in one row's argument.
func (f Func) Add(ctx *sql.Context, s *State, value any) (err error) {
	if value == nil && f.Kind != First {
		return nil
	}
	if err = f.take(ctx, s, value); err == nil {
		s.count++
	}
	return err
}

func (f Func) take(ctx *sql.Context, s *State, value any) error {
	switch f.Kind {
	case Count:
		return nil
	case First:
		if s.count == 0 {
			s.value = value
		}
		return nil
	case Min, Max:
		order, err := sqlexpr.Compare(ctx, f.Argument, value, s.value)
		if s.value == nil || f.Kind == Min && order < 0 || f.Kind == Max && order > 0 {
			s.value = value
		}
		return err
	case Sum, Avg:
		return f.sum(ctx, s, value)
	}
	return fmt.Errorf("unknown aggregate function %q", f.Kind)
}

func (f Func) sum(ctx *sql.Context, s *State, value any) error {
	if !f.exact {
		x, err := sqlexpr.Float(ctx, value)
		s.floats.add(x)
		return err
	}
	if n, ok := sqlexpr.Integer(value); ok {
		s.integers.add(n>>63, uint64(n))
		return nil
	}
	x, err := types.InternalDecimalType.ConvertToDecimal(value)
	if err != nil {
		return err
	}
	if s.value == nil {
		s.value = new(apd.Decimal)
	}
	total := s.value.(*apd.Decimal)
	_, err = apd.BaseContext.Add(total, total, x)
	return err
}

// Partial returns a state in the form that Merge takes.
func (s *State) Partial(ctx *sql.Context) (_ *pb.Partial, err error) {
	partial := &pb.Partial{
		Count: s.count, High: s.integers.high, Low: int64(s.integers.low),
		Small: s.floats.small, Large: s.floats.large, NotFinite: s.floats.notFinite,
	}
	if s.value != nil {
		partial.Value, err = sqlexpr.EncodeValue(ctx, s.value)
	}
	return partial, err
}

// Merge takes in the state of later rows.
func (f Func) Merge(ctx *sql.Context, s *State, partial *pb.Partial) error {
	value, err := sqlexpr.DecodeValue(partial.Value, f.Argument)
	if err == nil && value != nil {
		err = f.take(ctx, s, value)
	}
	s.count += partial.Count
	s.integers.add(partial.High, uint64(partial.Low))
	s.floats.merge(floatSum{partial.Small, partial.Large, partial.NotFinite})
	return err
}

// An average of decimals has this many more places than they have, as in MySQL.
const extraPlaces = 4

// Type is the type of the function's result.
func (f Func) Type() sql.Type {
	var scale uint8
	decimal, isDecimal := f.Argument.(sql.DecimalType)
	if isDecimal {
		scale = decimal.Scale()
	}
	switch {
	case f.Kind == Count:
		return types.Int64
	case f.Kind == Sum && f.exact:
		return types.MustCreateDecimalType(types.DecimalTypeMaxPrecision, scale)
	case f.Kind == Avg && isDecimal:
		return types.MustCreateDecimalType(types.DecimalTypeMaxPrecision, min(scale+extraPlaces, types.DecimalTypeMaxScale))
	case f.Kind == Sum || f.Kind == Avg:
		return types.Float64
	}
	return f.Argument
}

// Result returns the function's value, and leaves the state as it is.
func (f Func) Result(s *State) (any, error) {
	switch {
	case f.Kind == Count:
		return s.count, nil
	case f.Kind != Sum && f.Kind != Avg || s.count == 0:
		return s.value, nil
	case !f.exact && f.Kind == Sum:
		return s.floats.over(1), nil
	case !f.exact:
		return s.floats.over(s.count), nil
	}
	total := apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(s.integers.total()), 0)
	if decimals, ok := s.value.(*apd.Decimal); ok {
		if _, err := apd.BaseContext.Add(total, total, decimals); err != nil {
			return nil, err
		}
	}
	if f.Kind == Sum {
		return total, nil
	}
	mean, _ := new(big.Rat).SetString(total.Text('f'))
	mean.Quo(mean, big.NewRat(s.count, 1))
	if types.IsDecimal(f.Argument) {
		rounded, _, err := apd.NewFromString(mean.FloatString(min(int(-total.Exponent)+extraPlaces, types.DecimalTypeMaxScale)))
		return rounded, err
	}
	nearest, _ := mean.Float64()
	return nearest, nil
}
