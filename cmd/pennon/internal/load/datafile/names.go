package datafile

import (
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/pennondb/pennon/internal/schema"
)

// renamer maps a file's names to the table's. A name that matches no column
// even loosely, as "Unit Price" does unit_price, comes back trimmed.
func renamer(table schema.Schema) func(string) string {
	byLoose := map[string]string{}
	for _, column := range table {
		key := loose(column.Name)
		if _, taken := byLoose[key]; taken {
			byLoose[key] = "" // two columns would match
		} else {
			byLoose[key] = column.Name
		}
	}
	return func(name string) string {
		name = strings.TrimSpace(name)
		for _, spelling := range []string{name, columnName(name)} {
			if i := table.Index(spelling); i >= 0 {
				return table[i].Name
			}
		}
		if key := loose(name); key != "" && byLoose[key] != "" {
			return byLoose[key]
		}
		return name
	}
}

func loose(name string) string {
	words := strings.FieldsFunc(strings.ToLower(norm.NFKC.String(name)), func(r rune) bool {
		return unicode.IsSpace(r) || r == '_' || r == '-' || r == '.'
	})
	return strings.Join(words, "_")
}

// columnName makes a file's name one that a column may have.
func columnName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r == '.' || r == '`' || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, strings.TrimSpace(name))
	if schema.IsReserved(name) {
		return "source" + name
	}
	return name
}

// unnamed is the name of the field at index when the file gives none.
func unnamed(index int) string { return "column_" + strconv.Itoa(index+1) }
