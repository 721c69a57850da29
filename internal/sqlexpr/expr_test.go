package sqlexpr

import (
	"testing"

	"github.com/pennondb/pennon/internal/schema"
)

var columns = schema.Schema{
	{Name: "id", Type: schema.Type{Kind: schema.BigInt}},
	{Name: "Name", Type: schema.Type{Kind: schema.String}, Nullable: true},
	{Name: "ok", Type: schema.Type{Kind: schema.Boolean}},
	{Name: "v", Type: schema.Type{Kind: schema.Vector, Length: 2}},
}

func TestPredicatesFollowSQLRules(t *testing.T) {
	row := []any{int64(7), nil, true, []float32{0.5, 1}}
	for text, want := range map[string]bool{
		"id = 7 AND ok":                  true,
		"ID IN (1, 2) OR name IS NULL":   true,
		"id BETWEEN 8 AND 9":             false,
		"name = 'x'":                     false,
		"NOT (name = 'x')":               false,
		"v = '[0.5, 1]'":                 true,
		"JSON_LENGTH(v) = 2":             true,
		"COALESCE(name, 'a') LIKE 'a%'":  true,
		"1 = 1 -- a comment to the end ": true,
	} {
		e, err := Compile(text, columns)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		if got, err := e.Matches(t.Context(), row); got != want || err != nil {
			t.Errorf("%s gave %v, %v", text, got, err)
		}
	}
}

func TestTextThatIsMoreThanAnExpressionIsRefused(t *testing.T) {
	for _, text := range []string{
		"", "id, ok", "*", "1 FROM other", "1 UNION SELECT 2", "1; SELECT 2", "1 LIMIT 1", "1 INTO OUTFILE 'x'", "id ok",
		"(SELECT 1)", "SUM(id) > 1", "@v = 1", "@@port", "?", "LOAD_FILE('x')", "missing = 1",
	} {
		if _, err := Compile(text, columns); err == nil {
			t.Errorf("%q compiled", text)
		}
	}
}
