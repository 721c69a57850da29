package coordinator

import (
	"maps"
	"slices"

	"github.com/pennondb/pennon/be/internal/tablet"
	"github.com/pennondb/pennon/internal/quorum"
)

// standing says whether a backend counts as having written a bucket.
type standing func(bucket int, backend int64) bool

// mayStore is the hopeful view: whatever has not failed yet will succeed.
func (w *Writer) mayStore(_ int, backend int64) bool {
	l := w.links[backend]
	return w.plan.Backends[backend].GetAlive() && (l == nil || l.failure() == nil)
}

func (w *Writer) keepsUp(bucket int, backend int64) bool {
	l := w.links[backend]
	return w.mayStore(bucket, backend) && (l == nil || l.idle())
}

func (w *Writer) stored(bucket int, backend int64) bool {
	l := w.links[backend]
	return l != nil && tablet.SameDigest(l.digest(w.plan.Tablets[bucket].Id), w.written[bucket])
}

func (w *Writer) standings(bucket int, wrote standing) []quorum.Replica {
	target := w.plan.Tablets[bucket]
	replicas := make([]quorum.Replica, len(target.Backends))
	for i, id := range target.Backends {
		replicas[i] = quorum.Replica{
			Backend: id, Name: w.plan.Backends[id].GetName(), Wrote: wrote(bucket, id),
			Gap: slices.Contains(w.plan.TabletVersionGapBackends[target.Id].GetIds(), id),
		}
		if l := w.links[id]; l != nil && l.failure() != nil {
			replicas[i].Cause = l.failure().Error()
		} else if !w.plan.Backends[id].GetAlive() {
			replicas[i].Cause = "it is down"
		}
	}
	return replicas
}

func (w *Writer) judge(bucket int, wrote standing) error {
	return quorum.Judge(w.plan.Tablets[bucket].Id, w.plan.RequiredReplicas, w.standings(bucket, wrote))
}

func (w *Writer) judgeAll(wrote standing) error {
	for _, bucket := range slices.Sorted(maps.Keys(w.written)) {
		if err := w.judge(bucket, wrote); err != nil {
			return err
		}
	}
	return nil
}
