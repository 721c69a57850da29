package account

import (
	"cmp"
	"strings"

	"github.com/pennondb/pennon/fe/internal/state"
	"github.com/pennondb/pennon/fe/internal/statement"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/rpc"
)

const all = "*"

// Rights returns what a user may do. One that was dropped may do nothing.
func Rights(r state.Reader, name string) statement.Rights {
	return rights{name, Find(r, name).GetGrants()}
}

type rights struct {
	user   string
	grants []*pb.Grant
}

func (r rights) Require(right statement.Right, on statement.Object) error {
	for _, grant := range r.grants {
		if allows(grant, right, on) {
			return nil
		}
	}
	switch right {
	case statement.Admin:
		return rpc.Errorf(rpc.Unauthorized, "access denied: user '%s' lacks the ADMIN right", r.user)
	case statement.Any:
		return rpc.Errorf(rpc.Unauthorized, "access denied: user '%s' has no right on %s", r.user, spell(on))
	}
	return rpc.Errorf(rpc.Unauthorized, "access denied: user '%s' lacks the %s right on %s", r.user, right, spell(on))
}

func allows(grant *pb.Grant, right statement.Right, on statement.Object) bool {
	// A right on a part shows that the whole exists, but gives no right on the whole.
	covers := func(granted, asked string) bool {
		return granted == all || granted == strings.ToLower(asked) || asked == "" && right == statement.Any
	}
	return statement.Right(grant.Right) == statement.Admin ||
		(right == statement.Any || statement.Right(grant.Right) == right) &&
			covers(grant.Catalog, cmp.Or(on.Catalog, statement.OwnCatalog)) && covers(grant.Database, on.Database) && covers(grant.Table, on.Table)
}

func spell(on statement.Object) string {
	return strings.TrimPrefix(on.Catalog+"."+cmp.Or(on.Database, all)+"."+cmp.Or(on.Table, all), ".")
}
