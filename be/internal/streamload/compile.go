package streamload

import (
	"github.com/pennondb/pennon/internal/ingest"
	"github.com/pennondb/pennon/internal/schema"
	"github.com/pennondb/pennon/internal/sqlexpr"
)

func compile(text string, over schema.Schema) (ingest.Expr, error) {
	return sqlexpr.Compile(text, over)
}
