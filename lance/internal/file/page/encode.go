package page

import (
	"bytes"
	"errors"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/file/codec"
	"github.com/pennondb/pennon/lance/internal/file/levels"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

const (
	// From this size on, a value is worth a request of its own.
	fullZipBytes = 256
	// Two values of this size still fit in a chunk.
	maxChunkValue = 8 << 10
	// A longer constant is not allowed inside the layout.
	maxInlineBytes = 32
)

// Options says how to encode a column.
type Options struct {
	V22    bool         // format 2.2 rather than 2.1
	Scheme codec.Scheme // asked for in the field's metadata
	// IndexBits and MaxItems are set for a dictionary type, whose pages must be dictionaries.
	IndexBits, MaxItems int
}

// Encoded is a page ready to be written. It may alias the column that it came from.
type Encoded struct {
	Layout  *filepb.PageLayout
	Buffers [][]byte
	Rows    int
}

// errChunkOverflow says that no chunk can hold the levels around some value.
var errChunkOverflow = errors.New("a chunk overflows")

// encoder holds a column with its levels as a page stores them.
type encoder struct {
	*levels.Column
	Options
	layers []filepb.Layer
	def    []uint8
	topDef uint8
	codes  []uint8 // of each value slot
}

// Encode makes pages of c: one, unless long runs of empty lists need more.
func Encode(c *levels.Column, options Options) ([]Encoded, error) {
	e := &encoder{Column: c, Options: options, codes: c.ValueCodes()}
	e.layers, e.def, e.topDef = c.Path.Describe(c.Def)
	e.dropIdleMasks()
	page, err := e.encode()
	if errors.Is(err, errChunkOverflow) {
		if first, second, ok := c.Halves(); ok {
			return encodeAll(options, first, second)
		}
		page, err = e.fullZip()
	}
	if page.Rows = c.Levels; len(c.Rep) > 0 {
		page.Rows = bytes.Count(c.Rep, []byte{c.Path.MaxRep()})
	}
	return []Encoded{page}, err
}

func encodeAll(options Options, columns ...*levels.Column) (pages []Encoded, err error) {
	for _, c := range columns {
		more, err := Encode(c, options)
		if err != nil {
			return nil, err
		}
		pages = append(pages, more...)
	}
	return pages, nil
}

func (e *encoder) isNull(value int) bool { return len(e.codes) > 0 && e.codes[value] != 0 }

// dropIdleMasks forgets item validity that only marks the items of null vectors.
func (e *encoder) dropIdleMasks() {
	for depth, mask := range e.Values.Masks {
		items, needed := e.Values.Items(depth), false
		for i := 0; mask != nil && i < e.Values.N && !needed; i++ {
			needed = !e.isNull(i) && bitutil.CountSetBits(mask, i*items, items) < items
		}
		if !needed {
			e.Values.Masks[depth] = nil
		}
	}
}

func (e *encoder) encode() (Encoded, error) {
	v := e.Values
	switch {
	case v.N == 0 || len(e.codes) > 0 && bytes.IndexByte(e.codes, 0) < 0:
		return e.constant(nil), nil
	case e.IndexBits > 0:
		items, indices, ok := v.Dictionary(e.IndexBits, e.MaxItems, e.isNull)
		if !ok {
			return Encoded{}, fault.Invalidf("more than %d distinct values for the dictionary's index type", e.MaxItems)
		}
		return e.miniBlock(indices, items)
	case len(v.Fields) > 0 && (!codec.IsFixedStruct(v.Shape) || v.Size() >= v.N*fullZipBytes && e.V22):
		return e.fullZip()
	case e.isConstant():
		return e.constant(v.Value(0)), nil
	}
	if items, indices, ok := codec.TryDictionary(v, e.isNull); ok {
		return e.miniBlock(indices, items)
	}
	if isWide(v) {
		return e.fullZip()
	}
	return e.miniBlock(v, nil)
}

func (e *encoder) isConstant() bool {
	v := e.Values
	return e.V22 && e.def == nil && len(e.Rep) == 0 && len(v.Dims) == 0 && v.Bits >= 8 && v.Bits <= 8*maxInlineBytes &&
		bytes.Equal(v.Bytes(0, v.N-1), v.Bytes(1, v.N))
}

// hasBitItems reports vectors of bools, which only chunks can hold.
func hasBitItems(v *block.Block) bool { return len(v.Dims) > 0 && v.Bits == v.Items(len(v.Dims)-1) }

func isWide(v *block.Block) bool {
	if !v.Variable {
		return v.Bits >= 8*fullZipBytes && !hasBitItems(v)
	}
	for i := range v.N {
		if v.Offsets[i+1]-v.Offsets[i] > maxChunkValue {
			return true
		}
	}
	return len(v.Data) >= v.N*fullZipBytes
}

// constant makes a page of one fixed-width value, or of none.
func (e *encoder) constant(value []byte) Encoded {
	layout := &filepb.ConstantLayout{Layers: e.layers, InlineValue: bytes.Clone(value)}
	page := Encoded{Layout: &filepb.PageLayout{Layout: &filepb.PageLayout_Constant{Constant: layout}}}
	if value != nil || len(e.layers) == 1 {
		return page
	}
	pack := func(levels []uint8, top uint8) ([]byte, *filepb.Compression, uint64) {
		if !e.V22 || len(levels) == 0 {
			return codec.LevelPacker{}.Pack(levels), nil, 0
		}
		packer := codec.NewLevelPacker(levels, top, true)
		return packer.Pack(levels), packer.Description, uint64(len(levels))
	}
	page.Buffers = make([][]byte, 2)
	page.Buffers[0], layout.RepCompression, layout.NumRepValues = pack(e.Rep, e.Path.MaxRep())
	page.Buffers[1], layout.DefCompression, layout.NumDefValues = pack(e.def, e.topDef)
	return page
}

func (e *encoder) fullZip() (Encoded, error) {
	if e.IndexBits > 0 || hasBitItems(e.Values) || len(e.Values.Fields) > 0 && !e.V22 {
		return Encoded{}, fault.Unsupportedf("one row has too many empty lists, or too wide a value, for its type; use a plainer type")
	}
	values, description, err := codec.PackValues(e.Values, e.Scheme)
	if err != nil {
		return Encoded{}, err
	}
	layout := &filepb.FullZipLayout{
		BitsRep: uint32(bits.Len8(e.Path.MaxRep())), BitsDef: uint32(bits.Len8(e.topDef)),
		NumItems: uint32(e.Levels), NumVisibleItems: uint32(values.N), ValueCompression: description, Layers: e.layers,
		Width: &filepb.FullZipLayout_BitsPerValue{BitsPerValue: uint32(values.Bits)},
	}
	if values.Variable {
		layout.Width = &filepb.FullZipLayout_BitsPerOffset{BitsPerOffset: uint32(values.OffsetBits)}
	}
	page := Encoded{Layout: &filepb.PageLayout{Layout: &filepb.PageLayout_FullZip{FullZip: layout}}, Buffers: [][]byte{values.Data}}
	if values.Variable || layout.BitsRep+layout.BitsDef > 0 {
		data, starts := e.zip(values, layout)
		if page.Buffers[0] = data; values.Variable || len(e.Rep) > 0 {
			page.Buffers = append(page.Buffers, packIndex(starts))
		}
	}
	return page, nil
}

// zip interleaves levels and values, and returns where each row starts and the last ends.
func (e *encoder) zip(values *block.Block, layout *filepb.FullZipLayout) (data []byte, starts []int) {
	control, top, visible := controlSize(layout.BitsRep+layout.BitsDef), e.Path.MaxRep(), e.Path.MaxVisible()
	data = make([]byte, 0, len(values.Data)+e.Levels*(control+values.OffsetBits/8)+8)
	next := 0
	for i := range e.Levels {
		var rep, def uint8
		if top > 0 {
			rep = e.Rep[i]
		}
		if e.def != nil {
			def = e.def[i]
		}
		if rep == top {
			starts = append(starts, len(data))
		}
		data = block.AppendUint(data, uint64(rep)<<layout.BitsDef|uint64(def), control)
		if def != 0 && e.Def[i] > visible {
			continue
		}
		value := values.Value(next)
		if next++; !values.Variable {
			data = append(data, value...)
		} else if def == 0 {
			data = append(block.AppendUint(data, uint64(len(value)), values.OffsetBits/8), value...)
		}
	}
	return data, append(starts, len(data))
}

// packIndex stores offsets in the narrowest integers that hold them.
func packIndex(offsets []int) []byte {
	size := 1
	for size < 8 && offsets[len(offsets)-1]>>(8*size) > 0 {
		size *= 2
	}
	index := make([]byte, 0, len(offsets)*size+8)
	for _, offset := range offsets {
		index = block.AppendUint(index, uint64(offset), size)
	}
	return index
}
