package lance_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/lance/internal/manifest"
	"github.com/pennondb/pennon/lance/internal/tablepb"
	"github.com/pennondb/pennon/lance/store"
)

var errNoReply = errors.New("no reply")

func setKey(key, value string) lance.Change {
	return lance.Change{SetMetadata: map[string]string{key: value}}
}

func everythingOld() lance.CleanupOptions {
	return lance.CleanupOptions{Before: time.Now().Add(time.Hour)}
}

func TestRacingCommitsCountExactly(t *testing.T) {
	const writers, each = 4, 6
	ctx, st, errMoved := t.Context(), storeAt(t.TempDir()), errors.New("moved")
	newIDTable(t, st)
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for done := 0; done < each; {
				d := orPanic(lance.Open(ctx, st))
				change := idChange(t, d, d.Rows())
				change.SetMetadata = map[string]string{"next": strconv.FormatInt(d.Rows()+1, 10)}
				change.Check = func(base *lance.Dataset) error {
					if base.Metadata()["next"] != d.Metadata()["next"] {
						return errMoved
					}
					return nil
				}
				if _, err := d.Commit(ctx, change); err == nil {
					done++
				} else if !errors.Is(err, errMoved) {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	want := make([]int64, writers*each)
	for i := range want {
		want[i] = int64(i)
	}
	if wantIDs(t, st, want...); len(storedPaths(t, st, "_transactions")) != len(want)+1 {
		t.Fatal("refused commits left their transaction files")
	}
}

func TestCheckSeesEveryBase(t *testing.T) {
	hooks, ours, theirs := rivals(t)
	hooks.aroundPut(0, func(put func() error) error {
		orPanic(theirs.Commit(t.Context(), lance.Change{Append: idChange(t, theirs, 1).Append, SetMetadata: map[string]string{"a": "1", "b": "2"}}))
		return put()
	})
	var bases []uint64
	change := idChange(t, ours, 2)
	change.DeleteMetadata, change.Check = []string{"a"}, func(base *lance.Dataset) error {
		bases = append(bases, base.Version())
		return nil
	}
	d := orPanic(ours.Commit(t.Context(), change))
	if wantIDs(t, hooks, 1, 2); !slices.Equal(bases, []uint64{1, 2}) || !maps.Equal(d.Metadata(), map[string]string{"b": "2"}) {
		t.Fatalf("checked %v and ended with %v", bases, d.Metadata())
	}
}

type listCounter struct {
	store.Store
	listed int
}

func (c *listCounter) List(ctx context.Context, dir string) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		c.Store.List(ctx, dir)(func(object store.Object, err error) bool {
			c.listed++
			return yield(object, err)
		})
	}
}

func TestRebasingDoesNotListTheWholeHistory(t *testing.T) {
	const history = 30
	counter := &listCounter{Store: storeAt(t.TempDir())}
	versions := []*lance.Dataset{newIDTable(t, counter)}
	for i := range history {
		versions = append(versions, orPanic(versions[i].Commit(t.Context(), setKey("n", strconv.Itoa(i)))))
	}
	counter.listed = 0
	if appendIDs(t, versions[history-3], 1); counter.listed >= history {
		t.Fatalf("a commit that was 3 versions behind listed %d objects", counter.listed)
	}
}

func TestOutcomeComesFromTheHistory(t *testing.T) {
	type rival func(commits int, cleanup bool)
	for name, c := range map[string]struct {
		version uint64
		put     func(put func() error, others rival) error
	}{
		"reply lost":                {2, func(put func() error, _ rival) error { return errors.Join(put(), errNoReply) }},
		"request lost":              {2, func(func() error, rival) error { return errNoReply }},
		"retry meets its own write": {2, func(put func() error, _ rival) error { return errors.Join(put(), put()) }},
		"request lost and race lost": {3, func(_ func() error, others rival) error {
			others(1, false)
			return errNoReply
		}},
		"reply lost and version cleaned up": {2, func(put func() error, others rival) error {
			defer others(3, true)
			return errors.Join(put(), errNoReply)
		}},
		"receipt pushed out of the latest version": {2, func(put func() error, others rival) error {
			defer others(20, false)
			return put()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			hooks, ours, theirs := rivals(t)
			hooks.aroundPut(0, func(put func() error) error {
				return c.put(put, func(commits int, cleanup bool) { churn(t, theirs, commits, cleanup) })
			})
			d := orPanic(ours.Commit(t.Context(), idChange(t, ours, 1)))
			if wantIDs(t, hooks, 1); d.Version() != c.version {
				t.Fatalf("committed version %d, want %d", d.Version(), c.version)
			}
		})
	}
}

func TestVersionNumberFreedByCleanup(t *testing.T) {
	for _, secondCleanup := range []bool{false, true} {
		hooks, ours, theirs := rivals(t)
		overtake := func(put func() error) error {
			churn(t, theirs, 2, true)
			defer churn(t, theirs, 0, secondCleanup)
			return put()
		}
		hooks.aroundPut(0, overtake)
		_, err := ours.Commit(t.Context(), idChange(t, ours, 1))
		wantError(t, err, lance.ErrConflict)
		if wantIDs(t, hooks); !slices.Equal(orPanic(ours.Versions(t.Context())), []uint64{3}) {
			t.Fatal("the stray manifest is still there")
		}
		hooks.aroundPut(0, overtake) // with no files at stake, the commit just tries again
		if d := orPanic(ours.Commit(t.Context(), setKey("k", "v"))); d.Version() != 6 || orPanic(d.Latest(t.Context())).Metadata()["k"] != "v" {
			t.Fatalf("version %d has %v", d.Version(), d.Metadata())
		}
	}
}

func churn(t *testing.T, d *lance.Dataset, commits int, cleanup bool) {
	for i := range commits {
		d = orPanic(d.Commit(t.Context(), setKey("rival", strconv.Itoa(i))))
	}
	if cleanup {
		orPanic(d.Cleanup(t.Context(), everythingOld()))
	}
}

func TestOutcomeUnknown(t *testing.T) {
	t.Run("no put is answered", func(t *testing.T) {
		hooks, ours, _ := rivals(t)
		var late func() error
		hooks.putIfAbsent = func(_ string, put func() error) error {
			late = put
			return errNoReply
		}
		change := idChange(t, ours, 1)
		_, err := ours.Commit(t.Context(), change)
		wantError(t, err, lance.ErrOutcomeUnknown)
		wantError(t, late(), nil)
		hooks.putIfAbsent = nil
		_, err = ours.Commit(t.Context(), change)
		wantError(t, err, lance.ErrExists)
		wantIDs(t, hooks, 1)
	})
	t.Run("all evidence is cleaned up", func(t *testing.T) {
		hooks, ours, theirs := rivals(t)
		hooks.aroundPut(0, func(put func() error) error {
			defer churn(t, theirs, 20, true)
			return put()
		})
		_, err := ours.Commit(t.Context(), idChange(t, ours, 1))
		wantError(t, err, lance.ErrOutcomeUnknown)
		wantIDs(t, hooks, 1)
	})
}

func TestCancelDuringThePutStillLearnsTheOutcome(t *testing.T) {
	hooks, ours, _ := rivals(t)
	ctx, cancel := context.WithCancel(t.Context())
	hooks.aroundPut(0, func(put func() error) error {
		cancel()
		return errors.Join(put(), ctx.Err())
	})
	orPanic(ours.Commit(ctx, idChange(t, ours, 1)))
	_, err := ours.Commit(ctx, idChange(t, ours, 2))
	if wantError(t, err, context.Canceled); errors.Is(err, lance.ErrOutcomeUnknown) {
		t.Fatal("a commit that never began has a known outcome")
	}
	wantIDs(t, hooks, 1)
}

type overwritingStore struct{ store.Store }

func (s overwritingStore) PutIfAbsent(ctx context.Context, path string, data []byte) error {
	return s.Put(ctx, path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

func TestStoreThatIgnoresTheConditionIsRefused(t *testing.T) {
	ctx, st := t.Context(), storeAt(t.TempDir())
	_, err := lance.Create(ctx, overwritingStore{st}, idSchema, lance.CreateOptions{})
	if wantRefusal(t, err, "conditional"); len(storedPaths(t, st, "")) > 0 {
		t.Fatal("files were left")
	}
	newIDTable(t, st)
	d := orPanic(lance.Open(ctx, overwritingStore{st}))
	_, err = d.Commit(ctx, idChange(t, d, 1))
	wantRefusal(t, err, "conditional")
	wantIDs(t, st)
}

func TestOverwriteAndRestoreConflict(t *testing.T) {
	ctx, st := t.Context(), storeAt(sdkTables(t, "readable/history"))
	for _, version := range []uint64{2, 3} { // before the overwrite, and before the restore
		d := orPanic(lance.OpenVersion(ctx, st, version))
		_, err := d.Commit(ctx, idChange(t, d, 99))
		wantError(t, err, lance.ErrConflict)
		orPanic(d.Commit(ctx, setKey("still", "allowed")))
	}
}

func TestAnOverwriteIsFoundFarBackInTheHistory(t *testing.T) {
	ctx, st := t.Context(), storeAt(sdkTables(t, "readable/history"))
	for d := orPanic(lance.Open(ctx, st)); d.Version() < 270; {
		d = orPanic(d.Commit(ctx, setKey("n", strconv.FormatUint(d.Version(), 10))))
	}
	stale := orPanic(lance.OpenVersion(ctx, st, 2))
	_, err := stale.Commit(ctx, idChange(t, stale, 99))
	wantError(t, err, lance.ErrConflict)
	appendIDs(t, orPanic(lance.OpenVersion(ctx, st, 10)), 99)
}

func TestStaleAppendFollowsOtherChanges(t *testing.T) {
	for _, kind := range []string{"deletions", "updated", "compacted", "stable_row_ids", "foreign_file", "plain_names"} {
		st := storeAt(sdkTables(t, "readable/"+kind))
		want := append(scanIDs(t, orPanic(lance.Open(t.Context(), st))), 99)
		appendIDs(t, orPanic(lance.OpenVersion(t.Context(), st, 1)), 99)
		wantIDs(t, st, want...)
	}
}

func TestHandleOfARemovedDatasetCannotCommit(t *testing.T) {
	ctx, st := t.Context(), storeAt(t.TempDir())
	stale := newIDTable(t, st)
	change := idChange(t, stale, 1)
	wantError(t, lance.Remove(ctx, st), nil)
	_, err := stale.Commit(ctx, change)
	wantError(t, err, lance.ErrNotFound)
	for d := newIDTable(t, st); d.Version() < 4; d = appendIDs(t, d, 2) {
		_, err = stale.Commit(ctx, change)
		wantError(t, err, lance.ErrConflict)
	}
}

func TestUnknownContentIsCarriedForward(t *testing.T) {
	dir := t.TempDir()
	stale := newIDTable(t, storeAt(dir))
	appendIDs(t, stale, 1)
	unknown := protowire.AppendString(protowire.AppendTag(nil, 199, protowire.BytesType), "from the future")
	parts := func(m *manifest.File) []proto.Message {
		return []proto.Message{m.Manifest, m.Fields[0], m.Fragments[0], m.Fragments[0].Files[0], m.Indexes, m.Indexes.Indices[0]}
	}
	editManifest(t, dir, 2, func(m *manifest.File) {
		m.Indexes.Indices = []*tablepb.IndexMetadata{{Name: "novel", Uuid: &tablepb.UUID{Uuid: make([]byte, 16)}}}
		m.Config["theirs"], m.Transaction = "kept", unknown
		for _, part := range parts(m) {
			part.ProtoReflect().SetUnknown(unknown)
		}
	})
	_, err := stale.Commit(t.Context(), idChange(t, stale, 2)) // what that operation did cannot be known
	wantError(t, err, lance.ErrConflict)
	appendIDs(t, orPanic(stale.Latest(t.Context())), 2)
	m := storedManifest(dir, 3)
	for _, part := range parts(m) {
		if !bytes.Equal(part.ProtoReflect().GetUnknown(), unknown) || m.Config["theirs"] != "kept" {
			t.Errorf("%T lost what was not understood", part)
		}
	}
}

func TestInvalidChanges(t *testing.T) {
	d := newIDTable(t, storeAt(t.TempDir()))
	for name, change := range map[string]lance.Change{
		"empty":           {},
		"two operations":  {Append: idChange(t, d, 1).Append, DropIndex: "i"},
		"made-up rows":    {Append: []lance.NewFragment{{Rows: 1}}},
		"made-up index":   {AddIndex: &lance.BuiltIndex{}},
		"system index":    {DropIndex: "__lance_frag_reuse"},
		"set and deleted": {SetMetadata: map[string]string{"k": ""}, DeleteMetadata: []string{"k"}},
		"not UTF-8":       {Append: idChange(t, d, 1).Append, SetMetadata: map[string]string{"k": "\xff"}},
	} {
		if _, err := d.Commit(t.Context(), change); !errors.Is(err, lance.ErrInvalid) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	_, err := d.Commit(t.Context(), lance.Change{DropIndex: "missing"})
	wantError(t, err, lance.ErrNotFound)
}
