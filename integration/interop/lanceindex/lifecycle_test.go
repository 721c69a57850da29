//go:build interop

package lanceindex

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/pennondb/pennon/lance"
)

func (t *table) compact() {
	t.Helper()
	before := t.latest()
	after, err := before.Compact(t.Context(), lance.CompactOptions{})
	t.check(err)
	if after.Version() == before.Version() {
		t.Fatal("there was nothing to compact")
	}
}

// maintain has both sides take turns at the upkeep of a table's indexes, and
// calls verify after every turn.
func (t *table) maintain(names []string, stable bool, appendRows func(), verify func(stage string)) {
	extend := func() {
		for _, name := range names {
			t.extend(name)
		}
		t.requireCovered()
	}
	appendRows()
	t.sdk(nil, "delete", "id % 7 = 0")
	verify("with new and deleted rows")
	extend()
	verify("extended by us")
	t.compact()
	t.requireCovered()
	verify("compacted by us")
	appendRows()
	t.sdk(nil, "optimize")
	t.requireCovered()
	verify("merged by the SDK")
	t.sdk(nil, "delete", "id % 7 = 1")
	t.sdk(nil, "compact", !stable)
	verify("compacted by the SDK")
	appendRows()
	extend()
	verify("extended after that")
}

func TestVectorIndexSurvivesUpkeepByBothSides(t *testing.T) {
	for _, stable := range []bool{false, true} {
		t.Run(fmt.Sprint("stable=", stable), func(t *testing.T) {
			tb, rows, queries := newTable(t), 0, clustered(0, 10, 16)
			add := func(n int) {
				vectors := clustered(uint64(rows+1), n, 16)
				vectors[2], vectors[3][0], vectors[4] = nil, float32(math.NaN()), make([]float32, 16)
				vectors[5][1], vectors[6] = float32(math.Inf(-1)), vectors[7]
				tb.append(rows, vectors)
				rows += n
			}
			tb.create(16, arrow.PrimitiveTypes.Float32, lance.CreateOptions{StableRowIDs: stable})
			add(1000)
			add(1000)
			tb.commit(tb.latest().BuildIndex(t.Context(), lance.IndexSpec{Name: "ann", Column: "vector", Type: lance.IVFPQ, Partitions: 8, SubVectors: 8}))
			tb.maintain([]string{"ann"}, stable, func() { add(400) }, func(stage string) {
				q, truth := lance.Query{Metric: lance.L2, Probes: 8, RefineFactor: 3}, tb.search(queries, lance.Query{Exact: true})
				if ours, theirs := tb.search(queries, q).recall(truth), tb.sdkSearch(queries, q).recall(truth); min(ours, theirs) < 0.98 {
					t.Errorf("%s: our recall is %v and the SDK's %v", stage, ours, theirs)
				}
			})
		})
	}
}

func TestSDKSearchesOurIndexOfThreeRows(t *testing.T) {
	tb, vectors := newTable(t), clustered(1, 3, 16)
	tb.create(16, arrow.PrimitiveTypes.Float32, lance.CreateOptions{Format: lance.Format22})
	tb.append(0, vectors)
	tb.commit(tb.latest().BuildIndex(t.Context(), lance.IndexSpec{Name: "ann", Column: "vector", Type: lance.IVFPQ, Partitions: 128}))
	for id, found := range tb.sdkSearch(vectors, lance.Query{Metric: lance.L2, Probes: 3, RefineFactor: 1}).IDs {
		if len(found) != 3 || found[0] != int64(id) {
			t.Errorf("row %d finds %v", id, found)
		}
	}
}

// literals spells, in the SDK's SQL, the value that sdk.py puts in row 30.
var literals = map[string]string{
	"tiny": "-8", "big": "0", "natural": "2013265920", "single": "-0.0", "wide": "-0.0", "flag": "true",
	"words": "'" + strings.Repeat("é", 30) + "'", "essay": "'30'", "bytes": "X'" + strings.Repeat("00", 30) + "'", "digest": "X'7800'",
	"price": "decimal(20,2) '0.00'", "born": "date '1969-12-31'", "seen": "timestamp '1969-12-31 00:00:00'",
}

// verifyScalars checks that both sides, using the indexes, find what the SDK
// finds by scanning.
func (t *table) verifyScalars(stage string, values map[string]scalar.Scalar) {
	var conditions []string
	var filters []lance.Filter
	for column, value := range values {
		for condition, filter := range map[string]lance.Filter{
			"IS NULL":                {IsNull: true},
			"= " + literals[column]:  {In: []scalar.Scalar{value}},
			"< " + literals[column]:  {Ranges: []lance.ValueRange{{Max: value, ExcludeMax: true}}},
			">= " + literals[column]: {Ranges: []lance.ValueRange{{Min: value}}},
		} {
			filter.Column = column
			conditions, filters = append(conditions, "`"+column+"` "+condition), append(filters, filter)
		}
	}
	var answers []struct {
		Plan             string
		Indexed, Scanned []int64
	}
	t.sdk(&answers, "select", conditions)
	d := t.latest()
	for i, a := range answers {
		addresses, err := d.Lookup(t.Context(), filters[i])
		t.check(err)
		ours := slices.Sorted(slices.Values(t.ids(d, addresses)))
		if len(ours) == 0 || !slices.Equal(ours, a.Scanned) || !slices.Equal(a.Indexed, a.Scanned) {
			t.Errorf("%s, %s: we find %d rows, the SDK %d, and its scan %d", stage, conditions[i], len(ours), len(a.Indexed), len(a.Scanned))
		}
		if !strings.Contains(a.Plan, "ScalarIndexQuery") {
			t.Errorf("%s, %s: the plan is\n%s", stage, conditions[i], a.Plan)
		}
	}
}

// scalarTable has the SDK write rows, and returns row 30's values by column.
func (t *table) scalarTable(rows int, stable bool, columns []string) map[string]scalar.Scalar {
	t.sdk(nil, "append_scalars", 0, rows, stable)
	row, err := t.latest().Take(t.Context(), []uint64{30}, columns)
	t.check(err)
	values := map[string]scalar.Scalar{}
	for i, column := range columns {
		values[column], err = scalar.GetScalar(row.Column(i), 0)
		t.check(err)
	}
	return values
}

func TestScalarIndexesOfEveryTypeBothWays(t *testing.T) {
	tb, columns := newTable(t), slices.Sorted(maps.Keys(literals))
	values := tb.scalarTable(9000, false, columns)
	for _, kind := range []lance.IndexType{lance.BTree, lance.Bitmap} {
		tb.sdk(nil, "scalar_indexes", columns, kind)
		tb.verifyScalars("the SDK's "+string(kind), values)
		for _, column := range columns {
			tb.commit(tb.latest().BuildIndex(t.Context(), lance.IndexSpec{Name: column, Column: column, Type: kind}))
		}
		tb.verifyScalars("our "+string(kind), values)
	}
}

func TestScalarIndexesSurviveUpkeepByBothSides(t *testing.T) {
	for _, stable := range []bool{false, true} {
		t.Run(fmt.Sprint("stable=", stable), func(t *testing.T) {
			tb, rows, columns := newTable(t), 6000, []string{"big", "words"}
			values := tb.scalarTable(rows, stable, columns)
			for i, kind := range []lance.IndexType{lance.BTree, lance.Bitmap} {
				tb.commit(tb.latest().BuildIndex(t.Context(), lance.IndexSpec{Name: columns[i], Column: columns[i], Type: kind}))
			}
			appendRows := func() {
				tb.sdk(nil, "append_scalars", rows, rows+500, stable)
				rows += 500
			}
			tb.maintain(columns, stable, appendRows, func(stage string) { tb.verifyScalars(stage, values) })
		})
	}
}
