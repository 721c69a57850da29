// Package layout_test holds the repository to its table of who may import whom.
package layout_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Folders that are not listed may import anything.
var mayImport = map[string][]string{
	"fe": {"raftlog", "rpc", "scheduler", "lance", "internal"}, "be": {"rpc", "lance", "internal"}, "internal": {"rpc", "lance"},
	"raftlog": nil, "rpc": nil, "scheduler": nil, "lance": nil,
}

func TestFoldersImportOnlyWhatTheyMay(t *testing.T) {
	for folder, allowed := range mayImport {
		err := filepath.WalkDir(filepath.Join("../..", folder), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".go" {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
			if err != nil {
				return err
			}
			for _, spec := range file.Imports {
				own, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "github.com/pennondb/pennon/")
				if top, _, _ := strings.Cut(own, "/"); ours && top != folder && !slices.Contains(allowed, top) {
					t.Errorf("%s imports %s", path, own)
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}
