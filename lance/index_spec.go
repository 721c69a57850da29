package lance

import (
	"cmp"
	"math"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/field"
	"github.com/pennondb/pennon/lance/internal/ivfpq"
	"github.com/pennondb/pennon/lance/internal/scalarindex"
)

const (
	maxPartitions      = 1 << 16
	defaultIndexBudget = 512 << 20
	minIndexBudget     = 1 << 20
)

// IndexSpec says what BuildIndex is to build.
type IndexSpec struct {
	Name   string
	Column string // a top-level column
	Type   IndexType

	// Metric, Partitions and SubVectors are for IVF_PQ only. Zero means L2,
	// half the square root of the row count, and sub-vectors of up to 16
	// dimensions. SubVectors must divide the vectors' length. An index gets no
	// more partitions than it has vectors.
	Metric     Metric
	Partitions int
	SubVectors int
	// Seed picks the training sample. Equal inputs give an equal index on one
	// kind of processor.
	Seed uint64

	// MemoryBudget is about the most bytes that the build holds, 512 MiB if
	// zero. What does not fit goes to the system's temporary folder.
	MemoryBudget int64
	// Progress, if not nil, is told of a fraction that rises to 1. Calls do
	// not overlap, but come from several goroutines.
	Progress func(fraction float64)
}

// Validate reports, as ErrInvalid, why the index cannot be built on a schema.
func (s IndexSpec) Validate(schema *arrow.Schema) error {
	if s.Name == "" || !utf8.ValidString(s.Name) || strings.HasPrefix(s.Name, systemIndexPrefix) {
		return fault.Invalidf("index name %q must be UTF-8, not empty, and not start with %s", s.Name, systemIndexPrefix)
	}
	if err := validateBudget(s.MemoryBudget); err != nil {
		return err
	}
	columns, _ := schema.FieldsByName(s.Column)
	if len(columns) == 0 {
		return fault.Invalidf("the dataset has no column %q", s.Column)
	}
	switch column := columns[0]; {
	case s.Type == IVFPQ:
		return s.validateVector(column.Type)
	case s.Type != BTree && s.Type != Bitmap:
		return fault.Invalidf("index type %q is not one of IVF_PQ, BTREE and BITMAP", s.Type)
	case s.Metric != "" || s.Partitions != 0 || s.SubVectors != 0:
		return fault.Invalidf("a %s index takes no metric, partitions or sub-vectors", s.Type)
	case column.Metadata.FindKey(field.BlobKey) >= 0:
		return fault.Invalidf("column %q holds blobs, which cannot be indexed", s.Column)
	case !scalarindex.Supports(column.Type):
		return fault.Invalidf("a %s index needs numbers, booleans, times, strings or bytes, but column %q has type %s", s.Type, s.Column, column.Type)
	}
	return nil
}

func (s IndexSpec) validateVector(t arrow.DataType) error {
	switch {
	case !isVector(t) || elementType(t) == arrow.FLOAT64:
		return fault.Invalidf("an IVF_PQ index needs vectors of float32 or float16, but column %q has type %s", s.Column, t)
	case s.Partitions < 0 || s.Partitions > maxPartitions:
		return fault.Invalidf("%d partitions; there can be 1 to %d", s.Partitions, maxPartitions)
	case s.SubVectors < 0 || s.SubVectors > 0 && dimension(t)%s.SubVectors != 0:
		return fault.Invalidf("%d sub-vectors do not divide the %d dimensions of column %q", s.SubVectors, dimension(t), s.Column)
	}
	return s.Metric.validate()
}

func validateBudget(bytes int64) error {
	if bytes != 0 && bytes < minIndexBudget {
		return fault.Invalidf("a memory budget of %d bytes is below the least, %d", bytes, minIndexBudget)
	}
	return nil
}

// shape fills in the defaults of a vector index.
func (s IndexSpec) shape(dim int, rows int64) ivfpq.Shape {
	width := 16
	for width > 1 && (dim%width != 0 || dim/width < 16) {
		width--
	}
	return ivfpq.Shape{
		Metric: ivfpq.Metric(cmp.Or(s.Metric, L2)), Dim: dim, Bits: 8,
		Partitions: cmp.Or(s.Partitions, min(max(1, int(math.Sqrt(float64(rows))/2)), maxPartitions)),
		SubVectors: cmp.Or(s.SubVectors, dim/width),
	}
}

// progress receives the finished fraction of some work.
type progress func(fraction float64)

// newProgress passes on rising fractions, one call at a time.
func newProgress(report func(float64)) progress {
	var mu sync.Mutex
	var last float64
	return func(fraction float64) {
		mu.Lock()
		defer mu.Unlock()
		if report != nil && fraction > last {
			last = fraction
			report(fraction)
		}
	}
}

// part returns the progress of a step that spans from one fraction to another.
func (p progress) part(from, to float64) progress {
	return func(fraction float64) { p(from + (to-from)*fraction) }
}
