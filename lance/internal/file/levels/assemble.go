package levels

import (
	"bytes"
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/file/block"
)

// Slots is one layer of a column in Arrow's terms.
type Slots struct {
	N        int
	Validity []byte  // nil if all are valid
	Offsets  []int64 // for a list
}

// Slots works out layer i of c. What lies under a null is null too.
func (c *Column) Slots(i int) Slots {
	for inner, layer := range c.Path[:i+1] {
		if layer.Size > 1 {
			c = c.firstItems(inner)
		}
	}
	if c.Path.MaxRep() == 0 {
		return Slots{N: c.Levels, Validity: Below(c.Def, c.Path.null(i))}
	}
	return c.nestedSlots(i)
}

// firstItems keeps the levels of the first item of each fixed-size list at
// layer i. The other items only repeat what it says of the outer layers.
func (c *Column) firstItems(i int) *Column {
	kept, starts, item := &Column{Path: c.Path}, c.Path[:i].MaxRep(), 0
	for at := range c.Levels {
		if starts == 0 || c.Rep[at] >= starts {
			if item%c.Path[i].Size == 0 {
				kept.AppendLevels(c.Rep, c.Def, at, at+1)
			}
			item++
		}
	}
	return kept
}

func (c *Column) nestedSlots(i int) Slots {
	list, null := c.Path[i].List, c.Path.null(i)
	starts, visible := c.Path[:i+1].MaxRep(), c.Path.maxVisible(i)
	defs := c.Def
	if len(defs) == 0 {
		if starts == 0 {
			return Slots{N: c.Levels}
		}
		defs = make([]uint8, c.Levels)
	}
	if i == 0 && visible == null && bytes.IndexByte(defs, null) < 0 {
		return Slots{N: c.Path.CountValues(defs, 0, c.Levels)}
	}
	// Every level writes the next slot, and only one that starts a slot keeps it.
	var s Slots
	nulls, empty := make([]uint8, c.Levels), null+uint8(count(list))
	for at, def := range defs {
		nulls[s.N] = uint8(count(def == null) | count(def > empty))
		s.N += count(c.Rep[at] >= starts) & count(def <= visible)
	}
	if s.Validity = Below(nulls[:s.N], 1); list {
		s.Offsets = make([]int64, s.N+1)
		slot, children := 0, 0
		for at, def := range defs {
			s.Offsets[slot] = int64(children)
			slot += count(c.Rep[at] >= starts) & count(def <= visible)
			children += count(c.Rep[at]+1 >= starts) & count(def < null)
		}
		s.Offsets[slot] = int64(children)
	}
	return s
}

// Below returns a bitmap of the codes that are under limit, or nil if there are no codes.
func Below(codes []uint8, limit uint8) []byte {
	if len(codes) == 0 {
		return nil
	}
	const ones, highs, gather = 0x0101010101010101, 0x8080808080808080, 0x0002040810204081
	bitmap := make([]byte, (len(codes)+7)/8)
	done := 0
	// Eight at a time: the subtraction clears the top bit of each byte that is under limit.
	for ; done+8 <= len(codes) && limit < 0x80; done += 8 {
		word := binary.LittleEndian.Uint64(codes[done:])
		under := ^((word | highs) - ones*uint64(limit) | word) & highs
		bitmap[done/8] = byte(under * gather >> 56)
	}
	for ; done < len(codes); done++ {
		bitutil.SetBitTo(bitmap, done, codes[done] < limit)
	}
	return bitmap
}

// Narrow translates stored 16-bit levels through table, reusing the memory of dst.
func Narrow(dst []uint8, stored []byte, table []uint8) ([]uint8, error) {
	dst = block.Extend(dst[:0], len(stored)/2)
	done := 0
	// Four at a time for levels 0 and 1, which are all that most columns have.
	for ; len(table) > 1 && done+4 <= len(dst); done += 4 {
		word := binary.LittleEndian.Uint64(stored[2*done : 2*done+8])
		if word&^0x0001000100010001 != 0 {
			break
		}
		word |= word >> 8
		binary.LittleEndian.PutUint32(dst[done:done+4], uint32(word&0xffff|word>>16&0xffff0000)*uint32(table[1]))
	}
	for ; done < len(dst); done++ {
		level := int(binary.LittleEndian.Uint16(stored[2*done:]))
		if level >= len(table) {
			return nil, fault.Corruptf("level %d on a page whose highest is %d", level, len(table)-1)
		}
		dst[done] = table[level]
	}
	return dst, nil
}
