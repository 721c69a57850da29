package datafile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pennondb/pennon/internal/ingest"
	"github.com/pennondb/pennon/internal/jsonwalk"
	"github.com/pennondb/pennon/internal/schema"
)

// leastVectorLength tells embeddings from short lists such as coordinates,
// which should not be rounded to 32 bits.
const leastVectorLength = 8

// Columns reads the whole file and returns nullable columns that hold it.
func (f *File) Columns(ctx context.Context) (columns schema.Schema, err error) {
	switch f.format {
	case ingest.CSV:
		columns, err = f.csvColumns(ctx)
	case ingest.JSON:
		columns, err = f.jsonColumns(ctx)
	default:
		columns, err = f.typedColumns(ctx)
	}
	if err != nil {
		return nil, f.advise(err)
	}
	rename := renamer(columns)
	for _, name := range slices.Sorted(maps.Keys(f.opts.Types)) {
		i := columns.Index(rename(name))
		if i < 0 {
			return nil, fmt.Errorf("--type names %q, which the file does not have", name)
		}
		columns[i].Type = f.opts.Types[name]
	}
	return columns, columns.Validate()
}

func (f *File) csvColumns(ctx context.Context) (columns schema.Schema, err error) {
	l, err := f.findLayout(nil)
	if err != nil {
		return nil, err
	}
	rows, err := f.openRows(ctx, nil, l, nil)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	guesses := make([]guess, len(l.names))
	err = rows.each(func(record ingest.Record) {
		for i, text := range record.Fields {
			if !rows.isNull(schema.Int, text, record.Quoted[i]) {
				guesses[i].addText(text, f.opts, !rows.pointByDefault)
			}
		}
	})
	for i, name := range l.names {
		if name != "" { // a field without a name is reported when it is left out
			columns = append(columns, schema.Column{Name: columnName(name), Type: guesses[i].best(), Nullable: true})
		}
	}
	return columns, err
}

func (f *File) jsonColumns(ctx context.Context) (columns schema.Schema, err error) {
	text, err := f.text(nil)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	var guesses []guess
	index, reader := map[string]int{}, ingest.NewJSONReader(text, f.json)
	rows := &textRows{Records: reader, ctx: ctx, fields: make(schema.Schema, 1)}
	err = rows.each(func(record ingest.Record) {
		if record.Fields[0][0] != '{' {
			return
		}
		for key, value := range jsonwalk.Members(record.Fields[0]) {
			i, known := index[string(key)]
			if !known && len(columns) > schema.MaxColumns {
				return // enough to be refused
			}
			if !known {
				name, _ := jsonwalk.Text(key) // a broken key gives an empty name, which is refused
				if i = columns.Index(columnName(string(name))); i < 0 {
					i, guesses = len(columns), append(guesses, guess{})
					columns = append(columns, schema.Column{Name: columnName(string(name)), Nullable: true})
				}
				index[string(key)] = i
			}
			guesses[i].addJSON(value, f.opts)
		}
	})
	for i := range columns {
		columns[i].Type = guesses[i].best()
	}
	if err == nil && len(columns) == 0 {
		err = errors.New("the file has no JSON object to take columns from")
	}
	return columns, err
}

func (f *File) typedColumns(ctx context.Context) (columns schema.Schema, err error) {
	source, err := ingest.Fields(f.raw(nil), ingest.Options{Format: f.format, Compression: f.compression})
	if err != nil {
		return nil, err
	}
	for _, field := range source.Fields() {
		column := schema.Column{Name: columnName(field.Name), Nullable: true}
		if column.Type, err = schema.FromArrow(field.Type); err != nil {
			return nil, fmt.Errorf("field `%s`: %w", field.Name, err)
		}
		switch t := column.Type; {
		case t.Kind == schema.Varbinary && t.Length == schema.MaxFieldBytes:
			column.Type = schema.Type{Kind: schema.Blob}
		case t.Kind == schema.Array && (t.Elem.Kind == schema.Float || t.Elem.Kind == schema.Double):
			column.Type = f.vectorOrArray(ctx, column)
		}
		columns = append(columns, column)
	}
	return columns, context.Cause(ctx)
}

// vectorOrArray makes a vector of a list column whose rows all fit the length of the first.
func (f *File) vectorOrArray(ctx context.Context, list schema.Column) schema.Type {
	scan := func(column schema.Column, write ingest.Write) error {
		table := schema.Schema{column}
		opts := ingest.Options{Format: f.format, Compression: f.compression, Rename: renamer(table)}
		_, err := ingest.Load(ctx, f.raw(nil), table, opts, write)
		return err
	}
	vector, errFound := schema.Column{Name: list.Name, Type: schema.Type{Kind: schema.Vector}, Nullable: true}, errors.New("found")
	_ = scan(list, func(batch arrow.RecordBatch) error { // a fault is for the load to report
		for row := range int(batch.NumRows()) {
			if first, ok := schema.Value(list.Type, batch.Column(0), row).([]any); ok {
				vector.Type.Length = len(first)
				return errFound
			}
		}
		return nil
	})
	if vector.Type.Length < leastVectorLength || vector.Type.Validate() != nil ||
		scan(vector, func(arrow.RecordBatch) error { return nil }) != nil {
		return list.Type
	}
	return vector.Type
}
