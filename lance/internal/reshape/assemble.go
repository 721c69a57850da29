package reshape

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/field"
)

// Part is what one file holds of a field.
type Part struct {
	Values  arrow.Array
	Matches Matches
}

// Assemble builds rows values of n from its parts. It leaves out members that
// were dropped, renames the rest, and fills those that no part has with nulls.
func Assemble(n *field.Node, parts []Part, rows int) (arrow.Array, error) {
	if len(parts) == 0 {
		return Nulls(n.Arrow.Type, rows), nil
	}
	leaf := len(n.Children) == 0 || field.IsBlob(n.Field)
	for _, p := range parts {
		stored := p.Values.DataType()
		if p.Values.Len() != rows || stored.ID() != n.Arrow.Type.ID() || (leaf && !arrow.TypeEqual(stored, n.Arrow.Type)) {
			return nil, fault.Corruptf("field %q should be %d values of %s, but its file has %d of %s", n.Name, rows, n.Arrow.Type, p.Values.Len(), stored)
		}
	}
	if leaf || (len(parts) == 1 && unchanged(n, parts[0].Matches) && arrow.TypeEqual(parts[0].Values.DataType(), n.Arrow.Type, arrow.CheckMetadata())) {
		return parts[0].Values, nil
	}
	if n.Arrow.Type.ID() == arrow.STRUCT {
		return assembleStruct(n, parts, rows)
	}
	return assembleList(n, parts, rows)
}

func unchanged(n *field.Node, matches Matches) bool {
	return field.IsBlob(n.Field) || slices.EqualFunc(n.Children, matches[n.Id].Children, func(child, stored *field.Node) bool {
		return matches[child.Id] == stored && unchanged(child, matches)
	})
}

func assembleStruct(n *field.Node, parts []Part, rows int) (arrow.Array, error) {
	children := make([]arrow.ArrayData, len(n.Children))
	for i, child := range n.Children {
		var members []Part
		for _, p := range parts {
			if at := slices.Index(p.Matches[n.Id].Children, p.Matches[child.Id]); at >= 0 {
				members = append(members, Part{p.Values.(*array.Struct).Field(at), p.Matches})
			}
		}
		values, err := Assemble(child, members, rows)
		if err != nil {
			return nil, err
		}
		children[i] = values.Data()
	}
	valid, nulls := validity(parts, rows)
	return array.MakeFromData(array.NewData(n.Arrow.Type, rows, []*memory.Buffer{valid}, children, nulls, 0)), nil
}

// validity marks a row null only if it is null in every part.
func validity(parts []Part, rows int) (bitmap *memory.Buffer, nulls int) {
	bits := make([]byte, bitutil.BytesForBits(int64(rows)))
	for row := range rows {
		if slices.ContainsFunc(parts, func(p Part) bool { return p.Values.IsValid(row) }) {
			bitutil.SetBit(bits, row)
		} else {
			nulls++
		}
	}
	return memory.NewBufferBytes(bits), nulls
}

func assembleList(n *field.Node, parts []Part, rows int) (arrow.Array, error) {
	offsets := listOffsets(parts[0].Values.(array.ListLike))
	items := make([]Part, 0, len(parts))
	for _, p := range parts {
		list := p.Values.(array.ListLike)
		if !slices.Equal(offsets, listOffsets(list)) {
			return nil, fault.Corruptf("the files of field %q disagree on the lengths of its lists", n.Name)
		}
		if p.Matches[n.Children[0].Id] != nil {
			items = append(items, Part{listItems(list), p.Matches})
		}
	}
	values, err := Assemble(n.Children[0], items, int(offsets[rows]))
	if err != nil {
		return nil, err
	}
	valid, nulls := validity(parts, rows)
	buffers := []*memory.Buffer{valid}
	switch t := n.Arrow.Type.(type) {
	case *arrow.FixedSizeListType:
		if values.Len() != rows*int(t.Len()) {
			return nil, fault.Corruptf("field %q has lists of another size in its file", n.Name)
		}
	case *arrow.LargeListType:
		buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes(offsets)))
	default:
		narrow := make([]int32, len(offsets))
		for i, offset := range offsets {
			narrow[i] = int32(offset)
		}
		buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes(narrow)))
	}
	return array.MakeFromData(array.NewData(n.Arrow.Type, rows, buffers, []arrow.ArrayData{values.Data()}, nulls, 0)), nil
}

// listOffsets returns the bounds of each list within listItems.
func listOffsets(list array.ListLike) []int64 {
	offsets := make([]int64, list.Len()+1)
	for i := range list.Len() {
		start, end := list.ValueOffsets(i)
		offsets[i+1] = offsets[i] + end - start
	}
	return offsets
}

func listItems(list array.ListLike) arrow.Array {
	var start, end int64
	if list.Len() > 0 {
		start, _ = list.ValueOffsets(0)
		_, end = list.ValueOffsets(list.Len() - 1)
	}
	return array.NewSlice(list.ListValues(), start, end)
}

// Nulls returns rows nulls of type t.
func Nulls(t arrow.DataType, rows int) arrow.Array {
	builder := array.NewBuilder(memory.DefaultAllocator, t)
	builder.AppendNulls(rows)
	return builder.NewArray()
}
