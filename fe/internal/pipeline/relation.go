package pipeline

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/transform"

	"github.com/pennondb/pennon/fe/internal/statement"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/schema"
	"github.com/pennondb/pennon/internal/sqlexpr"
	"github.com/pennondb/pennon/rpc"
)

// field is a column, and what it means: its expression over the columns of the
// relation's origin. That is the same however many SELECTs it took to get there.
type field struct {
	schema.Column
	// qualifier may be written before the name.
	qualifier string
	meaning   string
}

// relation is the rows at one point of a definition.
type relation struct {
	node   *pb.PipelineNode
	fields []field
	// origin is the table, window or join that they last came from, and conditions what they have passed since.
	origin     string
	conditions []string
	// Rows with equal values of these meanings are in one bucket. scheme names the hash.
	partitionedBy []string
	scheme        string
}

func (r relation) schema() (columns schema.Schema) {
	for _, f := range r.fields {
		columns = append(columns, f.Column)
	}
	return columns
}

// then returns the relation after a node, whose fields must be set.
func (r relation) then(node *pb.PipelineNode) relation {
	if r.node != nil {
		node.Inputs = append([]*pb.PipelineNode{r.node}, node.Inputs...)
	}
	if node.Columns = pb.Columns(r.schema()); node.Buckets == 0 {
		node.Buckets = r.node.Buckets
	}
	r.node = node
	return r
}

// rows means the set of rows, whatever their columns.
func (r relation) rows() string {
	return fmt.Sprintf("%s where %q", r.origin, slices.Compact(slices.Sorted(slices.Values(r.conditions))))
}

func fingerprint(parts ...any) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%#v", parts)))
}

func (r relation) meanings(positions []int32) (meanings []string) {
	for _, position := range positions {
		meanings = append(meanings, r.fields[position].meaning)
	}
	return meanings
}

func (r relation) types(positions []int32) (types []string) {
	for _, position := range positions {
		types = append(types, r.fields[position].Type.String())
	}
	return types
}

func (r relation) all() (positions []int32) {
	for i := range r.fields {
		positions = append(positions, int32(i))
	}
	return positions
}

// find returns a column's position, or -1. A join's right side has the name qualifier.name where its own is taken.
func (r relation) find(qualifier, name string) int32 {
	return int32(slices.IndexFunc(r.fields, func(f field) bool {
		return (qualifier == "" || strings.EqualFold(f.qualifier, qualifier)) && (strings.EqualFold(f.Name, name) || strings.EqualFold(f.Name, qualifier+"."+name))
	}))
}

// reference returns the column that some tokens begin by naming, or -1, and how many they are.
func (r relation) reference(tokens []statement.Token) (position int32, length int) {
	if len(tokens) >= 3 && isName(tokens[0]) && tokens[1].Is(".") {
		return r.find(tokens[0].Unquoted(), tokens[2].Unquoted()), 3
	} else if len(tokens) > 0 && isName(tokens[0]) {
		return r.find("", tokens[0].Unquoted()), 1
	}
	return -1, 0
}

func (r relation) unknownColumn(name string) error {
	return rpc.Errorf(rpc.Invalid, "there is no column %s at that point, only: %s", name, strings.Join(r.schema().Names(), ", "))
}

const maxMeaningBytes = 64 << 10

// value is a compiled expression.
type value struct {
	field
	stored *pb.PipelineValue
	// conjuncts are the meanings of the parts that AND joins.
	conjuncts []string
}

func (r relation) value(text string, tokens []statement.Token) (v value, _ error) {
	if position, length := r.reference(tokens); position >= 0 && length == len(tokens) {
		v = value{r.fields[position], &pb.PipelineValue{Column: position}, []string{r.fields[position].meaning}}
		v.Name = tokens[length-1].Unquoted()
		return v, nil
	}
	v.stored = &pb.PipelineValue{Expression: r.spell(text, tokens)}
	compiled, err := sqlexpr.Compile(v.stored.Expression, r.schema())
	if err != nil {
		return v, rpc.Errorf(rpc.Invalid, "%.200s: %v", v.stored.Expression, err)
	}
	ctx := sql.NewEmptyContext()
	mean := func(e sql.Expression) string {
		inlined, _, _ := transform.Expr(ctx, e, func(_ *sql.Context, part sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
			if column, ok := part.(*expression.GetField); ok {
				return expression.NewGetField(0, column.Type(ctx), r.fields[r.schema().Index(column.Name())].meaning, true), transform.NewTree, nil
			}
			return part, transform.SameTree, nil
		})
		return fmt.Sprint(inlined)
	}
	tree := compiled.Tree()
	if alias, ok := tree.(*expression.Alias); ok {
		tree = alias.Child
	}
	for _, conjunct := range expression.SplitConjunction(ctx, tree) {
		v.conjuncts = append(v.conjuncts, mean(conjunct))
	}
	if v.field = (field{Column: schema.Column{Type: sqlexpr.Stored(tree.Type(ctx)), Nullable: true}, meaning: mean(tree)}); len(v.meaning) > maxMeaningBytes {
		return v, rpc.Errorf(rpc.LimitReached, "an expression with all that it builds on can have at most %d bytes", maxMeaningBytes)
	}
	return v, nil
}

// spell returns an expression's text with each qualified column under its plain name.
func (r relation) spell(text string, tokens []statement.Token) string {
	var out strings.Builder
	copied := tokens[0].Start
	for i := 0; i < len(tokens); i++ {
		if position, length := r.reference(tokens[i:]); position >= 0 && length == 3 {
			out.WriteString(text[copied:tokens[i].Start] + statement.QuoteName(r.fields[position].Name))
			i += 2
			copied = tokens[i].End
		}
	}
	return out.String() + text[copied:tokens[len(tokens)-1].End]
}
