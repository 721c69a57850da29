// Package scheduler decides which backend scans each split of a query.
//
// It does no I/O, reads no clock and takes its randomness from the caller. A
// [Pool] holds the live backends and is shared by all queries; a [Query] holds
// the weight that one query has put on each of them.
package scheduler

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// virtualNodes is how many points each backend has on the hash ring.
const virtualNodes = 256

// A Backend is a node that is alive and takes queries.
type Backend struct {
	ID int64
	// Host is matched against [Split.Hosts]. Backends may share one.
	Host string
	// Group is the backend's compute group.
	Group string
}

// A Pool is an immutable set of backends, safe for concurrent use. Building
// its hash rings is the costly step, so keep it until membership changes.
type Pool struct {
	groups map[string]*group
}

// A group is the backends of one compute group. Everything else in the package
// names a backend by its index in ids.
type group struct {
	ids    []int64
	all    []int
	byHost map[string][]int
	ring   []point
}

type point struct {
	hash    uint64
	backend int
}

// NewPool returns a pool of the given backends. Their order does not matter,
// and of several with one ID the first counts.
func NewPool(backends []Backend) *Pool {
	backends = slices.Clone(backends)
	slices.SortStableFunc(backends, func(a, b Backend) int { return cmp.Compare(a.ID, b.ID) })
	backends = slices.CompactFunc(backends, func(a, b Backend) bool { return a.ID == b.ID })

	pool := &Pool{groups: map[string]*group{}}
	for _, backend := range backends {
		if pool.groups[backend.Group] == nil {
			pool.groups[backend.Group] = &group{byHost: map[string][]int{}}
		}
		pool.groups[backend.Group].add(backend)
	}
	for _, g := range pool.groups {
		slices.SortFunc(g.ring, func(a, b point) int {
			return cmp.Or(cmp.Compare(a.hash, b.hash), cmp.Compare(a.backend, b.backend))
		})
	}
	return pool
}

func (g *group) add(backend Backend) {
	index := len(g.ids)
	g.ids = append(g.ids, backend.ID)
	g.all = append(g.all, index)
	g.byHost[backend.Host] = append(g.byHost[backend.Host], index)

	// Points depend on the ID alone, so a change of membership moves only the
	// splits next to that backend's points.
	var name [12]byte
	binary.LittleEndian.PutUint64(name[:], uint64(backend.ID))
	for node := range uint32(virtualNodes) {
		binary.LittleEndian.PutUint32(name[8:], node)
		g.ring = append(g.ring, point{xxhash.Sum64(name[:]), index})
	}
}

// appendClockwise appends to an empty list the first count distinct backends
// that follow key on the ring.
func (g *group) appendClockwise(list []int, key string, count int) []int {
	at, _ := slices.BinarySearchFunc(g.ring, xxhash.Sum64String(key), func(p point, hash uint64) int {
		return cmp.Compare(p.hash, hash)
	})
	for ; len(list) < min(count, len(g.ids)); at++ {
		if backend := g.ring[at%len(g.ring)].backend; !slices.Contains(list, backend) {
			list = append(list, backend)
		}
	}
	return list
}

// appendOnHosts appends the backends that run on any of hosts.
func (g *group) appendOnHosts(list []int, hosts []string) []int {
	for _, host := range hosts {
		list = append(list, g.byHost[host]...)
	}
	return list
}
