package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/pennondb/pennon/internal/jsonwalk"
)

// JSONOptions say where the rows are. Without any, the input is a series of
// objects, or of arrays of objects, with any white space between them.
type JSONOptions struct {
	// ByLine promises one value on each line, so that a malformed line is a
	// bad row and not the end of the load.
	ByLine bool
	// Root leads from each value to a row, or to an array of rows.
	Root Path
	// Paths lead from a row to each of its fields, in place of matching keys.
	Paths []Path
}

// JSONReader splits JSON text into rows, and holds only one element of an
// outer array at a time.
type JSONReader struct {
	opts   JSONOptions
	window window
	line   int64
	// place is where the window begins, in relation to an outer array.
	place arrayPlace
	// queued is the rest of an array that was read whole.
	queued         []byte
	rows, lastLine int64
}

type arrayPlace uint8

const (
	outside arrayPlace = iota
	afterOpening
	afterElement
	afterComma
)

// NewJSONReader reads r, which is UTF-8 without a byte-order mark.
func NewJSONReader(r io.Reader, opts JSONOptions) *JSONReader {
	return &JSONReader{opts: opts, window: window{source: r}, line: 1}
}

// Next returns the next row as a record of one field, which is valid JSON.
func (j *JSONReader) Next() (Record, error) {
	for {
		var row []byte
		if row, j.queued = jsonwalk.Next(j.queued); row != nil {
			return j.record(row, true), nil
		}
		value, err := j.nextValue()
		if err != nil {
			return Record{}, err
		}
		if row = j.opts.Root.find(value); row == nil {
			return Record{}, j.record(value, false).Fault(errors.New("nothing is at the JSON root"))
		}
		if row[0] != '[' || j.place != outside {
			return j.record(row, j.place != outside), nil
		}
		j.queued = row[1:]
	}
}

func (j *JSONReader) record(row []byte, inArray bool) Record {
	j.rows++
	record := Record{Line: j.lastLine, Fields: [][]byte{row}}
	if inArray {
		record.Row = j.rows
	}
	return record
}

func (j *JSONReader) nextValue() ([]byte, error) {
	for {
		value, err := j.scan()
		if errors.Is(err, errNeedMore) {
			if err = j.window.grow(); err == nil {
				continue
			}
		}
		if _, isRow := errors.AsType[*RowError](err); err == nil || isRow || err == io.EOF { //nolint:errorlint // scan returns it bare
			return value, err
		}
		return nil, fmt.Errorf("line %d: %w", j.line, err)
	}
}

func (j *JSONReader) scan() ([]byte, error) {
	if err := j.skipToValue(); err != nil {
		return nil, err
	}
	j.lastLine = j.line
	if j.opts.ByLine {
		return j.scanLine()
	}
	length, err := jsonwalk.Length(j.window.pending)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrLimit, err)
	case length < 0 && j.window.atEOF:
		return nil, j.unfinished()
	case length < 0:
		return nil, errNeedMore
	}
	value := j.window.take(max(length, 1))
	if err := jsonwalk.Check(value); err != nil {
		return nil, fmt.Errorf("%w, in %.40q", err, value)
	}
	j.line += int64(bytes.Count(value, []byte("\n")))
	if j.place != outside {
		j.place = afterElement
	}
	return value, nil
}

func (j *JSONReader) unfinished() error {
	if first := j.window.pending[0]; first != '{' && first != '[' && first != '"' && j.place == outside {
		return fmt.Errorf("%w: expected an object, not %.40q", jsonwalk.ErrInvalid, j.window.pending)
	}
	return fmt.Errorf("%w: the JSON value that begins here is never closed", ErrTruncated)
}

func (j *JSONReader) scanLine() ([]byte, error) {
	length := bytes.IndexByte(j.window.pending, '\n')
	if length < 0 {
		if !j.window.atEOF {
			return nil, errNeedMore
		}
		if n, err := jsonwalk.Length(j.window.pending); err == nil && n < 0 {
			return nil, j.unfinished()
		}
		length = len(j.window.pending)
	}
	value := jsonwalk.Trim(j.window.take(length))
	if err := jsonwalk.Check(value); err != nil {
		return nil, j.record(value, false).Fault(fmt.Errorf("%w, in %.40q", err, value))
	}
	return value, nil
}

// skipToValue steps over white space and the punctuation of an outer array.
func (j *JSONReader) skipToValue() error {
	for ; len(j.window.pending) > 0; j.window.take(1) {
		switch c := j.window.pending[0]; {
		case c == '\n':
			j.line++
		case c == ' ' || c == '\t' || c == '\r':
		case c == '[' && j.place == outside && !j.opts.ByLine:
			j.place = afterOpening
		case c == ',' && j.place == afterElement:
			j.place = afterComma
		case c == ']' && (j.place == afterOpening || j.place == afterElement):
			j.place = outside
		case c == ']' && j.place == afterComma:
			return fmt.Errorf("%w: a comma follows the last element of the array", jsonwalk.ErrInvalid)
		case j.place == afterElement:
			return fmt.Errorf("%w: expected a comma or the end of the array, not %q", jsonwalk.ErrInvalid, c)
		default:
			return nil
		}
	}
	switch {
	case !j.window.atEOF:
		return errNeedMore
	case j.place != outside:
		return fmt.Errorf("%w: the outer JSON array is never closed", ErrTruncated)
	}
	return io.EOF
}
