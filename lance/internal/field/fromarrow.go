package field

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// FromArrow flattens s depth first, numbering the fields from firstID. Blobs
// take the legacy form, which suits formats before 2.2.
func FromArrow(s *arrow.Schema, firstID int32) ([]*filepb.Field, error) {
	return (&flattener{firstID: firstID}).flatten(s)
}

// FromArrowBlobV2 is FromArrow for format 2.2, whose blobs take another form.
func FromArrowBlobV2(s *arrow.Schema, firstID int32) ([]*filepb.Field, error) {
	return (&flattener{firstID: firstID, blobV2: true}).flatten(s)
}

type flattener struct {
	firstID int32
	blobV2  bool
	fields  []*filepb.Field
}

func (l *flattener) flatten(s *arrow.Schema) ([]*filepb.Field, error) {
	if err := l.addAll(s.Fields(), -1); err != nil {
		return nil, err
	}
	if _, err := Tree(l.fields); err != nil { // never store what cannot be read back
		return nil, err
	}
	return l.fields, nil
}

func (l *flattener) addAll(siblings []arrow.Field, parent int32) error {
	seen := make(map[string]bool, len(siblings))
	for _, f := range siblings {
		if seen[f.Name] {
			return fault.Invalidf("two fields are named %q", f.Name)
		}
		seen[f.Name] = true
		if err := l.add(f, parent); err != nil {
			return fmt.Errorf("field %q: %w", f.Name, err)
		}
	}
	return nil
}

func (l *flattener) add(f arrow.Field, parent int32) error {
	out := &filepb.Field{
		Name: f.Name, Id: l.firstID + int32(len(l.fields)), ParentId: parent,
		Nullable: f.Nullable, Metadata: map[string][]byte{},
	}
	for i, key := range f.Metadata.Keys() {
		out.Metadata[key] = []byte(f.Metadata.Values()[i])
	}
	if extension, ok := f.Type.(arrow.ExtensionType); ok {
		out.Metadata[extensionKey] = []byte(extension.ExtensionName())
		out.Metadata[extensionMetadataKey] = []byte(extension.Serialize())
		f.Type = extension.StorageType()
	}
	if isSet(out, BlobKey) && f.Type.ID() != arrow.LARGE_BINARY {
		return fault.Invalidf("a blob must be large_binary, not %s", f.Type)
	}
	if isSet(out, BlobKey) && l.blobV2 {
		delete(out.Metadata, BlobKey)
		out.Metadata[extensionKey], out.Metadata[extensionMetadataKey] = []byte(blobV2Extension), nil
		f.Type = arrow.StructOf(
			arrow.Field{Name: "data", Type: arrow.BinaryTypes.LargeBinary, Nullable: true},
			arrow.Field{Name: "uri", Type: arrow.BinaryTypes.String, Nullable: true})
	}
	name, children, err := describe(f.Type)
	if err != nil {
		return err
	}
	out.LogicalType, out.Encoding = name, legacyEncoding(f.Type)
	out.ExtensionName = string(out.Metadata[extensionKey])
	if out.ExtensionName == jsonExtension && name == "large_binary" {
		out.LogicalType = "json"
	}
	l.fields = append(l.fields, out)
	return l.addAll(children, out.Id)
}

// describe returns the logical type of t and the fields that Lance nests in it.
func describe(t arrow.DataType) (string, []arrow.Field, error) {
	switch t := t.(type) {
	case *arrow.StructType:
		return "struct", t.Fields(), nil
	case *arrow.MapType:
		return "map", t.Fields(), nil
	case *arrow.ListType, *arrow.LargeListType:
		list := t.(arrow.ListLikeType)
		if list.Elem().ID() == arrow.STRUCT {
			return list.Name() + ".struct", []arrow.Field{list.ElemField()}, nil
		}
		return list.Name(), []arrow.Field{list.ElemField()}, nil
	case *arrow.FixedSizeListType:
		if t.Elem().ID() == arrow.STRUCT {
			return fmt.Sprintf("fixed_size_list:struct:%d", t.Len()), t.Fields(), nil
		}
	}
	name, err := leafName(t)
	return name, nil, err
}

func legacyEncoding(t arrow.DataType) filepb.Field_Encoding {
	switch id := t.ID(); {
	case id == arrow.STRUCT || id == arrow.NULL:
		return filepb.Field_NONE
	case id == arrow.DICTIONARY:
		return filepb.Field_DICTIONARY
	case arrow.IsBaseBinary(id):
		return filepb.Field_VAR_BINARY
	}
	return filepb.Field_PLAIN
}
