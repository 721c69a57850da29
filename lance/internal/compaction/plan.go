// Package compaction decides which fragments of a dataset to merge.
//
// Lance orders fragments by id and gives new ones the highest, so a merged
// fragment would move to the end of the table. To keep the order of rows, a
// plan renumbers every fragment behind the first that it rewrites.
package compaction

// Fragment is what the plan depends on.
type Fragment struct {
	Live, Deleted int64
	// Indexes stands for the set of index segments that cover the fragment.
	// Fragments merge only with their like, since coverage is all or nothing.
	Indexes string
	// Pinned fragments must keep their id, and so must all before them.
	Pinned bool
}

// Limits are in live rows.
type Limits struct {
	Target int64 // the size of a full fragment
	Small  int64 // fragments below this are merged
}

// Step replaces the fragments [Start, End) with Outputs new ones.
type Step struct {
	Start, End, Outputs int
	// Renumber means that the one fragment keeps its files.
	Renumber bool
}

// A fragment is rewritten for its deleted rows when they pass one in this many.
const deletedShare = 10

func (f Fragment) wasteful() bool { return f.Live == 0 || f.Deleted*deletedShare > f.Live+f.Deleted }

func (l Limits) wants(f Fragment) bool { return f.Live < l.Small || f.wasteful() }

// Plan returns steps that cover a tail of fragments, or none if nothing is to be gained.
func Plan(fragments []Fragment, limits Limits) (steps []Step) {
	start := len(fragments)
	for start > 0 && !fragments[start-1].Pinned {
		start--
	}
	for start < len(fragments) {
		first := fragments[start]
		end, rows, wasteful := start+1, first.Live, first.wasteful()
		for ; end < len(fragments) && limits.wants(first) && limits.wants(fragments[end]) && fragments[end].Indexes == first.Indexes; end++ {
			rows, wasteful = rows+fragments[end].Live, wasteful || fragments[end].wasteful()
		}
		if outputs := int((rows + limits.Target - 1) / limits.Target); wasteful || outputs < end-start {
			steps = append(steps, Step{Start: start, End: end, Outputs: outputs})
		} else if len(steps) > 0 {
			for i := start; i < end; i++ {
				steps = append(steps, Step{Start: i, End: i + 1, Outputs: 1, Renumber: true})
			}
		}
		start = end
	}
	return steps
}

// Outputs counts the fragment ids that steps need.
func Outputs(steps []Step) (n int) {
	for _, step := range steps {
		n += step.Outputs
	}
	return n
}
