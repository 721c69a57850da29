package query

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"

	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/fe/internal/statement"
	"github.com/pennondb/pennon/internal/batch"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/schema"
	"github.com/pennondb/pennon/internal/sqlexpr"
	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/rpc"
)

var distanceColumn = schema.Column{Name: "_distance", Type: schema.Type{Kind: schema.Float}}

const (
	maxTopK   = 100_000
	maxRefine = 1000
)

// search is what makes a table a vector_search().
type search struct {
	// template's TopK includes the offset.
	template *pb.VectorSearch
	offset   int32
	// afterwards, unless nil, filters the nearest rows.
	afterwards *sqlexpr.Expr
}

func (s *search) request() *pb.VectorSearch { return state.Clone(s.template) }

func (s *Service) vectorSearch(call *statement.Call, given arguments) (*table, error) {
	found := &search{template: &pb.VectorSearch{TopK: 10}}
	request := found.template
	var tableName, column, vector, filter string
	prefilter, useIndex := true, true
	err := given.apply(statement.Setters{
		"table": statement.Verbatim(&tableName), "column": statement.Verbatim(&column), "query_vector": statement.Verbatim(&vector),
		"top_k": statement.Integer(&request.TopK, 1, maxTopK), "offset": statement.Integer(&found.offset, 0, maxTopK),
		"metric":  statement.OneOf(&request.Metric, string(lance.L2), string(lance.Cosine), string(lance.Dot)),
		"nprobes": statement.Integer(&request.Probes, 1, 1<<20), "refine_factor": statement.Integer(&request.RefineFactor, 1, maxRefine),
		"filter": statement.Verbatim(&filter), "prefilter": statement.Boolean(&prefilter), "use_index": statement.Boolean(&useIndex),
	})
	if err != nil {
		return nil, err
	}
	if tableName == "" || column == "" || vector == "" {
		return nil, rpc.Errorf(rpc.Invalid, `vector_search needs "table", "column" and "query_vector"`)
	}
	database, name, err := statement.ParseTableName(tableName, call.Database)
	if err != nil {
		return nil, err
	}
	t, err := s.open(call, database, name, "")
	if err == nil {
		err = t.denied
	}
	if err != nil {
		return nil, err
	}
	if request.Column, request.Vector, err = queryVector(t.columns, column, vector); err != nil {
		return nil, rpc.Errorf(rpc.Invalid, "vector_search on %s: %v", tableName, err)
	}
	request.TopK, request.Exact = request.TopK+found.offset, !useIndex
	t.search, t.pushed = found, []string{fmt.Sprintf("nearest %d by %s", request.TopK, column)}
	if filter != "" {
		err = t.filterSearch(call, filter, prefilter)
	}
	return t, err
}

func queryVector(columns schema.Schema, name, text string) (int32, []float32, error) {
	position := columns.Index(name)
	if position < 0 {
		return 0, nil, fmt.Errorf("there is no column %s", name)
	}
	column := columns[position]
	if column.Type.Kind != schema.Vector {
		return 0, nil, fmt.Errorf("column %s is %s, not a VECTOR", column.Name, column.Type)
	}
	vector, err := schema.ParseVector(text)
	if err != nil {
		return 0, nil, fmt.Errorf("query_vector: %w", err)
	}
	if len(vector) != column.Type.Length {
		return 0, nil, fmt.Errorf("query_vector has %d dimensions, and column %s has %d", len(vector), column.Name, column.Type.Length)
	}
	return int32(position), vector, nil
}

func (t *table) filterSearch(call *statement.Call, text string, before bool) error {
	filter, err := sqlexpr.Compile(text, t.columns)
	if err != nil {
		return rpc.Errorf(rpc.Invalid, "filter: %v", err)
	}
	if !before {
		t.search.afterwards = filter
		return nil
	}
	t.search.template.Filter = sqlexpr.Encode(call.Context.(*sql.Context), filter.Tree(), func(field *expression.GetField) int { return t.columns.Index(field.Name()) })
	if t.search.template.Filter == nil {
		return rpc.Errorf(rpc.Unsupported, `filter: it has a function or a cast that backends do not run; "prefilter"="false" applies it after the top k`)
	}
	t.pushed = append(t.pushed, "prefilter: "+text)
	return nil
}

// nearest merges the splits' nearest rows.
func (t *table) nearest(ctx *sql.Context) (rows []sql.Row, _ error) {
	selected := t.selected()
	fetched := slices.DeleteFunc(slices.Clone(selected), func(c schema.Column) bool { return c.Name == distanceColumn.Name })
	filterFrom := len(fetched)
	if t.search.afterwards != nil {
		fetched = append(fetched, t.search.afterwards.Columns()...)
	}
	scan, err := t.start(ctx, fetched, nil)
	if err != nil {
		return nil, err
	}
	fetched = append(fetched, distanceColumn)
	err = scan.each(func(response *pb.SplitResponse) error {
		b, err := batch.Decode(response.Arrow)
		for row := 0; err == nil && row < int(b.NumRows()); row++ {
			rows = append(rows, sqlexpr.Row(fetched, b, row))
		}
		slices.SortStableFunc(rows, func(a, b sql.Row) int { return cmp.Compare(a[len(a)-1].(float32), b[len(b)-1].(float32)) })
		rows = rows[:min(len(rows), int(t.search.template.TopK))]
		return err
	})
	var kept []sql.Row
	for _, row := range rows[min(len(rows), int(t.search.offset)):] {
		if filter := t.search.afterwards; filter != nil && err == nil {
			var matches bool
			if matches, err = filter.MatchesColumns(ctx, row[filterFrom:]); !matches {
				continue
			}
		}
		out := make(sql.Row, len(selected))
		for i, column := range selected {
			out[i] = row[fetched.Index(column.Name)]
		}
		kept = append(kept, out)
	}
	return kept, err
}
