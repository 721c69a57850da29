package lance_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/lance/store"
)

var birdSchema = arrow.NewSchema([]arrow.Field{
	{Name: "name", Type: arrow.BinaryTypes.String},
	{Name: "grams", Type: arrow.PrimitiveTypes.Int32, Nullable: true},
}, nil)

// newBirds creates an empty dataset in a temporary folder.
func newBirds(ctx context.Context) (d *lance.Dataset, remove func()) {
	dir := orExit(os.MkdirTemp("", "birds"))
	st := orExit(store.Open(dir, store.S3Config{}))
	return orExit(lance.Create(ctx, st, birdSchema, lance.CreateOptions{})), func() { _ = os.RemoveAll(dir) }
}

// writeBirds writes rows, given as JSON, to a fragment that is in no version yet.
func writeBirds(ctx context.Context, d *lance.Dataset, rows string) []lance.NewFragment {
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, birdSchema, strings.NewReader(rows))
	batches := func(yield func(arrow.RecordBatch, error) bool) { yield(batch, err) }
	return orExit(d.WriteFragments(ctx, batches, lance.WriteOptions{}))
}

// Create a dataset, append rows and read them back.
func Example() {
	ctx := context.Background()
	d, remove := newBirds(ctx)
	defer remove()

	fragments := writeBirds(ctx, d, `[{"name": "wren", "grams": 9}, {"name": "rook"}, {"name": "swift", "grams": 44}]`)
	d = orExit(d.Commit(ctx, lance.Change{Append: fragments}))

	for batch, err := range d.Scan(ctx, lance.ScanOptions{}) {
		fmt.Println(orExit(batch, err).Columns())
	}
	addresses := orExit(d.Addresses(ctx, []int64{2, 0}))
	fmt.Println(orExit(d.Take(ctx, addresses, []string{"name"})).Column(0))
	// Output:
	// [["wren" "rook" "swift"] [9 (null) 44]]
	// ["swift" "wren"]
}

// Append each batch of a stream exactly once, by committing the rows together
// with the stream's position.
func ExampleDataset_Commit() {
	ctx := context.Background()
	d, remove := newBirds(ctx)
	defer remove()

	errDone := errors.New("another writer has appended this batch")
	for range 2 {
		_, err := d.Commit(ctx, lance.Change{
			Append:      writeBirds(ctx, d, `[{"name": "wren"}]`),
			SetMetadata: map[string]string{"position": "1"},
			Check: func(base *lance.Dataset) error {
				if base.Metadata()["position"] != "" {
					return errDone
				}
				return nil
			},
		})
		fmt.Println(err)
	}
	fmt.Println(orExit(d.Latest(ctx)).Rows(), "row")
	// Output:
	// <nil>
	// check of version 2: another writer has appended this batch
	// 1 row
}

// Merge small fragments, then remove every old version that has no tag.
func ExampleDataset_Cleanup() {
	ctx := context.Background()
	d, remove := newBirds(ctx)
	defer remove()
	for range 3 {
		d = orExit(d.Commit(ctx, lance.Change{Append: writeBirds(ctx, d, `[{"name": "wren"}]`)}))
	}
	if err := orExit(d.At(ctx, 2)).Tag(ctx, "first-bird"); err != nil {
		fmt.Println(err)
	}

	d = orExit(d.Compact(ctx, lance.CompactOptions{}))
	orExit(d.Cleanup(ctx, lance.CleanupOptions{Before: time.Now().Add(time.Minute)}))

	fmt.Println(d.Rows(), "rows in", len(d.Fragments()), "fragment; versions", orExit(d.Versions(ctx)))
	fmt.Println(orExit(d.AtTag(ctx, "first-bird")).Rows(), "row at the tag")
	// Output:
	// 3 rows in 1 fragment; versions [2 6]
	// 1 row at the tag
}
