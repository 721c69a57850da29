package fsst

import (
	"cmp"
	"maps"
	"slices"
)

const (
	trainingRounds = 5
	hashBits       = 12
)

type symbol struct {
	bytes  uint64 // little-endian, zero above length
	length uint8
}

type slot struct {
	symbol
	code uint8
}

// Encoder compresses strings with one table.
type Encoder struct {
	Table
	long   [1 << hashBits]slot // symbols of three bytes and up, by their first three
	pairs  [1 << 16]uint8      // code+1 of the symbols of two bytes
	single [256]uint8          // code+1 of those of one
}

// Train builds the table that best compresses sample. Each round compresses the
// sample and promotes the symbols, and pairs of neighbours, that cover the most.
func Train(sample [][]byte) *Encoder {
	e := new(Encoder)
	for round := range trainingRounds {
		gains := e.gains(sample, round < trainingRounds-1)
		best := slices.SortedFunc(maps.Keys(gains), func(a, b symbol) int {
			if order := cmp.Compare(gains[b], gains[a]); order != 0 {
				return order
			}
			return cmp.Or(cmp.Compare(a.bytes, b.bytes), cmp.Compare(a.length, b.length))
		})
		*e = Encoder{}
		for _, s := range best {
			if e.count < escape {
				e.add(s)
			}
		}
	}
	return e
}

func (e *Encoder) gains(sample [][]byte, join bool) map[symbol]int {
	gains := make(map[symbol]int)
	for _, text := range sample {
		var previous symbol
		for len(text) > 0 {
			word := load(text)
			_, length := e.match(word, len(text))
			current := symbol{word & lowBytes(length), length}
			gains[current] += int(length)
			if length > 1 {
				gains[symbol{word & 0xff, 1}]++
			}
			if join && previous.length > 0 && previous.length < maxSymbol {
				total := min(previous.length+length, maxSymbol)
				gains[symbol{previous.bytes | current.bytes<<(8*previous.length), total}] += int(total)
			}
			previous, text = current, text[length:]
		}
	}
	// A byte without a symbol costs two, and a symbol seen once or twice is noise.
	for s, gain := range gains {
		if s.length == 1 {
			gains[s] = gain * 8
		} else if gain <= 2*int(s.length) {
			delete(gains, s)
		}
	}
	return gains
}

func (e *Encoder) add(s symbol) {
	code := uint8(e.count)
	switch {
	case s.length == 1:
		e.single[s.bytes] = code + 1
	case s.length == 2:
		e.pairs[s.bytes] = code + 1
	case e.long[hash(s.bytes)].length == 0:
		e.long[hash(s.bytes)] = slot{s, code}
	default:
		return
	}
	e.symbols[code], e.lengths[code] = s.bytes, s.length
	e.count++
}

// match finds a symbol that starts word, of which only left bytes are real.
func (e *Encoder) match(word uint64, left int) (code, length uint8) {
	if s := &e.long[hash(word)]; s.length != 0 && int(s.length) <= left && word&lowBytes(s.length) == s.bytes {
		return s.code, s.length
	}
	if pair := e.pairs[uint16(word)]; pair != 0 && left >= 2 {
		return pair - 1, 2
	}
	return e.single[uint8(word)] - 1, 1 // wraps round to the escape
}

// Append compresses text onto dst.
func (e *Encoder) Append(dst, text []byte) []byte {
	for len(text) > 0 {
		code, length := e.match(load(text), len(text))
		if dst = append(dst, code); code == escape {
			dst = append(dst, text[0])
		}
		text = text[length:]
	}
	return dst
}

func load(text []byte) (word uint64) {
	if len(text) >= maxSymbol {
		return le.Uint64(text)
	}
	for i, c := range text {
		word |= uint64(c) << (8 * i)
	}
	return word
}

func lowBytes(n uint8) uint64 { return ^uint64(0) >> ((64 - 8*n) & 63) }

func hash(word uint64) uint32 { return uint32(word&0xffffff) * 0x9e3779b1 >> (32 - hashBits) }
