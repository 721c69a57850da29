package aggregate

import (
	"github.com/dolthub/go-mysql-server/sql"

	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/sqlexpr"
)

// Group is the rows that share their keys.
type Group struct {
	Keys   []any
	States []State
}

// Groups holds each function's state by group, in the order of first sight.
type Groups struct {
	KeyTypes []sql.Type
	Funcs    []Func
	// Charge is told of the memory that a new group takes, and may refuse it.
	Charge func(bytes int64) error
	All    []*Group

	byKey map[string]*Group
	key   []byte
}

// Find returns the group with these keys, which it copies if the group is new.
func (g *Groups) Find(ctx *sql.Context, keys []any) (_ *Group, err error) {
	g.key = g.key[:0]
	for i, value := range keys {
		if g.key, err = sqlexpr.AppendKey(ctx, g.key, g.KeyTypes[i], value); err != nil {
			return nil, err
		}
	}
	if group := g.byKey[string(g.key)]; group != nil {
		return group, nil
	}
	if g.byKey == nil {
		g.byKey = map[string]*Group{}
	}
	group := &Group{Keys: append([]any(nil), keys...), States: make([]State, len(g.Funcs))}
	g.byKey[string(g.key)], g.All = group, append(g.All, group)
	// The key is held as bytes, as values, and usually as a First.
	return group, g.Charge(int64(3*len(g.key) + StateBytes*(1+len(g.Funcs))))
}

// Encode returns a group in the form that Merge takes.
func (group *Group) Encode(ctx *sql.Context) (_ *pb.Group, err error) {
	encoded := &pb.Group{Keys: make([]*pb.Value, len(group.Keys)), Partials: make([]*pb.Partial, len(group.States))}
	for i := 0; err == nil && i < len(group.Keys); i++ {
		encoded.Keys[i], err = sqlexpr.EncodeValue(ctx, group.Keys[i])
	}
	for i := 0; err == nil && i < len(group.States); i++ {
		encoded.Partials[i], err = group.States[i].Partial(ctx)
	}
	return encoded, err
}

// Merge takes in part of a group.
func (g *Groups) Merge(ctx *sql.Context, part *pb.Group) (err error) {
	keys := make([]any, len(part.Keys))
	for i, key := range part.Keys {
		if keys[i], err = sqlexpr.DecodeValue(key, g.KeyTypes[i]); err != nil {
			return err
		}
	}
	group, err := g.Find(ctx, keys)
	for i := 0; err == nil && i < len(g.Funcs); i++ {
		err = g.Funcs[i].Merge(ctx, &group.States[i], part.Partials[i])
	}
	return err
}

// Results returns the functions' values for a group.
func (g *Groups) Results(group *Group) (row sql.Row, err error) {
	row = make(sql.Row, len(g.Funcs))
	for i := 0; err == nil && i < len(row); i++ {
		row[i], err = g.Funcs[i].Result(&group.States[i])
	}
	return row, err
}
