//go:build !amd64 || purego

package simd

const accelerated = false

// The calls of these are dead code here, but must compile.
var (
	dotAVX2, squaredL2AVX2 func(a, b *float32, n int) float32
	addScaledAVX2          func(dst, src *float32, n int, scale float32)
	addLookupsAVX2         func(dst *float32, codes *byte, n int, table *[256]float32)
	projectAVX2            func(x, panels *float32, dim, count int, out *float32)
	nearestAVX2            func(rows *float32, stride int, panels, bias *float32, dim, count int, out *uint32)
)
