package lance_test

import (
	"archive/zip"
	"context"
	"errors"
	"io/fs"
	"path"
	"reflect"
	"testing"

	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/lance/internal/deletion"
	"github.com/pennondb/pennon/lance/internal/manifest"
	"github.com/pennondb/pennon/lance/internal/rowid"
	"github.com/pennondb/pennon/lance/internal/tablepb"
	"github.com/pennondb/pennon/lance/store"
)

// sdkFiles returns the fixture files that match a pattern.
func sdkFiles(pattern string) map[string][]byte {
	archive := orPanic(zip.OpenReader("testdata/tables/tables.zip"))
	defer archive.Close()
	files := map[string][]byte{}
	for _, name := range orPanic(fs.Glob(archive, pattern)) {
		files[name] = orPanic(fs.ReadFile(archive, name))
	}
	return files
}

// swappedManifest answers every read of a manifest with the same bytes.
type swappedManifest struct {
	store.Store
	data []byte
}

func (s swappedManifest) Read(ctx context.Context, name string) ([]byte, error) {
	if path.Dir(name) == manifest.Dir {
		return s.data, nil
	}
	return s.Store.Read(ctx, name)
}

// FuzzManifest reads real data files through a damaged manifest.
func FuzzManifest(f *testing.F) {
	kinds := []string{"changed_columns", "changed_members", "stable_row_ids"}
	root := sdkTables(f, "readable")
	for i, kind := range kinds {
		for _, data := range sdkFiles("readable/" + kind + "/_versions/*.manifest") {
			f.Add(data, uint8(i), orPanic(manifest.Decode(data)).Version)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, kind uint8, version uint64) {
		d, err := lance.OpenVersion(t.Context(), swappedManifest{storeAt(root + "/" + kinds[int(kind)%len(kinds)]), data}, version)
		if err == nil {
			for _, err = range d.Scan(t.Context(), lance.ScanOptions{Limit: 100}) {
				continue
			}
		}
		for _, known := range []error{nil, lance.ErrCorrupt, lance.ErrUnsupported, store.ErrNotFound, store.ErrInvalid} {
			if errors.Is(err, known) {
				return
			}
		}
		t.Fatalf("an error of no known kind: %v", err)
	})
}

func FuzzDeletions(f *testing.F) {
	for name, data := range sdkFiles("readable/*deletions/_deletions/*") {
		f.Add(data, path.Ext(name) == ".bin")
	}
	f.Fuzz(func(t *testing.T, data []byte, bitmap bool) {
		fragment := &tablepb.DataFragment{PhysicalRows: 6000, DeletionFile: &tablepb.DeletionFile{}}
		if bitmap {
			fragment.DeletionFile.FileType = tablepb.DeletionFile_BITMAP
		}
		if deleted, err := deletion.Decode(data, fragment); err != nil {
			wantError(t, err, lance.ErrCorrupt)
		} else if offsets := deleted.ToArray(); len(offsets) > 0 && offsets[len(offsets)-1] >= 6000 {
			t.Fatalf("rows outside the fragment are deleted: %v", offsets)
		}
	})
}

func FuzzRowIDs(f *testing.F) {
	for _, data := range sdkFiles("readable/stable_row_ids/_versions/*.manifest") {
		for _, fragment := range orPanic(manifest.Decode(data)).Fragments {
			f.Add(fragment.InlineRowIds, fragment.InlineLastUpdatedAtVersions, uint32(fragment.PhysicalRows))
		}
	}
	f.Fuzz(func(t *testing.T, storedIDs, storedVersions []byte, rows uint32) {
		if ids, err := rowid.Decode(storedIDs, uint64(rows)); err != nil {
			wantError(t, err, lance.ErrCorrupt)
		} else if again, err := rowid.Decode(orPanic(ids.Encode()), uint64(rows)); err != nil || !reflect.DeepEqual(again, ids) {
			t.Fatalf("%v came back as %v, %v", ids, again, err)
		}
		if versions, err := rowid.DecodeVersions(storedVersions, uint64(rows)); err != nil {
			wantError(t, err, lance.ErrCorrupt)
		} else if rows > 0 {
			versions.At(uint64(rows - 1)) // panics if they end too soon
		}
	})
}
