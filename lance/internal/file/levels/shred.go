package levels

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/pennondb/pennon/lance/internal/file/block"
)

// Shred appends rows [lo, hi) to c. arrays has the array of each layer of the
// path, leaf first.
func (c *Column) Shred(arrays []arrow.ArrayData, lo, hi int) {
	s := shredder{Column: c, lists: c.Path.MaxRep() > 0, visible: c.Path.MaxVisible()}
	for i, data := range arrays {
		layer := source{ArrayData: data, validity: block.Validity(data), null: c.Path.null(i)}
		if c.Path[i].List {
			layer.offset = block.Offsets(data)
		}
		s.layers = append(s.layers, layer)
	}
	s.next = c.Path.MaxRep()
	s.walk(len(arrays)-1, lo, hi, s.next)
}

type source struct {
	arrow.ArrayData
	validity []byte
	offset   func(int) int
	null     uint8
}

func (s *source) isNull(i int) bool { return s.validity != nil && bitutil.BitIsNotSet(s.validity, i) }

type shredder struct {
	*Column
	layers  []source
	lists   bool
	visible uint8
	next    uint8 // the repetition level that the next entry has at least
}

// walk emits slots [lo, hi) of layer i, each of which starts with level rep.
func (s *shredder) walk(i, lo, hi int, rep uint8) {
	layer := &s.layers[i]
	lo, hi = lo+layer.Offset(), hi+layer.Offset()
	if i == 0 {
		s.leaf(layer, lo, hi, rep)
		return
	}
	// Each item of a fixed-size list repeats the levels of the layers around it.
	copies := int(s.Path[:i+1].Scale())
	for lo < hi {
		end := lo + 1
		switch {
		case layer.isNull(lo):
			s.gap(layer.null, copies, max(rep, s.next))
		case s.Path[i].Size > 0:
			s.walk(i-1, lo*s.Path[i].Size, end*s.Path[i].Size, max(rep, s.next))
		case !s.Path[i].List:
			for end < hi && !layer.isNull(end) {
				end++
			}
			s.walk(i-1, lo, end, rep)
		case layer.offset(lo) == layer.offset(end):
			s.gap(layer.null+1, copies, max(rep, s.next))
		default:
			s.next = max(s.next, rep)
			s.walk(i-1, layer.offset(lo), layer.offset(end), s.Path[:i].MaxRep())
		}
		lo = end
	}
}

// emit adds n entries with the same levels.
func (s *shredder) emit(def uint8, n int, rep uint8) {
	if s.lists {
		s.Rep = block.Extend(s.Rep, n)
		block.Fill(s.Rep[s.Levels:], rep)
		s.Rep[s.Levels], s.next = max(s.next, rep), 0
	}
	s.AppendRun(def, n)
}

// gap adds n entries that stop short of the leaf.
func (s *shredder) gap(def uint8, n int, rep uint8) {
	if s.emit(def, n, rep); def <= s.visible {
		s.Values.AppendZeros(n)
	}
}

func (s *shredder) leaf(layer *source, lo, hi int, rep uint8) {
	switch block.StorageType(layer.ArrayData).ID() {
	case arrow.NULL:
		s.gap(layer.null, hi-lo, rep)
	case arrow.DICTIONARY:
		s.dictionary(layer, lo, hi, rep)
	default:
		first := s.Levels
		s.emit(0, hi-lo, rep)
		s.Values.AppendArrow(layer.ArrayData, lo, hi)
		if layer.validity != nil {
			s.padDef(s.Levels)
			for i := range hi - lo {
				s.Def[first+i] = ^layer.validity[(lo+i)/8] >> ((lo + i) % 8) & 1
			}
		}
	}
}

// dictionary looks each value up, since batches need not share a dictionary.
func (s *shredder) dictionary(layer *source, lo, hi int, rep uint8) {
	isNull, item := block.NullTest(layer.ArrayData), block.DictionaryIndex(layer.ArrayData)
	for i := lo; i < hi; i++ {
		if isNull != nil && isNull(i) {
			s.gap(layer.null, 1, rep)
			continue
		}
		s.emit(0, 1, rep)
		s.Values.AppendArrow(layer.Dictionary(), item(i), item(i)+1)
	}
}
