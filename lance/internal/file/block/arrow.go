package block

import (
	"math"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/field"
)

// ShapeOf returns how values of a leaf type are held. A struct is taken to be
// packed, and a dictionary is held as the values that it stands for.
func ShapeOf(t arrow.DataType) (Shape, error) {
	switch t := t.(type) {
	case *arrow.DictionaryType:
		return ShapeOf(t.ValueType)
	case *arrow.StructType:
		var s Shape
		for _, f := range t.Fields() {
			member, err := ShapeOf(f.Type)
			if err != nil {
				return s, err
			}
			s.Members = append(s.Members, member)
		}
		return s, nil
	case *arrow.FixedSizeListType:
		item, err := ShapeOf(t.Elem())
		if err == nil && (item.Bits > 0 && item.Bits == int(field.Bits(t.Elem())) || t.Elem().ID() == arrow.NULL) {
			return Shape{Bits: item.Bits * int(t.Len()), Dims: append([]int{int(t.Len())}, item.Dims...)}, nil
		}
	default:
		switch bits := field.Bits(t); {
		case bits > 0 || t.ID() == arrow.NULL:
			return Shape{Bits: int(bits)}, nil
		case arrow.IsBinaryLike(t.ID()):
			return Shape{Variable: true, OffsetBits: 32}, nil
		case arrow.IsLargeBinaryLike(t.ID()):
			return Shape{Variable: true, OffsetBits: 64}, nil
		}
	}
	return Shape{}, fault.Unsupportedf("values of type %s cannot share one column; use a plain list or struct", t)
}

// Validity returns the null bitmap of data, or nil if it has no nulls.
func Validity(data arrow.ArrayData) []byte {
	if data.NullN() == 0 {
		return nil
	}
	return buffer(data, 0)
}

// StorageType returns the type of data, or the one under it if it is an extension.
func StorageType(data arrow.ArrayData) arrow.DataType {
	if extension, ok := data.DataType().(arrow.ExtensionType); ok {
		return extension.StorageType()
	}
	return data.DataType()
}

// NullTest returns a test for the null slots of data, or nil if there are none.
// A slot is null too if it points at a null in a dictionary.
func NullTest(data arrow.ArrayData) func(i int) bool {
	validity := Validity(data)
	isNull := func(i int) bool { return validity != nil && bitutil.BitIsNotSet(validity, i) }
	switch StorageType(data).ID() {
	case arrow.NULL:
		return func(int) bool { return true }
	case arrow.DICTIONARY:
		if itemIsNull := NullTest(data.Dictionary()); itemIsNull != nil {
			item := DictionaryIndex(data)
			return func(i int) bool { return isNull(i) || itemIsNull(item(i)) }
		}
	}
	if validity == nil {
		return nil
	}
	return isNull
}

// DictionaryIndex returns a look-up of the slot in its dictionary that each slot of data points at.
func DictionaryIndex(data arrow.ArrayData) func(i int) int {
	bits, _ := IndexRange(StorageType(data).(*arrow.DictionaryType))
	indices, offset := Block{Shape: Shape{Bits: bits}, Data: buffer(data, 1)}, data.Dictionary().Offset()
	return func(i int) int { return offset + int(Uint(indices.Value(i))) }
}

func buffer(data arrow.ArrayData, i int) []byte {
	if buffers := data.Buffers(); i < len(buffers) && buffers[i] != nil {
		return buffers[i].Bytes()
	}
	return nil
}

// Offsets returns a look-up of the offsets of a list or binary array. Like
// every index in this package, its argument includes the array's own offset.
func Offsets(data arrow.ArrayData) func(i int) int {
	if isLarge(StorageType(data)) {
		offsets := arrow.GetData[int64](buffer(data, 1))
		return func(i int) int { return int(offsets[i]) }
	}
	offsets := arrow.GetData[int32](buffer(data, 1))
	return func(i int) int { return int(offsets[i]) }
}

func isLarge(t arrow.DataType) bool {
	return t.ID() == arrow.LARGE_LIST || arrow.IsLargeBinaryLike(t.ID())
}

// AppendArrow copies slots [lo, hi) of the buffers of data, null or not.
func (b *Block) AppendArrow(data arrow.ArrayData, lo, hi int) {
	switch {
	case lo == hi:
		return
	case b.Variable && isLarge(StorageType(data)):
		b.Append(&Block{Shape: b.Shape, Data: buffer(data, 2), Offsets: arrow.GetData[int64](buffer(data, 1))}, lo, hi)
		return
	case b.Variable:
		offsets := arrow.GetData[int32](buffer(data, 1))[lo : hi+1]
		shift := int64(len(b.Data)) - int64(offsets[0])
		bytes := buffer(data, 2)[offsets[0]:offsets[hi-lo]]
		b.Data, b.Offsets = append(Grow(b.Data, len(bytes)), bytes...), Grow(b.Offsets, hi-lo)
		for _, end := range offsets[1:] {
			b.Offsets = append(b.Offsets, int64(end)+shift)
		}
	case len(b.Fields) > 0:
		for i, child := range data.Children() {
			b.Fields[i].AppendArrow(child, child.Offset()+lo, child.Offset()+hi)
		}
	case b.Bits > 0:
		first, itemBits := lo, b.Bits
		for depth, dim := range b.Dims {
			data = data.Children()[0]
			first, itemBits = data.Offset()+first*dim, itemBits/dim
			b.AppendMask(depth, Validity(data), first, hi-lo)
		}
		b.Data = AppendBits(b.Data, b.N*b.Bits, buffer(data, 1), first*itemBits, (hi-lo)*b.Bits)
	}
	b.N += hi - lo
}

// ToArrow hands the memory of b over to an array of type t.
func (b *Block) ToArrow(t arrow.DataType, validity []byte) (arrow.ArrayData, error) {
	switch t := t.(type) {
	case *arrow.DictionaryType:
		return b.toDictionary(t, validity)
	case *arrow.StructType:
		members := make([]arrow.ArrayData, len(b.Fields))
		for i, f := range b.Fields {
			var err error
			if members[i], err = f.ToArrow(t.Field(i).Type, nil); err != nil {
				return nil, err
			}
		}
		return NewData(t, b.N, validity, nil, members...), nil
	}
	if !b.Variable {
		return fixedData(t, b.N, validity, b.Masks, b.Data), nil
	}
	offsets, err := OffsetBuffer(t, b.Offsets)
	if err != nil {
		return nil, err
	}
	return NewData(t, b.N, validity, [][]byte{offsets, b.Data}), nil
}

func fixedData(t arrow.DataType, n int, validity []byte, masks [][]byte, values []byte) arrow.ArrayData {
	switch t := t.(type) {
	case *arrow.NullType:
		return array.NewData(t, n, []*memory.Buffer{nil}, nil, n, 0)
	case *arrow.FixedSizeListType:
		return NewData(t, n, validity, nil, fixedData(t.Elem(), n*int(t.Len()), masks[0], masks[1:], values))
	}
	// Values may still sit wherever a read left them.
	alignment := uintptr(min(max(field.Bits(t)/8, 1), 8))
	if uintptr(unsafe.Pointer(unsafe.SliceData(values)))%alignment != 0 {
		values = slices.Clone(values)
	}
	return NewData(t, n, validity, [][]byte{values})
}

// OffsetBuffer returns ascending offsets in the width that t wants.
func OffsetBuffer(t arrow.DataType, offsets []int64) ([]byte, error) {
	if isLarge(t) {
		return arrow.GetBytes(offsets), nil
	}
	if offsets[len(offsets)-1] > math.MaxInt32 {
		return nil, ErrTooLarge
	}
	narrow := make([]int32, len(offsets))
	for i, offset := range offsets {
		narrow[i] = int32(offset)
	}
	return arrow.GetBytes(narrow), nil
}

// NewData assembles an array of n slots. validity may be nil.
func NewData(t arrow.DataType, n int, validity []byte, buffers [][]byte, children ...arrow.ArrayData) *array.Data {
	wrapped, nulls := make([]*memory.Buffer, 1, 1+len(buffers)), 0
	if validity != nil {
		nulls = n - bitutil.CountSetBits(validity, 0, n)
	}
	if nulls > 0 {
		wrapped[0] = memory.NewBufferBytes(validity)
	}
	for _, b := range buffers {
		wrapped = append(wrapped, memory.NewBufferBytes(slices.Clip(b)))
	}
	return array.NewData(t, n, wrapped, children, nulls, 0)
}
