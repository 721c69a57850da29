package lance_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pennondb/pennon/lance"
)

func recordFromJSON(schema *arrow.Schema, rows string) (arrow.RecordBatch, error) {
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(rows))
	return batch, err
}

func schemaOf(fields ...arrow.Field) *arrow.Schema { return arrow.NewSchema(fields, nil) }

func TestWriteCutsFragments(t *testing.T) {
	ctx, st := t.Context(), storeAt(t.TempDir())
	d := newIDTable(t, st)
	batches := batchesOf(idBatch(), idBatch(1, 2), idBatch(3, 4, 5, 6, 7), idBatch(), idBatch(8, 9), idBatch())
	d = orPanic(d.Commit(ctx, lance.Change{Append: orPanic(d.WriteFragments(ctx, batches, lance.WriteOptions{RowsPerFragment: 3}))}))
	wantIDs(t, st, 1, 2, 3, 4, 5, 6, 7, 8, 9)
	if fragments := d.Fragments(); len(fragments) != 3 || fragments[2].ID != 2 || fragments[2].Rows != 3 || fragments[2].Bytes == 0 {
		t.Fatalf("the fragments are %v", fragments)
	}
	if none := orPanic(d.WriteFragments(ctx, batchesOf(idBatch()), lance.WriteOptions{})); len(none) != 0 {
		t.Fatalf("no rows made %v", none)
	}
}

func TestWritePairsColumnsByName(t *testing.T) {
	id := idSchema.Field(0)
	tags := arrow.Field{Name: "tags", Type: arrow.ListOfNonNullable(arrow.BinaryTypes.String), Nullable: true}
	note := arrow.Field{Name: "note", Type: arrow.BinaryTypes.String, Nullable: true}
	looseTags := arrow.Field{Name: "tags", Type: arrow.ListOfField(arrow.Field{Name: "element", Type: arrow.BinaryTypes.String, Nullable: true})}
	ctx, st := t.Context(), storeAt(t.TempDir())
	d := orPanic(lance.Create(ctx, st, schemaOf(id, tags, note), lance.CreateOptions{}))
	write := func(schema *arrow.Schema, rows string) ([]lance.NewFragment, error) {
		return d.WriteFragments(ctx, batchesOf(idBatch(0), orPanic(recordFromJSON(schema, rows))), lance.WriteOptions{RowsPerFragment: 1})
	}
	for rows, schema := range map[string]*arrow.Schema{
		`[{"note":"no id"}]`:             schemaOf(note),
		`[{"id":null}]`:                  schemaOf(arrow.Field{Name: "id", Type: id.Type, Nullable: true}),
		`[{"id":1}]`:                     schemaOf(arrow.Field{Name: "id", Type: arrow.PrimitiveTypes.Uint64}),
		`[{"id":1,"other":2}]`:           schemaOf(id, arrow.Field{Name: "other", Type: id.Type}),
		`[{"id":1,"tags":["a",null]}]`:   schemaOf(id, looseTags),
		`[{"id":1,"tags":"not a list"}]`: schemaOf(id, arrow.Field{Name: "tags", Type: note.Type}),
	} {
		if _, err := write(schema, rows); !errors.Is(err, lance.ErrInvalid) {
			t.Errorf("%s gave %v", rows, err)
		}
	}
	if left := storedPaths(t, st, "data"); len(left) > 0 {
		t.Fatalf("refused writes left %v", left)
	}
	d = orPanic(d.Commit(ctx, lance.Change{Append: orPanic(write(schemaOf(looseTags, id), `[{"id":1,"tags":["a"]}]`))}))
	wantScan(t, d, lance.ScanOptions{}, orPanic(recordFromJSON(d.Schema(), `[{"id":0},{"id":1,"tags":["a"]}]`)))
}

func TestFailedSourceLeavesNoFiles(t *testing.T) {
	st, broken := storeAt(t.TempDir()), errors.New("broken source")
	_, err := newIDTable(t, st).WriteFragments(t.Context(), func(yield func(arrow.RecordBatch, error) bool) {
		_ = yield(idBatch(1, 2, 3), nil) && yield(nil, broken)
	}, lance.WriteOptions{RowsPerFragment: 2})
	if wantError(t, err, broken); len(storedPaths(t, st, "data")) > 0 {
		t.Fatal("files were left")
	}
}

func TestDiscardSparesCommittedFiles(t *testing.T) {
	ctx, st := t.Context(), storeAt(t.TempDir())
	d := newIDTable(t, st)
	kept, dropped := idChange(t, d, 1), idChange(t, d, 2)
	orPanic(d.Commit(ctx, kept))
	wantError(t, d.Discard(ctx, kept.Append), lance.ErrInvalid)
	wantError(t, d.Discard(ctx, dropped.Append), nil)
	if wantIDs(t, st, 1); len(storedPaths(t, st, "data")) != 1 {
		t.Fatal("the discarded file is still there")
	}
}

func TestCreateRefusals(t *testing.T) {
	ctx, st := t.Context(), storeAt(t.TempDir())
	for _, name := range []string{"", "a.b", "_rowid"} {
		_, err := lance.Create(ctx, st, schemaOf(arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int8}), lance.CreateOptions{})
		wantError(t, err, lance.ErrInvalid)
	}
	_, err := lance.Create(ctx, st, idSchema, lance.CreateOptions{Format: lance.Format20})
	wantRefusal(t, err, "2.0")
	hooks := &hookedStore{Store: st}
	hooks.aroundPut(1, func(put func() error) error {
		appendIDs(t, newIDTable(t, st), 7)
		return put()
	})
	for range 2 { // first losing the race, then finding the winner
		_, err = lance.Create(ctx, hooks, idSchema, lance.CreateOptions{})
		wantError(t, err, lance.ErrExists)
	}
	wantIDs(t, st, 7)
}

func TestAppendToSDKTables(t *testing.T) {
	forEachSDKTable(t, func(t *testing.T, dir string) {
		ctx, st := t.Context(), storeAt(dir)
		before := orPanic(lance.Open(ctx, st))
		if before.Rows() == 0 {
			appendIDs(t, before, 5)
			wantIDs(t, st, 5)
			return
		}
		copied := orPanic(before.WriteFragments(ctx, before.Scan(ctx, lance.ScanOptions{}), lance.WriteOptions{}))
		after := orPanic(before.Commit(ctx, lance.Change{Append: copied}))
		wantIDs(t, st, slices.Repeat(scanIDs(t, before), 2)...)
		for batch, err := range after.Scan(ctx, lance.ScanOptions{Fragments: []uint32{after.Fragments()[len(before.Fragments())].ID}}) {
			wantError(t, err, nil)
			wantSameValues(t, batch, sdkRows(dir, before.Version()))
		}
	})
}

var labelField = arrow.Field{Name: "added", Type: arrow.BinaryTypes.String}

func computeLabels(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	for _, id := range batch.Column(0).(*array.Int64).Int64Values() {
		builder.Append(fmt.Sprint("#", id))
	}
	return array.NewRecordBatch(schemaOf(labelField), []arrow.Array{builder.NewArray()}, batch.NumRows()), nil
}

var labels = lance.NewColumns{Fields: []arrow.Field{labelField}, Before: "id", Reads: []string{"id"}, Compute: computeLabels}

func TestAddColumnsAtAnyPosition(t *testing.T) {
	forEachSDKTable(t, func(t *testing.T, dir string) {
		ctx := t.Context()
		d := orPanic(lance.Open(ctx, storeAt(dir)))
		old := sdkRows(dir, d.Version())
		unset := arrow.Field{Name: "later", Type: arrow.PrimitiveTypes.Float32, Nullable: true}
		d = orPanic(d.AddColumns(ctx, labels))
		d = orPanic(d.AddColumns(ctx, lance.NewColumns{Fields: []arrow.Field{unset}, Before: "id"}))
		nulls := array.MakeArrayOfNull(memory.DefaultAllocator, unset.Type, int(old.NumRows()))
		want := array.NewRecordBatch(schemaOf(append([]arrow.Field{labelField, unset}, old.Schema().Fields()...)...),
			append([]arrow.Array{orPanic(computeLabels(old)).Column(0), nulls}, old.Columns()...), old.NumRows())
		wantScan(t, orPanic(lance.Open(ctx, storeAt(dir))), lance.ScanOptions{WithRowAddress: true}, want)
		if d.Schema().NumFields()+1 != int(want.NumCols()) {
			t.Fatalf("the schema is %v", d.Schema())
		}
	})
}

func TestAddColumnsAgainstOtherWriters(t *testing.T) {
	ctx, st := t.Context(), storeAt(t.TempDir())
	stale := appendIDs(t, newIDTable(t, st), 1)
	pending := idChange(t, stale, 3)
	appendIDs(t, stale, 2)
	_, err := stale.AddColumns(ctx, labels)
	if wantError(t, err, lance.ErrConflict); len(storedPaths(t, st, "data")) != 3 {
		t.Fatal("the computed file was left")
	}
	nullable := lance.NewColumns{Fields: []arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int8, Nullable: true}}}
	d := orPanic(stale.AddColumns(ctx, nullable))
	_, err = stale.AddColumns(ctx, nullable)
	wantError(t, err, lance.ErrConflict)
	_, err = d.AddColumns(ctx, nullable)
	wantError(t, err, lance.ErrExists)
	_, err = d.AddColumns(ctx, lance.NewColumns{Fields: labels.Fields})
	wantError(t, err, lance.ErrInvalid)

	orPanic(orPanic(stale.Commit(ctx, pending)).AddColumns(ctx, labels))
	_, err = stale.Commit(ctx, idChange(t, stale, 4)) // it lacks a column that is not nullable
	wantError(t, err, lance.ErrConflict)
	wantIDs(t, st, 1, 2, 3)
}
