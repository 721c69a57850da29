// Package quorumtest has the cases on which backend and frontend must agree. Each
// side runs its own whole path on them, since neither may import the other.
package quorumtest

import (
	"iter"
	"math/rand/v2"
)

// Case is one write to one tablet, whose replicas are on backends 1 and up.
type Case struct {
	// Minimum is min_load_replica_num, or 0.
	Minimum     int32
	Writes, Gap []bool
	// Counted are the backends that the commit information must name.
	Counted  []int64
	Accepted bool
}

// Cases yields the same random cases every time. Their verdicts do not come from package quorum.
func Cases() iter.Seq[Case] {
	return func(yield func(Case) bool) {
		random := rand.New(rand.NewPCG(4, 0))
		for range 600 {
			replicas := 1 + random.IntN(5)
			c := Case{Minimum: int32(random.IntN(2) * random.IntN(replicas+1))}
			for i := range replicas {
				c.Writes, c.Gap = append(c.Writes, random.IntN(4) > 0), append(c.Gap, random.IntN(4) == 0)
				if c.Writes[i] && !c.Gap[i] {
					c.Counted = append(c.Counted, int64(i+1))
				}
			}
			if c.Accepted = 2*len(c.Counted) > replicas; c.Minimum > 0 {
				c.Accepted = len(c.Counted) >= int(c.Minimum)
			}
			if !yield(c) {
				return
			}
		}
	}
}
