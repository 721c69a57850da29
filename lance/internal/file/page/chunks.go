package page

import (
	"bytes"
	"math"
	"math/bits"

	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/file/codec"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// maxChunkBytes is what a chunk word of format 2.1 can count. It serves 2.2 too.
const maxChunkBytes = 32 << 10

// chunkWriter builds the buffers of a mini-block page.
type chunkWriter struct {
	*encoder
	layout             *filepb.MiniBlockLayout
	packer             codec.Packer
	repPack, defPack   codec.LevelPacker
	words, data, index []byte
}

// miniBlock makes a page of values, which are indices if there is a dictionary.
func (e *encoder) miniBlock(values, dictionary *block.Block) (Encoded, error) {
	w, err := e.newChunkWriter(values, dictionary != nil)
	if err != nil {
		return Encoded{}, err
	}
	page := Encoded{
		Layout:  &filepb.PageLayout{Layout: &filepb.PageLayout_MiniBlock{MiniBlock: w.layout}},
		Buffers: [][]byte{w.words, w.data},
	}
	if dictionary != nil {
		scheme := codec.NoScheme
		if e.V22 {
			scheme = max(e.Scheme, codec.LZ4)
		}
		items, description, err := codec.PackDictionary(dictionary, scheme)
		if err != nil {
			return Encoded{}, err
		}
		w.layout.Dictionary, w.layout.NumDictionaryItems = description, uint64(dictionary.N)
		page.Buffers = append(page.Buffers, items)
	}
	if len(e.Rep) > 0 {
		page.Buffers = append(page.Buffers, w.index)
	}
	return page, nil
}

func (e *encoder) newChunkWriter(values *block.Block, indices bool) (*chunkWriter, error) {
	scheme := e.Scheme
	if indices {
		scheme = codec.NoScheme
	}
	w := &chunkWriter{encoder: e, packer: codec.NewPacker(values, scheme)}
	w.layout = &filepb.MiniBlockLayout{
		ValueCompression: w.packer.Description, Layers: e.layers, NumItems: uint64(values.N), HasLargeChunk: e.V22,
	}
	if len(e.Rep) > 0 {
		w.repPack = codec.NewLevelPacker(e.Rep, e.Path.MaxRep(), e.V22)
		w.layout.RepCompression, w.layout.RepetitionIndexDepth = w.repPack.Description, 1
	}
	if e.def != nil {
		w.defPack = codec.NewLevelPacker(e.def, e.topDef, e.V22)
		w.layout.DefCompression = w.defPack.Description
	}
	for value, level := 0, 0; value < values.N; {
		// Halve the chunk until it fits. Only the last may hold a single value.
		n := w.packer.Fit(value)
		for ; ; n /= 2 {
			if n < 2 {
				return nil, errChunkOverflow
			}
			end := min(value+n, values.N)
			levelEnd := w.skipValues(level, end-value, end == values.N)
			ok, err := w.add(value, end, level, levelEnd)
			if err != nil {
				return nil, err
			}
			if ok {
				value, level = end, levelEnd
				break
			}
		}
	}
	return w, nil
}

// skipValues returns the level after the n values that start at level.
func (w *chunkWriter) skipValues(level, n int, last bool) int {
	if last {
		return w.Levels
	}
	for n > 0 {
		end := level + n
		n, level = n-w.Path.CountValues(w.Def, level, end), end
	}
	return level
}

// add writes one chunk, unless it would be too large.
func (w *chunkWriter) add(lo, hi, levelLo, levelHi int) (bool, error) {
	if levelHi-levelLo > math.MaxUint16 {
		return false, nil
	}
	var buffers [][]byte
	if len(w.Rep) > 0 {
		buffers = append(buffers, w.repPack.Pack(w.Rep[levelLo:levelHi]))
	}
	if w.def != nil {
		buffers = append(buffers, w.defPack.Pack(w.def[levelLo:levelHi]))
	}
	values, err := w.packer.Pack(lo, hi)
	if err != nil {
		return false, err
	}
	start := len(w.data)
	w.data = block.AppendUint(block.Grow(w.data, maxChunkBytes), uint64((levelHi-levelLo)*min(len(buffers), 1)), 2)
	for _, b := range buffers {
		w.data = block.AppendUint(w.data, uint64(len(b)), 2)
	}
	for _, b := range values {
		w.data = block.AppendUint(w.data, uint64(len(b)), wordSize(w.V22))
	}
	w.data = pad(w.data)
	for _, b := range append(buffers, values...) {
		w.data = pad(append(w.data, b...))
	}
	size := len(w.data) - start
	if size > maxChunkBytes {
		w.data = w.data[:start]
		return false, nil
	}
	word := (size/chunkAlignment - 1) << 4
	if levelHi < w.Levels {
		word |= bits.TrailingZeros(uint(hi - lo))
	}
	w.words, w.layout.NumBuffers = block.AppendUint(w.words, uint64(word), wordSize(w.V22)), uint64(len(values))
	if len(w.Rep) > 0 {
		w.indexRows(levelLo, levelHi)
	}
	return true, nil
}

// indexRows records how many rows end among levels [lo, hi), and how many levels are left over.
func (w *chunkWriter) indexRows(lo, hi int) {
	top := w.Path.MaxRep()
	ended, leftover := bytes.Count(w.Rep[lo+1:hi], []byte{top}), 0
	if hi == w.Levels || w.Rep[hi] == top {
		ended++
	} else {
		leftover = hi - lo - max(bytes.LastIndexByte(w.Rep[lo:hi], top), 0)
	}
	w.index = block.AppendUint(block.AppendUint(w.index, uint64(ended), 8), uint64(leftover), 8)
}

func pad(data []byte) []byte { return append(data, make([]byte, -len(data)&(chunkAlignment-1))...) }
