package tablet

import (
	"errors"
	"io/fs"

	"github.com/pennondb/pennon/be/internal/disk"
	"github.com/pennondb/pennon/internal/pb"
)

const (
	// Smaller versions are copied into the open segment, so that tiny loads do
	// not leave a file each. Larger ones become a segment by renaming.
	copyBelowBytes = 512 << 10
	sealAboveBytes = 8 << 20
)

// Publish moves committed versions, given in order, from their staged files into
// the log. It is idempotent. It returns the versions that need no further try:
// those now durable in the log, and those whose rows are lost on this replica.
func (t *Tablet) Publish(versions []*pb.Version) (settled []int64, err error) {
	if len(versions) == 0 {
		return nil, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.dropHealed()
	for len(versions) > 0 {
		done, err := t.publishFirst(versions)
		if err != nil {
			return settled, err
		}
		for _, v := range versions[:done] {
			settled = append(settled, v.Number)
			// A staged file that stays behind is reported, and discarded later.
			_ = t.Discard(v.Transaction)
		}
		versions = versions[done:]
	}
	return settled, nil
}

// publishFirst settles one or more versions from the front, and says how many.
func (t *Tablet) publishFirst(versions []*pb.Version) (int, error) {
	first := versions[0]
	if t.find(first.Number, byVersion) != nil {
		return 1, nil
	}
	// Copying fails on a full disk, where renaming still works.
	if run, content := t.readSmallRun(versions); len(run) > 0 && t.appendRun(run, content) == nil {
		return len(run), nil
	}
	if err := t.adopt(first); err != nil && !isMissing(err) && !errors.Is(err, ErrCorrupt) {
		return 0, err
	}
	return 1, nil
}

func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// readSmallRun reads the consecutive small versions at the front, as they would stand in a segment.
func (t *Tablet) readSmallRun(versions []*pb.Version) (run []*pb.Version, content []byte) {
	for i, v := range versions {
		if v.Digest.Bytes >= copyBelowBytes || len(content) > sealAboveBytes ||
			i > 0 && startOf(v) != endOf(versions[i-1]) || t.find(v.Number, byVersion) != nil {
			break
		}
		longer := append(content, versionHeader(v)...)
		file, err := t.openStaged(v, func(frame *pb.Frame) error {
			longer = append(append(longer, frameHeader(frame)...), frame.Arrow...)
			return nil
		})
		if err != nil {
			break
		}
		_ = file.Close()
		run, content = versions[:i+1], longer
	}
	return run, content
}

// openStaged opens a version's staged file, once it has read it and found the committed rows.
func (t *Tablet) openStaged(v *pb.Version, visit func(*pb.Frame) error) (disk.File, error) {
	file, err := t.fs.Open(t.path(numbered(v.Transaction, stagedSuffix)))
	if err != nil {
		return nil, err
	}
	d := &decoder{file: file, tablet: t.id}
	if err = d.fileHeader(); err == nil {
		d.position = firstFrameAt
		err = d.frames(v.Digest, visit)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// appendRun adds versions to the open segment with one sync.
func (t *Tablet) appendRun(run []*pb.Version, content []byte) error {
	start, end := startOf(run[0]), endOf(run[len(run)-1])
	if t.active != nil && (t.active.end != start || t.active.bytes > sealAboveBytes) {
		if err := t.sealActive(); err != nil {
			return err
		}
	}
	if t.active == nil {
		return t.startSegment(&segment{start: start, end: end, open: true}, content)
	}
	file, err := t.fs.Open(t.path(t.active.name()))
	if err != nil {
		return err
	}
	defer file.Close()
	if err = writeAt(file, t.active.bytes, content); err == nil {
		err = file.Sync()
	}
	if err != nil {
		// Sealing fixes the range, whatever bytes the failed write left behind it.
		return errors.Join(err, file.Truncate(t.active.bytes), t.sealActive())
	}
	t.active.end, t.active.bytes = end, t.active.bytes+int64(len(content))
	return nil
}

func (t *Tablet) startSegment(s *segment, content []byte) error {
	file, err := t.fs.Create(t.path(s.name()))
	if err != nil {
		return err
	}
	err = writeAt(file, 0, fileHeader(t.id), content)
	if err := errors.Join(err, file.Sync(), file.Close(), t.fs.SyncDir(t.dir)); err != nil {
		return errors.Join(err, t.fs.Remove(t.path(s.name())))
	}
	s.bytes = fileHeaderBytes + int64(len(content))
	t.insert(s)
	t.active = s
	return nil
}

// sealActive needs no sync: under either name, the file holds the same versions.
func (t *Tablet) sealActive() error {
	closed := segment{start: t.active.start, end: t.active.end}
	if err := t.fs.Rename(t.path(t.active.name()), t.path(closed.name())); err != nil {
		return err
	}
	t.active.open, t.active = false, nil
	return nil
}

// adopt turns a staged file into a sealed segment.
func (t *Tablet) adopt(v *pb.Version) error {
	file, err := t.openStaged(v, ignoreFrame)
	if err != nil {
		return err
	}
	if err := errors.Join(writeAt(file, fileHeaderBytes, versionHeader(v)), file.Sync(), file.Close()); err != nil {
		return err
	}
	return t.install(numbered(v.Transaction, stagedSuffix), &segment{start: startOf(v), end: endOf(v)})
}

// install renames a synced file into the log.
func (t *Tablet) install(name string, s *segment) error {
	if err := t.fs.Rename(t.path(name), t.path(s.name())); err != nil {
		return err
	}
	if err := t.fs.SyncDir(t.dir); err != nil {
		return errors.Join(err, t.fs.Rename(t.path(s.name()), t.path(name)))
	}
	t.insert(s)
	return nil
}
