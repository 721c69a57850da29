package rowid

import (
	"sort"

	"google.golang.org/protobuf/proto"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/tablepb"
)

// Versions gives each row of a fragment the dataset version in which it was
// created, or last updated.
type Versions []versionRun

type versionRun struct{ end, version uint64 }

// Len returns the number of rows.
func (v Versions) Len() uint64 {
	if len(v) == 0 {
		return 0
	}
	return v[len(v)-1].end
}

// At returns the version of the row at offset, which must be below Len.
func (v Versions) At(offset uint64) uint64 {
	return v[sort.Search(len(v), func(i int) bool { return v[i].end > offset })].version
}

// Append adds n rows of one version.
func (v Versions) Append(version, n uint64) Versions {
	if last := len(v) - 1; last >= 0 && v[last].version == version {
		v[last].end += n
		return v
	}
	return append(v, versionRun{v.Len() + n, version})
}

// DecodeVersions parses the versions of a fragment that has the given number
// of rows. Like the SDK, it takes rows with none to date from version 1.
func DecodeVersions(data []byte, rows uint64) (Versions, error) {
	if len(data) == 0 {
		return Versions{}.Append(1, rows), nil
	}
	var message tablepb.RowVersionSequence
	if err := proto.Unmarshal(data, &message); err != nil {
		return nil, fault.Corruptf("row versions: %w", err)
	}
	var versions Versions
	for _, run := range message.Runs {
		d := decoder{limit: rows - versions.Len()}
		if d.segment(run.Span); d.bad {
			return nil, fault.Corruptf("a run of row versions is malformed")
		}
		versions = versions.Append(run.Version, d.ids.Len())
	}
	if versions.Len() != rows {
		return nil, fault.Corruptf("the row versions do not describe %d rows", rows)
	}
	return versions, nil
}

// Encode is the reverse of DecodeVersions.
func (v Versions) Encode() ([]byte, error) {
	var message tablepb.RowVersionSequence
	var start uint64
	for _, run := range v {
		message.Runs = append(message.Runs, &tablepb.RowVersionSequence_Run{Span: span(start, run.end), Version: run.version})
		start = run.end
	}
	return proto.Marshal(&message)
}
