package pb

import (
	"iter"

	"github.com/pennondb/pennon/internal/schema"
)

// PipelineStateFormat is the version of the keys and values that windows and joins store.
const PipelineStateFormat = 1

// CommitTimeColumn is the first column of a pipeline's rows as they leave a table.
const CommitTimeColumn = "__timestamp"

// ChangelogColumns are the columns of every changelog. A NULL value deletes its key.
func ChangelogColumns() []*Column {
	return []*Column{{Name: "key", Type: "BLOB"}, {Name: "value", Type: "BLOB", Nullable: true}}
}

// FullName is the pipeline's name with its database.
func (p *Pipeline) FullName() string { return p.Database + "." + p.Name }

// Nodes yields the tree below and with n, inputs first.
func (n *PipelineNode) Nodes() iter.Seq[*PipelineNode] {
	return func(yield func(*PipelineNode) bool) { n.walk(yield) }
}

func (n *PipelineNode) walk(yield func(*PipelineNode) bool) bool {
	for _, input := range n.Inputs {
		if !input.walk(yield) {
			return false
		}
	}
	return yield(n)
}

// Sources lists the leaves of the tree, from the left.
func (n *PipelineNode) Sources() (sources []*PipelineNode) {
	for node := range n.Nodes() {
		if node.GetSource() != nil {
			sources = append(sources, node)
		}
	}
	return sources
}

// Stores lists the windows and joins of the tree, inputs first.
func (n *PipelineNode) Stores() (stores []*PipelineNode) {
	for node := range n.Nodes() {
		if node.GetWindow() != nil || node.GetJoin() != nil {
			stores = append(stores, node)
		}
	}
	return stores
}

// Kind names the node's operator as a definition spells it.
func (n *PipelineNode) Kind() string {
	switch n.Operator.(type) {
	case *PipelineNode_Source:
		return "FROM"
	case *PipelineNode_Filter:
		return "WHERE"
	case *PipelineNode_Project:
		return "SELECT"
	case *PipelineNode_Partition:
		return "PARTITION BY"
	case *PipelineNode_Window:
		return "WINDOW"
	case *PipelineNode_Join:
		return "JOIN"
	}
	return "INSERT INTO"
}

// TableColumns returns the node's columns as a table would store them. Any may be NULL.
func (n *PipelineNode) TableColumns() []*Column {
	columns := make([]*Column, len(n.Columns))
	for i, column := range n.Columns {
		columns[i] = &Column{Name: column.Name, Type: column.Type, Nullable: true}
	}
	return columns
}

// Schema parses the node's columns.
func (n *PipelineNode) Schema() (schema.Schema, error) { return Schema(n.TableColumns()) }

// Nodes yields the nodes of every stage, with the stage's number.
func (p *PipelinePlan) Nodes() iter.Seq2[int32, *PipelineNode] {
	return func(yield func(int32, *PipelineNode) bool) {
		for i, stage := range p.GetStages() {
			if !stage.Root.walk(func(node *PipelineNode) bool { return yield(int32(i), node) }) {
				return
			}
		}
	}
}

// WindowStart is the start of the tumbling window that holds a time. Windows are counted from 1970.
func (w *WindowOperator) WindowStart(time int64) int64 {
	return time - (time%w.Length+w.Length)%w.Length
}
