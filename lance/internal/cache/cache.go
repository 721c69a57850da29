// Package cache keeps loaded values within a budget of bytes, and loads each
// only once however many callers want it at a time.
package cache

import (
	"context"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Cache is safe for concurrent use.
type Cache struct {
	mu           sync.Mutex
	budget, used int64
	entries      *simplelru.LRU[string, entry]
	loading      map[string]*load
}

type entry struct {
	value any
	bytes int64
}

type load struct {
	done  chan struct{}
	value any // nil if the load failed
}

// entryOverhead keeps a crowd of tiny values bounded too.
const entryOverhead = 256

// New returns a cache that holds about budget bytes.
func New(budget int64) *Cache {
	c := &Cache{budget: budget, loading: map[string]*load{}}
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ string, e entry) { c.used -= e.bytes }) // fails only for a size below 1
	return c
}

// Get returns the value under key, calling fetch for it and its size if need
// be. Failures are not kept, nor shared: one caller's deadline is not another's.
func Get[T any](ctx context.Context, c *Cache, key string, fetch func() (T, int64, error)) (value T, err error) {
	for {
		l, mine := c.find(key)
		if mine {
			var bytes int64
			defer func() { c.finish(key, l, bytes) }()
			if value, bytes, err = fetch(); err == nil {
				l.value = value
			}
			return value, err
		}
		if l.done != nil {
			select {
			case <-l.done:
			case <-ctx.Done():
				return value, ctx.Err()
			}
		}
		if l.value != nil {
			return l.value.(T), nil
		}
	}
}

// Held returns the value under key if it is there now.
func Held[T any](c *Cache, key string) (value T, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, _ := c.entries.Get(key)
	value, ok = e.value.(T)
	return value, ok
}

func (c *Cache) find(key string) (l *load, mine bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, ok := c.entries.Get(key); ok {
		return &load{value: e.value}, false
	}
	if l, ok := c.loading[key]; ok {
		return l, false
	}
	c.loading[key] = &load{done: make(chan struct{})}
	return c.loading[key], true
}

func (c *Cache) finish(key string, l *load, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.loading, key)
	close(l.done)
	if bytes += entryOverhead; l.value == nil || bytes > c.budget {
		return
	}
	c.entries.Add(key, entry{l.value, bytes})
	for c.used += bytes; c.used > c.budget; {
		c.entries.RemoveOldest()
	}
}
