package datafile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/pennondb/pennon/internal/ingest"
	"github.com/pennondb/pennon/internal/schema"
)

var errNotUTF8 = errors.New("it is not UTF-8; name the file's encoding, as in --encoding windows-1252")

// evidence has bit i set if some value could be read only by convention i.
type evidence uint8

const conflicting evidence = 0b11

func (r readings) evidence() evidence {
	switch {
	case r[0] != nil && r[1] == nil:
		return 0b01
	case r[0] == nil && r[1] != nil:
		return 0b10
	}
	return 0
}

// speller rewrites numbers and dates as the table takes them. A value with two
// readings follows the clear values of its column, or else of the whole file.
type speller struct {
	opts Options
	rows *textRows
	seen []evidence // for each field, from the rows so far
	// survey returns the evidence of all rows, at the cost of reading the file again.
	survey  func() ([]evidence, error)
	scratch []byte
}

// Next implements ingest.Records.
func (s *speller) Next() (ingest.Record, error) {
	record, err := s.rows.Next()
	if err != nil || len(record.Fields) != len(s.rows.fields) {
		return record, err
	}
	s.scratch = s.scratch[:0]
	for i, text := range record.Fields {
		if record.Fields[i], err = s.respell(i, text, record.Quoted[i]); err == nil {
			continue
		}
		column := s.rows.fields[i]
		if errors.Is(err, errNotUTF8) {
			return record, record.Fault(schema.NewValueError(column, text, err))
		}
		// No share of bad rows excuses this, since the rows that pass may be misread.
		return record, fmt.Errorf("line %d: column `%s`, value %q: %w", record.Line, column.Name, text, err)
	}
	return record, nil
}

func (s *speller) respell(field int, text []byte, quoted bool) ([]byte, error) {
	kind := s.rows.fields[field].Type.Kind
	if s.rows.isNull(kind, text, quoted) {
		return nil, nil
	}
	if kind.IsText() && s.rows.fills[field] && !utf8.Valid(text) {
		return nil, errNotUTF8
	}
	r := s.rows.readings(s.scratch[len(s.scratch):], kind, text, quoted)
	if !r.any() {
		return text, s.checkUnread(kind, text)
	}
	choice, err := s.choose(field, r, text)
	if err != nil || r[choice] == nil {
		return text, err
	}
	start := len(s.scratch)
	s.scratch = append(s.scratch, r[choice]...)
	return s.scratch[start:], nil
}

// checkUnread names the flag for a time that only lacks one.
func (s *speller) checkUnread(kind schema.Kind, text []byte) error {
	switch {
	case !kind.IsTime() || s.opts.Dates != "" || isCanonicalTime(text) || len(text) > maxSpellingBytes:
	case readDate(string(text), true).any():
		return fmt.Errorf("%w: the year has two digits; pass --dates dmy or --dates mdy to read it as 1969 to 2068", ErrAmbiguous)
	case len(text) != len("20241231") && readNumber(nil, text).any():
		return fmt.Errorf("%w: this time is a number; pass --dates excel, --dates unix or --dates unix-ms", ErrAmbiguous)
	}
	return nil
}

// question is how to ask about one of the two pairs of conventions.
type question struct {
	answer  string
	flag    string
	choices [2]string
	mixed   string
}

func (s *speller) questionFor(kind schema.Kind) question {
	if kind.IsTime() {
		return question{s.opts.Dates, "--dates", [2]string{"dmy", "mdy"}, "day-first and month-first dates"}
	}
	return question{s.opts.Decimal, "--decimal", [2]string{"point", "comma"}, "decimal points and decimal commas"}
}

// choose returns the index of the reading to take.
func (s *speller) choose(field int, r readings, text []byte) (int, error) {
	if bytes.Equal(r[0], r[1]) {
		return 0, nil
	}
	kind := s.rows.fields[field].Type.Kind
	q := s.questionFor(kind)
	if choice := slices.Index(q.choices[:], q.answer); choice >= 0 {
		if r[choice] == nil {
			return 0, fmt.Errorf("it contradicts %s %s", q.flag, q.answer)
		}
		return choice, nil
	}
	s.seen[field] |= r.evidence()
	known := s.seen[field]
	if known == 0 {
		var err error
		if known, err = s.lookAhead(field); err != nil {
			return 0, err
		}
	}
	switch {
	case known == conflicting:
		return 0, fmt.Errorf("%w: the file has both %s; make them agree", ErrAmbiguous, q.mixed)
	case known != 0:
		return int(known >> 1), nil
	case s.rows.pointByDefault && kind.IsNumber() && !kind.IsInteger() && bytes.Contains(text, []byte(".")):
		return 0, nil
	}
	return 0, fmt.Errorf("%w: it is %s with %s %s, and %s with %[3]s %[6]s",
		ErrAmbiguous, r[0], q.flag, q.choices[0], r[1], q.choices[1])
}

func (s *speller) lookAhead(field int) (known evidence, err error) {
	all, err := s.survey()
	if err != nil {
		return 0, err
	}
	if all[field] != 0 {
		return all[field], nil
	}
	for i, column := range s.rows.fields {
		if column.Type.Kind.IsTime() == s.rows.fields[field].Type.Kind.IsTime() {
			known |= all[i]
		}
	}
	if known == conflicting {
		return 0, nil // the other columns disagree, which says nothing of this one
	}
	return known, nil
}

// gatherEvidence reads rows to their end.
func gatherEvidence(rows *textRows) ([]evidence, error) {
	all, scratch := make([]evidence, len(rows.fields)), make([]byte, 0, 4*maxSpellingBytes)
	err := rows.each(func(record ingest.Record) {
		for i, text := range record.Fields {
			all[i] |= rows.readings(scratch, rows.fields[i].Type.Kind, text, record.Quoted[i]).evidence()
		}
	})
	return all, err
}
