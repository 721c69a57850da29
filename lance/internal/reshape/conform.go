package reshape

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pennondb/pennon/lance/internal/fault"
)

// Conform returns batch with exactly the given schema. Columns pair up by name,
// and a nullable one that is missing becomes null. Types must agree, but for
// the names of list items, declared nullability and metadata: no value is cast.
func Conform(batch arrow.RecordBatch, schema *arrow.Schema) (arrow.RecordBatch, error) {
	if batch == nil {
		return nil, fault.Invalidf("a batch is nil")
	}
	rows := int(batch.NumRows())
	columns := make([]arrow.Array, schema.NumFields())
	for i, given := range batch.Schema().Fields() {
		at := schema.FieldIndices(given.Name)
		if len(at) == 0 {
			return nil, fault.Invalidf("the dataset has no column %q", given.Name)
		}
		if columns[at[0]] != nil {
			return nil, fault.Invalidf("the batch has two columns named %q", given.Name)
		}
		want := schema.Field(at[0])
		data, ok := retype(batch.Column(i).Data(), want.Type)
		if !ok {
			return nil, fault.Invalidf("column %q is %s in the batch but %s in the dataset", given.Name, given.Type, want.Type)
		}
		columns[at[0]] = array.NewSlice(array.MakeFromData(data), 0, int64(rows))
	}
	for i, want := range schema.Fields() {
		if columns[i] == nil {
			if !want.Nullable {
				return nil, fault.Invalidf("the batch lacks column %q, which is not nullable", want.Name)
			}
			columns[i] = Nulls(want.Type, rows)
		}
		if err := checkNulls(want, columns[i], 0, int64(rows)); err != nil {
			return nil, err
		}
	}
	return array.NewRecordBatch(schema, columns, int64(rows)), nil
}

// retype relabels data as want, if that leaves the meaning of its bytes alone.
func retype(data arrow.ArrayData, want arrow.DataType) (arrow.ArrayData, bool) {
	have := data.DataType()
	if extension, ok := have.(arrow.ExtensionType); ok {
		have = extension.StorageType()
	}
	nested, ok := want.(arrow.NestedType)
	switch {
	case have.ID() != want.ID():
		return nil, false
	case want.ID() == arrow.DICTIONARY:
		h, w := have.(*arrow.DictionaryType), want.(*arrow.DictionaryType)
		return array.NewDataWithDictionary(want, data.Len(), data.Buffers(), data.NullN(), data.Offset(), data.Dictionary().(*array.Data)),
			arrow.TypeEqual(h.IndexType, w.IndexType) && arrow.TypeEqual(h.ValueType, w.ValueType)
	case !ok:
		return array.NewData(want, data.Len(), data.Buffers(), nil, data.NullN(), data.Offset()), arrow.TypeEqual(have, want)
	case !sameShape(have.(arrow.NestedType), nested):
		return nil, false
	}
	children := slices.Clone(data.Children())
	for i, member := range nested.Fields() {
		child := children[i]
		if entries, isMap := have.(*arrow.MapType); isMap { // writers differ on what to call keys and values
			names := member.Type.(*arrow.StructType)
			key, item := entries.KeyField(), entries.ItemField()
			key.Name, item.Name = names.Field(0).Name, names.Field(1).Name
			child = array.NewData(arrow.StructOf(key, item), child.Len(), child.Buffers(), child.Children(), child.NullN(), child.Offset())
		}
		if children[i], ok = retype(child, member.Type); !ok {
			return nil, false
		}
	}
	return array.NewData(want, data.Len(), data.Buffers(), children, data.NullN(), data.Offset()), true
}

func sameShape(have, want arrow.NestedType) bool {
	switch want := want.(type) {
	case *arrow.StructType:
		return slices.EqualFunc(have.Fields(), want.Fields(), func(a, b arrow.Field) bool { return a.Name == b.Name })
	case *arrow.FixedSizeListType:
		return have.(*arrow.FixedSizeListType).Len() == want.Len()
	}
	return true
}

// checkNulls refuses a null in values[start:end] where f allows none. What
// lies under a null parent does not count.
func checkNulls(f arrow.Field, values arrow.Array, start, end int64) error {
	if !forbidsNulls(f) {
		return nil
	}
	for start < end {
		stop := end
		if values.NullN() > 0 {
			for stop = start; stop < end && values.IsValid(int(stop)); {
				stop++
			}
		}
		if stop < end && !f.Nullable {
			return fault.Invalidf("field %q is not nullable but has a null", f.Name)
		}
		if err := checkMembers(f, values, start, stop); err != nil {
			return fmt.Errorf("in %q: %w", f.Name, err)
		}
		start = stop + 1
	}
	return nil
}

func forbidsNulls(f arrow.Field) bool {
	nested, ok := f.Type.(arrow.NestedType)
	return !f.Nullable || (ok && slices.ContainsFunc(nested.Fields(), forbidsNulls))
}

func checkMembers(f arrow.Field, values arrow.Array, start, end int64) error {
	if start == end {
		return nil
	}
	switch values := values.(type) {
	case *array.Struct:
		for i, member := range f.Type.(*arrow.StructType).Fields() {
			if err := checkNulls(member, values.Field(i), start, end); err != nil {
				return err
			}
		}
	case array.ListLike:
		first, _ := values.ValueOffsets(int(start))
		_, last := values.ValueOffsets(int(end - 1))
		return checkNulls(f.Type.(arrow.NestedType).Fields()[0], values.ListValues(), first, last)
	}
	return nil
}
