package filecache

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/pennondb/pennon/lance/store"
	"github.com/pennondb/pennon/rpc"
)

type reader struct {
	usage *Usage
	cache bool
}

type readerKey struct{}

// WithUsage counts the reads made under the context. Only those may use the cache, and only if it is true.
func WithUsage(ctx context.Context, usage *Usage, cache bool) context.Context {
	return context.WithValue(ctx, readerKey{}, reader{usage, cache})
}

// Dataset caches a Lance dataset's data and index files, whose names are never used twice.
// identity tells the store from all others.
func (c *Cache) Dataset(storage store.Store, identity string) store.Store {
	return &cachedStore{Store: storage, cache: c, identity: identity}
}

// Revision caches one revision of one object, and fails a read that finds another.
func (c *Cache) Revision(storage store.Store, identity string, object store.Object) store.Store {
	return &cachedStore{Store: storage, cache: c, identity: identity + "\x00" + object.Revision, object: &object}
}

type cachedStore struct {
	store.Store
	cache    *Cache
	identity string
	object   *store.Object
}

func (s *cachedStore) ReadAt(ctx context.Context, path string, offset int64, n int) ([]byte, error) {
	r, counted := ctx.Value(readerKey{}).(reader)
	if !counted {
		return s.Store.ReadAt(ctx, path, offset, n)
	}
	immutable := s.object != nil || strings.HasPrefix(path, "data/") || strings.HasPrefix(path, "_indices/")
	// Much more would empty the cache of all else, or be a corrupt length that the store should refuse.
	const largest = 256 * blockBytes
	if !r.cache || !immutable || s.cache.limit < 2*blockBytes || n <= 0 || n > largest || offset < 0 {
		s.count(r, n, false)
		return s.fetch(ctx, path, offset, n)
	}
	out := make([]byte, n)
	for rest := out; len(rest) > 0; {
		part := rest[:min(int64(len(rest)), blockBytes-offset%blockBytes)]
		hit, err := s.readBlock(ctx, path, offset, part)
		if err != nil {
			return nil, err
		}
		s.count(r, len(part), hit)
		rest, offset = rest[len(part):], offset+int64(len(part))
	}
	return out, nil
}

func (s *cachedStore) count(r reader, n int, hit bool) {
	for _, usage := range []*Usage{r.usage, &s.cache.Total} {
		if hit {
			usage.Cached.Add(int64(n))
		} else {
			usage.Remote.Add(int64(n))
		}
	}
}

func (s *cachedStore) readBlock(ctx context.Context, path string, offset int64, out []byte) (hit bool, _ error) {
	id, within := idOf(s.identity+"\x00"+path, offset/blockBytes), offset%blockBytes
	for !s.cache.read(id, within, out) {
		wait, release := s.cache.claim(id)
		if release == nil {
			select {
			case <-wait:
				continue
			case <-ctx.Done():
				return false, ctx.Err()
			}
		}
		defer release()
		size, err := s.size(ctx, path)
		if err == nil && offset+int64(len(out)) > size {
			err = fmt.Errorf("read %s: %w", path, io.ErrUnexpectedEOF)
		}
		if err != nil {
			return false, err
		}
		content, err := s.fetch(ctx, path, offset-within, int(min(blockBytes, size-offset+within)))
		if err == nil {
			copy(out, content[within:])
			s.cache.write(id, content)
		}
		return false, err
	}
	return true, nil
}

func (s *cachedStore) size(ctx context.Context, path string) (int64, error) {
	if s.object != nil {
		return s.object.Size, nil
	}
	object, err := s.Stat(ctx, path)
	return object.Size, err
}

func (s *cachedStore) fetch(ctx context.Context, path string, offset int64, n int) ([]byte, error) {
	content, err := s.Store.ReadAt(ctx, path, offset, n)
	if s.object == nil {
		return content, err
	}
	if now, statErr := s.Stat(ctx, path); statErr != nil {
		return nil, statErr
	} else if now.Revision != s.object.Revision {
		return nil, rpc.Errorf(rpc.Conflict, "%s was replaced while the query read it; run the query again", path)
	}
	return content, err
}
