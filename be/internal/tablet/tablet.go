// Package tablet stores a backend's replicas. A replica is a folder of segment
// files, each a run of versions, and of files staged by transactions that are
// not published yet. A replica that missed a write has a hole between segments.
package tablet

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/pennondb/pennon/be/internal/disk"
)

// Tablet is one replica. It is safe for concurrent use.
type Tablet struct {
	fs  disk.FS
	dir string
	id  int64

	// mu guards the log. Staging has a lock of its own, so that a write does not
	// wait for another's publish to sync.
	mu       sync.Mutex
	segments []*segment // ascending, without overlap
	active   *segment   // the open one, if any
	bad      []int64

	stagedMu sync.Mutex
	staged   map[int64]bool // by transaction: whether it is still being written
}

func (t *Tablet) path(name string) string { return filepath.Join(t.dir, name) }

// Version is the highest version up to which the log is complete.
func (t *Tablet) Version() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	end, _ := t.firstHole()
	return end.version - 1
}

// firstHole returns where the complete log ends, and the segment after that, if any.
func (t *Tablet) firstHole() (end position, next *segment) {
	end = logStart
	for _, s := range t.segments {
		if s.start != end {
			return end, s
		}
		end = s.end
	}
	return end, nil
}

// find returns the segment that holds the given version or offset, or nil.
func (t *Tablet) find(wanted int64, by func(position) int64) *segment {
	i, _ := slices.BinarySearchFunc(t.segments, wanted, func(s *segment, wanted int64) int {
		return cmp.Compare(by(s.end)-1, wanted)
	})
	if i == len(t.segments) || by(t.segments[i].start) > wanted {
		return nil
	}
	return t.segments[i]
}

func byVersion(p position) int64 { return p.version }
func byOffset(p position) int64  { return p.offset }

func (t *Tablet) insert(s *segment) {
	i, _ := slices.BinarySearchFunc(t.segments, s, func(a, b *segment) int { return cmp.Compare(a.start.version, b.start.version) })
	t.segments = slices.Insert(t.segments, i, s)
}

// Staged lists the transactions whose rows wait for a verdict.
func (t *Tablet) Staged() []int64 {
	t.stagedMu.Lock()
	defer t.stagedMu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.staged)), func(txn int64) bool { return t.staged[txn] })
}

// Discard deletes a transaction's staged rows, if it has any.
func (t *Tablet) Discard(txn int64) error {
	t.stagedMu.Lock()
	defer t.stagedMu.Unlock()
	if _, ok := t.staged[txn]; !ok {
		return nil
	}
	if err := t.fs.Remove(t.path(numbered(txn, stagedSuffix))); err != nil {
		t.staged[txn] = false
		return err
	}
	delete(t.staged, txn)
	return nil
}

// quarantine takes a corrupt segment out of the log, which leaves a hole for
// repair. The file is kept until then: it may be the last copy of its good rows.
func (t *Tablet) quarantine(s *segment) error {
	if !slices.Contains(t.segments, s) {
		return nil
	}
	last := s.end.version - 1
	if err := t.fs.Rename(t.path(s.name()), t.path(numbered(last, badSuffix))); err != nil && !isMissing(err) {
		return err
	}
	t.segments = slices.DeleteFunc(t.segments, func(other *segment) bool { return other == s })
	t.bad = append(t.bad, last)
	if t.active == s {
		t.active = nil
	}
	return t.fs.SyncDir(t.dir)
}

// dropHealed deletes quarantined files whose versions are back in the log.
func (t *Tablet) dropHealed() {
	if len(t.bad) == 0 {
		return
	}
	end, _ := t.firstHole()
	t.bad = slices.DeleteFunc(t.bad, func(version int64) bool {
		return version < end.version && t.fs.Remove(t.path(numbered(version, badSuffix))) == nil
	})
}
