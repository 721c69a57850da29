package aggregate

import (
	"math"
	"math/big"
	"math/bits"
)

// integerSum is a signed number of 128 bits, which 2^63 terms cannot overflow.
type integerSum struct {
	high int64
	low  uint64
}

func (s *integerSum) add(high int64, low uint64) {
	var carry uint64
	s.low, carry = bits.Add64(s.low, low, 0)
	s.high += high + int64(carry)
}

func (s integerSum) total() *big.Int {
	total := big.NewInt(s.high)
	return total.Add(total.Lsh(total, 64), new(big.Int).SetUint64(s.low))
}

// floatSum is an exact sum, kept as floats whose digits do not overlap (Shewchuk's expansions).
type floatSum struct {
	// Terms from largeFrom up are kept apart and scaled down, so that no step overflows.
	small, large []float64
	notFinite    float64
}

const (
	largeFrom  = 0x1p900
	largeShift = 200
	// allDigits spans the exponents of doubles, with room for carries.
	allDigits = 2300
)

func (s *floatSum) add(x float64) {
	switch size := math.Abs(x); {
	case size < largeFrom:
		s.small = grow(s.small, x)
	case size <= math.MaxFloat64:
		s.large = grow(s.large, math.Ldexp(x, -largeShift))
	default:
		s.notFinite += x
	}
}

func (s *floatSum) merge(other floatSum) {
	for _, x := range other.small {
		s.small = grow(s.small, x)
	}
	for _, x := range other.large {
		s.large = grow(s.large, x)
	}
	s.notFinite += other.notFinite
}

func grow(parts []float64, x float64) []float64 {
	kept := parts[:0]
	for _, part := range parts {
		sum := x + part
		partInSum := sum - x
		if lost := (x - (sum - partInSum)) + (part - partInSum); lost != 0 {
			kept = append(kept, lost)
		}
		x = sum
	}
	return append(kept, x)
}

// over returns the double nearest to the sum divided by n.
func (s *floatSum) over(n int64) float64 {
	if s.notFinite != 0 {
		return s.notFinite
	}
	if len(s.small) == 1 && len(s.large) == 0 && s.small[0] != 0 {
		return s.small[0] / float64(n)
	}
	total := new(big.Float).SetPrec(allDigits)
	for _, x := range s.large {
		total.Add(total, big.NewFloat(x))
	}
	total.SetMantExp(total, largeShift)
	for _, x := range s.small {
		total.Add(total, big.NewFloat(x))
	}
	nearest, _ := total.Quo(total, new(big.Float).SetInt64(n)).Float64()
	return nearest
}
