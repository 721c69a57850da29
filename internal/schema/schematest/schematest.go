// Package schematest lets tests spell tables and rows as short texts.
package schematest

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pennondb/pennon/internal/schema"
)

// Parse reads columns such as "id INT NOT NULL; name STRING", and panics on a bad type.
func Parse(text string) (columns schema.Schema) {
	for definition := range strings.SplitSeq(text, "; ") {
		definition, required := strings.CutSuffix(definition, " NOT NULL")
		name, typeText, _ := strings.Cut(definition, " ")
		t, err := schema.ParseType(typeText)
		if err != nil {
			panic(err)
		}
		columns = append(columns, schema.Column{Name: name, Type: t, Nullable: !required})
	}
	return columns
}

// Rows spells each row of a batch as its values with "|" between them. It
// panics if the batch does not have exactly the table's Arrow schema.
func Rows(table schema.Schema, batch arrow.RecordBatch) []string {
	if !batch.Schema().Equal(table.Arrow()) {
		panic("unexpected " + batch.Schema().String())
	}
	rows := make([]string, batch.NumRows())
	for row := range rows {
		var text []byte
		for i, column := range table {
			text = schema.AppendText(append(text, '|'), column.Type, schema.Value(column.Type, batch.Column(i), row))
		}
		rows[row] = string(text[1:])
	}
	return rows
}
