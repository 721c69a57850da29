package codec

import (
	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// member is one field of a packed struct: size bytes, or a length of size
// bytes and then that many.
type member struct {
	size     int
	variable bool
	expand   Expander
}

// PackedExpander splits structs whose members are plain values of these widths.
func PackedExpander(widths []uint64) (Expander, error) {
	members := make([]member, len(widths))
	for i, bits := range widths {
		if bits%8 != 0 || bits >= 1<<32 {
			return nil, fault.Corruptf("a packed member of %d bits", bits)
		}
		members[i] = member{size: int(bits / 8), expand: copyValues}
	}
	return unzipper(members), nil
}

func variablePackedExpander(c *filepb.VariablePackedStruct) (_ Expander, err error) {
	members := make([]member, len(c.GetFields()))
	for i, f := range c.GetFields() {
		m := &members[i]
		if m.expand, err = ValueExpander(f.GetValue()); err != nil {
			return nil, err
		}
		if bits := f.GetBitsPerValue(); bits > 0 && bits%8 == 0 && bits < 1<<32 {
			m.size = int(bits / 8)
			continue
		}
		m.variable = true
		if m.size, err = intBytes(f.GetBitsPerLength()); err != nil {
			return nil, err
		}
	}
	return unzipper(members), nil
}

func unzipper(members []member) Expander {
	return func(dst, stored *block.Block, lo, hi int) error {
		if len(dst.Fields) != len(members) || len(members) == 0 || stored.Bits%8 != 0 {
			return fault.Corruptf("a packed struct of %d members where the schema has %d", len(members), len(dst.Fields))
		}
		one := block.Block{N: 1, Offsets: make([]int64, 2)}
		for i := lo; i < hi; i++ {
			row := stored.Value(i)
			if len(row) == 0 { // under a null
				dst.AppendZeros(1)
				continue
			}
			for j, m := range members {
				var ok bool
				if row, ok = m.cut(row, &one); !ok {
					return errShort("packed struct")
				}
				if err := m.expand(dst.Fields[j], &one, 0, 1); err != nil {
					return err
				}
			}
			if len(row) > 0 {
				return fault.Corruptf("a packed struct is longer than its members")
			}
			dst.N++
		}
		return nil
	}
}

// cut points one at the member that starts row.
func (m member) cut(row []byte, one *block.Block) (rest []byte, ok bool) {
	if len(row) < m.size {
		return nil, false
	}
	head, rest := row[:m.size], row[m.size:]
	if !m.variable {
		one.Shape, one.Data = block.Shape{Bits: 8 * m.size}, head
		return rest, true
	}
	length := block.Uint(head)
	if length > uint64(len(rest)) {
		return nil, false
	}
	one.Shape, one.Data, one.Offsets[1] = block.Shape{Variable: true}, rest, int64(length)
	return rest[length:], true
}

// IsFixedStruct reports whether the members of s are all scalars of one width
// each. Format 2.1 can pack no other struct.
func IsFixedStruct(s block.Shape) bool {
	for _, m := range s.Members {
		if m.Variable || len(m.Dims) > 0 {
			return false
		}
	}
	return true
}

// zipStruct stores the members of each struct side by side.
func zipStruct(b *block.Block, fixed bool) (*block.Block, *filepb.Compression) {
	out := block.New(block.Shape{Variable: !fixed})
	for i := range b.N {
		for _, f := range b.Fields {
			if f.Variable {
				out.Data = block.AppendUint(out.Data, uint64(len(f.Value(i))), f.OffsetBits/8)
			}
			out.Data = append(block.Grow(out.Data, len(f.Value(i))), f.Value(i)...)
		}
		if !fixed {
			out.EndValue()
		}
	}
	if fixed {
		packed := new(filepb.PackedStruct)
		for _, f := range b.Fields {
			packed.BitsPerValue, out.Bits = append(packed.BitsPerValue, uint64(f.Bits)), out.Bits+f.Bits
		}
		out.N, packed.Values = b.N, Flat(out.Bits)
		return out, &filepb.Compression{Kind: &filepb.Compression_PackedStruct{PackedStruct: packed}}
	}
	packed := new(filepb.VariablePackedStruct)
	for _, f := range b.Fields {
		m := &filepb.VariablePackedStruct_Member{
			Value: describeFixed(f), Width: &filepb.VariablePackedStruct_Member_BitsPerValue{BitsPerValue: uint64(f.Bits)},
		}
		if f.Variable {
			m.Value = variable(f.OffsetBits)
			m.Width = &filepb.VariablePackedStruct_Member_BitsPerLength{BitsPerLength: uint64(f.OffsetBits)}
		}
		packed.Fields = append(packed.Fields, m)
	}
	return out, &filepb.Compression{Kind: &filepb.Compression_VariablePackedStruct{VariablePackedStruct: packed}}
}
