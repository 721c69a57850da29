package tablet

import (
	"errors"
	"io/fs"

	"github.com/pennondb/pennon/internal/pb"
)

const (
	// Smaller versions are copied into the open segment, so that tiny loads do
	// not leave a file each. Larger ones become a segment by renaming.
	copyBelowBytes = 512 << 10
	sealAboveBytes = 8 << 20
)

// Publish moves committed versions, given in order, from where they are staged into
// the log. It is idempotent. It returns the versions that need no further try:
// those now durable in the log or trimmed, and those whose rows are lost on this replica.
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

func (t *Tablet) lacks(v *pb.Version) bool {
	return v.FirstOffset >= t.start && t.find(v.FirstOffset) == nil
}

// publishFirst settles one or more versions from the front, and says how many.
func (t *Tablet) publishFirst(versions []*pb.Version) (int, error) {
	first := versions[0]
	rows := t.finished(first.Transaction)
	if rows == nil || !t.lacks(first) {
		return 1, nil
	}
	run, content, err := t.readSmallRun(versions)
	if len(run) > 0 {
		if err = t.appendRun(run, content); err == nil {
			return len(run), nil
		}
		if rows.journal != nil {
			return 0, err
		}
	}
	if rows.journal == nil {
		// This is also the way on a full disk, where copying fails and renaming works.
		return 1, t.adopt(first, rows)
	}
	if err != nil && !isLost(err) {
		return 0, err
	}
	return 1, nil
}

// readSmallRun reads the consecutive small versions at the front, as they would
// stand in a segment. The error is that of the first version that it could not read.
func (t *Tablet) readSmallRun(versions []*pb.Version) (run []*pb.Version, content []byte, _ error) {
	for i, v := range versions {
		if v.Digest.Bytes >= copyBelowBytes || len(content) > sealAboveBytes || i > 0 && startOf(v) != endOf(versions[i-1]) || !t.lacks(v) {
			break
		}
		file, d, err := t.openStaged(v)
		if err != nil {
			return run, content, err
		}
		longer := append(content, versionHeader(v)...)
		err = d.frames(v.Digest, func(frame *pb.Frame) error {
			longer = append(append(longer, frameHeader(frame)...), frame.Arrow...)
			return nil
		})
		if _ = file.Close(); err != nil {
			return run, content, err
		}
		run, content = versions[:i+1], longer
	}
	return run, content, nil
}

// appendRun adds versions to the open segment with one sync.
func (t *Tablet) appendRun(run []*pb.Version, content []byte) error {
	if t.active != nil && (t.active.end != startOf(run[0]) || t.active.bytes > sealAboveBytes) {
		if err := t.sealActive(); err != nil {
			return err
		}
	}
	if t.active == nil {
		return t.startSegment(run, content)
	}
	s := t.active
	file, err := t.fs.Open(t.path(s.name()))
	if errors.Is(err, fs.ErrNotExist) {
		t.forget(s)
		return t.startSegment(run, content)
	} else if err != nil {
		return err
	}
	defer file.Close()
	if err = writeAt(file, s.bytes, content); err == nil {
		err = file.Sync()
	}
	if err != nil {
		return errors.Join(err, file.Truncate(s.bytes))
	}
	s.extend(run...)
	return nil
}

func (t *Tablet) startSegment(run []*pb.Version, content []byte) error {
	s := emptySegment(startOf(run[0]))
	s.open = true
	// An earlier try may have failed to clean up after itself.
	if err := t.fs.Remove(t.path(s.name())); err != nil {
		return err
	}
	file, err := t.fs.Create(t.path(s.name()))
	if err != nil {
		return err
	}
	err = writeAt(file, 0, fileHeader(t.id), content)
	if err := errors.Join(err, file.Sync(), file.Close(), t.fs.SyncDir(t.dir)); err != nil {
		return errors.Join(err, t.fs.Remove(t.path(s.name())))
	}
	s.extend(run...)
	t.insert(s)
	t.active = s
	return nil
}

func (t *Tablet) sealActive() error {
	err := t.seal(t.active)
	if errors.Is(err, fs.ErrNotExist) {
		t.forget(t.active)
		return nil
	} else if err == nil {
		t.active = nil
	}
	return err
}

// seal needs no sync: under either name, the file holds the same versions.
func (t *Tablet) seal(s *segment) error {
	closed := segment{start: s.start, end: s.end}
	err := t.fs.Rename(t.path(s.name()), t.path(closed.name()))
	s.open = err != nil
	return err
}

// adopt turns a staged file into a sealed segment, unless its rows are lost.
func (t *Tablet) adopt(v *pb.Version, rows *stagedRows) error {
	file, d, err := t.openStaged(v)
	if err == nil {
		// Reading a large load again would hold up the log, so only a restart calls for it.
		if !SameDigest(rows.digest, v.Digest) {
			err = d.frames(v.Digest, ignoreFrame)
		}
		if err == nil {
			err = errors.Join(writeAt(file, fileHeaderBytes, versionHeader(v)), file.Sync())
		}
		err = errors.Join(err, file.Close())
	}
	if isLost(err) {
		return nil
	} else if err != nil {
		return err
	}
	return t.install(numbered(v.Transaction, stagedSuffix), &segment{start: startOf(v), end: endOf(v)})
}

// install renames a synced file into the log.
func (t *Tablet) install(name string, s *segment) error {
	if t.dropped.Load() {
		return errDropped
	}
	if err := t.fs.Rename(t.path(name), t.path(s.name())); err != nil {
		return err
	}
	if err := t.fs.SyncDir(t.dir); err != nil {
		return errors.Join(err, t.fs.Rename(t.path(s.name()), t.path(name)))
	}
	t.insert(s)
	return nil
}
