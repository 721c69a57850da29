package s3server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

const (
	maxKeyBytes  = 1024
	maxNameBytes = 255
)

// A bucket is one folder of objects. All access goes through root, which no
// path or link can leave.
type bucket struct {
	store *store
	name  string
	root  *os.Root
}

func (b *bucket) close() { b.root.Close() }

// checkKey accepts the keys that name exactly one file inside a bucket.
func checkKey(key string) error {
	if len(key) > maxKeyBytes {
		return errKeyTooLong
	}
	if !utf8.ValidString(key) || strings.ContainsRune(key, 0) {
		return errKeyShape
	}
	for name := range strings.SplitSeq(key, "/") {
		if name == "" || name == "." || name == ".." {
			return errKeyShape
		}
		if len(name) > maxNameBytes {
			return errKeyTooLong
		}
	}
	return nil
}

// etag changes whenever a file is replaced, and costs no read. Its suffix, as
// on a multipart object, tells clients that it is not an MD5 of the content.
func etag(info fs.FileInfo) string {
	identity := xxhash.Sum64(fmt.Appendf(nil, "%d %d", info.Sys().(*syscall.Stat_t).Ino, info.Size()))
	return fmt.Sprintf(`"%016x%016x-1"`, identity, uint64(info.ModTime().UnixNano()))
}

func sameETag(a, b string) bool { return strings.Trim(a, `"`) == strings.Trim(b, `"`) }

// lookupError translates a failure to resolve a path under root.
func lookupError(err error) error {
	if isAbsent(err) {
		return errNoSuchKey
	}
	if _, fromSystem := errors.AsType[syscall.Errno](err); !fromSystem {
		return errOutsideBucket // the one refusal that os.Root makes itself
	}
	return err
}

func (b *bucket) open(key string) (*os.File, fs.FileInfo, error) {
	lock := b.store.keyLock(key)
	lock.RLock()
	defer lock.RUnlock()
	// Without O_NONBLOCK, opening a stray named pipe would hang.
	file, err := b.root.OpenFile(key, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, lookupError(err)
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errNoSuchKey
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func (b *bucket) stat(key string) (fs.FileInfo, error) {
	info, err := b.root.Stat(key)
	if err != nil {
		return nil, lookupError(err)
	}
	if !info.Mode().IsRegular() {
		return nil, errNoSuchKey
	}
	return info, nil
}

// A condition guards a change to a key. The zero value always holds.
type condition struct {
	absent bool
	etag   string
}

func (b *bucket) checkETag(key, want string) error {
	if want == "" {
		return nil
	}
	info, err := b.stat(key)
	if err == nil && want != "*" && !sameETag(want, etag(info)) {
		return errPrecondition
	}
	return err
}

// publish makes a staged file the object at key, durably. The key stays locked
// until then, so a loser hears of the winner only once the winner is safe.
func (b *bucket) publish(key string, staged stagedFile, when condition) error {
	lock := b.store.keyLock(key)
	lock.Lock()
	defer lock.Unlock()
	if err := b.checkETag(key, when.etag); err != nil {
		return err
	}
	b.store.folders.RLock()
	folder, err := b.place(key, staged, when.absent)
	b.store.folders.RUnlock()
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EISDIR) {
		b.store.folders.Lock()
		if err = b.makeRoomFor(key); err == nil {
			folder, err = b.place(key, staged, when.absent)
		}
		b.store.folders.Unlock()
	}
	if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR) {
		return errKeyConflict
	}
	return syncFolder(folder, err)
}

// place returns the key's folder, which the caller must sync.
func (b *bucket) place(key string, staged stagedFile, onlyIfAbsent bool) (*os.File, error) {
	folder, err := b.openFolder(path.Dir(key))
	if isAbsent(err) {
		return nil, err
	}
	if err != nil {
		return nil, lookupError(err)
	}
	if onlyIfAbsent {
		// A link has one winner even against a tool that writes to the folder itself.
		err = unix.Linkat(unix.AT_FDCWD, staged.path, int(folder.Fd()), path.Base(key), 0)
	} else {
		err = unix.Renameat(unix.AT_FDCWD, staged.path, int(folder.Fd()), path.Base(key))
	}
	if err == nil {
		return folder, nil
	}
	folder.Close()
	if !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("store %s: %w", key, err)
	}
	if info, err := b.root.Lstat(key); err == nil && info.IsDir() {
		return nil, syscall.EISDIR
	}
	return nil, errPrecondition
}

func (b *bucket) openFolder(name string) (*os.File, error) {
	return b.root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
}

// makeRoomFor durably makes the folders above key, and clears an empty folder
// that stands in its place.
func (b *bucket) makeRoomFor(key string) error {
	if info, err := b.root.Lstat(key); err == nil && info.IsDir() && b.root.Remove(key) != nil {
		return errKeyConflict
	}
	if err := b.root.MkdirAll(path.Dir(key), 0o755); err != nil {
		return err
	}
	for folder := path.Dir(key); folder != "."; folder = path.Dir(folder) {
		if err := syncFolder(b.openFolder(path.Dir(folder))); err != nil {
			return err
		}
	}
	return nil
}

// remove durably deletes an object, if there is one.
func (b *bucket) remove(key, ifETag string) error {
	lock := b.store.keyLock(key)
	lock.Lock()
	defer lock.Unlock()
	if err := b.checkETag(key, ifETag); err != nil {
		return err
	}
	if _, err := b.stat(key); errors.Is(err, errNoSuchKey) {
		return nil
	} else if err != nil {
		return err
	}
	folder, err := b.openFolder(path.Dir(key))
	if err != nil {
		return err
	}
	removeErr := b.root.Remove(key)
	if err := errors.Join(removeErr, syncFolder(folder, nil)); err != nil {
		return err
	}
	b.prune(path.Dir(key))
	return nil
}

// prune removes a folder and those above it, as far as they are empty.
func (b *bucket) prune(folder string) {
	b.store.folders.Lock()
	defer b.store.folders.Unlock()
	for ; folder != "."; folder = path.Dir(folder) {
		// The name may be a link, or have become an object since the delete.
		if info, err := b.root.Lstat(folder); err != nil || !info.IsDir() || b.root.Remove(folder) != nil {
			return
		}
	}
}
