package demo

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pennondb/pennon/cmd/pennon/internal/shell"
)

// A row maps column names to values.
type row map[string]string

func byName(result shell.Result) []row {
	rows := make([]row, len(result.Rows))
	for i, values := range result.Rows {
		rows[i] = row{}
		for j, column := range result.Columns {
			rows[i][column.Name] = values[j].Text
		}
	}
	return rows
}

// sql prints a statement, runs it, and prints its result.
func (t *tour) sql(ctx context.Context, statement string, columns ...string) ([]row, error) {
	t.printStatement(statement)
	result, err := t.session.Query(ctx, statement)
	if err != nil {
		return nil, err
	}
	return byName(result), t.printResult(result, columns...)
}

var vectorLiteral = regexp.MustCompile(`\[[0-9, ]+\]`)

func (t *tour) printStatement(statement string) {
	statement = vectorLiteral.ReplaceAllStringFunc(statement, shell.AbbreviateVector)
	fmt.Fprintf(t.out, "\npennon> %s;\n", strings.ReplaceAll(statement, "\n", "\n        "))
}

// printResult keeps a wide result to the named columns, and says that it did.
func (t *tour) printResult(result shell.Result, columns ...string) error {
	if len(result.Columns) == 0 {
		_, err := fmt.Fprintln(t.out, "OK")
		return err
	}
	shown := shell.Result{Rows: make([][]shell.Value, len(result.Rows))}
	for j, column := range result.Columns {
		if len(columns) == 0 || slices.Contains(columns, column.Name) {
			shown.Columns = append(shown.Columns, column)
			for i, values := range result.Rows {
				shown.Rows[i] = append(shown.Rows[i], values[j])
			}
		}
	}
	err := shell.PrintTable(t.out, shown)
	if len(shown.Columns) < len(result.Columns) {
		fmt.Fprintf(t.out, "(%d of %d columns)\n", len(shown.Columns), len(result.Columns))
	}
	return err
}

// Terminal styles.
const (
	bold  = "\x1b[1m"
	green = "\x1b[32m"
	plain = "\x1b[0m"
)

func (t *tour) style(style, text string) string {
	if !t.styled {
		return text
	}
	return style + text + plain
}

func (t *tour) heading(title string) {
	if t.steps++; t.steps > 1 {
		fmt.Fprintln(t.out)
	}
	fmt.Fprintln(t.out, t.style(bold, fmt.Sprintf("== %d. %s", t.steps, title)))
}

func (t *tour) checked(format string, args ...any) {
	fmt.Fprintln(t.out, t.style(green, "Checked: "+fmt.Sprintf(format, args...)+"."))
}
