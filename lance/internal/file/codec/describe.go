// Package codec implements the compressions of formats 2.1 and 2.2. The same
// description means different bytes in a mini-block chunk, in a lone buffer
// (levels and dictionaries) and in a full-zip page, so each has its own entry.
package codec

import (
	"google.golang.org/protobuf/proto"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// Runs and values of no bits take next to no room, so only these bounds keep a
// false count from sizing an allocation.
const (
	maxChunkValues = 1 << 18 // a chunk word counts up to 1<<15
	maxValues      = 1 << 26 // of a lone buffer, such as all the levels of a page
)

// Unsupported refuses a feature of a page by name.
func Unsupported(what string) error {
	return fault.Unsupportedf("%s; rewrite the data with the Lance SDK as format 2.1 or 2.2, with default encodings", what)
}

// Refuse names the case that m has in its only oneof, as a kind of thing.
func Refuse(thing string, m proto.Message) error {
	message := m.ProtoReflect()
	if set := message.WhichOneof(message.Descriptor().Oneofs().Get(0)); set != nil {
		return Unsupported(thing + " " + string(set.Name()))
	}
	if len(message.GetUnknown()) > 0 {
		return Unsupported(thing + " newer than this library")
	}
	return fault.Corruptf("a page lacks its %s", thing)
}

// flatBits returns the width of a plain Flat.
func flatBits(c *filepb.Compression) (int, error) {
	flat := c.GetFlat()
	switch {
	case flat == nil:
		return 0, Refuse("inner compression", c)
	case flat.Compression != nil:
		return 0, Unsupported("buffer compression inside flat")
	case flat.BitsPerValue >= 1<<32:
		return 0, fault.Corruptf("values of %d bits", flat.BitsPerValue)
	}
	return int(flat.BitsPerValue), nil
}

// intBytes checks that bits is the width of an integer.
func intBytes(bits uint64) (int, error) {
	if bits != 8 && bits != 16 && bits != 32 && bits != 64 {
		return 0, fault.Corruptf("integers of %d bits", bits)
	}
	return int(bits / 8), nil
}

func flatIntBytes(c *filepb.Compression) (int, error) {
	bits, err := flatBits(c)
	if err != nil {
		return 0, err
	}
	return intBytes(uint64(bits))
}

func offsetBytes(v *filepb.Variable) (int, error) {
	if v.Compression != nil {
		return 0, Unsupported("buffer compression inside variable")
	}
	return flatIntBytes(v.Offsets)
}

func errShort(what string) error { return fault.Corruptf("a buffer is too short for its %s", what) }

// Flat describes values stored as they are.
func Flat(bits int) *filepb.Compression {
	return &filepb.Compression{Kind: &filepb.Compression_Flat{Flat: &filepb.Flat{BitsPerValue: uint64(bits)}}}
}

func variable(offsetBits int) *filepb.Compression {
	return &filepb.Compression{Kind: &filepb.Compression_Variable{Variable: &filepb.Variable{Offsets: Flat(offsetBits)}}}
}

func general(scheme Scheme, inner *filepb.Compression) *filepb.Compression {
	return &filepb.Compression{Kind: &filepb.Compression_General{General: &filepb.General{
		Compression: &filepb.BufferCompression{Scheme: scheme}, Values: inner,
	}}}
}

func runLength(bits int) *filepb.Compression {
	return &filepb.Compression{Kind: &filepb.Compression_Rle{Rle: &filepb.Rle{Values: Flat(bits), RunLengths: Flat(8)}}}
}
