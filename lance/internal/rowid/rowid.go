// Package rowid encodes the stable row ids and row versions of a fragment.
package rowid

import (
	"encoding/binary"
	"math/bits"
	"sort"

	"google.golang.org/protobuf/proto"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/tablepb"
)

// Run says that Len rows, from Offset on, have the ids from First on.
type Run struct{ Offset, First, Len uint64 }

// Sequence gives each row of a fragment its id. Its runs are in row order. Its
// size follows that of its encoding, whatever count of rows that claims.
type Sequence []Run

// Len returns the number of rows.
func (s Sequence) Len() uint64 {
	if len(s) == 0 {
		return 0
	}
	return s[len(s)-1].Offset + s[len(s)-1].Len
}

// At returns the id of the row at offset, which must be below Len.
func (s Sequence) At(offset uint64) uint64 {
	run := s[sort.Search(len(s), func(i int) bool { return s[i].Offset > offset })-1]
	return run.First + offset - run.Offset
}

// Append adds n rows with the ids from first on.
func (s Sequence) Append(first, n uint64) Sequence {
	if last := len(s) - 1; last >= 0 && s[last].First+s[last].Len == first {
		s[last].Len += n
		return s
	}
	if n == 0 {
		return s
	}
	return append(s, Run{Offset: s.Len(), First: first, Len: n})
}

// Decode parses the ids of a fragment that has the given number of rows.
func Decode(data []byte, rows uint64) (Sequence, error) {
	var message tablepb.RowIdSequence
	if err := proto.Unmarshal(data, &message); err != nil {
		return nil, fault.Corruptf("row ids: %w", err)
	}
	d := decoder{limit: rows}
	for _, segment := range message.Segments {
		d.segment(segment)
	}
	if d.bad || d.ids.Len() != rows {
		return nil, fault.Corruptf("the row ids do not describe %d rows", rows)
	}
	return d.ids, nil
}

type decoder struct {
	ids   Sequence
	limit uint64
	bad   bool
}

func (d *decoder) add(start, end uint64) {
	if d.bad = d.bad || end < start || end-start > d.limit-d.ids.Len(); !d.bad {
		d.ids = d.ids.Append(start, end-start)
	}
}

func (d *decoder) segment(segment *tablepb.U64Segment) {
	switch s := segment.GetSegment().(type) {
	case *tablepb.U64Segment_Range_:
		d.add(s.Range.Start, s.Range.End)
	case *tablepb.U64Segment_RangeWithHoles_:
		next := s.RangeWithHoles.Start
		d.each(s.RangeWithHoles.Holes, func(hole uint64) {
			d.add(next, hole)
			next = hole + 1
			d.bad = d.bad || next == 0
		})
		d.add(next, s.RangeWithHoles.End)
	case *tablepb.U64Segment_RangeWithBitmap_:
		d.bitmap(s.RangeWithBitmap)
	case *tablepb.U64Segment_SortedArray:
		d.each(s.SortedArray, func(id uint64) { d.add(id, id+1) })
	case *tablepb.U64Segment_Array:
		d.each(s.Array, func(id uint64) { d.add(id, id+1) })
	default:
		d.bad = true
	}
}

func (d *decoder) bitmap(r *tablepb.U64Segment_RangeWithBitmap) {
	if r.End < r.Start || r.End-r.Start > 8*uint64(len(r.Bitmap)) {
		d.bad = true
		return
	}
	for i, b := range r.Bitmap {
		for ; b != 0; b &= b - 1 {
			if at := uint64(8*i + bits.TrailingZeros8(b)); at < r.End-r.Start {
				d.add(r.Start+at, r.Start+at+1)
			}
		}
	}
}

func (d *decoder) each(array *tablepb.EncodedU64Array, visit func(uint64)) {
	packed, width := array.GetU64Array(), 8
	if p := array.GetU16Array(); p != nil {
		packed, width = p, 2
	} else if p := array.GetU32Array(); p != nil {
		packed, width = p, 4
	}
	if packed == nil || len(packed.Offsets)%width != 0 {
		d.bad = true
		return
	}
	for rest := packed.Offsets; len(rest) > 0; rest = rest[width:] {
		var word [8]byte
		copy(word[:], rest[:width])
		visit(packed.Base + binary.LittleEndian.Uint64(word[:]))
	}
}

// maxGap is the widest gap that costs less in a bitmap than a new segment does.
const maxGap = 64

// Encode is the reverse of Decode.
func (s Sequence) Encode() ([]byte, error) {
	var message tablepb.RowIdSequence
	for len(s) > 0 {
		n, end := 1, s[0].First+s[0].Len
		for ; n < len(s) && s[n].First > end && s[n].First-end+s[n].Len <= 2*maxGap && s[0].Len <= 2*maxGap; n++ {
			end = s[n].First + s[n].Len
		}
		message.Segments = append(message.Segments, encodeRuns(s[:n], end))
		s = s[n:]
	}
	return proto.Marshal(&message)
}

func span(start, end uint64) *tablepb.U64Segment {
	return &tablepb.U64Segment{Segment: &tablepb.U64Segment_Range_{Range: &tablepb.U64Segment_Range{Start: start, End: end}}}
}

func encodeRuns(ascending []Run, end uint64) *tablepb.U64Segment {
	start := ascending[0].First
	if len(ascending) == 1 {
		return span(start, end)
	}
	bitmap := make([]byte, (end-start+7)/8)
	for _, run := range ascending {
		for at := run.First - start; at < run.First-start+run.Len; at++ {
			bitmap[at/8] |= 1 << (at % 8)
		}
	}
	return &tablepb.U64Segment{Segment: &tablepb.U64Segment_RangeWithBitmap_{
		RangeWithBitmap: &tablepb.U64Segment_RangeWithBitmap{Start: start, End: end, Bitmap: bitmap}}}
}
