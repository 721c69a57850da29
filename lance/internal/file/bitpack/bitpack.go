// Package bitpack implements the FastLanes layout, which packs 1,024 integers
// at a time. A block is a stack of 128-byte rows, each cut into lanes of the
// integers' size, and every lane is packed on its own. So one 64-bit operation
// serves several lanes, and one routine serves every size.
package bitpack

import "encoding/binary"

// Values is the number of integers in a block.
const Values = 1024

const rowBytes = 128

var (
	le         = binary.LittleEndian
	groupOrder = [8]int{0, 4, 2, 6, 1, 5, 3, 7}
)

// Size returns the bytes of a block packed to width bits.
func Size(width int) int { return width * rowBytes }

// row returns the r-th value of every lane among the unpacked integers.
func row(values []byte, bits, r int) *[rowBytes]byte {
	return (*[rowBytes]byte)(values[(groupOrder[r/8]*16+r%8*128)*bits/8:])
}

// mask has the low n bits of every lane set.
func mask(bits, n int) uint64 {
	return (1<<n - 1) * (^uint64(0) / (1<<bits - 1))
}

// Unpack fills values with the integers of 8, 16, 32 or 64 bits in one block.
func Unpack(values, packed []byte, bits, width int) {
	if width == 0 {
		clear(values[:Size(bits)])
		return
	}
	whole := mask(bits, width)
	for r := range bits {
		word, shift := r*width/bits, r*width%bits&63
		out, low := row(values, bits, r), (*[rowBytes]byte)(packed[word*rowBytes:])
		if shift+width <= bits {
			for i := 0; i <= rowBytes-8; i += 8 {
				le.PutUint64(out[i:], le.Uint64(low[i:])>>shift&whole)
			}
			continue
		}
		taken := (bits - shift) & 63
		high, lowMask := (*[rowBytes]byte)(packed[(word+1)*rowBytes:]), mask(bits, taken)
		highMask := whole &^ lowMask
		for i := 0; i <= rowBytes-8; i += 8 {
			le.PutUint64(out[i:], le.Uint64(low[i:])>>shift&lowMask|le.Uint64(high[i:])<<taken&highMask)
		}
	}
}

// Pack appends one block. values holds up to 1,024 integers that fit in width bits.
func Pack(dst, values []byte, bits, width int) []byte {
	if len(values) < Size(bits) {
		values = append(make([]byte, 0, Size(bits)), values...)[:Size(bits)]
	}
	dst = append(dst, make([]byte, Size(width))...)
	packed := dst[len(dst)-Size(width):]
	for r := 0; r < bits && width > 0; r++ {
		word, shift := r*width/bits, r*width%bits
		taken := min(width, bits-shift)
		in, low, lowMask := row(values, bits, r), (*[rowBytes]byte)(packed[word*rowBytes:]), mask(bits, taken)
		for i := 0; i <= rowBytes-8; i += 8 {
			le.PutUint64(low[i:], le.Uint64(low[i:])|le.Uint64(in[i:])&lowMask<<shift)
		}
		if taken < width {
			high, highMask := (*[rowBytes]byte)(packed[(word+1)*rowBytes:]), mask(bits, width-taken)
			for i := 0; i <= rowBytes-8; i += 8 {
				le.PutUint64(high[i:], le.Uint64(in[i:])>>taken&highMask)
			}
		}
	}
	return dst
}

// Width returns the fewest bits that hold each of the integers in values.
func Width(values []byte, bits int) int {
	var all uint64
	for ; len(values) >= 8; values = values[8:] {
		all |= le.Uint64(values)
	}
	for i, c := range values {
		all |= uint64(c) << (8 * i)
	}
	width := 0
	for all&^mask(bits, width) != 0 {
		width++
	}
	return width
}
