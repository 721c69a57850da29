// Package reshape fits Arrow arrays to a table's current schema: those read
// from files that predate changes to it, and those that callers want written.
package reshape

import (
	"slices"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/field"
	"github.com/pennondb/pennon/lance/internal/filepb"
	"github.com/pennondb/pennon/lance/internal/tablepb"
)

// Layout says where in one data file the table's fields are. Names may have
// changed since the file was written, and its own ids need not be the table's,
// so only the manifest's column numbers count.
type Layout struct {
	byTableID map[int32]*field.Node
	parent    map[*field.Node]*field.Node
}

// Matches maps the ids of a table's fields to the fields of one file.
type Matches map[int32]*field.Node

// NewLayout relates a file's fields to its manifest entry. In format 2.0,
// lists and structs have columns of their own.
func NewLayout(fields []*filepb.Field, parentsHaveColumns bool, entry *tablepb.DataFile) (*Layout, error) {
	roots, err := field.Tree(fields)
	if err != nil {
		return nil, err
	}
	l := &Layout{byTableID: map[int32]*field.Node{}, parent: map[*field.Node]*field.Node{}}
	var columns []*field.Node
	var walk func(nodes []*field.Node, parent *field.Node)
	walk = func(nodes []*field.Node, parent *field.Node) {
		for _, n := range nodes {
			l.parent[n] = parent
			if oneColumn(n) || parentsHaveColumns {
				columns = append(columns, n)
			}
			if !oneColumn(n) {
				walk(n.Children, n)
			}
		}
	}
	walk(roots, nil)
	for i, id := range entry.Fields {
		if column := int(entry.ColumnIndices[i]); id >= 0 && column >= len(columns) {
			return nil, fault.Corruptf("the manifest puts field %d in column %d of %s, which has %d", id, column, entry.Path, len(columns))
		} else if id >= 0 && column >= 0 {
			l.byTableID[id] = columns[column]
		}
	}
	return l, nil
}

func oneColumn(n *field.Node) bool {
	return len(n.Children) == 0 || field.IsBlob(n.Field) || field.IsPacked(n.Field)
}

// Match finds the parts of a top-level column that the file holds.
func (l *Layout) Match(column *field.Node) (Matches, error) {
	matches := Matches{}
	stored, err := l.match(column, matches)
	if err == nil && stored != nil && l.parent[stored] != nil {
		err = errNesting(column)
	}
	return matches, err
}

func errNesting(n *field.Node) error {
	return fault.Corruptf("field %q is nested differently in the manifest and the file", n.Name)
}

func (l *Layout) match(n *field.Node, matches Matches) (*field.Node, error) {
	stored := l.byTableID[n.Id]
	if stored != nil && oneColumn(stored) {
		matchPacked(n, stored, matches)
		return stored, nil
	}
	for _, child := range n.Children {
		storedChild, err := l.match(child, matches)
		if err != nil {
			return nil, err
		}
		if storedChild == nil {
			continue
		}
		if parent := l.parent[storedChild]; parent == nil || (stored != nil && stored != parent) {
			return nil, errNesting(child)
		}
		stored = l.parent[storedChild]
	}
	if stored != nil {
		matches[n.Id] = stored
	}
	return stored, nil
}

// matchPacked pairs members that share a column, and so have no column number.
func matchPacked(n, stored *field.Node, matches Matches) {
	matches[n.Id] = stored
	for _, child := range n.Children {
		i := slices.IndexFunc(stored.Children, func(c *field.Node) bool { return c.Id-stored.Id == child.Id-n.Id })
		if i >= 0 {
			matchPacked(child, stored.Children[i], matches)
		}
	}
}
