package simd

import (
	"math"
	"unsafe"
)

const (
	panelWidth = 16             // vectors interleaved in a panel
	pairWidth  = 2 * panelWidth // kernels take panels in pairs
	// The rows that share one pass over the panels.
	blockRows     = 4
	wideBlockRows = 6
)

// Panels is a set of vectors laid out for comparison with many rows. A panel
// interleaves 16 vectors dimension by dimension, so no sum crosses lanes.
// It is safe for concurrent use.
type Panels struct {
	dim    int
	values []float32 // [panel][dim][panelWidth]
	bias   []float32 // per vector; +Inf for the padding at the end
}

// PackDot prepares row-major vectors for Project, and for Nearest by greatest
// inner product.
func PackDot(vectors []float32, dim int) *Panels {
	n := len(vectors) / dim
	padded := (n + pairWidth - 1) / pairWidth * pairWidth
	p := &Panels{dim: dim, values: cacheAligned(padded * dim), bias: make([]float32, padded)}
	for v := range n {
		panel := p.values[v/panelWidth*panelWidth*dim:]
		for d, x := range vectors[v*dim : (v+1)*dim] {
			panel[d*panelWidth+v%panelWidth] = x
		}
	}
	for v := n; v < padded; v++ {
		p.bias[v] = float32(math.Inf(1))
	}
	return p
}

// PackL2 prepares row-major vectors for Nearest by Euclidean distance.
func PackL2(vectors []float32, dim int) *Panels {
	// |x-v|²/2 is |v|²/2 - x·v plus a term that all v share. Far from the
	// origin those two cancel, so the vectors are first moved to their centre.
	centre := Centre(vectors, dim)
	moved := append([]float32(nil), vectors...)
	for v := 0; v < len(moved); v += dim {
		AddScaled(moved[v:v+dim], centre, -1)
	}
	p := PackDot(moved, dim)
	for v := range len(moved) / dim {
		vector := moved[v*dim : (v+1)*dim]
		p.bias[v] = Dot(vector, vector)/2 + Dot(vector, centre)
	}
	return p
}

// Centre returns the vector of the set that is nearest to the set's mean.
// Unlike the mean itself, it is not dragged away by a few outliers.
func Centre(vectors []float32, dim int) []float32 {
	mean := make([]float32, dim)
	for v := 0; v < len(vectors); v += dim {
		AddScaled(mean, vectors[v:], float32(dim)/float32(len(vectors)))
	}
	centre, least := vectors[:dim], float32(math.Inf(1))
	for v := 0; v < len(vectors); v += dim {
		if d := SquaredL2(mean, vectors[v:]); d < least {
			centre, least = vectors[v:v+dim], d
		}
	}
	return centre
}

// cacheAligned returns n zeros that start on a cache line.
func cacheAligned(n int) []float32 {
	values := make([]float32, n+panelWidth)
	skip := int(-uintptr(unsafe.Pointer(&values[0])) % 64 / 4)
	return values[skip : skip+n]
}

// Project writes the inner product of x with each packed vector to out, whose
// length must be the number of vectors rounded up to a multiple of 32.
func (p *Panels) Project(x, out []float32) {
	_, _ = x[p.dim-1], out[len(p.bias)-1]
	if !accelerated {
		p.projectGo(x, out)
		return
	}
	projectAVX2(&x[0], &p.values[0], p.dim, len(p.bias)/panelWidth, &out[0])
}

// Nearest writes to each out[i] the number of the vector nearest to the row
// that starts at rows[i*stride]. Ties go to the lowest number, and a row with
// no finite score gets 0.
func (p *Panels) Nearest(rows []float32, stride int, out []uint32) {
	if len(out) == 0 {
		return
	}
	_ = rows[(len(out)-1)*stride:][p.dim-1]
	switch {
	case wide:
		p.nearestInBlocks(nearestAVX512, wideBlockRows, rows, stride, out)
	case accelerated:
		p.nearestInBlocks(nearestAVX2, blockRows, rows, stride, out)
	default:
		p.nearestGo(rows, stride, out)
	}
}

type nearestKernel func(rows *float32, stride int, panels, bias *float32, dim, count int, out *uint32)

func (p *Panels) nearestInBlocks(kernel nearestKernel, block int, rows []float32, stride int, out []uint32) {
	count := len(p.bias) / panelWidth
	if len(out) < block {
		repeated := make([]uint32, block)
		for i := range out {
			kernel(&rows[i*stride], 0, &p.values[0], &p.bias[0], p.dim, count, &repeated[0])
			out[i] = repeated[0]
		}
		return
	}
	for i := 0; i < len(out); i += block {
		first := min(i, len(out)-block) // the last block overlaps the one before
		kernel(&rows[first*stride], stride, &p.values[0], &p.bias[0], p.dim, count, &out[first])
	}
}

func (p *Panels) projectGo(x, out []float32) {
	const group = 8 // as many sums as stay in registers
	for v := 0; v < len(p.bias); v += group {
		panel := p.values[v/panelWidth*panelWidth*p.dim+v%panelWidth:]
		var s0, s1, s2, s3, s4, s5, s6, s7 float32
		for d, value := range x[:p.dim] {
			c := (*[group]float32)(panel[d*panelWidth:])
			s0, s1, s2, s3 = s0+value*c[0], s1+value*c[1], s2+value*c[2], s3+value*c[3]
			s4, s5, s6, s7 = s4+value*c[4], s5+value*c[5], s6+value*c[6], s7+value*c[7]
		}
		*(*[group]float32)(out[v:]) = [group]float32{s0, s1, s2, s3, s4, s5, s6, s7}
	}
}

func (p *Panels) nearestGo(rows []float32, stride int, out []uint32) {
	products := make([]float32, len(p.bias))
	for i := range out {
		p.projectGo(rows[i*stride:], products)
		winner, least := 0, float32(math.Inf(1))
		for v, product := range products {
			if score := p.bias[v] - product; score < least {
				winner, least = v, score
			}
		}
		out[i] = uint32(winner)
	}
}
