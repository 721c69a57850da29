// Package quorum holds the one rule by which a backend accepts a write and a
// frontend commits it.
package quorum

import (
	"fmt"
	"strings"

	"github.com/pennondb/pennon/rpc"
)

// Replica is how one replica stands towards a write.
type Replica struct {
	Backend int64
	Name    string
	// Wrote means that the rows are on its disk.
	Wrote bool
	// Gap means that it lacks an earlier version.
	Gap bool
	// Cause says why it did not write, if that is known.
	Cause string
}

// Counts reports whether the replica is part of a quorum. One with a gap cannot
// serve the new version, so its copy must not stand for durability either.
func (r Replica) Counts() bool { return r.Wrote && !r.Gap }

// Required is the number of replicas that a write needs: minimum, if it is
// set, or else a majority.
func Required(replicas, minimum int32) int32 {
	if minimum > 0 {
		return min(minimum, replicas)
	}
	return replicas/2 + 1
}

// Judge returns nil if enough replicas count, or else an rpc.NoQuorum error
// that says how each one stands.
func Judge(tablet int64, required int32, replicas []Replica) error {
	var counted int32
	for _, r := range replicas {
		if r.Counts() {
			counted++
		}
	}
	if counted >= required {
		return nil
	}
	standings := make([]string, len(replicas))
	for i, r := range replicas {
		standings[i] = fmt.Sprintf("%s (backend %d) %s", r.Name, r.Backend, r.standing())
	}
	return rpc.Errorf(rpc.NoQuorum, "no quorum on tablet %d, which needs %d gap-free replicas and has %d: %s",
		tablet, required, counted, strings.Join(standings, "; "))
}

func (r Replica) standing() string {
	switch {
	case r.Counts():
		return "succeeded"
	case r.Gap:
		return "gapped: it lacks an earlier version"
	case r.Cause != "":
		return "failed: " + r.Cause
	default:
		return "failed"
	}
}
