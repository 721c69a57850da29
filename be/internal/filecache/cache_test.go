package filecache

import (
	"bytes"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/pennondb/pennon/lance/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// remote stores seeded bytes as "f".
func remote(t *testing.T, dir string, seed byte, size int) (store.Store, store.Object, []byte) {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	must(t, os.WriteFile(filepath.Join(dir, "f"), content, 0o600))
	storage, err := store.Open(dir, store.S3Config{})
	must(t, err)
	object, err := storage.Stat(t.Context(), "f")
	must(t, err)
	return storage, object, content
}

func TestConcurrentReadsAreRightAndTheCacheStaysBounded(t *testing.T) {
	storage, object, content := remote(t, t.TempDir(), 1, 6*blockBytes+123)
	cache, err := Open(t.TempDir(), 3*blockBytes)
	must(t, err)
	var readers sync.WaitGroup
	for seed := range uint64(4) {
		readers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 40 {
				at := random.IntN(len(content))
				want := content[at : at+random.IntN(min(2*blockBytes, len(content)-at)+1)]
				got, err := cache.Revision(storage, "s", object).ReadAt(WithUsage(t.Context(), new(Usage), true), "f", int64(at), len(want))
				if err != nil || !bytes.Equal(got, want) || cache.Bytes() > 3*blockBytes {
					t.Errorf("%d bytes at %d are wrong, or the cache has %d: %v", len(want), at, cache.Bytes(), err)
				}
			}
		})
	}
	readers.Wait()
}

func TestBlocksSurviveARestartButNotDamageOrAReplacedObject(t *testing.T) {
	remoteDir, dir := t.TempDir(), t.TempDir()
	storage, object, content := remote(t, remoteDir, 1, 1000)
	read := func(wantRemote int) {
		t.Helper()
		cache, err := Open(dir, 8*blockBytes)
		must(t, err)
		usage := new(Usage)
		got, err := cache.Revision(storage, "s", object).ReadAt(WithUsage(t.Context(), usage, true), "f", 0, len(content))
		if err != nil || !bytes.Equal(got, content) || usage.Remote.Load() != int64(wantRemote) {
			t.Fatalf("the bytes are wrong, or %d of them were remote: %v", usage.Remote.Load(), err)
		}
	}
	read(1000)
	read(0)
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if block, _ := os.ReadFile(path); len(block) >= 1000 {
			block[len(block)/2]++
			return os.WriteFile(path, block, 0o600)
		}
		return err
	}))
	read(1000)
	storage, object, content = remote(t, remoteDir, 2, 1001)
	read(1001)
}
