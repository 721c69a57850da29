package query

import (
	"slices"
	"strings"

	"github.com/pennondb/pennon/fe/internal/statement"
	"github.com/pennondb/pennon/rpc"
)

// names is what respell needs to know of the cluster.
type names interface {
	isCatalog(name string) (bool, error)
	// call returns the name of a table with the rows of a table function.
	call(function string, arguments []argument) (string, error)
}

// argument is "key"="value". A variable's value is its name.
type argument struct {
	key, value string
	variable   bool
}

// respelled is a statement in the engine's dialect.
type respelled struct {
	text string
	// marks has where each replacement ends, here and in the original.
	marks [][2]int
}

// origin maps an offset back to the original.
func (r respelled) origin(offset int) int {
	for _, mark := range slices.Backward(r.marks) {
		if mark[0] <= offset {
			return mark[1] + offset - mark[0]
		}
	}
	return offset
}

// respell replaces what the engine cannot parse: names with $ or a catalog, [lists], and table functions.
func respell(text string, known names) (r respelled, _ error) {
	tokens := newWindow(text)
	var out strings.Builder
	var depth nesting
	copied := 0
	for ; tokens.at(0).Text != ""; tokens.advance(1) {
		if !depth.admit(tokens.at(0)) {
			return r, rpc.Errorf(rpc.LimitReached, "an expression can have at most %d tokens without a comma", maxChain)
		}
		start := tokens.at(0).Start
		replacement, err := tokens.replace(known)
		if err != nil {
			return r, err
		}
		if replacement != "" {
			out.WriteString(text[copied:start])
			out.WriteString(replacement)
			copied = tokens.at(0).End
			r.marks = append(r.marks, [2]int{out.Len(), copied})
		}
	}
	if r.text = text; copied > 0 {
		r.text = out.String() + text[copied:]
	}
	return r, nil
}

// The engine walks a chain such as a+b+c by recursion, and a stack overflow ends the process.
const maxChain = 20_000

// nesting has, for each open bracket, the length of its current and of its longest chain.
type nesting []struct{ current, longest int }

func (n *nesting) admit(token statement.Token) bool {
	if token.Text == "(" || len(*n) == 0 {
		*n = append(*n, struct{ current, longest int }{})
	}
	top := &(*n)[len(*n)-1]
	if token.Text == ")" && len(*n) > 1 {
		inner := top.longest
		*n, top = (*n)[:len(*n)-1], &(*n)[len(*n)-2]
		top.current += inner
	}
	if top.current++; token.Text == "," {
		top.current = 0
	}
	top.longest = max(top.longest, top.current)
	return top.longest <= maxChain && len(*n) <= maxChain
}

// window looks a few tokens ahead without holding them all.
type window struct {
	text     string
	ahead    []statement.Token
	scanned  int
	previous statement.Token
}

func newWindow(text string) *window { return &window{text: text} }

// at returns an empty token past the end.
func (w *window) at(i int) statement.Token {
	for len(w.ahead) <= i {
		token := statement.TokenAt(w.text, w.scanned)
		w.ahead, w.scanned = append(w.ahead, token), token.End
	}
	return w.ahead[i]
}

func (w *window) advance(n int) {
	w.previous = w.at(n - 1)
	w.ahead = slices.Delete(w.ahead, 0, n)
}

func isName(token statement.Token) bool {
	return token.Kind == statement.TokenWord || token.Kind == statement.TokenQuoted
}

// replace returns what stands for the tokens at the front, and stops at the last of them. Most need nothing.
func (w *window) replace(known names) (string, error) {
	switch token := w.at(0); {
	case token.Text == "[":
		list, err := w.list()
		return statement.QuoteText(list), err
	case !isName(token) || w.previous.Text == "@":
		return "", nil
	case w.at(1).Text == "(" && tableFunctions[strings.ToLower(token.Text)] != nil && w.at(3).Text == "=":
		arguments, err := w.arguments()
		if err != nil {
			return "", err
		}
		return known.call(strings.ToLower(token.Text), arguments)
	case w.previous.Text != "." && w.at(1).Text == "." && isName(w.at(2)) && (w.at(3).Text == "." || w.listsTables()):
		if database, err := w.databaseInCatalog(known); database != "" || err != nil {
			return database, err
		}
	}
	if token := w.at(0); token.Kind == statement.TokenWord && strings.Contains(token.Text, "$") {
		return statement.QuoteName(token.Text), nil
	}
	return "", nil
}

func (w *window) listsTables() bool {
	opening := statement.Opening(w.text[:w.previous.Start], 4)
	return opening == "SHOW TABLES" || opening == "SHOW FULL TABLES"
}

// databaseInCatalog reads the front of a.b.c, which may as well be database.table.column.
func (w *window) databaseInCatalog(known names) (string, error) {
	catalog, database := w.at(0).Unquoted(), w.at(2).Unquoted()
	if found, err := known.isCatalog(catalog); !found {
		return "", err
	}
	w.advance(2)
	return statement.QuoteName(statement.InCatalog(catalog, database)), nil
}

func (w *window) list() (string, error) {
	start := w.at(0).Start
	for depth := 0; w.at(0).Text != ""; w.advance(1) {
		if w.at(0).Text == "[" {
			depth++
		} else if w.at(0).Text == "]" {
			if depth--; depth == 0 {
				return w.text[start:w.at(0).End], nil
			}
		}
	}
	return "", statement.SyntaxErrorAt(w.text, start, "the [ is never closed")
}

func (w *window) arguments() (arguments []argument, err error) {
	for w.advance(1); w.at(0).Text != ")"; w.advance(1) {
		key, value := w.at(1), w.at(3)
		if !w.at(0).Is("(") && !w.at(0).Is(",") || key.Kind != statement.TokenString && !isName(key) || !w.at(2).Is("=") || value.Text == "" {
			return nil, errArguments
		}
		w.advance(3)
		a := argument{key: key.Unquoted()}
		switch {
		case value.Text == "[":
			a.value, err = w.list()
		case value.Text == "@" && isName(w.at(1)):
			w.advance(1)
			a.value, a.variable = w.at(0).Unquoted(), true
		case value.Text == "-" && w.at(1).Kind == statement.TokenNumber:
			w.advance(1)
			a.value = "-" + w.at(0).Text
		case value.Kind == statement.TokenMark || value.Is("NULL"):
			err = errArguments
		default:
			a.value = value.Unquoted()
		}
		if err != nil {
			return nil, err
		}
		arguments = append(arguments, a)
	}
	return arguments, nil
}

// It quotes nothing, since arguments may be secrets.
var errArguments = rpc.Errorf(rpc.Invalid, `a table function takes arguments such as "key"="value", whose values are literals, parameters or @variables`)
