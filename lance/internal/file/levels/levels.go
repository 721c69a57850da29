// Package levels converts between nested Arrow arrays and the repetition and
// definition levels that formats 2.1 and 2.2 store with each leaf.
//
// A page numbers only the kinds of null that it holds. In memory the numbering
// is the same for every page: 0 is a valid value, and then, from the leaf
// outwards, each layer has a code for null and each list another for empty.
package levels

import (
	"bytes"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// Layer is one step of nesting: a list, or else something with one slot for
// each of its parent's.
type Layer struct {
	List bool
	// Size is the length of a fixed-size list of structs, or 0. Such a list
	// multiplies the rows of its column.
	Size int
}

// Path lists the layers of a column from the leaf outwards.
type Path []Layer

// null returns the code of a null at layer i. That of an empty list follows it.
func (p Path) null(i int) uint8 { return uint8(1+i) + p[:i].MaxRep() }

// MaxRep returns the repetition level that starts a row.
func (p Path) MaxRep() (lists uint8) {
	for _, layer := range p {
		if layer.List {
			lists++
		}
	}
	return lists
}

// maxVisible returns the highest code that still has a slot at layer i.
func (p Path) maxVisible(i int) uint8 {
	for i++; i < len(p) && !p[i].List; {
		i++
	}
	return p.null(i) - 1
}

// MaxVisible returns the highest code that has a value slot.
func (p Path) MaxVisible() uint8 { return p.maxVisible(0) }

// Scale returns how many rows of the column make one row of the table.
func (p Path) Scale() int64 {
	scale := int64(1)
	for _, layer := range p {
		scale *= int64(max(layer.Size, 1))
	}
	return scale
}

// layerKinds gives each kind of layer by whether it is a list, has nulls and has empties.
var layerKinds = map[[3]bool]filepb.Layer{
	{false, false, false}: filepb.Layer_ALL_VALID_ITEM,
	{false, true, false}:  filepb.Layer_NULLABLE_ITEM,
	{true, false, false}:  filepb.Layer_ALL_VALID_LIST,
	{true, true, false}:   filepb.Layer_NULLABLE_LIST,
	{true, false, true}:   filepb.Layer_EMPTYABLE_LIST,
	{true, true, true}:    filepb.Layer_NULL_AND_EMPTY_LIST,
}

// Codes returns the code in memory of each definition level of a page.
func (p Path) Codes(layers []filepb.Layer) ([]uint8, error) {
	if len(layers) != len(p) {
		return nil, fault.Corruptf("a page is nested %d deep where the schema has %d", len(layers), len(p))
	}
	codes := []uint8{0}
	for i, kind := range layers {
		list := p[i].List
		switch kind {
		case layerKinds[[3]bool{list, false, false}]:
		case layerKinds[[3]bool{list, true, false}]:
			codes = append(codes, p.null(i))
		case filepb.Layer_EMPTYABLE_LIST, filepb.Layer_NULL_AND_EMPTY_LIST:
			if !list {
				return nil, fault.Corruptf("a page has a list where the schema has none")
			}
			if kind == filepb.Layer_NULL_AND_EMPTY_LIST {
				codes = append(codes, p.null(i))
			}
			codes = append(codes, p.null(i)+1)
		default:
			return nil, fault.Corruptf("a page's layer %s does not match the schema", kind)
		}
	}
	return codes, nil
}

// Describe renumbers def for a page. It returns no levels if all would be 0.
func (p Path) Describe(def []uint8) (layers []filepb.Layer, stored []uint8, top uint8) {
	var used [256]bool
	var highest uint8
	for _, code := range def {
		used[code], highest = true, max(highest, code)
	}
	var renumber [256]uint8
	for i, layer := range p {
		null := p.null(i)
		// The SDK miscounts slots under a list that has no level of its own while an outer layer has.
		nulls, empties := used[null] || layer.List && highest > null+1, layer.List && used[null+1]
		layers = append(layers, layerKinds[[3]bool{layer.List, nulls, empties}])
		if nulls {
			top++
			renumber[null] = top
		}
		if empties {
			top++
			renumber[null+1] = top
		}
	}
	if top > 0 {
		stored = make([]uint8, len(def))
		for i, code := range def {
			stored[i] = renumber[code]
		}
	}
	return layers, stored, top
}

// Column is a run of whole rows of one leaf.
type Column struct {
	Path   Path
	Levels int
	Rep    []uint8 // empty if the path has no list
	Def    []uint8 // empty if all would be 0
	Values *block.Block
}

// NewColumn returns an empty column.
func NewColumn(path Path, shape block.Shape) *Column {
	return &Column{Path: path, Values: block.New(shape)}
}

// Size returns roughly how many bytes c holds. It counts every level, so that
// rows which take no room still fill a page.
func (c *Column) Size() int { return c.Levels + len(c.Rep) + c.Values.Size() }

// AppendLevels adds levels [lo, hi) of rep and def, either of which may be empty.
func (c *Column) AppendLevels(rep, def []uint8, lo, hi int) {
	if len(rep) > 0 {
		c.Rep = append(block.Grow(c.Rep, hi-lo), rep[lo:hi]...)
	}
	if len(def) > 0 {
		c.padDef(c.Levels)
		c.Def = append(block.Grow(c.Def, hi-lo), def[lo:hi]...)
	} else if len(c.Def) > 0 {
		c.padDef(c.Levels + hi - lo)
	}
	c.Levels += hi - lo
}

// AppendRun adds n definition levels of one code.
func (c *Column) AppendRun(code uint8, n int) {
	if code != 0 || len(c.Def) > 0 {
		c.padDef(c.Levels + n)
		block.Fill(c.Def[c.Levels:], code)
	}
	c.Levels += n
}

// AppendDef adds one definition level.
func (c *Column) AppendDef(code uint8) {
	if len(c.Def) == 0 {
		c.AppendRun(code, 1)
		return
	}
	c.Def, c.Levels = append(c.Def, code), c.Levels+1
}

func (c *Column) padDef(n int) {
	old := len(c.Def)
	c.Def = block.Extend(c.Def, n-old)
	clear(c.Def[old:])
}

// CountValues returns how many of the levels [lo, hi) have a value slot.
func (p Path) CountValues(def []uint8, lo, hi int) int {
	n := hi - lo
	if len(def) > 0 && p.MaxRep() > 0 {
		visible := p.MaxVisible()
		for code := visible + 1; code < p.null(len(p)); code++ {
			n -= bytes.Count(def[lo:hi], []byte{code})
		}
	}
	return n
}

// RowStarts returns where each row starts in rep, and then its length.
func (p Path) RowStarts(rep []uint8) []int {
	top, n := p.MaxRep(), min(len(rep), 1)
	starts := make([]int, len(rep)+1)
	for i := 1; i < len(rep); i++ {
		starts[n] = i
		n += count(rep[i] == top)
	}
	starts[n] = len(rep)
	return starts[:n+1]
}

// count is 1 for true. It compiles without a branch, which levels would mispredict.
func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Halves splits c near its middle row. It reports false for a single row.
func (c *Column) Halves() (first, second *Column, ok bool) {
	rows, starts := c.Levels, c.Path.RowStarts(c.Rep)
	if len(c.Rep) > 0 {
		rows = len(starts) - 1
	}
	scale := int(c.Path.Scale())
	cut := rows / scale / 2 * scale
	if cut == 0 {
		return nil, nil, false
	}
	if len(c.Rep) > 0 {
		cut = starts[cut]
	}
	first, second = NewColumn(c.Path, c.Values.Shape), NewColumn(c.Path, c.Values.Shape)
	values := c.Path.CountValues(c.Def, 0, cut)
	first.AppendLevels(c.Rep, c.Def, 0, cut)
	first.Values.Append(c.Values, 0, values)
	second.AppendLevels(c.Rep, c.Def, cut, c.Levels)
	second.Values.Append(c.Values, values, c.Values.N)
	return first, second, true
}

// ValueCodes returns the definition level of each value slot, or nothing if all are valid.
func (c *Column) ValueCodes() []uint8 {
	if len(c.Def) == 0 || len(c.Rep) == 0 {
		return c.Def
	}
	codes, visible := make([]uint8, 0, c.Values.N), c.Path.MaxVisible()
	for _, code := range c.Def {
		if code <= visible {
			codes = append(codes, code)
		}
	}
	return codes
}

// Reset empties c and keeps its memory.
func (c *Column) Reset() {
	c.Levels, c.Rep, c.Def = 0, c.Rep[:0], c.Def[:0]
	c.Values.Reset()
}
