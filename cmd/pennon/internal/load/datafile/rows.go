package datafile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/pennondb/pennon/internal/ingest"
	"github.com/pennondb/pennon/internal/schema"
)

// textRows is one pass over the rows of a CSV or JSON file, as they are spelled.
type textRows struct {
	ingest.Records
	io.Closer
	ctx    context.Context
	opts   Options
	fields schema.Schema
	fills  []bool // for each field, whether it goes to a column
	// pointByDefault holds in the formats of programs, where 1.234 has a decimal point.
	pointByDefault bool
	// One of these is set.
	csv  *csvRows
	json *ingest.JSONRows
}

// fieldsOf types each named field as its column, or as STRING if it has none.
func fieldsOf(names []string, table schema.Schema, rename func(string) string) schema.Schema {
	fields := make(schema.Schema, len(names))
	for i, name := range names {
		fields[i] = schema.Column{Name: rename(name), Type: schema.Type{Kind: schema.String}}
		if column := table.Index(fields[i].Name); column >= 0 {
			fields[i] = table[column]
		}
	}
	return fields
}

// openRows starts a pass. l is used only for CSV.
func (f *File) openRows(ctx context.Context, table schema.Schema, l layout, total *atomic.Int64) (*textRows, error) {
	text, err := f.text(total)
	if err != nil {
		return nil, err
	}
	rows := &textRows{Closer: text, ctx: ctx, opts: f.opts, fields: table, pointByDefault: true}
	if f.format == ingest.JSON {
		rows.json = ingest.NewJSONRows(ingest.NewJSONReader(text, f.json), table, renamer(table))
		rows.Records = rows.json
	} else {
		rows.fields, rows.pointByDefault = fieldsOf(l.names, table, renamer(table)), l.dialect.Separator == ","
		rows.csv = &csvRows{reader: ingest.NewCSVReader(text, l.dialect), layout: l, left: -1, used: make([]bool, len(l.names))}
		rows.Records = rows.csv
		if err := f.applyFooter(ctx, rows.csv); err != nil {
			text.Close()
			return nil, err
		}
	}
	for _, field := range rows.fields {
		rows.fills = append(rows.fills, table.Index(field.Name) >= 0)
	}
	return rows, nil
}

// applyFooter counts the rows in a pass of its own, if some are to be left off the end.
func (f *File) applyFooter(ctx context.Context, rows *csvRows) error {
	if rows.refuseTotals = f.opts.SkipFooter == nil; rows.refuseTotals || *f.opts.SkipFooter == 0 {
		return nil
	}
	text, err := f.text(nil)
	if err != nil {
		return err
	}
	defer text.Close()
	all := &csvRows{reader: ingest.NewCSVReader(text, rows.layout.dialect), layout: rows.layout, left: -1}
	err = (&textRows{Records: all, ctx: ctx}).each(func(ingest.Record) {})
	rows.left = max(0, all.count-int64(*f.opts.SkipFooter))
	return err
}

// each visits the well-formed rows. The others are for the load to report.
func (t *textRows) each(visit func(ingest.Record)) error {
	for t.ctx.Err() == nil {
		record, err := t.Next()
		if _, bad := errors.AsType[*ingest.RowError](err); bad {
			continue
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(record.Fields) == len(t.fields) {
			visit(record)
		}
	}
	return context.Cause(t.ctx)
}

// isNull takes quotes to protect only text, since some programs quote everything.
func (t *textRows) isNull(kind schema.Kind, text []byte, quoted bool) bool {
	listed := func(text []byte) bool {
		return slices.ContainsFunc(t.opts.Nulls, func(null string) bool { return null == string(text) })
	}
	if text == nil {
		return true
	}
	if kind.IsText() || kind.IsBinary() || kind == schema.JSON && len(text) > 0 {
		return (!quoted || t.json != nil) && listed(text)
	}
	text = bytes.TrimSpace(text)
	return listed(text) || t.csv != nil && (len(text) == 0 || bytes.EqualFold(text, []byte("null")))
}

// readings has none for a value that goes to the table as it is spelled.
func (t *textRows) readings(scratch []byte, kind schema.Kind, text []byte, quoted bool) readings {
	switch {
	case len(text) > maxSpellingBytes:
	case kind.IsNumber() && (t.csv != nil || quoted) && leadingDigits(text) < len(text):
		return readNumber(scratch, text)
	case kind.IsTime() && !isCanonicalTime(text):
		if counted := readCount(string(text), t.opts.Dates); counted != nil {
			return readings{counted, counted}
		}
		return readDate(string(text), t.opts.Dates == "dmy" || t.opts.Dates == "mdy")
	}
	return readings{}
}

// csvRows leaves out the header, blank rows and the footer.
type csvRows struct {
	reader       *ingest.CSVReader
	layout       layout
	refuseTotals bool
	header       []string
	left         int64 // rows until the footer; negative without one
	count        int64
	blank        int64  // rows of bare separators
	used         []bool // for each field, whether it has had a value
	totalsLine   int64  // of the latest row, if it looks like a sum of the others
}

func isBlank(record ingest.Record) bool {
	if len(record.Fields) == 1 && record.Quoted[0] {
		return false // that is how a lone empty value is written
	}
	return !slices.ContainsFunc(record.Fields, func(field []byte) bool { return field == nil || len(bytes.TrimSpace(field)) > 0 })
}

func (c *csvRows) Next() (ingest.Record, error) {
	for c.left != 0 {
		record, err := c.reader.Next()
		_, bad := errors.AsType[*ingest.RowError](err)
		switch {
		case errors.Is(err, io.EOF) && c.totalsLine != 0 && c.refuseTotals:
			return record, fmt.Errorf("line %d: %w: %s", c.totalsLine, ErrAmbiguous, totalsAdvice)
		case err != nil && !bad:
			return record, err
		case c.layout.header && c.header == nil:
			for _, name := range record.Fields {
				c.header = append(c.header, string(name))
			}
		case isBlank(record):
			if len(record.Fields) > 1 {
				c.blank++
			}
		default:
			c.count, c.left = c.count+1, c.left-1
			if bad {
				return record, err
			}
			return record, c.inspect(record)
		}
	}
	return ingest.Record{}, io.EOF
}

const totalsAdvice = "the row looks like a total of the others; pass --skip-footer 1 to leave out the last row, or --skip-footer 0 to load it"

var totalsLabel = regexp.MustCompile(`(?i)^\s*((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|合计|合計|итого)\s*:?\s*$`)

func (c *csvRows) inspect(record ingest.Record) error {
	c.totalsLine = 0
	first := true
	for i, field := range record.Fields {
		if len(field) == 0 {
			continue
		}
		if i < len(c.used) {
			c.used[i] = true
		}
		if first && len(record.Fields) > 1 && len(field) < 20 && leadingDigits(field) == 0 && totalsLabel.Match(field) {
			c.totalsLine = record.Line
		}
		first = false
	}
	if len(c.header) > 1 && slices.EqualFunc(record.Fields, c.header, func(field []byte, name string) bool {
		return string(field) == name || len(field) == len(name)+3 && strings.TrimPrefix(string(field), "\ufeff") == name
	}) {
		return record.Fault(errors.New("it repeats the header; load files that were joined together one by one"))
	}
	return nil
}
