package load

import (
	"fmt"
	"regexp"
	"strings"
)

// Table names a table.
type Table struct{ Database, Name string }

var tablePattern = regexp.MustCompile("^(?:`([^`]+)`|([^`.]+))\\.(?:`([^`]+)`|([^`.]+))$")

// ParseTable reads DB.TABLE, in which either part may be in backquotes.
func ParseTable(text string) (Table, error) {
	match := tablePattern.FindStringSubmatch(text)
	if match == nil {
		return Table{}, fmt.Errorf("%q is not a table's name like shop.items", text)
	}
	return Table{Database: match[1] + match[2], Name: match[3] + match[4]}, nil
}

func (t Table) String() string { return t.Database + "." + t.Name }

func (t Table) quoted() string { return quote(t.Database) + "." + quote(t.Name) }

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
