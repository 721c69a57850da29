// Package v20 reads the pages of format 2.0. There each page is a tree of array
// encodings over its buffers, and lists and structs have columns of their own.
package v20

import (
	"context"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/file/codec"
	"github.com/pennondb/pennon/lance/internal/file/fetch"
	"github.com/pennondb/pennon/lance/internal/file/levels"
	"github.com/pennondb/pennon/lance/internal/file/page"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// values is what a node of the tree decodes to.
type values struct {
	*block.Block
	nulls []uint8 // 1 for each null; empty if there are none
}

// A node decodes ascending ranges of its values.
type node func(ctx context.Context, rows []fetch.Range) (values, error)

type reader struct{ root node }

// Open prepares a page whose values have the given shape.
func Open(ctx context.Context, info page.Info, encoding *filepb.ArrayEncoding, shape block.Shape, dictionary bool) (page.Reader, error) {
	root, err := builder{Info: info, dictionary: dictionary}.build(ctx, encoding, shape)
	return reader{root}, err
}

func (r reader) Fetch(ctx context.Context, rows []fetch.Range) (page.Fetched, error) {
	v, err := r.root(ctx, rows)
	if err != nil {
		return page.Fetched{}, err
	}
	return page.Fetched{
		Bytes: v.Size(),
		Decode: func(dst *levels.Column) error {
			dst.AppendLevels(nil, v.nulls, 0, v.N)
			dst.Values.Append(v.Block, 0, v.N)
			return nil
		},
		Adopt: func(dst *levels.Column) error {
			dst.Levels, dst.Def, dst.Values = v.N, v.nulls, v.Block
			return nil
		},
	}, nil
}

// builder checks each encoding against the shape that it must produce.
type builder struct {
	page.Info
	dictionary bool // the field itself is a dictionary
}

func (b builder) build(ctx context.Context, e *filepb.ArrayEncoding, shape block.Shape) (node, error) {
	switch kind := e.GetKind().(type) {
	case *filepb.ArrayEncoding_Flat_:
		return b.flat(kind.Flat, shape)
	case *filepb.ArrayEncoding_Nullable_:
		return b.nullable(ctx, kind.Nullable, shape)
	case *filepb.ArrayEncoding_FixedSizeList_:
		return b.vectors(ctx, kind.FixedSizeList, shape)
	case *filepb.ArrayEncoding_Binary_:
		return b.binary(ctx, kind.Binary, shape)
	case *filepb.ArrayEncoding_FixedSizeBinary_:
		return b.evenBinary(ctx, kind.FixedSizeBinary, shape)
	case *filepb.ArrayEncoding_Fsst_:
		return b.fsst(ctx, kind.Fsst, shape)
	case *filepb.ArrayEncoding_Dictionary_:
		return b.lookUp(ctx, kind.Dictionary, shape)
	case *filepb.ArrayEncoding_PackedStruct_:
		return b.packed(kind.PackedStruct, shape)
	}
	return nil, codec.Refuse("format 2.0 encoding", e)
}

func mismatch(encoding string, shape block.Shape) error {
	return fault.Corruptf("a page has the encoding %s where the schema has %+v", encoding, shape)
}

// scale turns ranges of rows into ranges of their items.
func scale(rows []fetch.Range, by int) []fetch.Range {
	items := make([]fetch.Range, len(rows))
	for i, r := range rows {
		items[i] = fetch.Range{Start: r.Start * int64(by), End: r.End * int64(by)}
	}
	return items
}

// checkScale refuses rows whose items could not be counted.
func checkScale(rows []fetch.Range, by int) error {
	if len(rows) > 0 && rows[len(rows)-1].End > 1<<62/int64(max(by, 1)) {
		return fault.Corruptf("a page is too short for its rows")
	}
	return nil
}

func (b builder) nullable(ctx context.Context, e *filepb.ArrayEncoding_Nullable, shape block.Shape) (node, error) {
	switch {
	case e.GetNever() != nil:
		return b.build(ctx, e.GetNever().Values, shape)
	case e.GetAlways() != nil:
		return func(_ context.Context, rows []fetch.Range) (values, error) {
			out, n := block.New(shape), fetch.Total(rows)
			if err := out.Afford(n, 0); err != nil {
				return values{}, err
			}
			out.AppendZeros(int(n))
			nulls := make([]uint8, n)
			block.Fill(nulls, 1)
			return values{out, nulls}, nil
		}, nil
	case e.GetSometimes() == nil:
		return nil, codec.Refuse("nullability", e)
	}
	validity, err := b.build(ctx, e.GetSometimes().Validity, block.Shape{Bits: 1})
	if err != nil {
		return nil, err
	}
	inner, err := b.build(ctx, e.GetSometimes().Values, shape)
	return func(ctx context.Context, rows []fetch.Range) (values, error) {
		valid, err := validity(ctx, rows)
		if err != nil {
			return values{}, err
		}
		out, err := inner(ctx, rows)
		out.nulls = make([]uint8, valid.N)
		for i := range out.nulls {
			out.nulls[i] = ^valid.Data[i/8] >> (i % 8) & 1
		}
		return out, err
	}, err
}

func (b builder) vectors(ctx context.Context, e *filepb.ArrayEncoding_FixedSizeList, shape block.Shape) (node, error) {
	if len(shape.Dims) == 0 || shape.Dims[0] != int(e.GetDimension()) {
		return nil, mismatch("fixed_size_list", shape)
	}
	dim := shape.Dims[0]
	items, err := b.build(ctx, e.Items, block.Shape{Bits: shape.Bits / dim, Dims: shape.Dims[1:]})
	return func(ctx context.Context, rows []fetch.Range) (values, error) {
		if err := checkScale(rows, dim); err != nil {
			return values{}, err
		}
		v, err := items(ctx, scale(rows, dim))
		if err != nil {
			return values{}, err
		}
		masks := append([][]byte{levels.Below(v.nulls, 1)}, v.Masks...)
		return values{Block: &block.Block{Shape: shape, N: v.N / dim, Data: v.Data, Masks: masks}}, nil
	}, err
}

// lookUp reads a dictionary. Unless the field is one itself, index 0 stands for null.
func (b builder) lookUp(ctx context.Context, e *filepb.ArrayEncoding_Dictionary, shape block.Shape) (node, error) {
	bits := flatBits(e.GetIndices())
	inner := builder{Info: b.Info}
	indices, err := inner.build(ctx, e.GetIndices(), block.Shape{Bits: int(min(bits, 64))})
	if err != nil {
		return nil, err
	}
	readItems, err := inner.build(ctx, e.Items, shape)
	if err != nil {
		return nil, err
	}
	stored, err := readItems(ctx, []fetch.Range{{End: int64(e.NumItems)}})
	if err != nil {
		return nil, err
	}
	items := levels.NewColumn(levels.Path{{}}, shape)
	if !b.dictionary {
		items.AppendRun(1, 1)
		items.Values.AppendZeros(1)
	}
	items.AppendLevels(nil, stored.nulls, 0, stored.N)
	items.Values.Append(stored.Block, 0, stored.N)
	return func(ctx context.Context, rows []fetch.Range) (values, error) {
		picks, err := indices(ctx, rows)
		if err != nil {
			return values{}, err
		}
		out := values{Block: block.New(shape)}
		if err := out.Gather(items.Values, picks.Block, 0, picks.N); err != nil || len(items.Def) == 0 {
			return out, err
		}
		out.nulls = make([]uint8, picks.N)
		for i := range out.nulls {
			out.nulls[i] = items.Def[block.Uint(picks.Value(i))]
		}
		return out, nil
	}, nil
}

// flatBits returns the width of a plain value or vector without nulls, or else 0.
func flatBits(e *filepb.ArrayEncoding) uint64 {
	if never := e.GetNullable().GetNever(); never != nil {
		return flatBits(never.Values)
	}
	if list := e.GetFixedSizeList(); list != nil {
		return uint64(list.Dimension) * flatBits(list.Items)
	}
	return e.GetFlat().GetBitsPerValue()
}

func (b builder) packed(e *filepb.ArrayEncoding_PackedStruct, shape block.Shape) (node, error) {
	widths, row := make([]uint64, len(e.GetFields())), 0
	for i, member := range e.GetFields() {
		if widths[i] = flatBits(member); widths[i] == 0 {
			return nil, codec.Unsupported("nulls in a packed struct of format 2.0")
		}
		row += int(widths[i])
	}
	expand, err := codec.PackedExpander(widths)
	if err != nil {
		return nil, err
	}
	zipped, err := b.flat(&filepb.ArrayEncoding_Flat{BitsPerValue: uint64(row), Buffer: e.GetBuffer()}, block.Shape{Bits: row})
	return expanded(zipped, expand, shape), err
}

// expanded passes the values of a node through an Expander.
func expanded(inner node, expand codec.Expander, shape block.Shape) node {
	return func(ctx context.Context, rows []fetch.Range) (values, error) {
		stored, err := inner(ctx, rows)
		if err != nil {
			return values{}, err
		}
		out := values{block.New(shape), stored.nulls}
		return out, expand(out.Block, stored.Block, 0, stored.N)
	}
}
