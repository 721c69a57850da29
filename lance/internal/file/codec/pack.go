package codec

import (
	"bytes"
	"math/bits"
	"sort"

	"github.com/pennondb/pennon/lance/internal/file/bitpack"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

const (
	// A take decodes a whole chunk, so chunks stay about the size of a disk page.
	chunkBytes  = 4 << 10
	chunkValues = 4096
	maxRun      = 255
)

// A Packer cuts the values of a page into mini-block chunks.
type Packer struct {
	Description *filepb.Compression
	// Fit returns how many values from lo on suit one chunk: a power of two, at least 2.
	Fit func(lo int) int
	// Pack returns the buffers of the chunk that holds [lo, hi).
	Pack func(lo, hi int) ([][]byte, error)
}

// NewPacker picks the smallest of the compressions that suit b, or builds on
// scheme if there is one.
func NewPacker(b *block.Block, scheme Scheme) Packer {
	switch {
	case len(b.Fields) > 0:
		zipped, description := zipStruct(b, true)
		p := flatPacker(zipped)
		p.Description = description
		return p
	case b.Variable && scheme != NoScheme:
		return generalPacker(variablePacker(b, variable(b.OffsetBits)), scheme)
	case b.Variable:
		return variablePacker(compressStrings(b))
	case scheme != NoScheme && len(b.Dims) == 0 && (b.Bits == 32 || b.Bits == 64):
		return generalPacker(streamPacker(b), scheme)
	case scheme != NoScheme && b.Bits%8 == 0:
		return generalPacker(flatPacker(b), scheme)
	case len(b.Dims) > 0:
		return flatPacker(b)
	}
	p, _ := fixedPacker(b)
	return p
}

// fixedPacker also returns about how many bytes its choice will take.
func fixedPacker(b *block.Block) (Packer, int) {
	best, size := flatPacker(b), len(b.Data)
	if _, err := intBytes(uint64(b.Bits)); err != nil {
		return best, size
	}
	packed := 0
	for lo := 0; lo < b.N; lo += bitpack.Values {
		packed += 8 + bitpack.Size(bitpack.Width(b.Bytes(lo, min(lo+bitpack.Values, b.N)), b.Bits))
	}
	if packed < size-size/16 {
		best, size = bitPacker(b), packed
	}
	// Runs decode more slowly, so they must win clearly.
	perRun := b.Bits/8 + 1
	if runs := countRuns(b.Data, b.Bits/8, size/perRun) * perRun; runs < size-size/8 {
		best, size = runPacker(b), runs
	}
	return best, size
}

func floorPowerOfTwo(n int) int { return 1 << (bits.Len(uint(max(n, 2))) - 1) }

func describeFixed(b *block.Block) *filepb.Compression {
	if len(b.Dims) == 0 {
		return Flat(b.Bits)
	}
	c := Flat(b.Bits / b.Items(len(b.Dims)-1))
	for depth := len(b.Dims) - 1; depth >= 0; depth-- {
		c = &filepb.Compression{Kind: &filepb.Compression_FixedSizeList{FixedSizeList: &filepb.FixedSizeList{
			ItemsPerValue: uint64(b.Dims[depth]), Values: c, HasValidity: b.Masks[depth] != nil,
		}}}
	}
	return c
}

// vectorParts returns the item validity of values [lo, hi), then the values.
func vectorParts(b *block.Block, lo, hi int) [][]byte {
	var parts [][]byte
	for depth, mask := range b.Masks {
		if mask != nil {
			parts = append(parts, block.Bitmap(mask, lo*b.Items(depth), (hi-lo)*b.Items(depth)))
		}
	}
	return append(parts, b.Bytes(lo, hi))
}

func flatPacker(b *block.Block) Packer {
	return Packer{
		Description: describeFixed(b),
		Fit:         func(int) int { return floorPowerOfTwo(min(8*chunkBytes/b.Bits, chunkValues)) },
		Pack:        func(lo, hi int) ([][]byte, error) { return vectorParts(b, lo, hi), nil },
	}
}

func bitPacker(b *block.Block) Packer {
	var out []byte
	return Packer{
		Description: &filepb.Compression{Kind: &filepb.Compression_InlineBitpacking{
			InlineBitpacking: &filepb.InlineBitpacking{BitsPerValue: uint64(b.Bits)},
		}},
		Fit: func(int) int { return bitpack.Values },
		Pack: func(lo, hi int) ([][]byte, error) {
			width := bitpack.Width(b.Bytes(lo, hi), b.Bits)
			out = bitpack.Pack(block.AppendUint(out[:0], uint64(width), b.Bits/8), b.Bytes(lo, hi), b.Bits, width)
			return [][]byte{out}, nil
		},
	}
}

func runPacker(b *block.Block) Packer {
	return Packer{
		Description: runLength(b.Bits),
		Fit:         func(int) int { return chunkValues },
		Pack: func(lo, hi int) ([][]byte, error) {
			values, lengths := splitRuns(b.Bytes(lo, hi), b.Bits/8)
			return [][]byte{values, lengths}, nil
		},
	}
}

// firstRun returns how many values of a size start data and are equal.
func firstRun(data []byte, size int) int {
	n := 1
	for n < maxRun && (n+1)*size <= len(data) && data[n*size] == data[0] && bytes.Equal(data[n*size:(n+1)*size], data[:size]) {
		n++
	}
	return n
}

// countRuns stops counting past limit.
func countRuns(data []byte, size, limit int) (runs int) {
	for ; len(data) > 0 && runs <= limit; runs++ {
		data = data[firstRun(data, size)*size:]
	}
	return runs
}

func splitRuns(data []byte, size int) (values, lengths []byte) {
	for len(data) > 0 {
		n := firstRun(data, size)
		values, lengths, data = append(values, data[:size]...), append(lengths, byte(n)), data[n*size:]
	}
	return values, lengths
}

func streamPacker(b *block.Block) Packer {
	p := flatPacker(b)
	p.Description = &filepb.Compression{Kind: &filepb.Compression_ByteStreamSplit{
		ByteStreamSplit: &filepb.ByteStreamSplit{Values: Flat(b.Bits)},
	}}
	p.Pack = func(lo, hi int) ([][]byte, error) {
		out := make([]byte, (hi-lo)*b.Bits/8)
		transpose(out, b.Bytes(lo, hi), hi-lo, b.Bits/8)
		return [][]byte{out}, nil
	}
	return p
}

func variablePacker(b *block.Block, description *filepb.Compression) Packer {
	size := b.OffsetBits / 8
	var out []byte
	return Packer{
		Description: description,
		Fit: func(lo int) int {
			// Rounding down loses a quarter on average, so aim that much higher.
			return floorPowerOfTwo(sort.Search(chunkValues, func(n int) bool {
				return n*size+len(b.Bytes(lo, min(lo+n, b.N))) > chunkBytes*3/2
			}))
		},
		Pack: func(lo, hi int) ([][]byte, error) {
			out = appendOffsets(out[:0], b, lo, hi, (hi-lo+1)*size)
			out = append(out, b.Bytes(lo, hi)...)
			out = append(out, make([]byte, -len(out)&(size-1))...) // the SDK views the whole buffer as offsets
			return [][]byte{out}, nil
		},
	}
}

// appendOffsets writes the offsets of values [lo, hi), moved to begin at first.
func appendOffsets(dst []byte, b *block.Block, lo, hi, first int) []byte {
	for _, offset := range b.Offsets[lo : hi+1] {
		dst = block.AppendUint(dst, uint64(offset-b.Offsets[lo])+uint64(first), b.OffsetBits/8)
	}
	return dst
}

func generalPacker(inner Packer, scheme Scheme) Packer {
	return Packer{
		Description: general(scheme, inner.Description),
		Fit:         func(lo int) int { return min(2*inner.Fit(lo), chunkValues) },
		Pack: func(lo, hi int) ([][]byte, error) {
			buffers, err := inner.Pack(lo, hi)
			if err == nil {
				buffers[0], err = Compress(nil, buffers[0], scheme)
			}
			return buffers, err
		},
	}
}
