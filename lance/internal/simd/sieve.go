package simd

import (
	"math"
	"slices"
)

// SieveSlack is how many bytes past the codes Sieve.Keep may read.
const SieveSlack = 64

// Sieve rules out rows whose sum of table entries is too great, several times
// faster than AddLookups works the sums out. It holds the tables rounded down
// to bytes, so its sums are lower bounds.
type Sieve struct {
	tables []byte
	least  []float32 // of each table
	base   float32   // the least of all sums
	step   float32   // what one unit of a byte stands for
	sums   []uint16
	kept   []int32
}

// Reset prepares the sieve for consecutive tables of 256 entries. It reports
// false if the sieve cannot be used, for these tables or on this processor.
func (s *Sieve) Reset(tables []float32) bool {
	count := len(tables) / 256
	if !permutesBytes || count > math.MaxUint16 {
		return false
	}
	s.least, s.base = s.least[:0], 0
	var widest float32
	for table := range slices.Chunk(tables, 256) {
		least, greatest := extremesAVX512((*[256]float32)(table))
		s.least, s.base, widest = append(s.least, least), s.base+least, max(widest, greatest-least)
	}
	// No sum may overflow 16 bits.
	s.step = widest / float32(min(math.MaxUint8, math.MaxUint16/count))
	if !(s.step > 1e-30 && s.step < 1e30) || s.base-s.base != 0 {
		return false
	}
	s.tables = slices.Grow(s.tables[:0], len(tables))[:len(tables)]
	for t, least := range s.least {
		roundDownAVX512((*[256]byte)(s.tables[256*t:]), (*[256]float32)(tables[256*t:]), least, 1/s.step)
	}
	return true
}

// Keep returns the rows for which starts[row] plus one entry of each table may
// be at most limit. The codes are [table][row], with a capacity of SieveSlack
// more. The result is valid until the next call.
func (s *Sieve) Keep(starts []float32, codes []byte, limit float32) []int32 {
	rows := len(starts)
	if rows == 0 {
		return nil
	}
	padded := (rows + SieveSlack - 1) / SieveSlack * SieveSlack
	codes = codes[:rows*len(s.least)+SieveSlack]
	s.sums = append(s.sums[:0], make([]uint16, padded)...)
	for t := range s.least {
		addByteLookupsAVX512(&s.sums[0], &codes[t*rows], padded, (*[256]byte)(s.tables[256*t:]))
	}
	kept, step := s.kept[:0], s.step
	limit += step - s.base // the step allows for rounding
	for row, sum := range s.sums[:rows] {
		if starts[row]+step*float32(sum) <= limit {
			kept = append(kept, int32(row))
		}
	}
	s.kept = kept
	return kept
}
