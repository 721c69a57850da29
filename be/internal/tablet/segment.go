package tablet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/pennondb/pennon/internal/pb"
)

// position is a boundary in a log: the version and the offset that come next.
type position struct{ version, offset int64 }

// An empty tablet is at version 1, so its first commit is version 2.
const firstVersion = 2

func startOf(v *pb.Version) position { return position{v.Number, v.FirstOffset} }
func endOf(v *pb.Version) position   { return position{v.Number + 1, v.FirstOffset + v.Digest.Rows} }

// segment is a file of consecutive versions. A sealed one never changes and has
// its range in its name, so a restart reads only the one that is open.
type segment struct {
	start, end position
	open       bool
	// bytes and marks are known for a segment that this process wrote, or found open.
	bytes int64
	marks []mark
}

// mark is where in its file a version begins. Marks spare a reader of the log's tail the rest of the segment.
type mark struct {
	position
	byte int64
}

func emptySegment(at position) *segment { return &segment{start: at, end: at, bytes: fileHeaderBytes} }

// extend records versions that were written at the end of the file.
func (s *segment) extend(versions ...*pb.Version) {
	for _, v := range versions {
		if n := len(s.marks); n == 0 || s.bytes-s.marks[n-1].byte >= windowBytes {
			s.marks = append(s.marks, mark{s.end, s.bytes})
		}
		s.end, s.bytes = endOf(v), s.bytes+versionHeaderBytes+v.Digest.Bytes
	}
}

// markBefore returns the last known beginning of a version at or below an offset.
func (s *segment) markBefore(offset int64) mark {
	for _, m := range slices.Backward(s.marks) {
		if m.offset <= offset {
			return m
		}
	}
	return mark{s.start, fileHeaderBytes}
}

// The kinds of file, and the numbers that name them.
const (
	sealedSuffix  = ".seg"     // first version, first offset, next version, next offset
	openSuffix    = ".open"    // first version, first offset
	stagedSuffix  = ".staged"  // transaction
	badSuffix     = ".bad"     // the offset at which a complete log makes the file worthless
	journalSuffix = ".journal" // its place in the sequence
	tempSuffix    = ".tmp"
)

var tempFiles atomic.Int64

func tempName() string { return numbered(tempFiles.Add(1), tempSuffix) }

func (s *segment) name() string {
	if s.open {
		return fmt.Sprintf("%d-%d%s", s.start.version, s.start.offset, openSuffix)
	}
	return fmt.Sprintf("%d-%d-%d-%d%s", s.start.version, s.start.offset, s.end.version, s.end.offset, sealedSuffix)
}

func numbered(number int64, suffix string) string { return strconv.FormatInt(number, 10) + suffix }

// parseName returns the count numbers of a name with the given suffix, or nil.
func parseName(name, suffix string, count int) []int64 {
	stem, ok := strings.CutSuffix(name, suffix)
	fields := strings.Split(stem, "-")
	if !ok || len(fields) != count {
		return nil
	}
	numbers := make([]int64, count)
	for i, field := range fields {
		var err error
		if numbers[i], err = strconv.ParseInt(field, 10, 64); err != nil {
			return nil
		}
	}
	return numbers
}
