package tiering

import (
	"slices"
	"time"

	"github.com/pennondb/pennon/fe/internal/catalog"
	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/internal/lake"
	"github.com/pennondb/pennon/internal/pb"
)

// marks say how old a log's rows are, without a record for each version.
var marks = state.Collection[*pb.LogMarks]("log-marks")

const (
	// A row outlives its TTL by at most this share of it.
	marksPerTTL     = 8
	maxMarks        = 4 * marksPerTTL
	minMarkInterval = 500 * time.Millisecond
)

func markDue(r state.Reader, table *pb.Table, now int64) bool {
	ttl, made := table.Options.LogTtlMicros, marks.Get(r, state.ID(table.Id)).GetMarks()
	if ttl == 0 || !table.Options.LakeEnabled || catalog.Tables.Get(r, state.ID(table.Id)) == nil {
		return false
	}
	if len(made) == 0 {
		return slices.ContainsFunc(catalog.TabletsOf(r, table), func(t *pb.Tablet) bool { return t.EndOffset > t.StartOffset })
	}
	last := made[len(made)-1]
	return now-last.Time >= max(ttl/marksPerTTL, minMarkInterval.Microseconds()) && !slices.Equal(last.Offsets, ends(r, table))
}

func markLog(tx *state.Tx, command *pb.MarkLog) error {
	table, err := catalog.TableByID(tx, command.Table)
	if err != nil {
		return err
	}
	made := append(slices.Clone(marks.Get(tx, state.ID(table.Id)).GetMarks()), &pb.LogMark{Time: tx.Now, Offsets: ends(tx, table)})
	// Dropping a mark only delays a trim.
	marks.Put(tx, state.ID(table.Id), &pb.LogMarks{Marks: made[max(0, len(made)-maxMarks):]})
	return nil
}

// expired returns the offsets below which all rows are past the TTL, or nil.
func expired(r state.Reader, table *pb.Table, now int64) (offsets []int64) {
	for _, mark := range marks.Get(r, state.ID(table.Id)).GetMarks() {
		if ttl := table.Options.LogTtlMicros; ttl > 0 && now-mark.Time >= ttl {
			offsets = mark.Offsets
		}
	}
	return offsets
}

// trimPoints returns where each bucket's log may start, or nil if that is where it does.
func trimPoints(r state.Reader, table *pb.Table, keepFrom []int64, now int64) []int64 {
	points := slices.Clone(expired(r, table, now))
	if points == nil || len(keepFrom) != len(points) || !table.Options.LakeEnabled {
		return nil
	}
	tieredTo, rises := catalog.Lakes.Get(r, state.ID(table.Id)).Offsets, false
	for bucket, tablet := range catalog.TabletsOf(r, table) {
		points[bucket] = min(points[bucket], tieredTo[bucket], keepFrom[bucket], catalog.ReadFrom(r, tablet))
		rises = rises || points[bucket] > tablet.StartOffset
	}
	if !rises {
		return nil
	}
	return points
}

func trimLog(tx *state.Tx, command *pb.TrimLog) error {
	table, err := catalog.TableByID(tx, command.Table)
	if err != nil {
		return err
	}
	for bucket, offset := range trimPoints(tx, table, command.KeepFrom, tx.Now) {
		catalog.Trim(tx, table.Tablets[bucket], offset)
	}
	return nil
}

// heldBack says why expired rows are still in the log, or returns "".
func heldBack(r state.Reader, table *pb.Table, recorded *pb.Lake, now int64) string {
	offsets := expired(r, table, now)
	if offsets != nil && lake.Behind(recorded.Offsets, offsets) {
		return "rows past table.log.ttl are kept, since they are not tiered yet"
	}
	for bucket, tablet := range catalog.TabletsOf(r, table) {
		if offsets != nil && catalog.ReadFrom(r, tablet) < offsets[bucket] {
			return "rows past table.log.ttl are kept, since a pipeline has yet to read them"
		}
	}
	return ""
}
