package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/field"
)

// That the SDK reads what is written here is checked in integration/interop/lancefile.

func batchOf(columns ...arrow.Array) arrow.RecordBatch {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = arrow.Field{Name: fmt.Sprint("c", i), Type: c.DataType(), Nullable: true}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, int64(columns[0].Len()))
}

func fromJSON(t arrow.DataType, values string) arrow.RecordBatch {
	column, _, err := array.FromJSON(memory.DefaultAllocator, t, strings.NewReader(values))
	return batchOf(must(column, err))
}

func TestWritesEveryFixtureAgain(t *testing.T) {
	for _, f := range allFixtures() {
		if v := must(f.source().open()).Version(); v != V2_0 {
			t.Run(string(f), func(t *testing.T) {
				rows := f.rows()
				cut := rows.NumRows() / 3
				wantRows(t, must(written(t, v, rows.NewSlice(0, cut), rows.NewSlice(cut, rows.NumRows())).open()), rows)
			})
		}
	}
}

func TestHugeBatchIsCutIntoPages(t *testing.T) {
	builder := array.NewInt64Builder(memory.DefaultAllocator)
	for i := range int64(2.5 * pageBytes / 8) {
		builder.Append(i)
	}
	batch := batchOf(builder.NewArray())
	r := must(written(t, V2_2, batch).open())
	pages := must(r.columns[r.roots[0]].pages())
	if len(pages) != 3 {
		t.Fatalf("%d pages", len(pages))
	}
	wantRanges(t, r, batch, Range{End: 3}, Range{Start: pages[0].rows.End - 2, End: pages[1].rows.End + 2}, Range{Start: r.Rows() - 1, End: r.Rows()})
}

func TestFileWithoutRowsKeepsItsExtras(t *testing.T) {
	var out bytes.Buffer
	w := must(newWriterFor(&out, fromJSON(arrow.BinaryTypes.String, "[]").Schema(), V2_1))
	w.SetMetadata("key", "value")
	large := bytes.Repeat([]byte("model"), tailBytes)
	index := must(w.AddGlobalBuffer(large))
	must(w.Close())
	r := must((&memoryFile{data: out.Bytes()}).open())
	if r.Rows() != 0 || string(r.Metadata()["key"]) != "value" || !bytes.Equal(must(r.GlobalBuffer(t.Context(), index)), large) {
		t.Fatalf("%d rows with the metadata %q", r.Rows(), r.Metadata())
	}
}

func TestSchemasThatAFormatCannotHold(t *testing.T) {
	small := arrow.PrimitiveTypes.Int8
	for naming, kind := range map[string]arrow.DataType{
		"a map in format 2.1":        arrow.MapOf(small, small),
		"fixed-size list of structs": arrow.FixedSizeListOf(2, arrow.StructOf(arrow.Field{Name: "x", Type: small})),
		"no members":                 arrow.ListOf(arrow.StructOf()),
		"cannot share one column":    arrow.FixedSizeListOf(2, arrow.BinaryTypes.String),
	} {
		_, err := newWriterFor(new(bytes.Buffer), arrow.NewSchema([]arrow.Field{{Name: "c", Type: kind}}, nil), V2_1)
		wantError(t, err, fault.ErrUnsupported, naming)
	}
}

func TestRefusedBatchLeavesTheWriterUsable(t *testing.T) {
	strict, loose := arrow.ListOfNonNullable(arrow.PrimitiveTypes.Int8), arrow.ListOf(arrow.PrimitiveTypes.Int8)
	good := fromJSON(strict, "[[1], null, []]")
	var out bytes.Buffer
	w := must(newWriterFor(&out, good.Schema(), V2_1))
	wantError(t, w.Write(fromJSON(loose, "[[1], [null]]")), fault.ErrInvalid, "not nullable")
	wantError(t, w.Write(fromJSON(arrow.PrimitiveTypes.Int8, "[1]")), fault.ErrInvalid, "got int8")
	wantError(t, w.Write(batchOf(good.Column(0), good.Column(0))), fault.ErrInvalid, "2 columns")
	wantError(t, w.Write(good), nil, "")
	must(w.Close())
	wantError(t, w.Write(good), fault.ErrInvalid, "closed")
	wantRows(t, must((&memoryFile{data: out.Bytes()}).open()), good)
}

func TestDictionaryThatOutgrowsItsIndexIsRefused(t *testing.T) {
	kind := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}
	w := must(newWriterFor(new(bytes.Buffer), fromJSON(kind, "[]").Schema(), V2_1))
	for i := range 129 {
		wantError(t, w.Write(fromJSON(kind, fmt.Sprintf(`["%d"]`, i))), nil, "")
	}
	_, err := w.Close()
	wantError(t, err, fault.ErrInvalid, "wider index")
}

func TestFailureOfTheOutputIsReported(t *testing.T) {
	full := errors.New("the disk is full")
	in, out := io.Pipe()
	in.CloseWithError(full)
	batch := fromJSON(arrow.PrimitiveTypes.Int8, "[1]")
	w := must(NewWriter(out, must(field.FromArrow(batch.Schema(), 0)), V2_2))
	wantError(t, w.Write(batch), nil, "")
	_, err := w.Close()
	wantError(t, err, full, "")
}
