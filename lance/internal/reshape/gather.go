package reshape

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Run is a stretch of rows in one of several sources.
type Run struct {
	Source     int
	Start, End int64
}

// AppendRow adds one row to runs.
func AppendRow(runs []Run, source int, row int64) []Run {
	if last := len(runs) - 1; last >= 0 && runs[last].Source == source && runs[last].End == row {
		runs[last].End++
		return runs
	}
	return append(runs, Run{source, row, row + 1})
}

// Gather joins runs into one batch. Each source has an array per field of schema.
func Gather(schema *arrow.Schema, sources [][]arrow.Array, runs []Run) (arrow.RecordBatch, error) {
	var rows int64
	for _, run := range runs {
		rows += run.End - run.Start
	}
	columns := make([]arrow.Array, schema.NumFields())
	for c, f := range schema.Fields() {
		pieces := make([]arrow.Array, len(runs))
		for i, run := range runs {
			pieces[i] = array.NewSlice(sources[run.Source][c], run.Start, run.End)
		}
		var err error
		if columns[c], err = concat(f.Type, pieces); err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
	}
	return array.NewRecordBatch(schema, columns, rows), nil
}

func concat(t arrow.DataType, arrays []arrow.Array) (arrow.Array, error) {
	switch len(arrays) {
	case 0:
		return Nulls(t, 0), nil
	case 1:
		return arrays[0], nil
	}
	return array.Concatenate(arrays, memory.DefaultAllocator)
}
