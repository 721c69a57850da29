package pb

import (
	"fmt"
	"slices"

	"github.com/pennondb/pennon/internal/schema"
)

// PipelineStateFormat is the version of the keys and values that windows and joins store.
const PipelineStateFormat = 1

var anyBytes = fmt.Sprintf("VARBINARY(%d)", schema.MaxFieldBytes)

// ChangelogColumns are those of every changelog. A NULL value deletes its key.
func ChangelogColumns() []*Column {
	return []*Column{{Name: "key", Type: anyBytes}, {Name: "due", Type: "BIGINT"}, {Name: "value", Type: anyBytes, Nullable: true}}
}

// StreamColumns are those of a partition's stream: its own, and the hash of its keys.
func (n *PipelineNode) StreamColumns() []*Column {
	return append(slices.Clone(n.Columns), &Column{Name: "__hash", Type: "INT"})
}

// FullName is the pipeline's name with its database.
func (p *Pipeline) FullName() string { return p.Database + "." + p.Name }

// All lists the node and all that feeds it, inputs first.
func (n *PipelineNode) All() (nodes []*PipelineNode) {
	if n == nil {
		return nil
	}
	for _, input := range n.Inputs {
		nodes = append(nodes, input.All()...)
	}
	return append(nodes, n)
}

// Stage lists what runs before a partition or an insert in the same stage, inputs first.
// The leaves are sources and partitions.
func (n *PipelineNode) Stage() (nodes []*PipelineNode) {
	for _, input := range n.Inputs {
		if !input.IsLeaf() {
			nodes = append(nodes, input.Stage()...)
		}
		nodes = append(nodes, input)
	}
	return nodes
}

// IsLeaf reports whether a stage reads the node's rows from a log.
func (n *PipelineNode) IsLeaf() bool { return n.GetSource() != nil || n.GetPartition() != nil }

// HasStore reports whether the node is a window or a join.
func (n *PipelineNode) HasStore() bool { return n.GetWindow() != nil || n.GetJoin() != nil }

// Kind names a stateful node's operator as a definition spells it.
func (n *PipelineNode) Kind() string {
	switch {
	case n.GetWindow() != nil:
		return "WINDOW"
	case n.GetJoin() != nil:
		return "JOIN"
	}
	return "PARTITION BY"
}

// ByCommitTime reports whether a window or a join goes by when rows were committed.
func (n *PipelineNode) ByCommitTime() bool {
	if join := n.GetJoin(); join != nil {
		return join.Sides[0].Time == 0
	}
	return n.GetWindow().GetTime() == 0
}
