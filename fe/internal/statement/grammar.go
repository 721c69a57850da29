package statement

import (
	"cmp"
	"slices"

	"github.com/pennondb/pennon/rpc"
)

// Text is a name or a string in a grammar, without its quotes.
type Text string

// Capture implements participle.Capture.
func (t *Text) Capture(tokens []string) error {
	*t = Text(unquote(tokens[0]))
	return nil
}

// TableName is [database.]table.
type TableName struct {
	First  Text `parser:"@(Word|Quoted)"`
	Second Text `parser:"('.' @(Word|Quoted))?"`
}

// In resolves the name against a connection's current database.
func (n TableName) In(current string) (database, table string, err error) {
	if n.Second != "" {
		return string(n.First), string(n.Second), nil
	}
	database, err = Database("", current)
	return database, string(n.First), err
}

// Database returns the named database, or else the current one.
func Database(named Text, current string) (string, error) {
	if named == "" && current == "" {
		return "", rpc.Errorf(rpc.Invalid, "no database selected: write database.table, or run USE first")
	}
	return cmp.Or(string(named), current), nil
}

// Tolerate forgives the errors that IF EXISTS or IF NOT EXISTS stands for.
func Tolerate(err error, wanted bool, codes ...rpc.Code) error {
	if wanted && slices.Contains(codes, rpc.CodeOf(err)) {
		return nil
	}
	return err
}
