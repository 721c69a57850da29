package files

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/pennondb/pennon/internal/ingest"
	"github.com/pennondb/pennon/internal/schema"
)

const (
	sampleBytes = 64 << 10
	sampleRows  = 1000
)

// A number with a leading zero or a plus is an identifier, and one too long for a float would lose digits.
var (
	integerPattern = regexp.MustCompile(`^-?(0|[1-9]\d{0,17})$`)
	floatPattern   = regexp.MustCompile(`^-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d{1,2})?$`)
)

// widen returns the narrowest of BIGINT, DOUBLE and STRING that holds text and what kind held.
func widen(kind schema.Kind, text []byte) schema.Kind {
	switch {
	case len(text) == 0 || kind == schema.String:
		return kind
	case kind != schema.Double && integerPattern.Match(text):
		return schema.BigInt
	case floatPattern.Match(text):
		return schema.Double
	}
	return schema.String
}

func headerNames(header ingest.Record) (names []string) {
	for i, field := range header.Fields {
		name := strings.TrimSpace(string(field))
		if name == "" || slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) }) {
			name = fmt.Sprint("c", i+1)
		}
		names = append(names, name)
	}
	return names
}

func sample(records ingest.Records, visit func(ingest.Record) error) error {
	for range sampleRows {
		record, err := records.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err == nil {
			err = visit(record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func settle(columns schema.Schema, err error) (schema.Schema, error) {
	for i := range columns {
		columns[i].Type.Kind, columns[i].Nullable = cmp.Or(columns[i].Type.Kind, schema.String), true
	}
	if err == nil && len(columns) == 0 {
		err = errors.New("it has no columns")
	}
	return columns, err
}

var numberLike = regexp.MustCompile(`^[\s($€£−-]*[\p{Nd}.,\s\x{a0}\x{202f}]*\p{Nd}[\s)%-]*$`)

// inferCSV warns of a column that is text although it is mostly numbers, since SQL would add those up wrongly.
func inferCSV(records ingest.Records, hasHeader bool) (columns schema.Schema, warnings []string, _ error) {
	numbersAhead, culprits := map[int]int{}, map[int]string{}
	err := sample(records, func(record ingest.Record) error {
		if columns == nil {
			header := record
			if !hasHeader {
				header.Fields = make([][]byte, len(record.Fields))
			}
			for _, name := range headerNames(header) {
				columns = append(columns, schema.Column{Name: name})
			}
			if hasHeader {
				return nil
			}
		}
		for i, field := range record.Fields[:min(len(columns), len(record.Fields))] {
			if columns[i].Type.Kind = widen(columns[i].Type.Kind, field); columns[i].Type.Kind == schema.String && culprits[i] == "" {
				culprits[i] = string(field)
			}
			if numberLike.Match(field) {
				numbersAhead[i]++
			} else if len(field) > 0 {
				numbersAhead[i]--
			}
		}
		return nil
	})
	for i, column := range columns {
		if culprits[i] != "" && numbersAhead[i] > 0 {
			warnings = append(warnings, fmt.Sprintf("column %s is read as text, not as numbers, because of the value %.40q; pennon load takes more spellings of numbers", column.Name, culprits[i]))
		}
	}
	columns, err = settle(columns, err)
	return columns, warnings, err
}

func inferJSON(records ingest.Records) (columns schema.Schema, _ error) {
	err := sample(records, func(record ingest.Record) error {
		decoder := json.NewDecoder(bytes.NewReader(record.Fields[0]))
		if open, _ := decoder.Token(); open != json.Delim('{') {
			return record.Fault(errors.New("a row must be a JSON object"))
		}
		for decoder.More() && len(columns) <= schema.MaxColumns {
			var value json.RawMessage
			key, err := decoder.Token()
			if err = cmp.Or(err, decoder.Decode(&value)); err != nil {
				return record.Fault(err)
			}
			i := columns.Index(key.(string))
			if i < 0 {
				i, columns = len(columns), append(columns, schema.Column{Name: key.(string)})
			}
			if string(value) != "null" {
				columns[i].Type.Kind = widen(columns[i].Type.Kind, value)
			}
		}
		return nil
	})
	return settle(columns, err)
}
