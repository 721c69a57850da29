package schema

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/cockroachdb/apd/v3"
)

// maxNumberBytes fits any double written out in full, and bounds the work of
// big-number arithmetic.
const maxNumberBytes = 1100

// shortDigits reads the commonest spelling of an integer, which is too short to overflow.
func shortDigits(text string) (n int64, ok bool) {
	if len(text) > 18 {
		return 0, false
	}
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = n*10 + int64(digit)
	}
	return n, text != ""
}

func (c *cell) parseNumber(t *Type, text string) (err error) {
	if len(text) > maxNumberBytes {
		return fmt.Errorf("%w: a number has at most %d characters", ErrTooLong, maxNumberBytes)
	}
	switch t.Kind {
	case Float:
		c.float, err = parseFloat(text, 32)
		return err
	case Double:
		c.float, err = parseFloat(text, 64)
		return err
	case Decimal:
	default:
		if n, err := strconv.Atoi(text); err == nil {
			return c.setInteger(t, int64(n))
		}
	}
	// apd alone would take a second sign, and a point with no digit.
	if _, err := parseFloat(text, 64); errors.Is(err, ErrMalformed) {
		return err
	}
	var d apd.Decimal
	if _, _, err := d.SetString(text); err != nil {
		return ErrRange
	}
	// Spreadsheets save a long id as 1.23457E+11, which is another id.
	if t.Kind.IsInteger() && d.Exponent > 0 && strings.Contains(text, ".") {
		return fmt.Errorf("%w: E notation hides the last digits of this integer", ErrInexact)
	}
	return c.setDecimal(t, &d)
}

func parseFloat(text string, bits int) (float64, error) {
	f, err := strconv.ParseFloat(text, bits)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, ErrRange
	case err != nil, hasGoSyntax(text):
		return 0, malformed("a number")
	}
	return f, nil
}

// hasGoSyntax finds the hexadecimal floats and digit separators that only strconv takes.
func hasGoSyntax(text string) bool {
	for i := range len(text) {
		if c := text[i]; c == 'x' || c == 'X' || c == '_' {
			return true
		}
	}
	return false
}

func (c *cell) setInteger(t *Type, n int64) error {
	var fits bool
	switch t.Kind {
	case Boolean:
		fits = n == 0 || n == 1
	case TinyInt:
		fits = n == int64(int8(n))
	case SmallInt:
		fits = n == int64(int16(n))
	case Int:
		fits = n == int64(int32(n))
	case BigInt:
		fits = true
	case Float:
		c.float = float64(float32(n))
		return nil
	case Double:
		c.float = float64(n)
		return nil
	default:
		return c.setDecimal(t, apd.New(n, 0))
	}
	if !fits {
		return ErrRange
	}
	c.integer = n
	return nil
}

func (c *cell) setUnsigned(t *Type, n uint64) error {
	if n <= math.MaxInt64 {
		return c.setInteger(t, int64(n))
	}
	return c.parseNumber(t, strconv.FormatUint(n, 10))
}

// setFloat takes a float that had the given number of bits.
func (c *cell) setFloat(t *Type, f float64, bits int) error {
	switch t.Kind {
	case Float:
		if math.IsInf(float64(float32(f)), 0) && !math.IsInf(f, 0) {
			return ErrRange
		}
		fallthrough
	case Double:
		c.float = f
		return nil
	case Decimal:
		// The shortest spelling is the number that was meant: 0.1, not its binary neighbour.
		return c.parseNumber(t, strconv.FormatFloat(f, 'e', -1, bits))
	}
	switch {
	case !(f >= math.MinInt64 && f < math.MaxInt64):
		return ErrRange
	case f != math.Trunc(f):
		return errFraction
	}
	return c.setInteger(t, int64(f))
}

var errFraction = fmt.Errorf("%w: it is not a whole number", ErrInexact)

func (c *cell) setDecimal(t *Type, d *apd.Decimal) error {
	if t.Kind == Float || t.Kind == Double {
		return c.parseNumber(t, d.Text('e'))
	}
	if d.Form != apd.Finite {
		return ErrRange
	}
	var reduced apd.Decimal
	reduced.Reduce(d)
	if t.Kind != Decimal {
		if reduced.Exponent < 0 {
			return errFraction
		}
		if reduced.NumDigits()+int64(reduced.Exponent) > MaxDecimalPrecision {
			return ErrRange
		}
		n, err := reduced.Int64()
		if err != nil {
			return ErrRange
		}
		return c.setInteger(t, n)
	}
	shift := int64(reduced.Exponent) + int64(t.Scale)
	switch {
	case reduced.IsZero():
		c.decimal = decimal128.Num{}
		return nil
	case shift < 0:
		return fmt.Errorf("%w: it has %d decimal places", ErrInexact, -reduced.Exponent)
	case reduced.NumDigits()+shift > int64(t.Precision):
		return ErrRange
	}
	c.decimal = decimal128.FromBigInt(reduced.Coeff.MathBigInt()).IncreaseScaleBy(int32(shift))
	if reduced.Negative {
		c.decimal = c.decimal.Negate()
	}
	return nil
}

func newDecimal(unscaled *big.Int, scale int32) *apd.Decimal {
	return apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(unscaled), -scale)
}
