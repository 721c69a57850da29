package ingest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pennondb/pennon/internal/schema"
)

// transform computes derived columns, then applies the condition.
type transform struct {
	table schema.Schema
	zone  *time.Location
	// scope is what derived columns see: the fields, then the derived columns themselves.
	scope   schema.Schema
	derived []derivation
	where   Expr
}

type derivation struct {
	column int
	expr   Expr
	slot   int // in scope; -1 where a field of the same name hides the column
}

func compileTransform(s *sink) (*transform, error) {
	t := &transform{table: s.table, zone: s.opts.Zone, scope: slices.Clone(s.fields)}
	for _, d := range s.opts.Derived {
		column := s.table.Index(d.Column)
		if column < 0 {
			return nil, fmt.Errorf("%w: the table has no column `%s` to derive", ErrColumns, d.Column)
		}
		if slices.ContainsFunc(t.derived, func(earlier derivation) bool { return earlier.column == column }) {
			return nil, fmt.Errorf("%w: `%s` is derived twice", ErrColumns, d.Column)
		}
		expr, err := s.opts.Compile(d.Expr, slices.Clone(t.scope))
		if err != nil {
			return nil, fmt.Errorf("expression for `%s`: %w", d.Column, err)
		}
		slot := -1
		if t.scope.Index(d.Column) < 0 {
			slot, t.scope = len(t.scope), append(t.scope, s.table[column])
		}
		t.derived = append(t.derived, derivation{column: column, expr: expr, slot: slot})
	}
	if s.opts.Where != "" {
		var err error
		if t.where, err = s.opts.Compile(s.opts.Where, s.table); err != nil {
			return nil, fmt.Errorf("where: %w", err)
		}
	}
	return t, nil
}

// apply completes row, which holds the fields that fill columns directly.
func (t *transform) apply(ctx context.Context, fields, row []any) (err error) {
	if err := t.derive(ctx, fields, row); err != nil || t.where == nil {
		return err
	}
	for i, column := range t.table {
		column.Nullable = true // the condition may be there to leave out NULLs
		if row[i], err = schema.Convert(column, row[i], t.zone); err != nil {
			return err
		}
	}
	selected, err := t.where.Matches(ctx, row)
	if err != nil {
		return fmt.Errorf("where: %w", err)
	}
	if !selected {
		return errUnselected
	}
	return nil
}

func (t *transform) derive(ctx context.Context, fields, row []any) (err error) {
	if len(t.derived) == 0 {
		return nil
	}
	scope := make([]any, len(t.scope))
	for i, v := range fields {
		if scope[i], err = schema.Convert(t.scope[i], v, t.zone); err != nil {
			return err
		}
	}
	for _, d := range t.derived {
		column := t.table[d.column]
		column.Nullable = true
		v, err := d.expr.Eval(ctx, scope)
		if err != nil {
			return fmt.Errorf("expression for `%s`: %w", column.Name, err)
		}
		if row[d.column], err = schema.Convert(column, v, t.zone); err != nil {
			return err
		}
		if d.slot >= 0 {
			scope[d.slot] = row[d.column]
		}
	}
	return nil
}
