package lance_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/lance/store"
)

// Index a grid of points, and find the nearest ones of one colour.
func ExampleDataset_Search() {
	ctx := context.Background()
	dir := orExit(os.MkdirTemp("", "points"))
	defer os.RemoveAll(dir)
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "colour", Type: arrow.BinaryTypes.String},
		{Name: "point", Type: arrow.FixedSizeListOf(2, arrow.PrimitiveTypes.Float32)},
	}, nil)
	d := orExit(lance.Create(ctx, orExit(store.Open(dir, store.S3Config{})), schema, lance.CreateOptions{}))

	rows := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	colours, points := rows.Field(0).(*array.StringBuilder), rows.Field(1).(*array.FixedSizeListBuilder)
	for x := range 40 {
		for y := range 40 {
			colours.Append([]string{"black", "white"}[(x+y)%2])
			points.Append(true)
			points.ValueBuilder().(*array.Float32Builder).AppendValues([]float32{float32(x), float32(y)}, nil)
		}
	}
	batches := func(yield func(arrow.RecordBatch, error) bool) { yield(rows.NewRecordBatch(), nil) }
	d = orExit(d.Commit(ctx, lance.Change{Append: orExit(d.WriteFragments(ctx, batches, lance.WriteOptions{}))}))

	for _, spec := range []lance.IndexSpec{
		{Name: "by_point", Column: "point", Type: lance.IVFPQ, Metric: lance.L2},
		{Name: "by_colour", Column: "colour", Type: lance.Bitmap},
	} {
		d = orExit(d.Commit(ctx, lance.Change{AddIndex: orExit(d.BuildIndex(ctx, spec))}))
	}

	white := orExit(d.Lookup(ctx, lance.Filter{Column: "colour", In: []scalar.Scalar{scalar.NewStringScalar("white")}}))
	nearest := orExit(d.Search(ctx, lance.Query{
		Column: "point", Vector: []float32{10.25, 20}, K: 2,
		Allow: func(address uint64) bool {
			_, found := slices.BinarySearch(white, address)
			return found
		},
	}))
	for _, n := range nearest {
		row := orExit(d.Take(ctx, []uint64{n.Address}, nil))
		fmt.Println(row.Column(0).ValueStr(0), row.Column(1).ValueStr(0), n.Distance)
	}
	// Output:
	// white [11,20] 0.5625
	// white [10,19] 1.0625
}

func orExit[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
