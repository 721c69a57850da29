package streamload

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pennondb/pennon/internal/ingest"
)

// columnPattern matches a name, bare or in backquotes, and an optional "= expression".
var columnPattern = regexp.MustCompile("(?s)^\\s*(?:`([^`]+)`|([^`'\"=()\\s]+))\\s*(?:=\\s*(\\S.*))?$")

// setColumns reads a list such as "id, tmp, `unit price`, total = tmp * 2".
func (j *job) setColumns(v string) error {
	items, err := splitList(v)
	if err != nil {
		return err
	}
	if len(items) > ingest.MaxFields {
		return fmt.Errorf("%w: it has more than %d items", ingest.ErrLimit, ingest.MaxFields)
	}
	for _, item := range items {
		match := columnPattern.FindStringSubmatch(item)
		switch {
		case match == nil:
			return fmt.Errorf("%.64q is neither a name nor name=expression", item)
		case match[3] == "":
			j.read.Columns = append(j.read.Columns, match[1]+match[2])
		default:
			j.read.Derived = append(j.read.Derived, ingest.Derived{Column: match[1] + match[2], Expr: match[3]})
		}
	}
	return nil
}

// splitList cuts at the commas that are outside quotes and brackets.
func splitList(text string) (items []string, err error) {
	var quote byte
	depth, start := 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && (quote == '\'' || quote == '"'):
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case strings.IndexByte("'\"`", c) >= 0:
			quote = c
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case c == ',' && depth == 0:
			items, start = append(items, text[start:i]), i+1
		}
	}
	if quote != 0 || depth != 0 {
		return nil, errors.New("a quote or a bracket is not matched")
	}
	return append(items, text[start:]), nil
}
