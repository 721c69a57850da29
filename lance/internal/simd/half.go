package simd

import (
	"math"
	"sync"
)

// MaxHalf is the greatest finite float16.
const MaxHalf = 65504

var halfValues = sync.OnceValue(func() *[1 << 16]float32 {
	var values [1 << 16]float32
	for bits := range 1 << 15 {
		exponent, fraction := bits>>10, float64(bits&0x3ff)
		var x float64
		switch {
		case exponent == 0:
			x = math.Ldexp(fraction, -24)
		case exponent < 31:
			x = math.Ldexp(1024+fraction, exponent-25)
		case fraction == 0:
			x = math.Inf(1)
		default:
			x = math.NaN()
		}
		values[bits], values[bits|1<<15] = float32(x), float32(-x)
	}
	return &values
})

// Widen converts little-endian float16 values to float32, subnormals included.
func Widen(dst []float32, halves []byte) {
	values := halfValues()
	for i := range dst {
		dst[i] = values[uint16(halves[2*i])|uint16(halves[2*i+1])<<8]
	}
}

// Narrow returns the bits of the finite float16 nearest to x, which must not
// be NaN.
func Narrow(x float32) uint16 {
	sign := uint16(math.Float32bits(x)>>16) & 0x8000
	size := min(math.Abs(float64(x)), MaxHalf)
	_, exponent := math.Frexp(max(size, 0x1p-14))
	// A fraction that rounds up to 2048 carries into the exponent by itself.
	fraction := math.RoundToEven(math.Ldexp(size, 11-exponent))
	return sign | uint16((exponent+13)<<10+int(fraction))
}
