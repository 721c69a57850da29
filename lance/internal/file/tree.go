package file

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/field"
	"github.com/pennondb/pennon/lance/internal/file/levels"
)

// isLeaf reports whether n has a column of values, with none below it.
func isLeaf(n *field.Node) bool {
	return len(n.Children) == 0 || field.IsBlob(n.Field) || field.IsPacked(n.Field)
}

// leaf is a field that has a column in formats 2.1 and up.
type leaf struct {
	*field.Node
	path levels.Path
	// route picks the child at each step down from the top-level field.
	route []int
}

// leaves lists the columns of a top-level field in order.
func leaves(root *field.Node) []leaf { return appendLeaves(nil, leaf{Node: root}) }

func appendLeaves(out []leaf, at leaf) []leaf {
	var layer levels.Layer
	if !isLeaf(at.Node) {
		switch t := at.Arrow.Type.(type) {
		case *arrow.FixedSizeListType:
			layer.Size = int(t.Len())
		case arrow.ListLikeType:
			layer.List = true
		}
	}
	at.path = append(levels.Path{layer}, at.path...)
	if isLeaf(at.Node) {
		return append(out, at)
	}
	for i, child := range at.Children {
		out = appendLeaves(out, leaf{child, at.path, append(slices.Clone(at.route), i)})
	}
	return out
}

// check keeps the rows of a column, which fixed-size lists multiply, from overflowing.
func (l leaf) check() error {
	const maxScale = 1 << 24
	scale := 1
	for _, layer := range l.path {
		if scale *= max(layer.Size, 1); scale > maxScale {
			return fault.Unsupportedf("a fixed-size list of more than %d structs; use a plain list", maxScale)
		}
	}
	return nil
}

// inField adds the name of a field to an error.
func inField(n *field.Node, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("field %q: %w", n.Name, err)
}
