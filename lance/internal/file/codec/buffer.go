package codec

import (
	"math"
	"math/bits"

	"github.com/pennondb/pennon/lance/internal/file/bitpack"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// A LevelPacker compresses the levels of a page, a chunk at a time.
type LevelPacker struct {
	Description *filepb.Compression
	width       int
}

// NewLevelPacker picks a compression for levels of at most top. Readers of
// format 2.1 know no runs here.
func NewLevelPacker(levels []uint8, top uint8, allowRuns bool) LevelPacker {
	const perRun, minPacked = 3, 64
	width := max(bits.Len8(top), 1)
	packedRuns := len(levels) * width / 8 / perRun
	switch {
	case len(levels) <= minPacked:
		return LevelPacker{Description: Flat(16)}
	case allowRuns && countRuns(levels, 1, packedRuns) < packedRuns:
		return LevelPacker{Description: runLength(16)}
	}
	return LevelPacker{width: width, Description: &filepb.Compression{Kind: &filepb.Compression_OutOfLineBitpacking{
		OutOfLineBitpacking: &filepb.OutOfLineBitpacking{BitsPerValue: 16, Packed: Flat(width)},
	}}}
}

// Pack returns the buffer that holds levels.
func (p LevelPacker) Pack(levels []uint8) []byte {
	wide := make([]byte, 2*len(levels))
	for i, level := range levels {
		wide[2*i] = level
	}
	if p.Description.GetRle() != nil {
		values, lengths := splitRuns(wide, 2)
		return append(append(block.AppendUint(nil, uint64(len(values)), 8), values...), lengths...)
	}
	var out []byte
	for p.width > 0 && len(wide) > bitpack.Size(p.width) {
		n := min(len(wide), bitpack.Size(16))
		out, wide = bitpack.Pack(out, wide[:n], 16, p.width), wide[n:]
	}
	return append(out, wide...)
}

// TryDictionary splits b into distinct values and indices if that is clearly
// smaller. Slots that skip reports are left out.
func TryDictionary(b *block.Block, skip func(i int) bool) (items, indices *block.Block, ok bool) {
	// A take must fetch the whole dictionary, so it has to stay small.
	const minBytes, maxItems, maxBytes = 512, 100_000, 4 << 20
	if len(b.Data) < minBytes || len(b.Dims) > 0 || !b.Variable && b.Bits < 64 {
		return nil, nil, false
	}
	limit, without := min(b.N/2, maxItems), len(b.Data)/2+4*b.N // FSST about halves text
	if b.Variable && isMostlyLong(b) {
		without = len(b.Data) / 32 // Zstandard may do far better, and a dictionary would rule it out
	} else if !b.Variable {
		_, without = fixedPacker(b)
		// More items than this would need indices as wide as the packed values.
		limit = min(limit, 1<<min(without*6/b.N, 20))
	}
	if mostlyDistinct(b, limit, skip) {
		return nil, nil, false
	}
	if items, indices, ok = b.Dictionary(32, limit, skip); !ok || items.N == 0 {
		return nil, nil, false
	}
	_, with := fixedPacker(indices)
	return items, indices, items.Size() <= maxBytes && with+len(items.Data)+4*len(items.Offsets) < without-without/8
}

// mostlyDistinct judges from a sample that b has far more than limit distinct
// values: with so few, k draws would repeat about k*k/(2*limit) times.
func mostlyDistinct(b *block.Block, limit int, skip func(i int) bool) bool {
	draws := int(8 * math.Sqrt(float64(limit)))
	if draws < 64 || b.N < 8*draws {
		return false
	}
	seen, stride, taken := make(map[string]struct{}, draws), b.N/draws, 0
	for i := range draws {
		// Neighbours are drawn in pairs, or runs would pass for distinct values.
		at := i/2*2*stride + int(uint64(i/2)*0x9e3779b97f4a7c15>>40)%stride + i%2
		if !skip(at) {
			seen[string(b.Value(at))] = struct{}{}
			taken++
		}
	}
	return taken == len(seen) && taken > draws/2
}

// PackDictionary stores the distinct values of a page as one buffer.
func PackDictionary(items *block.Block, scheme Scheme) ([]byte, *filepb.Compression, error) {
	data, description := items.Data, Flat(items.Bits)
	if items.Variable {
		size := items.OffsetBits / 8
		data = block.AppendUint(nil, uint64(items.OffsetBits), size)
		data = block.AppendUint(data, uint64((items.N+3)*size), size)
		data = append(appendOffsets(data, items, 0, items.N, 0), items.Data...)
		description = variable(items.OffsetBits)
	}
	if scheme == NoScheme || len(data) > block.MaxExpansion/2 {
		return data, description, nil
	}
	data, err := Compress(nil, data, scheme)
	return data, general(scheme, description), err
}
