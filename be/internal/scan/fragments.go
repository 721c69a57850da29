package scan

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pennondb/pennon/internal/batch"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/schema"
	"github.com/pennondb/pennon/lance"
)

// fragments is a source that can use indexes, and fetch single rows.
type fragments struct {
	*run
	dataset *lance.Dataset
	ids     []uint32
}

// stored names the columns that the dataset has; one added since its last round is NULL there.
func (s *fragments) stored(columns schema.Schema) []string {
	names := []string{}
	for _, column := range columns {
		if s.dataset.Schema().HasField(column.Name) {
			names = append(names, column.Name)
		}
	}
	return names
}

func (s *fragments) scan(columns schema.Schema, withAddress bool) batch.Seq {
	want := columns.Arrow()
	rows := s.dataset.Scan(s.ctx, lance.ScanOptions{Columns: s.stored(columns), Fragments: s.ids, WithRowAddress: withAddress})
	return batch.Map(rows, func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		if withAddress {
			return batch.With(batch.Pick(b, want), lance.RowAddressColumn, b.Column(int(b.NumCols())-1)), nil
		}
		return batch.Pick(b, want), nil
	})
}

// take fetches rows in batches that grow until they are of a good size.
func (s *fragments) take(addresses []uint64, columns schema.Schema) batch.Seq {
	return batch.Push(func(write batch.Write) error {
		for count := 8; len(addresses) > 0; {
			count = min(count, len(addresses))
			b, err := s.dataset.Take(s.ctx, addresses[:count], s.stored(columns))
			if err != nil {
				return err
			}
			column := array.NewUint64Builder(memory.DefaultAllocator)
			column.AppendValues(addresses[:count], nil)
			if err := write(batch.With(batch.Pick(b, columns.Arrow()), lance.RowAddressColumn, column.NewArray())); err != nil {
				return err
			}
			addresses, count = addresses[count:], int(min(batch.TargetRows, max(1, batch.TargetBytes*int64(count)/max(1, batch.Size(b)))))
		}
		return nil
	})
}

func isWide(column schema.Column) bool {
	return slices.Contains([]schema.Kind{schema.Vector, schema.Blob, schema.Array}, column.Type.Kind)
}

func (s *fragments) rows(encoded *pb.Expr, wanted schema.Schema) batch.Seq {
	return batch.Push(func(write batch.Write) error {
		f, err := s.newFilter(encoded)
		if err != nil {
			return err
		}
		lookup, err := s.indexed(f)
		if err != nil {
			return err
		}
		if lookup == nil && (encoded == nil || !slices.ContainsFunc(wanted, isWide)) {
			return batch.Drain(sequential{s.run, func(columns schema.Schema) batch.Seq { return s.scan(columns, false) }}.rows(encoded, wanted), write)
		}
		// Only the rows that pass are worth the other columns.
		return s.matches(f, lookup, func(addresses []uint64) error { return batch.Drain(s.take(addresses, wanted), write) })
	})
}

// matches visits the addresses of the rows that pass, in the order of a scan.
func (s *fragments) matches(f *filter, lookup *lance.Filter, visit func([]uint64) error) error {
	candidates := s.scan(f.columns, true)
	if lookup != nil {
		addresses, err := s.dataset.Lookup(s.ctx, *lookup)
		if err != nil {
			return err
		}
		if !slices.IsSorted(s.ids) {
			slices.SortStableFunc(addresses, func(a, b uint64) int {
				return cmp.Compare(slices.Index(s.ids, uint32(a>>32)), slices.Index(s.ids, uint32(b>>32)))
			})
		}
		if len(f.conditions) == 1 {
			s.usage.RowsRead += int64(len(addresses))
			return visit(addresses)
		}
		candidates = s.take(addresses, f.columns)
	}
	return s.each(candidates, f, func(b arrow.RecordBatch, rows []int32) error {
		all, addresses := b.Column(int(b.NumCols())-1).(*array.Uint64), make([]uint64, len(rows))
		for i, row := range rows {
			addresses[i] = all.Value(int(row))
		}
		return visit(addresses)
	})
}
