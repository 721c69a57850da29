package codec

import (
	"encoding/binary"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/file/bitpack"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// Unpacker undoes the compressions that work on many values at once. It reuses
// its memory: a result lasts until the next call, and may alias the input.
type Unpacker struct {
	out      block.Block
	scratch  []byte
	inflated []byte
	offsets  []int64
}

// Chunk decodes the n values of a mini-block chunk. Compressions that work on
// single values stay in place, for the Expander of c to undo.
func (u *Unpacker) Chunk(c *filepb.Compression, buffers [][]byte, n int) (*block.Block, error) {
	if len(buffers) == 0 || n > maxChunkValues {
		return nil, fault.Corruptf("a chunk of %d values in %d buffers", n, len(buffers))
	}
	return u.values(c, buffers, n)
}

func (u *Unpacker) values(c *filepb.Compression, buffers [][]byte, n int) (*block.Block, error) {
	switch kind := c.GetKind().(type) {
	case *filepb.Compression_Flat:
		return u.flat(c, buffers[0], n)
	case *filepb.Compression_Variable:
		size, err := offsetBytes(kind.Variable)
		if err != nil {
			return nil, err
		}
		return u.variable(buffers[0], buffers[0], size, n)
	case *filepb.Compression_InlineBitpacking:
		return u.inline(kind.InlineBitpacking, buffers[0], n)
	case *filepb.Compression_OutOfLineBitpacking:
		return u.outOfLine(kind.OutOfLineBitpacking, buffers[0], n)
	case *filepb.Compression_Rle:
		if len(buffers) != 2 {
			return nil, fault.Corruptf("run-length encoding in %d buffers", len(buffers))
		}
		return u.runs(kind.Rle, buffers[0], buffers[1], n)
	case *filepb.Compression_ByteStreamSplit:
		return u.streams(kind.ByteStreamSplit, buffers[0], n)
	case *filepb.Compression_FixedSizeList:
		return u.vectors(c, buffers, n)
	case *filepb.Compression_Fsst:
		return u.values(kind.Fsst.GetValues(), buffers, n)
	case *filepb.Compression_PackedStruct:
		return u.flat(kind.PackedStruct.GetValues(), buffers[0], n)
	case *filepb.Compression_General:
		if err := u.inflate(kind.General, buffers[0]); err != nil {
			return nil, err
		}
		return u.values(kind.General.Values, append([][]byte{u.inflated}, buffers[1:]...), n)
	}
	return nil, Refuse("mini-block compression", c)
}

// Buffer decodes n values that have a buffer to themselves.
func (u *Unpacker) Buffer(c *filepb.Compression, data []byte, n int) (*block.Block, error) {
	levelRuns := c.GetRle().GetValues().GetFlat().GetBitsPerValue() == 16
	if n < 0 || n > maxValues || n > max(maxChunkValues, bitpack.Values*len(data)) && !levelRuns && c.GetGeneral() == nil {
		return nil, fault.Corruptf("%d values in a buffer of %d bytes", n, len(data))
	}
	switch kind := c.GetKind().(type) {
	case *filepb.Compression_Flat, *filepb.Compression_InlineBitpacking, *filepb.Compression_OutOfLineBitpacking,
		*filepb.Compression_FixedSizeList:
		return u.values(c, [][]byte{data}, n)
	case *filepb.Compression_Variable:
		// Two integers lead: the width of the offsets and where the bytes start.
		size, err := offsetBytes(kind.Variable)
		if err != nil {
			return nil, err
		}
		if len(data) < 2*size || block.Uint(data[:size]) != uint64(8*size) || block.Uint(data[size:2*size]) > uint64(len(data)) {
			return nil, errShort("header")
		}
		return u.variable(data[2*size:], data[block.Uint(data[size:2*size]):], size, n)
	case *filepb.Compression_Rle:
		if len(data) < 8 || block.Uint(data[:8]) > uint64(len(data)-8) {
			return nil, errShort("runs")
		}
		end := 8 + block.Uint(data[:8])
		return u.runs(kind.Rle, data[8:end], data[end:], n)
	case *filepb.Compression_General:
		if err := u.inflate(kind.General, data); err != nil {
			return nil, err
		}
		return u.Buffer(kind.General.Values, u.inflated, n)
	}
	return nil, Refuse("buffer compression", c)
}

func (u *Unpacker) inflate(g *filepb.General, data []byte) (err error) {
	if g.GetValues().GetGeneral() != nil || g.GetValues().GetFsst().GetValues().GetGeneral() != nil {
		return Unsupported("general compression applied twice")
	}
	u.inflated, err = Decompress(u.inflated[:0], data, g.GetCompression().GetScheme())
	return err
}

func (u *Unpacker) fixed(bits int, data []byte, n int) (*block.Block, error) {
	size := (n*bits + 7) / 8
	if len(data) < size {
		return nil, errShort("values")
	}
	u.out = block.Block{Shape: block.Shape{Bits: bits}, N: n, Data: data[:size]}
	return &u.out, nil
}

func (u *Unpacker) flat(c *filepb.Compression, data []byte, n int) (*block.Block, error) {
	bits, err := flatBits(c)
	if err != nil {
		return nil, err
	}
	return u.fixed(bits, data, n)
}

func (u *Unpacker) variable(offsets, data []byte, size, n int) (*block.Block, error) {
	if len(offsets) < (n+1)*size {
		return nil, errShort("offsets")
	}
	u.offsets = block.Extend(u.offsets[:0], n+1)
	var previous uint64
	for i := range u.offsets {
		var offset uint64
		if size == 4 {
			offset = uint64(binary.LittleEndian.Uint32(offsets[4*i:]))
		} else {
			offset = block.Uint(offsets[i*size : (i+1)*size])
		}
		if offset < previous {
			return nil, fault.Corruptf("offsets run backwards")
		}
		u.offsets[i], previous = int64(offset), offset
	}
	if previous > uint64(len(data)) {
		return nil, errShort("bytes")
	}
	u.out = block.Block{Shape: block.Shape{Variable: true}, N: n, Data: data, Offsets: u.offsets}
	return &u.out, nil
}

func (u *Unpacker) unpack(packed []byte, bits, width int) {
	at := len(u.scratch)
	u.scratch = block.Extend(u.scratch, bitpack.Size(bits))
	bitpack.Unpack(u.scratch[at:], packed, bits, width)
}

func (u *Unpacker) inline(c *filepb.InlineBitpacking, data []byte, n int) (*block.Block, error) {
	size, err := intBytes(c.GetBitsPerValue())
	if err != nil {
		return nil, err
	}
	if c.Compression != nil {
		return nil, Unsupported("buffer compression inside inline_bitpacking")
	}
	u.scratch = u.scratch[:0]
	for done := 0; done < n; done += bitpack.Values {
		if len(data) < size {
			return nil, errShort("bit width")
		}
		width := block.Uint(data[:size])
		if data = data[size:]; width > uint64(8*size) || len(data) < bitpack.Size(int(width)) {
			return nil, errShort("packed values")
		}
		u.unpack(data, 8*size, int(width))
		data = data[bitpack.Size(int(width)):]
	}
	return u.fixed(8*size, u.scratch, n)
}

func (u *Unpacker) outOfLine(c *filepb.OutOfLineBitpacking, data []byte, n int) (*block.Block, error) {
	size, err := intBytes(c.GetBitsPerValue())
	if err != nil {
		return nil, err
	}
	width, err := flatBits(c.Packed)
	if err != nil {
		return nil, err
	}
	blocks, tail, packed := n/bitpack.Values, n%bitpack.Values, bitpack.Size(width)
	// Only the length tells whether a short last block was worth packing.
	if tail > 0 && len(data) != blocks*packed+tail*size {
		blocks, tail = blocks+1, 0
	}
	if width > 8*size || len(data) != blocks*packed+tail*size {
		return nil, errShort("packed values")
	}
	u.scratch = u.scratch[:0]
	for i := range blocks {
		u.unpack(data[i*packed:], 8*size, width)
	}
	u.scratch = append(u.scratch, data[blocks*packed:]...)
	return u.fixed(8*size, u.scratch, n)
}

func (u *Unpacker) runs(c *filepb.Rle, values, lengths []byte, n int) (*block.Block, error) {
	size, err := flatIntBytes(c.GetValues())
	if err != nil {
		return nil, err
	}
	lengthSize, err := flatIntBytes(c.RunLengths)
	if err != nil {
		return nil, err
	}
	if len(values)/size != len(lengths)/lengthSize {
		return nil, fault.Corruptf("runs and their lengths differ in number")
	}
	length := func(run, done int) int {
		return int(min(block.Uint(lengths[run*lengthSize:(run+1)*lengthSize]), uint64(n-done)))
	}
	total := 0
	for i := range len(values) / size {
		total += length(i, total)
	}
	if total < n {
		return nil, errShort("runs")
	}
	u.scratch = block.Extend(u.scratch[:0], n*size)
	for i, done := 0, 0; done < n; i++ {
		run := u.scratch[done*size:][:length(i, done)*size]
		copy(run, values[i*size:(i+1)*size])
		block.Repeat(run, size)
		done += len(run) / size
	}
	return u.fixed(8*size, u.scratch, n)
}

func (u *Unpacker) streams(c *filepb.ByteStreamSplit, data []byte, n int) (*block.Block, error) {
	size, err := flatIntBytes(c.GetValues())
	if err != nil {
		return nil, err
	}
	if len(data) != n*size {
		return nil, errShort("byte streams")
	}
	u.scratch = block.Extend(u.scratch[:0], n*size)
	transpose(u.scratch, data, size, n)
	return u.fixed(8*size, u.scratch, n)
}

// transpose writes a matrix of bytes column by column.
func transpose(dst, src []byte, rows, columns int) {
	for r := range rows {
		for c, b := range src[r*columns : (r+1)*columns] {
			dst[c*rows+r] = b
		}
	}
}

func (u *Unpacker) vectors(c *filepb.Compression, buffers [][]byte, n int) (*block.Block, error) {
	v, err := parseVector(c)
	if err != nil {
		return nil, err
	}
	masks := make([][]byte, len(v.Dims))
	for depth := range masks {
		if !v.masked[depth] {
			continue
		}
		if len(buffers) < 2 || len(buffers[0]) < (n*v.Items(depth)+7)/8 {
			return nil, errShort("item validity")
		}
		masks[depth], buffers = buffers[0], buffers[1:]
	}
	out, err := u.fixed(v.Bits, buffers[0], n)
	if err == nil {
		out.Dims, out.Masks = v.Dims, masks
	}
	return out, err
}

// vector is a flattened description of nested fixed-size lists.
type vector struct {
	block.Shape
	masked  []bool // which depths store the validity of their items
	allNull bool   // the items are null and take no room
}

func parseVector(c *filepb.Compression) (v vector, err error) {
	const maxItems = 1 << 31
	items := uint64(1)
	for list := c.GetFixedSizeList(); list != nil; list = c.GetFixedSizeList() {
		if list.ItemsPerValue == 0 || list.ItemsPerValue > maxItems/items {
			return v, fault.Corruptf("vectors of %d items", list.ItemsPerValue)
		}
		items *= list.ItemsPerValue
		v.Dims, v.masked, c = append(v.Dims, int(list.ItemsPerValue)), append(v.masked, list.HasValidity), list.Values
	}
	if constant := c.GetConstant(); constant != nil && constant.Value == nil && v.masked[len(v.masked)-1] {
		v.allNull = true
		return v, nil
	}
	bits, err := flatBits(c)
	if v.Bits = bits * int(items); err == nil && v.Bits >= 1<<32 {
		err = fault.Corruptf("vectors of %d bits", v.Bits)
	}
	return v, err
}
