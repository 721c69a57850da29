package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/pennondb/pennon/internal/schema"
)

func TestAStoreYieldsWhatItsChangelogLeftByDueTime(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s := &store{path: filepath.Join(t.TempDir(), "store")}
	check(s.reset(0))
	defer s.close()
	binary := schema.Type{Kind: schema.Varbinary, Length: 8}
	changelog := schema.NewBuilder(schema.Schema{{Name: "key", Type: binary}, {Name: "due", Type: schema.Type{Kind: schema.BigInt}}, {Name: "value", Type: binary, Nullable: true}})
	random, model := rand.New(rand.NewPCG(1, 0)), map[string]entry{}
	for step := range 200 {
		for range 5 {
			e := entry{fmt.Append(nil, random.IntN(12)), random.Int64N(4) - 2, fmt.Append(nil, step)}
			row := []any{e.key, e.due, e.value}
			if model[string(e.key)] = e; random.IntN(4) == 0 {
				delete(model, string(e.key))
				row[2] = nil
			}
			check(changelog.Append(row))
		}
		check(s.replay(changelog.Flush()))
		want := slices.SortedFunc(maps.Values(model), func(a, b entry) int { return cmp.Or(cmp.Compare(a.due, b.due), slices.Compare(a.key, b.key)) })
		check(s.db.View(func(tx *bbolt.Tx) error {
			if got := slices.Collect(view{tx}.byDue()); fmt.Sprint(got) != fmt.Sprint(want) || s.entries != int64(len(want)) {
				return fmt.Errorf("after step %d the store counts %d entries and has %v, want %v", step, s.entries, got, want)
			}
			return nil
		}))
	}
}
