package file

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/field"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/file/codec"
	"github.com/pennondb/pennon/lance/internal/file/fetch"
)

// checkWritable refuses fields that format v cannot hold.
func checkWritable(n *field.Node, v Version) error {
	var err error
	switch id := n.Arrow.Type.ID(); {
	case isEmptyStruct(n.Arrow.Type):
		err = fault.Unsupportedf("a struct with no members; give it one")
	case v < V2_2 && id == arrow.MAP:
		err = fault.Unsupportedf("a map in format %s; use format 2.2, or a list of structs", v)
	case v < V2_2 && id == arrow.FIXED_SIZE_LIST && !isLeaf(n):
		err = fault.Unsupportedf("a fixed-size list of structs in format %s; use format 2.2, or a plain list", v)
	case v < V2_2 && field.IsBlobV2(n.Field):
		err = fault.Unsupportedf("a v2 blob in format %s; use format 2.2", v)
	}
	for i := 0; err == nil && i < len(n.Children); i++ {
		err = checkWritable(n.Children[i], v)
	}
	return inField(n, err)
}

func checkLeaf(l leaf, shape block.Shape, v Version) error {
	const maxBoolItems = 32 << 10 // two such vectors, with validity, fill half a chunk
	t := l.Arrow.Type
	switch {
	case field.IsBlob(l.Field) && !field.IsBlobV2(l.Field) && l.path.MaxRep() > 0:
		return fault.Unsupportedf("legacy blobs inside a list; use format 2.2")
	case len(shape.Dims) > 0 && shape.Bits == 0:
		return fault.Unsupportedf("type %s; give the items another type", t)
	case len(shape.Dims) > 0 && shape.Bits == shape.Items(len(shape.Dims)-1) && shape.Bits > maxBoolItems:
		return fault.Unsupportedf("a vector of more than %d bools; use a plain list", maxBoolItems)
	case t.ID() == arrow.DICTIONARY && (len(shape.Dims) > 0 || !shape.Variable && shape.Bits < 8):
		return fault.Unsupportedf("type %s; drop the dictionary", t)
	case v < V2_2 && !codec.IsFixedStruct(shape):
		return fault.Unsupportedf("a packed struct of strings or vectors in format %s; use format 2.2", v)
	}
	for i, member := range shape.Members {
		memberType := t.(*arrow.StructType).Field(i).Type
		if !member.Variable && (member.Bits == 0 || member.Bits%8 != 0) || memberType.ID() == arrow.DICTIONARY {
			return fault.Unsupportedf("type %s in a packed struct; leave the struct unpacked", memberType)
		}
	}
	return l.check()
}

// checkArray refuses an array that does not fit its field, before any of it is written.
func checkArray(n *field.Node, data arrow.ArrayData, rows int) error {
	if !sameLayout(n.Arrow.Type, data.DataType()) {
		return inField(n, fault.Invalidf("got %s where the schema has %s", data.DataType(), n.Arrow.Type))
	}
	if data.Len() < rows {
		return inField(n, fault.Invalidf("got %d values for %d rows", data.Len(), rows))
	}
	return checkNulls(n, data, []Range{{End: int64(rows)}}, false)
}

// sameLayout compares types without the names, nullability or metadata of their children.
func sameLayout(want, got arrow.DataType) bool {
	if extension, ok := got.(arrow.ExtensionType); ok {
		got = extension.StorageType()
	}
	if want.ID() != got.ID() {
		return false
	}
	switch w := want.(type) {
	case *arrow.DictionaryType:
		g := got.(*arrow.DictionaryType)
		return w.IndexType.ID() == g.IndexType.ID() && sameLayout(w.ValueType, g.ValueType)
	case *arrow.FixedSizeListType:
		g := got.(*arrow.FixedSizeListType)
		return w.Len() == g.Len() && sameLayout(w.Elem(), g.Elem())
	case arrow.NestedType:
		members := got.(arrow.NestedType).Fields()
		same := len(members) == w.NumFields()
		for i, member := range w.Fields() {
			same = same && sameLayout(member.Type, members[i].Type)
		}
		return same
	}
	return arrow.TypeEqual(want, got)
}

// checkNulls refuses a null that its field forbids, which the SDK could not read
// back. Only the live slots count: those that no outer null hides.
func checkNulls(n *field.Node, data arrow.ArrayData, live []Range, packed bool) error {
	if !forbidsNulls(n) && !packed {
		return nil
	}
	valid := validSlots(data, live)
	switch {
	case packed && (fetch.Total(valid) < fetch.Total(live) || hasNullItems(data, valid)):
		return inField(n, fault.Invalidf("a member of a packed struct cannot hold a null"))
	case !n.Nullable && fetch.Total(valid) < fetch.Total(live):
		return inField(n, fault.Invalidf("got a null, and the field is not nullable"))
	case field.IsBlob(n.Field):
		return nil
	}
	for i, child := range n.Children {
		if err := checkNulls(child, data.Children()[i], childSlots(data, valid), field.IsPacked(n.Field)); err != nil {
			return inField(n, err)
		}
	}
	return nil
}

func forbidsNulls(n *field.Node) bool {
	forbids := !n.Nullable || field.IsPacked(n.Field)
	for _, child := range n.Children {
		forbids = forbids || forbidsNulls(child)
	}
	return forbids
}

func hasNullItems(data arrow.ArrayData, live []Range) bool {
	if block.StorageType(data).ID() != arrow.FIXED_SIZE_LIST {
		return false
	}
	items, slots := data.Children()[0], childSlots(data, live)
	return fetch.Total(validSlots(items, slots)) < fetch.Total(slots) || hasNullItems(items, slots)
}

// validSlots returns those of slots that are not null.
func validSlots(data arrow.ArrayData, slots []Range) (valid []Range) {
	isNull := block.NullTest(data)
	if isNull == nil {
		return slots
	}
	for _, r := range slots {
		for i := r.Start; i < r.End; i++ {
			if !isNull(data.Offset() + int(i)) {
				valid = fetch.Extend(valid, Range{Start: i, End: i + 1})
			}
		}
	}
	return valid
}

// childSlots returns the slots of a child of data that lie under slots.
func childSlots(data arrow.ArrayData, slots []Range) []Range {
	locate := func(i int) int { return i }
	switch t := block.StorageType(data).(type) {
	case *arrow.FixedSizeListType:
		locate = func(i int) int { return i * int(t.Len()) }
	case arrow.ListLikeType:
		locate = block.Offsets(data)
	}
	var children []Range
	for _, r := range slots {
		if r.Len() > 0 {
			start, end := locate(data.Offset()+int(r.Start)), locate(data.Offset()+int(r.End))
			children = fetch.Extend(children, Range{Start: int64(start), End: int64(end)})
		}
	}
	return children
}
