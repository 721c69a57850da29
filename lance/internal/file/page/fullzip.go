package page

import (
	"context"
	"slices"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/file/codec"
	"github.com/pennondb/pennon/lance/internal/file/fetch"
	"github.com/pennondb/pennon/lance/internal/file/levels"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

type fullZip struct {
	Info
	levelReader
	expand  codec.Expander
	plain   bool // the page is nothing but the bytes that Arrow wants
	defBits uint32
	control int // bytes of levels before each value
	size    int // bytes of each value, or of its length
	stored  block.Shape
	index   int64 // bytes of each row offset; 0 if rows all have one size
}

// controlSize returns the bytes of a control word.
func controlSize(bits uint32) int {
	if bits > 16 {
		return 4
	}
	return int(bits+7) / 8
}

func openFullZip(info Info, layout *filepb.FullZipLayout) (_ Reader, err error) {
	p := &fullZip{Info: info, defBits: layout.GetBitsDef()}
	if p.levelReader, err = newLevelReader(info.Path, layout.GetLayers()); err != nil {
		return nil, err
	}
	if p.expand, err = codec.ValueExpander(layout.ValueCompression); err != nil {
		return nil, err
	}
	p.stored = block.Shape{Bits: int(layout.GetBitsPerValue()), Variable: layout.GetBitsPerOffset() > 0}
	bits, lists := int(layout.GetBitsPerValue()+layout.GetBitsPerOffset()), info.Path.MaxRep() > 0
	if bits == 0 || bits%8 != 0 || p.stored.Variable && bits > 64 || max(layout.BitsRep, layout.BitsDef) > 16 ||
		lists != (layout.BitsRep > 0) || len(info.Buffers) == 0 {
		return nil, fault.Corruptf("a full-zip page with %d-bit values and %d+%d-bit levels", bits, layout.BitsRep, layout.BitsDef)
	}
	p.size, p.control = bits/8, controlSize(layout.BitsRep+layout.BitsDef)
	if !lists && !p.stored.Variable {
		if info.Buffers[0].Len()/int64(p.control+p.size) != info.Rows {
			return nil, fault.Corruptf("a full-zip page of %d bytes for %d rows", info.Buffers[0].Len(), info.Rows)
		}
		p.plain = p.control == 0 && codec.IsPlain(layout.ValueCompression)
		return p, nil
	}
	if len(info.Buffers) == 2 {
		p.index = info.Buffers[1].Len() / (info.Rows + 1)
	}
	if p.index < 1 || p.index > 8 || p.index*(info.Rows+1) != info.Buffers[1].Len() {
		return nil, fault.Corruptf("a full-zip page lacks an index of its %d rows", info.Rows)
	}
	return p, nil
}

// locate returns where each range of rows lies.
func (p *fullZip) locate(ctx context.Context, rows []fetch.Range) ([]fetch.Range, error) {
	places, data := make([]fetch.Range, len(rows)), p.Buffers[0]
	if p.index == 0 {
		stride := int64(p.control + p.size)
		for i, r := range rows {
			places[i] = fetch.Range{Start: data.Start + r.Start*stride, End: data.Start + r.End*stride}
		}
		return places, nil
	}
	for i, r := range rows {
		places[i] = fetch.Range{Start: p.Buffers[1].Start + r.Start*p.index, End: p.Buffers[1].Start + (r.End+1)*p.index}
	}
	entries, err := p.File.Read(ctx, places)
	if err != nil {
		return nil, err
	}
	var previous uint64
	for i, entry := range entries {
		start, end := block.Uint(entry[:p.index]), block.Uint(entry[int64(len(entry))-p.index:])
		if start < previous || start > end || end > uint64(data.Len()) {
			return nil, fault.Corruptf("the index of a full-zip page points outside it")
		}
		places[i], previous = fetch.Range{Start: data.Start + int64(start), End: data.Start + int64(end)}, end
	}
	return places, nil
}

func (p *fullZip) Fetch(ctx context.Context, rows []fetch.Range) (Fetched, error) {
	places, err := p.locate(ctx, rows)
	if err != nil {
		return Fetched{}, err
	}
	data, err := p.File.Read(ctx, places)
	fetched := Fetched{Bytes: int(fetch.Total(places)), Decode: func(dst *levels.Column) error {
		for i, r := range rows {
			if err := p.decode(dst, data[i], int(r.Len())); err != nil {
				return err
			}
		}
		return nil
	}}
	if p.plain && len(rows) == 1 {
		fetched.Adopt = func(dst *levels.Column) error {
			if dst.Values.Check(p.stored) != nil {
				return fetched.Decode(dst)
			}
			dst.Levels, dst.Values.N, dst.Values.Data = int(rows[0].Len()), int(rows[0].Len()), slices.Clip(data[0])
			return nil
		}
	}
	return fetched, err
}

func (p *fullZip) decode(dst *levels.Column, data []byte, rows int) error {
	if p.control == 0 && !p.stored.Variable {
		dst.AppendRun(0, rows)
		return p.expand(dst.Values, &block.Block{Shape: p.stored, N: rows, Data: data}, 0, rows)
	}
	one := &block.Block{Shape: p.stored, N: 1, Offsets: make([]int64, 2)}
	top, visible := p.Path.MaxRep(), p.Path.MaxVisible()
	for first := true; len(data) > 0; first = false {
		if len(data) < p.control {
			return errCutShort
		}
		word := block.Uint(data[:p.control])
		rep, def := word>>p.defBits, word&(1<<p.defBits-1)
		if rep > uint64(top) || def >= uint64(len(p.def)) || first && rep != uint64(top) {
			return fault.Corruptf("a full-zip value has levels %d and %d", rep, def)
		}
		if rep == uint64(top) {
			rows--
		}
		if top > 0 {
			dst.Rep = append(block.Grow(dst.Rep, 1), uint8(rep))
		}
		dst.AppendDef(p.def[def])
		var err error
		if data = data[p.control:]; p.def[def] <= visible {
			if data, err = p.decodeValue(dst.Values, one, data, def != 0); err != nil {
				return err
			}
		}
	}
	if rows != 0 {
		return fault.Corruptf("the rows of a full-zip page do not match its index")
	}
	return nil
}

var errCutShort = fault.Corruptf("a full-zip value is cut short")

// decodeValue appends the value that starts data, with one as scratch.
func (p *fullZip) decodeValue(dst, one *block.Block, data []byte, null bool) (rest []byte, err error) {
	if null && p.stored.Variable {
		if dst.Variable {
			dst.EndValue()
		} else if err = dst.Afford(1, 0); err == nil {
			dst.AppendZeros(1)
		}
		return data, err
	}
	if len(data) < p.size {
		return nil, errCutShort
	}
	one.Data, rest = data[:p.size], data[p.size:]
	if p.stored.Variable {
		length := block.Uint(one.Data)
		if length > uint64(len(rest)) {
			return nil, errCutShort
		}
		one.Data, one.Offsets[1], rest = rest, int64(length), rest[length:]
	}
	return rest, p.expand(dst, one, 0, 1)
}
