package scheduler

import (
	"cmp"
	"slices"
)

// maxImbalance is the difference in weight that redistribution tolerates.
const maxImbalance = StandardWeight

// A rebalancer moves the splits of one batch from heavy backends to light ones.
// Splits are named by their index in the batch.
type rebalancer struct {
	*Query
	splits []Split
	chosen []int
	// held lists the splits on each backend that can go anywhere.
	held [][]int
	// suited lists, for a source and a target, the splits that have a reason
	// to be on the target: it is one of their hosts or ring candidates. An
	// entry is stale once its split has left the source.
	suited map[route][]int
}

type route struct{ source, target int }

// redistribute evens out the backends' weights, as far as this batch allows.
// A split that is on one of its hosts only ever moves to another of them.
//
// Every move narrows the gap between its two backends, which lowers the sum of
// the squared weights, so the loop ends.
func (q *Query) redistribute(splits []Split, chosen []int) {
	if slices.Max(q.weights)-slices.Min(q.weights) <= maxImbalance {
		return
	}
	r := &rebalancer{
		Query: q, splits: splits, chosen: chosen,
		held: make([][]int, len(q.weights)), suited: map[route][]int{},
	}
	for split := range splits {
		r.index(split)
	}
	byWeight := slices.Clone(q.group.all)
	for {
		slices.SortStableFunc(byWeight, func(a, b int) int { return cmp.Compare(q.weights[a], q.weights[b]) })
		if !r.moveOne(byWeight) {
			return
		}
	}
}

// index records where a split can go from the backend that it is on.
func (r *rebalancer) index(split int) {
	source := r.chosen[split]
	targets := r.local(r.splits[split])
	if len(targets) == 0 {
		r.held[source] = append(r.held[source], split)
		if r.options.ConsistentHash {
			targets = r.neighbours(r.splits[split], originalCandidates)
		}
	}
	for _, target := range targets {
		if target != source {
			r.suited[route{source, target}] = append(r.suited[route{source, target}], split)
		}
	}
}

// moveOne tries the heaviest and lightest backends first. It looks further when
// they have nothing to trade, as when the weight is from an earlier batch.
func (r *rebalancer) moveOne(byWeight []int) bool {
	for _, source := range slices.Backward(byWeight) {
		for _, target := range byWeight {
			gap := r.weights[source] - r.weights[target]
			if gap <= maxImbalance {
				break
			}
			if split, ok := r.take(route{source, target}, gap); ok {
				r.weights[source] -= r.splits[split].weight()
				r.weights[target] += r.splits[split].weight()
				r.chosen[split] = target
				r.index(split)
				return true
			}
		}
	}
	return false
}

// take finds a split on the route's source that is lighter than gap, preferring
// one that suits the target and so keeps its locality or its cache.
func (r *rebalancer) take(way route, gap int64) (split int, ok bool) {
	if list := r.suited[way]; len(list) > 0 {
		split, ok = r.pop(&list, way.source, gap)
		r.suited[way] = list
	}
	if ok {
		return split, true
	}
	return r.pop(&r.held[way.source], way.source, gap)
}

// pop removes the last fitting split from list, and the stale entries after it.
func (r *rebalancer) pop(list *[]int, source int, gap int64) (int, bool) {
	for at := len(*list) - 1; at >= 0; at-- {
		split := (*list)[at]
		stale := r.chosen[split] != source
		if stale || r.splits[split].weight() < gap {
			*list = slices.Delete(*list, at, at+1)
			if !stale {
				return split, true
			}
		}
	}
	return 0, false
}
