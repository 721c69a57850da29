package lance_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/lance/internal/manifest"
	"github.com/pennondb/pennon/lance/internal/rowid"
)

func fragmentSizes(d *lance.Dataset) (rows []int64) {
	for _, f := range d.Fragments() {
		rows = append(rows, f.Rows)
	}
	return rows
}

func TestCompactAndCleanupKeepSDKTablesIntact(t *testing.T) {
	forEachSDKTable(t, func(t *testing.T, dir string) {
		ctx := t.Context()
		d := orPanic(lance.Open(ctx, storeAt(dir)))
		want := sdkRows(dir, d.Version())
		for _, target := range []int{14, 1000} {
			d = orPanic(d.Compact(ctx, lance.CompactOptions{RowsPerFragment: target}))
			opts := everythingOld()
			opts.UncommittedBefore = opts.Before
			orPanic(d.Cleanup(ctx, opts))
			wantScan(t, orPanic(lance.Open(ctx, storeAt(dir))), lance.ScanOptions{}, want)
		}
		if again := orPanic(d.Compact(ctx, lance.CompactOptions{})); len(d.Fragments()) > 1 || again.Version() != d.Version() {
			t.Fatalf("version %d has %v, and compacting again made %d", d.Version(), d.Fragments(), again.Version())
		}
	})
}

func TestCompactKeepsStableRowIDs(t *testing.T) {
	ctx, dir := t.Context(), sdkTables(t, "readable/stable_row_ids")
	d := orPanic(orPanic(lance.Open(ctx, storeAt(dir))).Compact(ctx, lance.CompactOptions{}))
	f := storedManifest(dir, d.Version()).Fragments[0]
	ids := orPanic(rowid.Decode(f.InlineRowIds, f.PhysicalRows))
	for offset, id := range scanIDs(t, d) { // the generator's ids count from 0, as row ids do
		if got := ids.At(uint64(offset)); got != uint64(id) {
			t.Fatalf("row %d has row id %d", id, got)
		}
	}
}

func TestCompactKeepsOrderAroundLargeFragmentsAndAppends(t *testing.T) {
	for skip, moment := range []string{"before the ids are reserved", "before the rewrite is committed"} {
		t.Run(moment, func(t *testing.T) {
			hooks, d, theirs := rivals(t)
			for _, ids := range [][]int64{{1, 2, 3, 4}, {5}, {6}, {7, 8, 9, 10}, {11}} {
				d = appendIDs(t, d, ids...)
			}
			hooks.aroundPut(skip, func(put func() error) error {
				appendIDs(t, theirs, 12, 13, 14)
				return put()
			})
			d = orPanic(d.Compact(t.Context(), lance.CompactOptions{RowsPerFragment: 4}))
			wantIDs(t, hooks, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14)
			if sizes := fragmentSizes(d); !slices.Equal(sizes, []int64{4, 2, 4, 1, 3}) || len(storedPaths(t, hooks, "data")) != 7 {
				t.Fatalf("the fragments have %v rows, in the files %v", sizes, storedPaths(t, hooks, "data"))
			}
		})
	}
}

func buildIDIndex(t *testing.T, d *lance.Dataset) lance.Change {
	return lance.Change{AddIndex: orPanic(d.BuildIndex(t.Context(), lance.IndexSpec{Name: "by_id", Column: "id", Type: lance.BTree}))}
}

func TestCompactConflicts(t *testing.T) {
	ctx := t.Context()
	for name, rival := range map[string]func(*lance.Dataset) (*lance.Dataset, error){
		"compaction": func(d *lance.Dataset) (*lance.Dataset, error) { return d.Compact(ctx, lance.CompactOptions{}) },
		"index":      func(d *lance.Dataset) (*lance.Dataset, error) { return d.Commit(ctx, buildIDIndex(t, d)) },
		"columns":    func(d *lance.Dataset) (*lance.Dataset, error) { return d.AddColumns(ctx, labels) },
	} {
		t.Run(name, func(t *testing.T) {
			hooks, d, theirs := rivals(t)
			d = appendIDs(t, appendIDs(t, d, 1), 2)
			var files int
			hooks.aroundPut(1, func(put func() error) error {
				orPanic(rival(orPanic(theirs.Latest(ctx))))
				files = len(storedPaths(t, hooks, "data"))
				return put()
			})
			_, err := d.Compact(ctx, lance.CompactOptions{})
			wantError(t, err, lance.ErrConflict)
			if wantIDs(t, hooks, 1, 2); len(storedPaths(t, hooks, "data")) != files-1 {
				t.Fatal("the merged file was left")
			}
		})
	}
}

func TestIndexCommitsAndCompaction(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	d := appendIDs(t, appendIDs(t, newIDTable(t, storeAt(dir)), 1), 2)
	first, late := buildIDIndex(t, d), buildIDIndex(t, d)
	d = orPanic(appendIDs(t, appendIDs(t, d, 3), 4).Commit(ctx, first))
	d = orPanic(d.Compact(ctx, lance.CompactOptions{}))
	if index := orPanic(d.Indexes(ctx))[0]; !slices.Equal(fragmentSizes(d), []int64{2, 2}) || index.IndexedRows != 2 {
		t.Fatalf("fragments of %v rows have %+v", fragmentSizes(d), index)
	}
	_, err := d.Commit(ctx, late) // built on fragments that are gone, though the handle is fresh
	wantError(t, err, lance.ErrConflict)

	d = orPanic(d.Commit(ctx, buildIDIndex(t, d)))
	editManifest(t, dir, d.Version(), func(m *manifest.File) { m.Indexes.Indices[0].IndexDetails.TypeUrl = "/novel.IndexDetails" })
	d = appendIDs(t, appendIDs(t, orPanic(d.Latest(ctx)), 5), 6)
	if d = orPanic(d.Compact(ctx, lance.CompactOptions{})); !slices.Equal(fragmentSizes(d), []int64{2, 2, 2}) {
		t.Fatalf("beside an index that cannot be rewritten, the fragments have %v rows", fragmentSizes(d))
	}
	d = orPanic(orPanic(d.Commit(ctx, lance.Change{DropIndex: "by_id"})).Compact(ctx, lance.CompactOptions{}))
	orPanic(d.Cleanup(ctx, everythingOld()))
	if wantIDs(t, storeAt(dir), 1, 2, 3, 4, 5, 6); len(d.Fragments()) != 1 || len(orPanic(os.ReadDir(dir+"/_indices"))) != 1 {
		t.Fatalf("want one fragment and only the uncommitted index, not %v and %v", d.Fragments(), storedPaths(t, storeAt(dir), "_indices"))
	}
}

func TestCleanupKeepsWhatIsAskedFor(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	st := storeAt(dir)
	d := newIDTable(t, st)
	for id := range int64(5) {
		d = orPanic(appendIDs(t, d, id).Compact(ctx, lance.CompactOptions{}))
	}
	wantError(t, orPanic(d.At(ctx, 3)).Tag(ctx, "three"), nil)
	pending := idChange(t, d, 5)
	wantError(t, os.WriteFile(dir+"/data/notes.txt", nil, 0o666), nil)
	wantVersions := func(opts lance.CleanupOptions, want ...uint64) {
		t.Helper()
		files, versions := len(storedPaths(t, st, "")), len(orPanic(d.Versions(ctx)))
		result := orPanic(d.Cleanup(ctx, opts))
		if got := orPanic(d.Versions(ctx)); !slices.Equal(got, want) || result.Versions != versions-len(want) || result.Files != files-len(storedPaths(t, st, "")) {
			t.Fatalf("%+v left versions %v, want %v", result, got, want)
		}
		for _, version := range want {
			scanIDs(t, orPanic(lance.OpenVersion(ctx, st, version)))
		}
	}
	wantVersions(lance.CleanupOptions{}, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14)
	yesterday := time.Now().Add(-24 * time.Hour)
	for version := range uint64(2) {
		wantError(t, os.Chtimes(filepath.Join(dir, manifest.Name{Version: version + 1}.Path()), yesterday, yesterday), nil)
	}
	// Version 2 is as old as 1, but was the latest until today.
	wantVersions(lance.CleanupOptions{Before: yesterday.Add(time.Hour)}, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14)
	soon := everythingOld().Before
	wantVersions(lance.CleanupOptions{Before: soon, Keep: []uint64{6}, KeepFrom: 12}, 3, 6, 12, 13, 14)
	d = orPanic(d.Commit(ctx, pending))
	idChange(t, d, 6)
	wantError(t, d.Untag(ctx, "three"), nil)
	wantVersions(lance.CleanupOptions{Before: soon, UncommittedBefore: soon}, 15)
	if wantIDs(t, st, 0, 1, 2, 3, 4, 5); len(storedPaths(t, st, "")) != 5 {
		t.Fatalf("want a manifest, its transaction, two data files and the notes, not %v", storedPaths(t, st, ""))
	}
}

func TestCleanupKeepsWhereBranchesStart(t *testing.T) {
	d := orPanic(lance.Open(t.Context(), storeAt(sdkTables(t, "special/branched"))))
	if result := orPanic(d.Cleanup(t.Context(), everythingOld())); result.Files != 0 {
		t.Fatalf("removed %+v", result)
	}
}

func TestInterruptedCleanupLeavesEveryVersionWhole(t *testing.T) {
	for _, failing := range []string{".manifest", ".lance"} {
		ctx := t.Context()
		hooks, d, _ := rivals(t)
		d = orPanic(appendIDs(t, appendIDs(t, d, 1), 2).Compact(ctx, lance.CompactOptions{}))
		hooks.delete = failOn(failing)
		_, err := d.Cleanup(ctx, everythingOld())
		wantError(t, err, errNoReply)
		for _, version := range orPanic(d.Versions(ctx)) {
			scanIDs(t, orPanic(lance.OpenVersion(ctx, hooks, version)))
		}
	}
}

func failOn(suffix string) func(path string) error {
	return func(path string) error {
		if strings.HasSuffix(path, suffix) {
			return errNoReply
		}
		return nil
	}
}

func TestRemove(t *testing.T) {
	ctx, dir := t.Context(), sdkTables(t, "readable/plain_names")
	hooks := &hookedStore{Store: storeAt(dir), delete: failOn("/3.manifest")}
	wantError(t, lance.Remove(ctx, hooks), errNoReply)
	if version := orPanic(lance.Open(ctx, hooks)).Version(); version != 11 {
		t.Fatalf("version %d poses as the latest", version)
	}
	wantError(t, lance.Remove(ctx, hooks.Store), nil)
	if left := orPanic(os.ReadDir(dir)); len(left) != 1 || left[0].Name() != "expected" {
		t.Fatalf("want only the folder that is not Lance's, not %v", left)
	}
	wantError(t, os.Rename(dir+"/expected", dir+"/data"), nil)
	wantError(t, lance.Remove(ctx, hooks.Store), nil)
	if _, err := os.Stat(dir + "/data/1.arrow"); errors.Is(err, os.ErrNotExist) {
		t.Fatal("files were removed where there was no dataset")
	}
}
