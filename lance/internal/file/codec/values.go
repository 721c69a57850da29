package codec

import (
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/file/fsst"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

const (
	// Below this many bytes a symbol table costs more than it saves.
	minFSSTBytes = 16 << 10
	sampleBytes  = 32 << 10
	samplePiece  = 512
	// From this length on, a value has enough history of its own for Zstandard.
	minZstdValue = 8 << 10
)

// sample returns pieces of b from all over it, the same ones every time.
func sample(b *block.Block) (pieces [][]byte, size int) {
	const golden = 0x9e3779b97f4a7c15 // a stride that falls into no rhythm of the data
	for i := 0; i < min(b.N, sampleBytes) && size < sampleBytes || i < sampleBytes/samplePiece; i++ {
		spot := uint64(i) * golden >> 32
		value := b.Value(int(spot * uint64(b.N) >> 32))
		if len(value) > samplePiece {
			value = value[spot%uint64(len(value)-samplePiece):][:samplePiece]
		}
		pieces, size = append(pieces, value), size+len(value)
	}
	return pieces, size
}

// compressStrings applies FSST to each value if a sample says that it pays.
func compressStrings(b *block.Block) (*block.Block, *filepb.Compression) {
	plain := variable(b.OffsetBits)
	if len(b.Data) < minFSSTBytes {
		return b, plain
	}
	pieces, size := sample(b)
	encoder := fsst.Train(pieces)
	var trial []byte
	for _, piece := range pieces {
		trial = encoder.Append(trial, piece)
	}
	if len(trial) >= size-size/8 {
		return b, plain
	}
	out := block.New(b.Shape)
	out.Data, out.Offsets = make([]byte, 0, len(b.Data)*(len(trial)+size/16)/size), block.Grow(out.Offsets, b.N)
	for i := range b.N {
		out.Data = encoder.Append(out.Data, b.Value(i))
		out.EndValue()
	}
	if len(out.Data) >= len(b.Data) {
		return b, plain
	}
	return out, &filepb.Compression{Kind: &filepb.Compression_Fsst{Fsst: &filepb.Fsst{SymbolTable: encoder.Marshal(), Values: plain}}}
}

// PackValues prepares b for a full-zip page, where each value is decoded alone
// and so fills whole bytes.
func PackValues(b *block.Block, scheme Scheme) (*block.Block, *filepb.Compression, error) {
	switch {
	case len(b.Fields) > 0:
		out, description := zipStruct(b, false)
		out.OffsetBits = 32
		return out, description, nil
	case b.Variable && (scheme != NoScheme || isMostlyLong(b)):
		return compressValues(b)
	case b.Variable:
		out, description := compressStrings(b)
		return out, description, nil
	}
	out, description := block.New(block.Shape{}), describeFixed(b)
	if b.Bits%8 == 0 && IsPlain(description) {
		return b, description, nil
	}
	for i := range b.N {
		for _, part := range vectorParts(b, i, i+1) {
			out.Data = append(block.Grow(out.Data, len(part)), part...)
		}
	}
	if out.N, out.Bits = b.N, 8*len(out.Data)/b.N; b.Bits == 1 {
		description = Flat(8)
	}
	return out, description, nil
}

func isMostlyLong(b *block.Block) bool {
	long := 0
	for i := range b.N {
		if size := len(b.Value(i)); size >= minZstdValue {
			long += size
		}
	}
	return long > len(b.Data)/2
}

func compressValues(b *block.Block) (_ *block.Block, _ *filepb.Compression, err error) {
	out := block.New(b.Shape)
	for i := range b.N {
		if len(b.Value(i)) > block.MaxExpansion {
			return b, variable(b.OffsetBits), nil
		}
		if out.Data, err = Compress(block.Grow(out.Data, len(b.Value(i))), b.Value(i), Zstd); err != nil {
			return nil, nil, err
		}
		out.EndValue()
	}
	if len(out.Data) >= len(b.Data)-len(b.Data)/16 {
		return b, variable(b.OffsetBits), nil
	}
	return out, general(Zstd, variable(b.OffsetBits)), nil
}
