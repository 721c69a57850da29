package codec

import (
	"slices"
	"sort"
	"sync"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/file/fsst"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// An Expander appends the stored values in [lo, hi) to dst, undoing whatever
// was done to each alone. So a take pays only for the values that it wants.
// It is safe for concurrent use.
type Expander func(dst, stored *block.Block, lo, hi int) error

// ChunkExpander finishes what Unpacker.Chunk leaves of c.
func ChunkExpander(c *filepb.Compression) (Expander, error) {
	switch kind := c.GetKind().(type) {
	case *filepb.Compression_General:
		return ChunkExpander(kind.General.GetValues())
	case *filepb.Compression_Fsst:
		return FSSTExpander(kind.Fsst.GetSymbolTable())
	case *filepb.Compression_PackedStruct:
		return ValueExpander(c)
	}
	return copyValues, nil
}

// ValueExpander decodes the values of a full-zip page, which are plain bytes.
func ValueExpander(c *filepb.Compression) (Expander, error) {
	switch kind := c.GetKind().(type) {
	case *filepb.Compression_Flat:
		_, err := flatBits(c)
		return copyValues, err
	case *filepb.Compression_Variable:
		_, err := offsetBytes(kind.Variable)
		return copyValues, err
	case *filepb.Compression_Fsst:
		if kind.Fsst.GetValues().GetVariable() != nil {
			return FSSTExpander(kind.Fsst.SymbolTable)
		}
	case *filepb.Compression_General:
		if kind.General.GetValues().GetVariable() != nil {
			return generalExpander(kind.General.GetCompression().GetScheme()), nil
		}
	case *filepb.Compression_FixedSizeList:
		v, err := parseVector(c)
		return v.expand, err
	case *filepb.Compression_PackedStruct:
		return PackedExpander(kind.PackedStruct.GetBitsPerValue())
	case *filepb.Compression_VariablePackedStruct:
		return variablePackedExpander(kind.VariablePackedStruct)
	}
	return nil, Refuse("full-zip compression", c)
}

// IsPlain reports whether full-zip values under c are already as Arrow holds them.
func IsPlain(c *filepb.Compression) bool {
	for list := c.GetFixedSizeList(); list != nil && !list.HasValidity; list = c.GetFixedSizeList() {
		c = list.Values
	}
	_, err := flatBits(c)
	return err == nil
}

func copyValues(dst, stored *block.Block, lo, hi int) error {
	if dst.Bits == 1 && stored.Bits == 8 && len(dst.Dims) == 0 { // full-zip gives a bool a byte
		for i := lo; i < hi; i++ {
			dst.AppendValue(stored.Value(i))
		}
		return nil
	}
	if err := dst.Check(stored.Shape); err != nil {
		return err
	}
	dst.Append(stored, lo, hi)
	return nil
}

func checkVariable(dst, stored *block.Block) error {
	if !stored.Variable {
		return fault.Corruptf("string compression over fixed-width values")
	}
	return dst.Check(stored.Shape)
}

// FSSTExpander decodes strings with a stored symbol table.
func FSSTExpander(symbols []byte) (Expander, error) {
	table, err := fsst.Parse(symbols)
	if table == nil {
		return copyValues, err
	}
	return func(dst, stored *block.Block, lo, hi int) error {
		if err := checkVariable(dst, stored); err != nil {
			return err
		}
		text := texts.Get().(*fsst.Text)
		defer texts.Put(text)
		for lo < hi {
			// How many strings fit in one batch?
			n := sort.Search(hi-lo, func(i int) bool { return stored.Offsets[lo+i+1]-stored.Offsets[lo] > fsst.Batch })
			if n > 1 && !expandShort(dst, table, text, stored, lo, lo+n) || n <= 1 && !expandLong(dst, table, text, stored.Value(lo)) {
				return fault.Corruptf("a string has a code that is not in its FSST table")
			}
			lo += max(n, 1)
		}
		return nil
	}, nil
}

var texts = sync.Pool{New: func() any { return new(fsst.Text) }}

func expandLong(dst *block.Block, table *fsst.Decoder, text *fsst.Text, codes []byte) bool {
	for len(codes) > 0 {
		n := min(len(codes), fsst.Batch)
		bytes, ok := table.Expand(text, codes[:n])
		if _, whole := text.Before(n); !whole {
			n-- // the escape goes with its literal
		}
		if !ok || n == 0 {
			return false
		}
		dst.Data, codes = append(block.Grow(dst.Data, len(bytes)), bytes...), codes[n:]
	}
	dst.EndValue()
	return true
}

// expandShort decodes several strings in one go, which spares each a mispredicted branch.
func expandShort(dst *block.Block, table *fsst.Decoder, text *fsst.Text, stored *block.Block, lo, hi int) bool {
	bytes, ok := table.Expand(text, stored.Bytes(lo, hi))
	dst.Offsets = block.Extend(dst.Offsets, hi-lo)
	ends, first, base := dst.Offsets[dst.N+1:], stored.Offsets[lo], len(dst.Data)
	for i, end := range stored.Offsets[lo+1 : hi+1] {
		place, whole := text.Before(int(end - first))
		ends[i], ok = int64(base+place), ok && whole
	}
	dst.Data, dst.N = append(block.Grow(dst.Data, len(bytes)), bytes...), dst.N+hi-lo
	return ok
}

func generalExpander(scheme Scheme) Expander {
	return func(dst, stored *block.Block, lo, hi int) (err error) {
		if err := checkVariable(dst, stored); err != nil {
			return err
		}
		for i := lo; i < hi; i++ {
			if dst.Data, err = Decompress(dst.Data, stored.Value(i), scheme); err != nil {
				return err
			}
			dst.EndValue()
		}
		return nil
	}
}

// expand decodes vectors that are each led by the validity of their items.
func (v vector) expand(dst, stored *block.Block, lo, hi int) error {
	want, maskBytes := v.Shape, 0
	for depth, masked := range v.masked {
		if masked {
			maskBytes += (v.Items(depth) + 7) / 8
		}
	}
	if v.allNull && len(v.Dims) <= len(dst.Dims) { // the description stops at the depth that is null
		want.Bits, want.Dims = dst.Bits, slices.Concat(v.Dims, dst.Dims[len(v.Dims):])
	}
	if err := dst.Check(want); err != nil {
		return err
	}
	if stored.Variable || stored.Bits != 8*maskBytes+v.Bits {
		return fault.Corruptf("vectors of %d bits stored in %d", v.Bits, stored.Bits)
	}
	if maskBytes == 0 {
		dst.Append(stored, lo, hi)
		return nil
	}
	if err := dst.Afford(int64(hi-lo), 0); err != nil && v.allNull {
		return err
	}
	one := block.New(want)
	if v.allNull {
		one.AppendZeros(1)
	}
	for i := lo; i < hi; i++ {
		value := stored.Value(i)
		for depth, masked := range v.masked {
			if masked {
				one.Masks[depth], value = value, value[(v.Items(depth)+7)/8:]
			}
		}
		if !v.allNull {
			one.Data = value
		}
		dst.Append(one, 0, 1)
	}
	return nil
}
