package file

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/field"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/file/codec"
	"github.com/pennondb/pennon/lance/internal/file/fetch"
	"github.com/pennondb/pennon/lance/internal/file/levels"
	"github.com/pennondb/pennon/lance/internal/file/page"
	"github.com/pennondb/pennon/lance/internal/file/v20"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// readV20 reads a field of format 2.0, where the rows of a list's child are its items.
func (r *Reader) readV20(ctx context.Context, n *field.Node, rows []Range) (arrow.ArrayData, error) {
	switch t := n.Arrow.Type; {
	case t.ID() == arrow.STRUCT && !field.IsPacked(n.Field):
		members := make([]arrow.ArrayData, len(n.Children))
		err := r.file.Each(ctx, len(members), func(ctx context.Context, i int) (err error) {
			members[i], err = r.readV20(ctx, n.Children[i], rows)
			return err
		})
		if err != nil {
			return nil, err
		}
		return block.NewData(t, int(fetch.Total(rows)), nil, nil, members...), nil
	case isLeaf(n):
		return r.readLeafV20(ctx, n, rows)
	case t.ID() == arrow.LIST || t.ID() == arrow.LARGE_LIST:
		return r.readListV20(ctx, n, rows)
	}
	return nil, codec.Unsupported("type " + n.LogicalType + " in format 2.0")
}

func (r *Reader) readLeafV20(ctx context.Context, n *field.Node, rows []Range) (arrow.ArrayData, error) {
	shape, err := block.ShapeOf(n.Arrow.Type)
	if err != nil {
		return nil, err
	}
	c, err := r.columns[n].read(ctx, func(ctx context.Context, p *storedPage, info page.Info) (page.Reader, error) {
		encoding := new(filepb.ArrayEncoding)
		if err := p.describe(arrayEncodingURL, encoding); err != nil {
			return nil, err
		}
		if field.IsBlob(n.Field) && encoding.GetPackedStruct() != nil {
			places, err := v20.Open(ctx, info, encoding, page.BlobPlaces, false)
			return page.BlobsV20(info.File, places), err
		}
		return v20.Open(ctx, info, encoding, shape, n.Arrow.Type.ID() == arrow.DICTIONARY)
	}, levels.Path{{}}, shape, rows)
	if err != nil {
		return nil, err
	}
	return c.Values.ToArrow(n.Arrow.Type, c.Slots(0).Validity)
}

func (r *Reader) readListV20(ctx context.Context, n *field.Node, rows []Range) (arrow.ArrayData, error) {
	parts, err := r.readExtents(ctx, r.columns[n], rows)
	if err != nil {
		return nil, err
	}
	all := v20.Extents{Offsets: []int64{0}}
	for _, part := range parts {
		base := all.Offsets[len(all.Nulls)]
		for _, offset := range part.Offsets[1:] {
			all.Offsets = append(block.Grow(all.Offsets, 1), base+offset)
		}
		all.Nulls = append(all.Nulls, part.Nulls...)
		for _, items := range part.Items {
			all.Items = fetch.Extend(all.Items, items)
		}
	}
	offsets, err := block.OffsetBuffer(n.Arrow.Type, all.Offsets)
	if err != nil {
		return nil, err
	}
	items, err := r.readV20(ctx, n.Children[0], all.Items)
	if err != nil {
		return nil, err
	}
	return block.NewData(n.Arrow.Type, len(all.Nulls), levels.Below(all.Nulls, 1), [][]byte{offsets}, items), nil
}

// listPage places the items of one page of lists in the column below.
type listPage struct {
	encoding  *filepb.ArrayEncoding_List
	firstItem int64
}

func (c *column) listPages() (map[*storedPage]listPage, error) {
	pages, err := c.pages()
	if err != nil {
		return nil, err
	}
	lists := make(map[*storedPage]listPage, len(pages))
	var items int64
	for _, p := range pages {
		var encoding filepb.ArrayEncoding
		if err := p.describe(arrayEncodingURL, &encoding); err != nil {
			return nil, err
		}
		list := encoding.GetList()
		if list == nil || list.NumItems > uint64(maxRows-items) {
			return nil, fault.Corruptf("a page of a list column is malformed")
		}
		lists[p], items = listPage{list, items}, items+int64(list.NumItems)
	}
	return lists, nil
}

// readExtents returns the lists of each page that rows touch.
func (r *Reader) readExtents(ctx context.Context, c *column, rows []Range) ([]v20.Extents, error) {
	lists, err := c.lists()
	if err != nil {
		return nil, err
	}
	visits, err := c.visits(rows)
	if err != nil {
		return nil, err
	}
	parts := make([]v20.Extents, len(visits))
	return parts, r.file.Each(ctx, len(visits), func(ctx context.Context, i int) error {
		list := lists[visits[i].storedPage]
		read, err := v20.OpenList(ctx, page.Info{File: r.file, Buffers: visits[i].buffers}, list.encoding)
		if err != nil {
			return err
		}
		if parts[i], err = read(ctx, visits[i].wanted); err != nil {
			return err
		}
		for j, items := range parts[i].Items {
			if items.End > int64(list.encoding.NumItems) {
				return fault.Corruptf("a list runs past the items of its page")
			}
			parts[i].Items[j] = Range{Start: list.firstItem + items.Start, End: list.firstItem + items.End}
		}
		return nil
	})
}
