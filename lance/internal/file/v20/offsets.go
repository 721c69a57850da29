package v20

import (
	"context"
	"encoding/binary"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/file/codec"
	"github.com/pennondb/pennon/lance/internal/file/fetch"
	"github.com/pennondb/pennon/lance/internal/file/page"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// Extents says how some strings or lists cut up their bytes or items.
type Extents struct {
	Offsets []int64 // into the items that follow, laid end to end
	Nulls   []uint8 // 1 for each null
	Items   []fetch.Range
}

// ExtentReader reads the Extents of ascending ranges of rows.
type ExtentReader func(ctx context.Context, rows []fetch.Range) (Extents, error)

// OpenList prepares a page of a list column. Its items count from the start of the page.
func OpenList(ctx context.Context, info page.Info, e *filepb.ArrayEncoding_List) (ExtentReader, error) {
	return builder{Info: info}.extents(ctx, e.Offsets, e.NullAdjustment)
}

// extents reads where each value ends. The end of a null is raised by adjustment.
func (b builder) extents(ctx context.Context, e *filepb.ArrayEncoding, adjustment uint64) (ExtentReader, error) {
	if adjustment == 0 || adjustment > 1<<62 {
		return nil, fault.Corruptf("a null adjustment of %d", adjustment)
	}
	ends, err := b.build(ctx, e, block.Shape{Bits: 64})
	return func(ctx context.Context, rows []fetch.Range) (Extents, error) {
		widened := make([]fetch.Range, len(rows))
		for i, r := range rows {
			widened[i] = fetch.Range{Start: max(r.Start-1, 0), End: r.End}
		}
		stored, err := ends(ctx, widened)
		if err != nil {
			return Extents{}, err
		}
		return cut(stored.Data, rows, adjustment)
	}, err
}

// cut works through the stored ends of rows, each range led by the end before it.
func cut(stored []byte, rows []fetch.Range, adjustment uint64) (Extents, error) {
	n := fetch.Total(rows)
	out := Extents{Offsets: make([]int64, n+1), Nulls: make([]uint8, n)}
	var row int
	var previous uint64
	for _, r := range rows {
		start := previous
		if r.Start > 0 {
			start, stored = binary.LittleEndian.Uint64(stored)%adjustment, stored[8:]
		}
		if start < previous {
			return Extents{}, errBackwards
		}
		previous = start
		for range r.Len() {
			end := binary.LittleEndian.Uint64(stored)
			if end >= adjustment {
				end, out.Nulls[row] = end%adjustment, 1
			}
			if end < previous {
				return Extents{}, errBackwards
			}
			out.Offsets[row+1] = out.Offsets[row] + int64(end-previous)
			row, previous, stored = row+1, end, stored[8:]
		}
		if start < previous {
			out.Items = fetch.Extend(out.Items, fetch.Range{Start: int64(start), End: int64(previous)})
		}
	}
	return out, nil
}

var errBackwards = fault.Corruptf("offsets run backwards")

func (b builder) binary(ctx context.Context, e *filepb.ArrayEncoding_Binary, shape block.Shape) (node, error) {
	if !shape.Variable {
		return nil, mismatch("binary", shape)
	}
	extents, err := b.extents(ctx, e.GetOffsets(), e.GetNullAdjustment())
	if err != nil {
		return nil, err
	}
	bytes, err := b.build(ctx, e.Bytes, block.Shape{Bits: 8})
	return func(ctx context.Context, rows []fetch.Range) (values, error) {
		cuts, err := extents(ctx, rows)
		if err != nil {
			return values{}, err
		}
		data, err := bytes(ctx, cuts.Items)
		if err != nil {
			return values{}, err
		}
		return values{&block.Block{Shape: shape, N: len(cuts.Nulls), Data: data.Data, Offsets: cuts.Offsets}, cuts.Nulls}, nil
	}, err
}

// evenBinary reads strings that happen to have one length.
func (b builder) evenBinary(ctx context.Context, e *filepb.ArrayEncoding_FixedSizeBinary, shape block.Shape) (node, error) {
	width := int64(e.GetByteWidth())
	if !shape.Variable || width == 0 {
		return nil, mismatch("fixed_size_binary", shape)
	}
	inner, err := b.build(ctx, e.Bytes, block.Shape{Bits: int(8 * width)})
	return func(ctx context.Context, rows []fetch.Range) (values, error) {
		out, err := inner(ctx, rows)
		if err != nil {
			return values{}, err
		}
		out.Shape, out.Offsets = shape, make([]int64, out.N+1)
		for i := range out.Offsets {
			out.Offsets[i] = int64(i) * width
		}
		return out, nil
	}, err
}

func (b builder) fsst(ctx context.Context, e *filepb.ArrayEncoding_Fsst, shape block.Shape) (node, error) {
	expand, err := codec.FSSTExpander(e.GetSymbolTable())
	if err != nil {
		return nil, err
	}
	inner, err := b.build(ctx, e.Binary, shape)
	return expanded(inner, expand, shape), err
}
