package tiering

import (
	"math"

	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/internal/pb"
)

// Other capabilities hold parts of tiering back. Each hold is keyed by table and holder.
var (
	upkeepHolds  = state.Collection[*pb.Counter]("upkeep-hold")
	versionHolds = state.Collection[*pb.Counter]("version-hold")
)

// HoldUpkeep keeps compaction and index extension away from a table's dataset, for an index job.
// The next round that serves a request revokes any that is under way.
func HoldUpkeep(tx *state.Tx, table, job int64) {
	upkeepHolds.Put(tx, state.ID(table, job), &pb.Counter{Value: job})
}

// ReleaseUpkeep undoes HoldUpkeep.
func ReleaseUpkeep(tx *state.Tx, table, job int64) { upkeepHolds.Delete(tx, state.ID(table, job)) }

// UpkeepMayCommit reports whether upkeep may still change the dataset.
func UpkeepMayCommit(r state.Reader, table int64) bool {
	return upkeeps.Get(r, state.ID(table)).GetOpen() > 0
}

func upkeepHeld(r state.Reader, table int64) bool {
	return upkeepHolds.First(r, state.ID(table)) != nil
}

// HoldVersions keeps cleanup away from a version and all later ones, for an index job.
func HoldVersions(tx *state.Tx, table, job int64, version uint64) {
	versionHolds.Put(tx, state.ID(table, job), &pb.Counter{Value: int64(version)})
}

// ReleaseVersions undoes HoldVersions.
func ReleaseVersions(tx *state.Tx, table, job int64) { versionHolds.Delete(tx, state.ID(table, job)) }

func oldestHeldVersion(r state.Reader, table int64) uint64 {
	oldest := uint64(math.MaxUint64)
	for hold := range versionHolds.Scan(r, state.ID(table)) {
		oldest = min(oldest, uint64(hold.Value))
	}
	return oldest
}
