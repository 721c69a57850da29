package lance_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/lance/internal/manifest"
)

// forEachSDKTable runs test on its own copy of each readable fixture.
func forEachSDKTable(t *testing.T, test func(t *testing.T, dir string)) {
	root := sdkTables(t, "readable")
	for _, entry := range orPanic(os.ReadDir(root)) {
		t.Run(entry.Name(), func(t *testing.T) { test(t, filepath.Join(root, entry.Name())) })
	}
}

// sdkRows returns what the SDK read in a version, with the addresses last.
func sdkRows(dir string, version uint64) arrow.RecordBatch {
	data := orPanic(os.ReadFile(fmt.Sprintf("%s/expected/%d.arrow", dir, version)))
	reader := orPanic(ipc.NewReader(bytes.NewReader(data)))
	if !reader.Next() {
		return orPanic(recordFromJSON(reader.Schema(), "[]"))
	}
	return reader.RecordBatch()
}

// wantScan checks that a scan gives the leading columns of want.
func wantScan(t *testing.T, d *lance.Dataset, opts lance.ScanOptions, want arrow.RecordBatch) {
	t.Helper()
	var at int64
	for batch, err := range d.Scan(t.Context(), opts) {
		wantError(t, err, nil)
		if opts.BatchRows > 0 && batch.NumRows() > int64(opts.BatchRows) {
			t.Fatalf("a batch has %d rows", batch.NumRows())
		}
		wantSameValues(t, batch, want.NewSlice(at, at+batch.NumRows()))
		at += batch.NumRows()
	}
	if at != want.NumRows() || d.Rows() != at {
		t.Fatalf("scanned %d rows and counted %d, want %d", at, d.Rows(), want.NumRows())
	}
}

func wantSameValues(t *testing.T, got, want arrow.RecordBatch) {
	t.Helper()
	for i, column := range got.Columns() {
		if got.ColumnName(i) != want.ColumnName(i) || !array.Equal(column, want.Column(i)) {
			t.Fatalf("column %s is %v, want %s: %v", got.ColumnName(i), column, want.ColumnName(i), want.Column(i))
		}
	}
}

func TestEveryVersionReadsAsInTheSDK(t *testing.T) {
	forEachSDKTable(t, func(t *testing.T, dir string) {
		latest := orPanic(lance.Open(t.Context(), storeAt(dir)))
		versions := orPanic(latest.Versions(t.Context()))
		if n := len(orPanic(os.ReadDir(dir + "/expected"))); len(versions) != n || latest.Version() != uint64(n) {
			t.Fatalf("found versions %v with %d the latest, want %d", versions, latest.Version(), n)
		}
		for _, version := range versions {
			d, want := orPanic(lance.OpenVersion(t.Context(), storeAt(dir), version)), sdkRows(dir, version)
			if fields := want.Schema().Fields(); !d.Schema().Equal(arrow.NewSchema(fields[:len(fields)-1], nil)) {
				t.Fatalf("version %d has %v, want %v", version, d.Schema(), want.Schema())
			}
			wantScan(t, d, lance.ScanOptions{WithRowAddress: true}, want)
			if want.NumRows() < 100 {
				wantScan(t, d, lance.ScanOptions{WithRowAddress: true, BatchRows: 5}, want)
			}
		}
	})
}

func TestTakeKeepsOrderAndRepeats(t *testing.T) {
	forEachSDKTable(t, func(t *testing.T, dir string) {
		d := orPanic(lance.Open(t.Context(), storeAt(dir)))
		want := sdkRows(dir, d.Version())
		all := want.Column(d.Schema().NumFields()).(*array.Uint64).Uint64Values()
		rng := rand.New(rand.NewPCG(1, 2))
		var rows []int64
		var addresses []uint64
		for range len(all) {
			row := rng.IntN(len(all))
			rows, addresses = append(rows, int64(row)), append(addresses, all[row])
		}
		if found := orPanic(d.Addresses(t.Context(), rows)); !slices.Equal(found, addresses) {
			t.Fatalf("rows %v are at %v, want %v", rows, found, addresses)
		}
		for _, outside := range []int64{-1, d.Rows(), math.MaxInt64} {
			_, err := d.Addresses(t.Context(), []int64{outside})
			wantError(t, err, lance.ErrNotFound)
		}
		got := orPanic(d.Take(t.Context(), addresses, nil))
		if got.NumRows() != int64(len(rows)) {
			t.Fatalf("took %d rows, want %d", got.NumRows(), len(rows))
		}
		for i, row := range rows {
			wantSameValues(t, got.NewSlice(int64(i), int64(i+1)), want.NewSlice(row, row+1))
		}
	})
}

func TestScanOfARange(t *testing.T) {
	forEachSDKTable(t, func(t *testing.T, dir string) {
		d := orPanic(lance.Open(t.Context(), storeAt(dir)))
		all := scanIDs(t, d)
		for offset := range d.Rows() + 2 {
			var got []int64
			limit := offset % 5 * 4
			for batch, err := range d.Scan(t.Context(), lance.ScanOptions{Columns: []string{"id"}, Offset: offset, Limit: limit}) {
				wantError(t, err, nil)
				got = append(got, batch.Column(0).(*array.Int64).Int64Values()...)
			}
			want := all[min(offset, d.Rows()):]
			if limit > 0 {
				want = want[:min(int(limit), len(want))]
			}
			if !slices.Equal(got, want) {
				t.Fatalf("offset %d and limit %d give %v, want %v", offset, limit, got, want)
			}
		}
	})
}

func TestScanSelections(t *testing.T) {
	d := orPanic(lance.Open(t.Context(), storeAt(sdkTables(t, "readable/deletions"))))
	wantScan(t, d, lance.ScanOptions{Columns: []string{}}, idBatch(scanIDs(t, d)...))
	var firstIDs []int64
	for batch, err := range d.Scan(t.Context(), lance.ScanOptions{Columns: []string{"name", "id"}, Fragments: []uint32{2, 0}}) {
		wantError(t, err, nil)
		firstIDs = append(firstIDs, batch.Column(1).(*array.Int64).Value(0))
	}
	if !slices.Equal(firstIDs, []int64{24, 2}) {
		t.Fatalf("the fragments start with %v", firstIDs)
	}
	wantError(t, scanError(t, d, lance.ScanOptions{Columns: []string{"ID"}}), lance.ErrInvalid)
	for _, negative := range []lance.ScanOptions{{BatchRows: -1}, {Offset: -1}, {Limit: -1}} {
		wantError(t, scanError(t, d, negative), lance.ErrInvalid)
	}
	wantError(t, scanError(t, d, lance.ScanOptions{Fragments: []uint32{1}}), lance.ErrNotFound)
	for _, gone := range []uint64{1, 12, 1 << 32} {
		_, err := d.Take(t.Context(), []uint64{2, gone}, nil)
		wantError(t, err, lance.ErrNotFound)
	}
}

func scanError(t *testing.T, d *lance.Dataset, opts lance.ScanOptions) error {
	for _, err := range d.Scan(t.Context(), opts) {
		if err != nil {
			return err
		}
	}
	return nil
}

func TestTags(t *testing.T) {
	ctx := t.Context()
	d := orPanic(lance.Open(ctx, storeAt(sdkTables(t, "readable/history"))))
	if v := orPanic(d.AtTag(ctx, "v3.overwritten")).Version(); v != 3 {
		t.Fatalf("the tag names version %d", v)
	}
	wantError(t, d.Tag(ctx, "first"), lance.ErrExists)
	wantError(t, d.Untag(ctx, "first"), nil)
	wantError(t, d.Untag(ctx, "first"), lance.ErrNotFound)
	wantError(t, d.Tag(ctx, "now"), nil)
	if tags := orPanic(d.Tags(ctx)); !reflect.DeepEqual(tags, map[string]uint64{"now": 4, "v3.overwritten": 3}) {
		t.Fatalf("the tags are %v", tags)
	}
	for _, name := range []string{"", "a/b", "..", "a..b", ".a", "a.lock", "a b"} {
		wantError(t, d.Tag(ctx, name), lance.ErrInvalid)
	}
	_, err := d.AtTag(ctx, "first")
	wantError(t, err, lance.ErrNotFound)
	_, err = d.At(ctx, 5)
	wantError(t, err, lance.ErrNotFound)
}

func wantRefusal(t *testing.T, err error, naming string) {
	t.Helper()
	if wantError(t, err, lance.ErrUnsupported); !strings.Contains(err.Error(), naming) {
		t.Fatalf("the error does not name %q: %v", naming, err)
	}
}

func TestWhatIsLackingIsRefusedByName(t *testing.T) {
	ctx, root := t.Context(), sdkTables(t, "special")
	_, err := lance.Open(ctx, storeAt(root+"/legacy"))
	wantRefusal(t, err, "0.1")
	_, err = lance.Open(ctx, storeAt(root+"/branched/tree/side"))
	wantRefusal(t, err, "base paths")
	_, err = lance.Open(ctx, storeAt(root+"/nothing"))
	wantError(t, err, lance.ErrNotFound)

	old := storeAt(root + "/format_2_0")
	wantIDs(t, old, 0, 1, 2)
	_, err = orPanic(lance.Open(ctx, old)).WriteFragments(ctx, batchesOf(idBatch(3)), lance.WriteOptions{})
	wantRefusal(t, err, "2.0")
}

// editManifest rewrites a version in place, as another writer might have written it.
func editManifest(t *testing.T, dir string, version uint64, change func(*manifest.File)) {
	m := storedManifest(dir, version)
	change(m)
	wantError(t, os.WriteFile(filepath.Join(dir, manifest.Name{Version: version}.Path()), orPanic(m.Encode()), 0o666), nil)
}

func storedManifest(dir string, version uint64) *manifest.File {
	return orPanic(manifest.Decode(orPanic(os.ReadFile(filepath.Join(dir, manifest.Name{Version: version}.Path())))))
}

func TestFeatureFlags(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	stale := newIDTable(t, storeAt(dir))
	appendIDs(t, stale, 1)
	editManifest(t, dir, 2, func(m *manifest.File) { m.WriterFeatureFlags |= 1 << 40 })
	wantIDs(t, storeAt(dir), 1)
	_, err := stale.Commit(ctx, idChange(t, stale, 2))
	wantRefusal(t, err, "1099511627776")
	_, err = stale.Cleanup(ctx, lance.CleanupOptions{})
	wantRefusal(t, err, "1099511627776")
	editManifest(t, dir, 2, func(m *manifest.File) { m.ReaderFeatureFlags |= 64 })
	_, err = stale.Latest(ctx)
	wantRefusal(t, err, "overlay")
}

func TestManifestThatContradictsItsFiles(t *testing.T) {
	for name, damage := range map[string]func(*manifest.File){
		"row count":      func(m *manifest.File) { m.Fragments[0].PhysicalRows++ },
		"file size":      func(m *manifest.File) { m.Fragments[0].Files[0].FileSizeBytes += 9 },
		"column number":  func(m *manifest.File) { m.Fragments[0].Files[0].ColumnIndices[0] = 99 },
		"column type":    func(m *manifest.File) { m.Fragments[0].Files[0].ColumnIndices[0] = 1 },
		"column nesting": func(m *manifest.File) { m.Fragments[0].Files[0].ColumnIndices[1] = 3 },
		"deleted count":  func(m *manifest.File) { m.Fragments[0].DeletionFile.NumDeletedRows-- },
	} {
		t.Run(name, func(t *testing.T) {
			dir := sdkTables(t, "readable/deletions")
			editManifest(t, dir, 4, damage)
			wantError(t, scanError(t, orPanic(lance.Open(t.Context(), storeAt(dir))), lance.ScanOptions{}), lance.ErrCorrupt)
		})
	}
}

func TestCountsThatOldWritersLeftOut(t *testing.T) {
	dir := sdkTables(t, "readable/deletions")
	editManifest(t, dir, 4, func(m *manifest.File) {
		m.Fragments[0].DeletionFile.NumDeletedRows, m.Fragments[0].Files[0].FileSizeBytes = 0, 0
	})
	wantScan(t, orPanic(lance.Open(t.Context(), storeAt(dir))), lance.ScanOptions{}, sdkRows(dir, 4))
}
