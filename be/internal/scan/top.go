package scan

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pennondb/pennon/internal/batch"
	"github.com/pennondb/pennon/internal/sqlexpr"
)

// ranking keeps the first rows of a stream in some order. Of equal rows the earlier wins.
type ranking[K any] struct {
	*run
	limit   int
	compare func(a, b K) int
	// batches hold the candidates, whose keys are in the same order.
	batches []arrow.RecordBatch
	keys    []K
	bytes   int64
	// worst, once set, is the key that a row must beat.
	worst *K
}

// add offers a batch's rows. keyOf returns false for one that cannot rank.
func (r *ranking[K]) add(b arrow.RecordBatch, keyOf func(row int) (K, bool)) error {
	var rows []int32
	for row := range int(b.NumRows()) {
		if key, ok := keyOf(row); ok && (r.worst == nil || r.compare(key, *r.worst) < 0) {
			rows, r.keys = append(rows, int32(row)), append(r.keys, key)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	taken, err := batch.Take(r.ctx, r.pick(b), rows)
	if err != nil {
		return err
	}
	if r.batches, r.bytes = append(r.batches, taken), r.bytes+batch.Size(taken); len(r.keys) > 2*r.limit {
		return r.settle()
	}
	return (&sqlexpr.Budget{Limit: r.MemoryLimit}).Charge(r.bytes)
}

// settle sorts the candidates into one batch, and drops those past the limit.
func (r *ranking[K]) settle() error {
	if len(r.batches) == 0 {
		return nil
	}
	order := make([]int32, len(r.keys))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Or(r.compare(r.keys[a], r.keys[b]), cmp.Compare(a, b)) })
	keys := make([]K, min(r.limit, len(order)))
	for i := range keys {
		keys[i] = r.keys[order[i]]
	}
	if len(keys) == r.limit && r.limit > 0 {
		r.worst = &keys[r.limit-1]
	}
	all, err := batch.Concat(r.batches)
	if err == nil {
		all, err = batch.Take(r.ctx, all, order[:len(keys)])
	}
	if err == nil {
		r.batches, r.keys, r.bytes = []arrow.RecordBatch{all}, keys, batch.Size(all)
	}
	return err
}

func (r *run) top(from source, write batch.Write) (err error) {
	keys, wanted := make([]*evaluator, len(r.Order)), union(r.selected())
	for i, key := range r.Order {
		if keys[i], err = r.newEvaluator(key.Expr); err != nil {
			return err
		}
		wanted = union(wanted, keys[i].columns)
	}
	var failure error
	best := &ranking[[]any]{run: r, limit: int(r.GetLimit()), compare: func(a, b []any) (order int) {
		for i := 0; order == 0 && failure == nil && i < len(keys); i++ {
			if order, failure = sqlexpr.Compare(r.ctx, keys[i].tree.Type(r.ctx), a[i], b[i]); r.Order[i].Descending {
				order = -order
			}
		}
		return order
	}}
	err = batch.Drain(from.rows(r.Filter, wanted), func(b arrow.RecordBatch) error {
		for _, key := range keys {
			key.bind(r.ctx, b)
		}
		err := best.add(b, func(row int) ([]any, bool) {
			values := make([]any, len(keys))
			for i := 0; failure == nil && i < len(keys); i++ {
				values[i], failure = keys[i].eval(r.ctx, row)
			}
			return values, failure == nil
		})
		return cmp.Or(failure, err)
	})
	if err == nil {
		err = best.settle()
	}
	if err = cmp.Or(failure, err); err != nil {
		return err
	}
	return batch.Drain(batch.Of(best.batches...), write)
}
