package file

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/field"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/file/fetch"
	"github.com/pennondb/pennon/lance/internal/file/levels"
	"github.com/pennondb/pennon/lance/internal/file/page"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// readNested reads a field of format 2.1 or later, where each leaf carries the
// nulls and lists of everything above it.
func (r *Reader) readNested(ctx context.Context, root *field.Node, rows []Range) (arrow.ArrayData, error) {
	all := leaves(root)
	columns := make([]*levels.Column, len(all))
	err := r.file.Each(ctx, len(all), func(ctx context.Context, i int) (err error) {
		columns[i], err = r.readLeaf(ctx, all[i], rows)
		return err
	})
	if err != nil {
		return nil, err
	}
	return (&assembler{columns}).build(root, 0, int(fetch.Total(rows)))
}

func openLayout(ctx context.Context, p *storedPage, info page.Info) (page.Reader, error) {
	layout := new(filepb.PageLayout)
	if err := p.describe(pageLayoutURL, layout); err != nil {
		return nil, err
	}
	return page.Open(ctx, info, layout)
}

func (r *Reader) readLeaf(ctx context.Context, l leaf, rows []Range) (*levels.Column, error) {
	if err := l.check(); err != nil {
		return nil, err
	}
	if scale := l.path.Scale(); scale > 1 {
		scaled := make([]Range, len(rows))
		for i, row := range rows {
			scaled[i] = Range{Start: row.Start * scale, End: row.End * scale}
		}
		rows = scaled
	}
	if field.IsBlobV2(l.Field) {
		c, err := r.columns[l.Node].read(ctx, openLayout, l.path, descriptorShape, rows)
		if err == nil {
			c.Values, err = r.loadBlobs(ctx, c)
		}
		return c, err
	}
	shape, err := block.ShapeOf(l.Arrow.Type)
	if err != nil {
		return nil, err
	}
	return r.columns[l.Node].read(ctx, openLayout, l.path, shape, rows)
}

// assembler builds arrays from the columns of their leaves, using them up in order.
type assembler struct{ columns []*levels.Column }

// build makes the array of n, which lies depth steps down and must have length slots.
func (a *assembler) build(n *field.Node, depth, length int) (arrow.ArrayData, error) {
	first := a.columns[0]
	index := len(first.Path) - 1 - depth
	slots, layer, t := first.Slots(index), first.Path[index], n.Arrow.Type
	if slots.N != length || index == 0 && first.Values.N != length {
		return nil, fault.Corruptf("%q has %d values where its parent has %d", n.Name, slots.N, length)
	}
	if index == 0 {
		a.columns = a.columns[1:]
		if isEmptyStruct(t) && len(first.Path) == 1 {
			slots.Validity = nil // the SDK stores it as a page of nulls
		}
		return first.Values.ToArrow(t, slots.Validity)
	}
	var buffers [][]byte
	childLength := length * max(layer.Size, 1)
	if layer.List {
		offsets, err := block.OffsetBuffer(t, slots.Offsets)
		if err != nil {
			return nil, err
		}
		buffers, childLength = [][]byte{offsets}, int(slots.Offsets[length])
	}
	children := make([]arrow.ArrayData, len(n.Children))
	for i, child := range n.Children {
		var err error
		if children[i], err = a.build(child, depth+1, childLength); err != nil {
			return nil, err
		}
	}
	if t.ID() == arrow.MAP && (children[0].NullN() > 0 || children[0].Children()[0].NullN() > 0) {
		return nil, fault.Corruptf("a map has a null key")
	}
	return block.NewData(t, length, slots.Validity, buffers, children...), nil
}

func isEmptyStruct(t arrow.DataType) bool {
	s, ok := t.(*arrow.StructType)
	return ok && s.NumFields() == 0
}
