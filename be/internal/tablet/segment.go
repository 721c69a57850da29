package tablet

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pennondb/pennon/internal/pb"
)

// position is a boundary in a log: the version and the offset that come next.
type position struct{ version, offset int64 }

// An empty tablet is at version 1, so its first commit is version 2.
var logStart = position{version: 2}

func startOf(v *pb.Version) position { return position{v.Number, v.FirstOffset} }
func endOf(v *pb.Version) position   { return position{v.Number + 1, v.FirstOffset + v.Digest.Rows} }

// segment is a file of consecutive versions. A sealed one never changes and has
// its range in its name, so a restart reads only the one that is open.
type segment struct {
	start, end position
	open       bool
	// bytes is kept for the open segment only.
	bytes int64
}

// The kinds of file in a tablet's folder, and the numbers that name them.
const (
	sealedSuffix = ".seg"    // first version, first offset, next version, next offset
	openSuffix   = ".open"   // first version, first offset
	stagedSuffix = ".staged" // transaction
	badSuffix    = ".bad"    // the version whose return makes the file worthless
	tempSuffix   = ".tmp"
)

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
