package scan

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/schema"
	"github.com/pennondb/pennon/internal/sqlexpr"
	"github.com/pennondb/pennon/lance"
)

// indexed returns a lookup that is exactly one of the filter's conditions, or
// the bounds that two put on a column, if an index can answer it.
func (s *fragments) indexed(f *filter) (*lance.Filter, error) {
	if !s.UseIndexes || len(f.conditions) == 0 {
		return nil, nil
	}
	indexes, err := s.dataset.Indexes(s.ctx)
	var best *lance.Filter
	var name string
	for _, index := range indexes {
		if index.Type != lance.BTree && index.Type != lance.Bitmap || !covers(index, s.ids) {
			continue
		}
		for _, c := range f.conditions {
			switch lookup := s.lookupOf(c.encoded, index.Column); {
			case lookup == nil:
			case best == nil || len(lookup.Ranges) == 0 && len(best.Ranges) > 0:
				best, name = lookup, index.Name
			case best.Column == lookup.Column && isOneRange(best) && isOneRange(lookup):
				narrow(&best.Ranges[0], lookup.Ranges[0])
			}
		}
	}
	if best != nil {
		best.Fragments, s.usage.Indexes = s.ids, append(s.usage.Indexes, name)
	}
	return best, err
}

func covers(index lance.Index, ids []uint32) bool {
	return slices.ContainsFunc(index.Segments, func(segment lance.Segment) bool {
		return slices.ContainsFunc(segment.Fragments, func(id uint32) bool { return slices.Contains(ids, id) })
	})
}

func isOneRange(f *lance.Filter) bool { return len(f.Ranges) == 1 && len(f.In) == 0 && !f.IsNull }

func narrow(r *lance.ValueRange, other lance.ValueRange) {
	if r.Min == nil {
		r.Min, r.ExcludeMin = other.Min, other.ExcludeMin
	}
	if r.Max == nil {
		r.Max, r.ExcludeMax = other.Max, other.ExcludeMax
	}
}

func (s *fragments) lookupOf(e *pb.Expr, name string) *lance.Filter {
	fields, found := s.dataset.Schema().FieldsByName(name)
	if !found || len(e.Operands) == 0 {
		return nil
	}
	operator, subject, values := e.GetOperator(), e.Operands[0], e.Operands[1:]
	if operator == "or" {
		a, b := s.lookupOf(e.Operands[0], name), s.lookupOf(e.Operands[1], name)
		if a == nil || b == nil {
			return nil
		}
		return &lance.Filter{Column: name, In: append(a.In, b.In...), Ranges: append(a.Ranges, b.Ranges...), IsNull: a.IsNull || b.IsNull}
	}
	if operator == "in" || operator == "in set" {
		operator, values = "=", values[0].Operands
	}
	position, isKey, ok := columnOf(subject)
	if !ok || s.columns[position].Name != name {
		return nil
	}
	lookup := &lance.Filter{Column: name}
	for _, value := range values {
		converted := toScalar(value.GetLiteral(), isKey, s.columns[position].Type, fields[0].Type)
		if converted == nil {
			return nil
		}
		lookup.In = append(lookup.In, converted)
	}
	switch bounds := lookup.In; {
	case operator == "is null":
		lookup.IsNull = true
	case operator == "=" && len(bounds) > 0:
	case isKey:
		// The index puts a negative NaN below all numbers, and SQL above them.
		return nil
	case operator == "<" || operator == "<=":
		lookup.In, lookup.Ranges = nil, []lance.ValueRange{{Max: bounds[0], ExcludeMax: operator == "<"}}
	case operator == ">" || operator == ">=":
		lookup.In, lookup.Ranges = nil, []lance.ValueRange{{Min: bounds[0], ExcludeMin: operator == ">"}}
	case operator == "between":
		lookup.In, lookup.Ranges = nil, []lance.ValueRange{{Min: bounds[0], Max: bounds[1]}}
	default:
		return nil
	}
	return lookup
}

// toScalar returns nil unless the column holds exactly the value that SQL compares it with.
func toScalar(literal *pb.Literal, isKey bool, t schema.Type, stored arrow.DataType) scalar.Scalar {
	if dictionary, ok := stored.(*arrow.DictionaryType); ok {
		stored = dictionary.ValueType
	}
	var value any
	n, isInteger := integerOf(literal)
	text, isText := binaryTextOf(literal)
	switch {
	case isKey && isInteger && t.Kind == schema.Double && sqlexpr.KeyFloat(n) == sqlexpr.KeyFloat(n):
		value = sqlexpr.KeyFloat(n)
	case isKey:
		return nil
	case isInteger && (t.Kind.IsInteger() || t.Kind == schema.Boolean):
		value = n
	case isText && t.Kind.IsText() && stored.ID() == arrow.LARGE_STRING:
		return scalar.NewLargeStringScalar(text)
	case isText && t.Kind.IsText():
		value = text
	case isText && t.Kind.IsTime() && (len(text) == len(time.DateOnly) || len(text) == len(time.DateTime)):
		value = text
	default:
		return nil
	}
	builder := schema.NewBuilder(schema.Schema{{Name: "value", Type: t}})
	if !arrow.TypeEqual(t.Arrow(), stored) || builder.Append([]any{value}) != nil {
		return nil
	}
	converted, _ := scalar.GetScalar(builder.Flush().Column(0), 0) // nil for a type without scalars
	return converted
}
