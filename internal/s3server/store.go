package s3server

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"time"
)

// stagingFolder holds unfinished puts and uploads. No bucket can have its name.
const stagingFolder = ".staging"

var bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)

// A store is the root folder, with the locks that order changes to it.
type store struct {
	root, staging string

	// folders is held exclusively to make or prune a folder, and shared to
	// add a file to one, so that a put never loses its folder.
	folders sync.RWMutex
	// keys is held exclusively until a change to a key is on disk, and shared
	// to open it, so that nobody reads what a power cut could still undo.
	// Take it before folders.
	keys [256]sync.RWMutex
	seed maphash.Seed
}

func openStore(root string) (*store, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	s := &store{root: root, staging: filepath.Join(root, stagingFolder), seed: maphash.MakeSeed()}
	if err := os.RemoveAll(s.staging); err != nil {
		return nil, fmt.Errorf("discard unfinished uploads: %w", err)
	}
	if err := os.MkdirAll(s.staging, 0o755); err != nil {
		return nil, err
	}
	return s, syncFolder(os.Open(filepath.Dir(root)))
}

func (s *store) keyLock(key string) *sync.RWMutex {
	return &s.keys[maphash.String(s.seed, key)%uint64(len(s.keys))]
}

func (s *store) createBucket(name string) error {
	if !bucketName.MatchString(name) {
		return errBucketName
	}
	err := os.Mkdir(filepath.Join(s.root, name), 0o755)
	if errors.Is(err, fs.ErrExist) {
		return errBucketExists
	}
	if err != nil {
		return err
	}
	return syncFolder(os.Open(s.root))
}

// openBucket follows a link, so a bucket may live elsewhere on the same file
// system.
func (s *store) openBucket(name string) (*bucket, error) {
	if !bucketName.MatchString(name) {
		return nil, errBucketName
	}
	// The trailing dot makes a file of that name fail with ENOTDIR.
	root, err := os.OpenRoot(filepath.Join(s.root, name) + "/.")
	if isAbsent(err) {
		return nil, errNoSuchBucket
	}
	if err != nil {
		return nil, err
	}
	return &bucket{store: s, name: name, root: root}, nil
}

func (s *store) buckets() ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(s.root)
	if err != nil {
		return nil, err
	}
	var folders []fs.FileInfo
	for _, entry := range entries {
		info, err := os.Stat(filepath.Join(s.root, entry.Name()))
		if err == nil && info.IsDir() && bucketName.MatchString(entry.Name()) {
			folders = append(folders, info)
		}
	}
	return folders, nil
}

// A stagedFile is complete content that is not yet an object.
type stagedFile struct {
	path string
	info fs.FileInfo
}

// discard is harmless once the file is published or moved.
func (f stagedFile) discard() { os.Remove(f.path) }

// stage puts what fill writes on disk, outside every bucket.
func (s *store) stage(fill func(io.Writer) error) (stagedFile, error) {
	staged := stagedFile{path: filepath.Join(s.staging, newID())}
	file, err := os.OpenFile(staged.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return stagedFile{}, err
	}
	if err = fill(file); err == nil {
		// The kernel's own stamp is too coarse to give each put its own ETag.
		err = errors.Join(os.Chtimes(staged.path, time.Time{}, time.Now()), file.Sync())
	}
	if err == nil {
		staged.info, err = file.Stat()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		staged.discard()
		return stagedFile{}, err
	}
	return staged, nil
}

// syncFolder takes the results of opening a folder.
func syncFolder(folder *os.File, err error) error {
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
