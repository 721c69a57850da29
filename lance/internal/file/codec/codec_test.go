package codec

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/metrics"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

var (
	shapes = []block.Shape{
		{Bits: 8}, {Bits: 16}, {Bits: 32}, {Bits: 64}, {Bits: 128}, {Bits: 96, Dims: []int{3}},
		{Variable: true, OffsetBits: 32}, {Variable: true, OffsetBits: 64},
	}
	allSchemes = []Scheme{NoScheme, LZ4, Zstd}
)

// cutUp makes values of data. Strings are its lines.
func cutUp(data []byte, shape block.Shape) *block.Block {
	b := block.New(shape)
	if !shape.Variable {
		b.N = 8 * len(data) / shape.Bits
		b.Data = data[:b.N*shape.Bits/8]
		return b
	}
	for line := range bytes.Lines(data) {
		b.AppendValue(line[:len(line)-1])
	}
	return b
}

// samples are bytes that each favour a different compression.
func samples() [][]byte {
	rng := rand.New(rand.NewPCG(1, 2))
	var noise, small, runs, text []byte
	for i := range 1100 {
		noise = block.AppendUint(noise, rng.Uint64(), 2)
		small = block.AppendUint(small, rng.Uint64N(9), 8)
		runs = append(runs, byte(100+i/400))
		text = fmt.Appendf(text, "line number %d\xff\n", rng.IntN(9999))
	}
	return [][]byte{noise, small, runs, text}
}

func FuzzRoundTrip(f *testing.F) {
	for _, data := range samples() {
		for i := range len(shapes) * len(allSchemes) {
			f.Add(data, uint8(i))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, choice uint8) {
		want := cutUp(data, shapes[int(choice)%len(shapes)])
		if want.N == 0 {
			return
		}
		packer, got := NewPacker(want, allSchemes[int(choice)/len(shapes)%len(allSchemes)]), block.New(want.Shape)
		for got.N < want.N {
			n := min(packer.Fit(got.N), want.N-got.N)
			buffers, err := packer.Pack(got.N, got.N+n)
			if err == nil {
				err = decodeChunk(got, packer.Description, buffers, n)
			}
			if err != nil {
				t.Fatalf("%v: %v", packer.Description, err)
			}
		}
		for i := range want.N {
			if !bytes.Equal(got.Value(i), want.Value(i)) {
				t.Fatalf("value %d is %x, want %x, under %v", i, got.Value(i), want.Value(i), packer.Description)
			}
		}
	})
}

func decodeChunk(dst *block.Block, c *filepb.Compression, buffers [][]byte, n int) error {
	expand, err := ChunkExpander(c)
	if err != nil {
		return err
	}
	stored, err := new(Unpacker).Chunk(c, buffers, n)
	if err != nil {
		return err
	}
	return expand(dst, stored, 0, n)
}

// FuzzDecode changes descriptions and buffers freely, which in a whole file would move every offset.
func FuzzDecode(f *testing.F) {
	for _, data := range samples() {
		for i, shape := range shapes {
			if values := cutUp(data, shape); values.N > 0 {
				packer, n := NewPacker(values, allSchemes[i%2*(1+i/2%2)]), min(values.N, 16)
				description, _ := proto.Marshal(packer.Description)
				buffers, _ := packer.Pack(0, n)
				f.Add(description, buffers[0], bytes.Join(buffers[1:], nil), uint32(n), uint8(i))
			}
		}
	}
	// Values of no bits each: nothing but the count says how much they come to.
	free, _ := proto.Marshal(&filepb.Compression{Kind: &filepb.Compression_OutOfLineBitpacking{
		OutOfLineBitpacking: &filepb.OutOfLineBitpacking{BitsPerValue: 64, Packed: Flat(0)}}})
	f.Add(free, []byte{}, []byte{}, uint32(1<<26), uint8(3))
	f.Fuzz(func(t *testing.T, description, first, second []byte, n uint32, choice uint8) {
		c, buffers := new(filepb.Compression), [][]byte{first, second}[:1+min(len(second), 1)]
		if proto.Unmarshal(description, c) != nil {
			return
		}
		heap := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		metrics.Read(heap)
		before, dst := heap[0].Value.Uint64(), block.New(shapes[int(choice)%len(shapes)])
		chunkErr := decodeChunk(dst, c, buffers, int(n))
		stored, bufferErr := new(Unpacker).Buffer(c, first, int(n))
		if chunkErr == nil && dst.N != int(n) || bufferErr == nil && stored.N != int(n) {
			t.Fatalf("%v gave other than %d values", c, n)
		}
		for _, err := range []error{chunkErr, bufferErr} {
			if err != nil && !errors.Is(err, fault.ErrCorrupt) && !errors.Is(err, fault.ErrUnsupported) {
				t.Fatalf("an error of no known kind: %v", err)
			}
		}
		// Room for one page of levels in runs, and for the most that Zstandard expands.
		if metrics.Read(heap); heap[0].Value.Uint64()-before > uint64(2*maxValues+32<<20+4*maxZstdRatio*len(first)) {
			t.Fatalf("%v took %d bytes to decode %d", c, heap[0].Value.Uint64()-before, len(first))
		}
	})
}
