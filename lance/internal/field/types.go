package field

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pennondb/pennon/lance/internal/fault"
)

// maxValueBytes bounds one fixed-width value, a vector say. The format counts
// its bits in 32.
const maxValueBytes = 1 << 28

// namedTypes are the logical types that take no free parameter.
var namedTypes = map[string]arrow.DataType{
	"null": arrow.Null, "bool": arrow.FixedWidthTypes.Boolean,
	"int8": arrow.PrimitiveTypes.Int8, "uint8": arrow.PrimitiveTypes.Uint8,
	"int16": arrow.PrimitiveTypes.Int16, "uint16": arrow.PrimitiveTypes.Uint16,
	"int32": arrow.PrimitiveTypes.Int32, "uint32": arrow.PrimitiveTypes.Uint32,
	"int64": arrow.PrimitiveTypes.Int64, "uint64": arrow.PrimitiveTypes.Uint64,
	"halffloat": arrow.FixedWidthTypes.Float16,
	"float":     arrow.PrimitiveTypes.Float32, "double": arrow.PrimitiveTypes.Float64,
	"string": arrow.BinaryTypes.String, "large_string": arrow.BinaryTypes.LargeString,
	"binary": arrow.BinaryTypes.Binary, "large_binary": arrow.BinaryTypes.LargeBinary,
	"date32:day": arrow.FixedWidthTypes.Date32, "date64:ms": arrow.FixedWidthTypes.Date64,
	"time32:s": arrow.FixedWidthTypes.Time32s, "time32:ms": arrow.FixedWidthTypes.Time32ms,
	"time64:us": arrow.FixedWidthTypes.Time64us, "time64:ns": arrow.FixedWidthTypes.Time64ns,
	"duration:s": arrow.FixedWidthTypes.Duration_s, "duration:ms": arrow.FixedWidthTypes.Duration_ms,
	"duration:us": arrow.FixedWidthTypes.Duration_us, "duration:ns": arrow.FixedWidthTypes.Duration_ns,
}

var timeUnits = map[string]arrow.TimeUnit{
	"s": arrow.Second, "ms": arrow.Millisecond, "us": arrow.Microsecond, "ns": arrow.Nanosecond,
}

// leafName spells a type that has no child fields in Lance.
func leafName(t arrow.DataType) (string, error) {
	switch t := t.(type) {
	case *arrow.TimestampType:
		zone := t.TimeZone
		if zone == "" {
			zone = "-"
		}
		return fmt.Sprintf("timestamp:%s:%s", t.Unit, zone), nil
	case *arrow.Decimal128Type, *arrow.Decimal256Type:
		d := t.(arrow.DecimalType)
		return fmt.Sprintf("decimal:%d:%d:%d", d.BitWidth(), d.GetPrecision(), d.GetScale()), nil
	case *arrow.FixedSizeBinaryType:
		return fmt.Sprintf("fixed_size_binary:%d", t.ByteWidth), nil
	case *arrow.FixedSizeListType:
		item, err := leafName(t.Elem())
		if name, _ := t.ElemField().Metadata.GetValue(extensionKey); name == bfloat16 {
			item = bfloat16
		}
		return fmt.Sprintf("fixed_size_list:%s:%d", item, t.Len()), err
	case *arrow.DictionaryType:
		values, err := leafName(t.ValueType)
		return fmt.Sprintf("dict:%s:%s:false", values, t.IndexType.Name()), err
	}
	for name, known := range namedTypes {
		if arrow.TypeEqual(t, known) {
			return name, nil
		}
	}
	return "", fault.Unsupportedf("type %s has no Lance form here; cast it to another type", t)
}

// parseLeaf is the inverse of leafName. It returns nil for an unknown name.
func parseLeaf(name string) arrow.DataType {
	if t, ok := namedTypes[name]; ok {
		return t
	}
	if strings.Count(name, ":") > 2*maxDepth {
		return nil
	}
	switch kind, rest, _ := strings.Cut(name, ":"); kind {
	case "json", "blob":
		return arrow.BinaryTypes.LargeBinary
	case "timestamp":
		unitName, zone, _ := strings.Cut(rest, ":")
		if zone == "-" {
			zone = ""
		}
		if unit, ok := timeUnits[unitName]; ok {
			return &arrow.TimestampType{Unit: unit, TimeZone: zone}
		}
	case "decimal":
		return parseDecimal(rest)
	case "fixed_size_binary":
		if width, ok := parseSize(rest); ok {
			return &arrow.FixedSizeBinaryType{ByteWidth: int(width)}
		}
	case "fixed_size_list":
		return parseVector(rest)
	case "dict":
		rest, _ = cutLast(rest)
		valueName, indexName := cutLast(rest)
		values, index := parseLeaf(valueName), namedTypes[indexName]
		if values != nil && values.ID() != arrow.DICTIONARY && index != nil && arrow.IsInteger(index.ID()) {
			return &arrow.DictionaryType{IndexType: index, ValueType: values}
		}
	}
	return nil
}

func parseDecimal(parameters string) arrow.DataType {
	var bits, precision, scale int32
	if _, err := fmt.Sscanf(parameters, "%d:%d:%d", &bits, &precision, &scale); err != nil || precision < 1 {
		return nil
	}
	switch {
	case bits == 128 && precision <= 38:
		return &arrow.Decimal128Type{Precision: precision, Scale: scale}
	case bits == 256 && precision <= 76:
		return &arrow.Decimal256Type{Precision: precision, Scale: scale}
	}
	return nil
}

func parseVector(parameters string) arrow.DataType {
	itemName, sizeText := cutLast(parameters)
	item := arrow.Field{Name: "item", Type: parseLeaf(itemName), Nullable: true}
	if itemName == bfloat16 {
		item.Type = &arrow.FixedSizeBinaryType{ByteWidth: 2}
		item.Metadata = arrow.NewMetadata([]string{extensionKey, extensionMetadataKey}, []string{bfloat16, ""})
	}
	size, ok := parseSize(sizeText)
	if !ok || item.Type == nil || int64(size)*max(Bits(item.Type), 8) > 8*maxValueBytes {
		return nil
	}
	return arrow.FixedSizeListOfField(size, item)
}

// Bits returns the width of a fixed-width type or of a vector of one, and 0
// for any other type.
func Bits(t arrow.DataType) int64 {
	switch t := t.(type) {
	case *arrow.DictionaryType:
		return 0
	case *arrow.FixedSizeListType:
		return int64(t.Len()) * Bits(t.Elem())
	case arrow.FixedWidthDataType:
		return int64(t.BitWidth())
	}
	return 0
}

func parseSize(text string) (int32, bool) {
	size, err := strconv.ParseInt(text, 10, 32)
	return int32(size), err == nil && size > 0 && size <= maxValueBytes
}

func cutLast(s string) (before, last string) {
	i := strings.LastIndexByte(s, ':')
	return s[:max(i, 0)], s[i+1:]
}
