package lance_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/pennondb/pennon/lance"
)

// ascendingValues has five values of each type, in JSON.
var ascendingValues = map[arrow.DataType]string{
	arrow.PrimitiveTypes.Int8:                      `[-128, -1, 0, 1, 127]`,
	arrow.PrimitiveTypes.Int64:                     `[-9000000000000000, -256, -255, 255, 256]`,
	arrow.PrimitiveTypes.Uint16:                    `[0, 255, 256, 32768, 65535]`,
	arrow.FixedWidthTypes.Float16:                  `[-2, -1, 0, 0.5, 60000]`,
	arrow.PrimitiveTypes.Float64:                   `["-Inf", -1e-300, 0, "+Inf", "NaN"]`,
	arrow.BinaryTypes.String:                       `["", "\u0000", "a", "a\u0000b", "é"]`,
	arrow.BinaryTypes.LargeString:                  `["A", "a", "a ", "aa", "b"]`,
	arrow.BinaryTypes.Binary:                       `["", "AA==", "AAA=", "AP8=", "/w=="]`,
	arrow.BinaryTypes.LargeBinary:                  `["", "AA==", "AAA=", "AP8=", "/w=="]`,
	&arrow.FixedSizeBinaryType{ByteWidth: 2}:       `["AAA=", "AP8=", "AQA=", "gAA=", "//8="]`,
	&arrow.Decimal128Type{Precision: 30, Scale: 2}: `["-1e25", "-0.01", "0", "2.56", "1e25"]`,
	&arrow.Decimal256Type{Precision: 50, Scale: 0}: `["-1e45", "-1", "0", "256", "1e45"]`,
	arrow.FixedWidthTypes.Date32:                   `[-400, -1, 0, 1, 20000]`,
	arrow.FixedWidthTypes.Time64us:                 `[0, 1, 256, 70000, 86399000000]`,
	arrow.FixedWidthTypes.Duration_ms:              `[-400, -1, 0, 1, 20000]`,
	arrow.FixedWidthTypes.Timestamp_us:             `[-400, -1, 0, 1, 20000]`,
	arrow.FixedWidthTypes.Boolean:                  `[false, true]`,
}

func lookupValues(t *testing.T, kind arrow.DataType, text string) (arrow.Array, []scalar.Scalar) {
	values, _, err := array.FromJSON(memory.DefaultAllocator, kind, strings.NewReader(text))
	scalars := make([]scalar.Scalar, values.Len())
	for i := 0; err == nil && i < len(scalars); i++ {
		scalars[i], err = scalar.GetScalar(values, i)
	}
	if err != nil {
		t.Fatal(kind, err)
	}
	return values, scalars
}

// randomFilter returns a filter and a test of the same by rank, where -1 is null.
func randomFilter(r *rand.Rand, values []scalar.Scalar) (lance.Filter, func(rank int) bool) {
	f, passes := lance.Filter{Column: "c", IsNull: r.IntN(4) == 0}, map[int]bool{}
	passes[-1] = f.IsNull
	for range r.IntN(3) {
		rank := r.IntN(len(values))
		f.In, passes[rank] = append(f.In, values[rank]), true
	}
	for range r.IntN(3) {
		low, high := r.IntN(len(values)+1)-1, r.IntN(len(values)+1)
		span := lance.ValueRange{ExcludeMin: r.IntN(2) == 0, ExcludeMax: r.IntN(2) == 0}
		if low >= 0 {
			span.Min = values[low]
		}
		if high < len(values) {
			span.Max = values[high]
		}
		f.Ranges = append(f.Ranges, span)
		for rank := range values {
			if (rank > low || rank == low && !span.ExcludeMin) && (rank < high || rank == high && !span.ExcludeMax) {
				passes[rank] = true
			}
		}
	}
	return f, func(rank int) bool { return passes[rank] }
}

func TestLookupOfEveryType(t *testing.T) {
	for kind, text := range ascendingValues {
		r := rand.New(rand.NewPCG(1, uint64(kind.ID())))
		values, scalars := lookupValues(t, kind, text)
		b := newIndexBed(t, arrow.NewSchema([]arrow.Field{{Name: "c", Type: kind, Nullable: true}}, nil), lance.CreateOptions{})
		var ranks [2][]int
		for fragment, rows := range []int{9000, 40} { // three pages, and a fragment to scan
			pieces := make([]arrow.Array, rows)
			for i := range pieces {
				rank := r.IntN(len(scalars)+1) - 1
				if ranks[fragment] = append(ranks[fragment], rank); rank < 0 {
					pieces[i] = array.MakeArrayOfNull(memory.DefaultAllocator, kind, 1)
				} else {
					pieces[i] = array.NewSlice(values, int64(rank), int64(rank)+1)
				}
			}
			column, err := array.Concatenate(pieces, memory.DefaultAllocator)
			b.check(err)
			b.append(column)
		}
		for _, index := range []lance.IndexType{lance.BTree, lance.Bitmap} {
			first, err := b.At(t.Context(), 2)
			b.check(err)
			built, err := first.BuildIndex(t.Context(), lance.IndexSpec{Name: "i", Column: "c", Type: index})
			b.check(err)
			b.advance(b.Commit(t.Context(), lance.Change{AddIndex: built}))
			for range 15 {
				filter, passes := randomFilter(r, scalars)
				var want []uint64
				for fragment := range ranks {
					for offset, rank := range ranks[fragment] {
						if passes(rank) {
							want = append(want, uint64(fragment)<<32|uint64(offset))
						}
					}
				}
				if got := b.lookup(filter); !slices.Equal(got, want) {
					t.Fatalf("%s of %s, %+v: %d rows, want %d", index, kind, filter, len(got), len(want))
				}
			}
			b.reopen()
			if b.lookup(lance.Filter{Column: "c", IsNull: true, Fragments: []uint32{0}}); b.disk.dataReads.Load() > 0 {
				t.Errorf("%s of %s: the look-up scanned", index, kind)
			}
		}
	}
}

func TestLookupOfZerosNullsAndWrongTypes(t *testing.T) {
	values, scalars := lookupValues(t, arrow.PrimitiveTypes.Float32, `[-1, "-0", 0, 1, null]`)
	b := newIndexBed(t, arrow.NewSchema([]arrow.Field{{Name: "c", Type: values.DataType(), Nullable: true}}, nil), lance.CreateOptions{})
	b.build(lance.IndexSpec{Name: "i", Column: "c", Type: lance.BTree})
	b.append(values)
	b.extend("i")
	for _, c := range []struct {
		filter lance.Filter
		want   []uint64
	}{
		{lance.Filter{In: scalars[1:2]}, []uint64{1, 2}},
		{lance.Filter{Ranges: []lance.ValueRange{{Min: scalars[1], ExcludeMin: true}}}, []uint64{3}},
		{lance.Filter{Ranges: []lance.ValueRange{{Max: scalars[2], ExcludeMax: true}}}, []uint64{0}},
		{lance.Filter{In: scalars[4:], Ranges: []lance.ValueRange{{Min: scalars[4]}}}, nil},
	} {
		if c.filter.Column = "c"; !slices.Equal(b.lookup(c.filter), c.want) {
			t.Errorf("%+v: %v, want %v", c.filter, b.lookup(c.filter), c.want)
		}
	}
	for _, value := range []scalar.Scalar{nil, scalar.NewInt32Scalar(1)} {
		if _, err := b.Lookup(t.Context(), lance.Filter{Column: "c", In: []scalar.Scalar{value}}); !errors.Is(err, lance.ErrInvalid) {
			t.Errorf("%v: %v", value, err)
		}
	}
}
