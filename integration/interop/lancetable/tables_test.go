//go:build interop

package lancetable

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/pennondb/pennon/integration/internal/storetest"
	"github.com/pennondb/pennon/lance"
)

// TestTablesPassBothWays has the SDK make a table with each kind of history. We
// read every version and change the last, and then the SDK takes it back.
func TestTablesPassBothWays(t *testing.T) {
	s := startSDK(t)
	for _, format := range []lance.Format{lance.Format20, lance.Format21, lance.Format22} {
		var kinds []string
		root := t.TempDir()
		if s.Call(t, &kinds, "make_tables", root, format); len(kinds) == 0 {
			t.Fatal("the SDK made no tables")
		}
		for _, kind := range kinds {
			t.Run(string(format)+"/"+kind, func(t *testing.T) {
				tb := tableAt(filepath.Join(root, kind))
				if s.wantNoProblems(t, "compare_scans", tb.dir, saveScans(t, tb.latest(t))); format == lance.Format20 {
					return
				}
				change(t, tb.latest(t))
				s.wantNoProblems(t, "compare_changed", tb.dir)
				want := storetest.IDs(t, tb)
				want = slices.DeleteFunc(append(want, want[:min(5, len(want))]...), func(id int64) bool { return id%2 == 1 })
				var theirs []int64
				s.Call(t, &theirs, "carry_on", tb.dir)
				if ours := storetest.IDs(t, tb); !slices.Equal(ours, theirs) || !slices.Equal(sorted(ours), sorted(want)) {
					t.Fatalf("we read %v and the SDK %v, want %v in some order", ours, theirs, want)
				}
			})
		}
	}
}

func sorted(ids []int64) []int64 { return slices.Sorted(slices.Values(ids)) }

func saveScans(t *testing.T, latest *lance.Dataset) (paths []string) {
	dir := t.TempDir()
	for _, version := range must(latest.Versions(t.Context())) {
		d := must(latest.At(t.Context(), version))
		address := arrow.Field{Name: lance.RowAddressColumn, Type: arrow.PrimitiveTypes.Uint64}
		var out bytes.Buffer
		w := ipc.NewWriter(&out, ipc.WithSchema(arrow.NewSchema(append(d.Schema().Fields(), address), nil)))
		for batch, err := range d.Scan(t.Context(), lance.ScanOptions{WithRowAddress: true, BatchRows: 128}) {
			storetest.Want(t, w.Write(must(batch, err)), nil)
		}
		storetest.Want(t, w.Close(), nil)
		paths = append(paths, fmt.Sprintf("%s/%d.arrow", dir, version))
		storetest.Want(t, os.WriteFile(paths[len(paths)-1], out.Bytes(), 0o600), nil)
	}
	return paths
}

// change does what compare_changed in sdk.py expects.
func change(t *testing.T, d *lance.Dataset) {
	ctx := t.Context()
	storetest.Want(t, d.Tag(ctx, "before"), nil)
	again := must(d.WriteFragments(ctx, d.Scan(ctx, lance.ScanOptions{}), lance.WriteOptions{RowsPerFragment: 250}))
	d = must(d.Commit(ctx, lance.Change{Append: again, SetMetadata: map[string]string{"doubled": "yes"}}))
	copied := []arrow.Field{{Name: "copy", Type: arrow.PrimitiveTypes.Int64}}
	d = must(d.AddColumns(ctx, lance.NewColumns{Fields: copied, Before: "id", Reads: []string{"id"},
		Compute: func(ids arrow.RecordBatch) (arrow.RecordBatch, error) {
			return array.NewRecordBatch(arrow.NewSchema(copied, nil), ids.Columns(), ids.NumRows()), nil
		}}))
	d = must(d.AddColumns(ctx, lance.NewColumns{Fields: []arrow.Field{{Name: "later", Type: arrow.BinaryTypes.String, Nullable: true}}}))
	d = must(d.Compact(ctx, lance.CompactOptions{RowsPerFragment: 590}))
	soon := time.Now().Add(time.Hour)
	must(d.Cleanup(ctx, lance.CleanupOptions{Before: soon, UncommittedBefore: soon}))
}
