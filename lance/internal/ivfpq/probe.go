package ivfpq

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/pennondb/pennon/lance/internal/simd"
)

// A row stands for c+w, its centroid plus its codewords. For any origin o,
//
//	|q-c-w|² = |q-c|² + (|w|² + 2(c-o)·w) - 2(q-o)·w.
//
// The first term is known from ranking the partitions, and the second is
// worked out once when a partition is loaded. So a query needs one table of
// products, however many partitions it probes.

// Partition is the rows of one centroid, ready to be searched.
type Partition struct {
	RowIDs []uint64
	codes  []byte    // [code byte][row]
	fixed  []float32 // per row, the term that no query changes
}

// Bytes is about the memory that the partition holds.
func (p *Partition) Bytes() int64 { return int64(12*len(p.RowIDs) + len(p.codes)) }

// Load reads a partition.
func (s *Segment) Load(ctx context.Context, partition int) (*Partition, error) {
	rowIDs, codes, err := s.read(ctx, partition)
	if err != nil {
		return nil, err
	}
	// Clones, since the arrays may be views of much larger reads.
	p := &Partition{RowIDs: slices.Clone(rowIDs), codes: slices.Clone(codes), fixed: make([]float32, len(rowIDs))}
	if s.Metric == Dot || len(rowIDs) == 0 {
		return p, nil
	}
	table := make([]float32, s.codeBytes()*codewords)
	s.fillTable(table, s.offset(nil, s.centroid(partition), 2))
	for i := range table {
		word := s.codebook[i*s.width:][:s.width]
		table[i] += simd.Dot(word, word)
	}
	p.addLookups(p.fixed, table)
	return p, nil
}

func (p *Partition) addLookups(sums, table []float32) {
	for b := range len(table) / codewords {
		simd.AddLookups(sums, p.codes[b*len(sums):], (*[codewords]float32)(table[b*codewords:]))
	}
}

// fillTable sets table to the product of each piece of x with each codeword.
func (m *Model) fillTable(table, x []float32) {
	for b, panels := range m.products {
		panels.Project(x[b*m.width:], table[b*codewords:])
	}
}

// offset returns scale times x's offset from the model's origin, reusing buffer.
func (m *Model) offset(buffer, x []float32, scale float32) []float32 {
	buffer = append(buffer[:0], x...)
	for i := range buffer {
		if m.Metric != Dot {
			buffer[i] -= m.centre[i]
		}
		buffer[i] *= scale
	}
	return buffer
}

// Probe is one query against one model.
type Probe struct {
	// Order lists the partitions, most promising first.
	Order []int

	metric     Metric
	toCentroid []float32
	table      []float32
	scratch    []float32
}

var probes = sync.Pool{New: func() any { return new(Probe) }}

// NewProbe ranks the partitions for a prepared query. Release it after use.
func (m *Model) NewProbe(query []float32) *Probe {
	p := probes.Get().(*Probe)
	p.metric, p.Order, p.toCentroid = m.Metric, p.Order[:0], p.toCentroid[:0]
	distance, scale := simd.SquaredL2, float32(-2)
	if m.Metric == Dot {
		distance, scale = func(a, b []float32) float32 { return -simd.Dot(a, b) }, -1
	}
	for i := range m.Partitions {
		p.Order, p.toCentroid = append(p.Order, i), append(p.toCentroid, distance(query, m.centroid(i)))
	}
	slices.SortFunc(p.Order, func(a, b int) int { return cmp.Or(cmp.Compare(p.toCentroid[a], p.toCentroid[b]), a-b) })

	size := m.codeBytes() * codewords
	p.table, p.scratch = slices.Grow(p.table[:0], size)[:size], m.offset(p.scratch, query, scale)
	m.fillTable(p.table, p.scratch)
	return p
}

// Release lets another query reuse the probe's memory.
func (p *Probe) Release() { probes.Put(p) }

// Estimate returns the approximate distance to each row of a partition. The
// slice is valid until the next call.
func (p *Probe) Estimate(partition int, rows *Partition) []float32 {
	p.scratch = append(p.scratch[:0], rows.fixed...)
	rows.addLookups(p.scratch, p.table)
	shift, scale := p.toCentroid[partition], float32(1)
	switch p.metric {
	case Dot:
		shift = 1
	case Cosine:
		scale = 0.5 // between unit vectors, |a-b|² is twice the cosine distance
	}
	for i, x := range p.scratch {
		p.scratch[i] = (x + shift) * scale
	}
	return p.scratch
}
