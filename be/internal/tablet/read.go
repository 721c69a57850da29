package tablet

import (
	"errors"
	"fmt"

	"github.com/pennondb/pennon/be/internal/disk"
	"github.com/pennondb/pennon/internal/pb"
)

// Read gives visit the frames from offset start to offset end, which are version
// boundaries, and stops at visit's first error. It fails with ErrMissing at a
// hole. A segment that fails with ErrCorrupt becomes a hole.
func (t *Tablet) Read(start, end int64, visit func(*pb.LogChunk) error) error {
	for start < end {
		s, extent, file, err := t.openAt(start)
		if err == nil {
			var visitErr error
			err = t.readSegment(file, extent, start, end, func(chunk *pb.LogChunk) error {
				visitErr = visit(chunk)
				return visitErr
			})
			_ = file.Close()
			if visitErr != nil {
				return visitErr
			}
		}
		if errors.Is(err, ErrCorrupt) || isMissing(err) {
			t.mu.Lock()
			err = errors.Join(fmt.Errorf("versions %d to %d: %w", extent.start.version, extent.end.version-1, ErrCorrupt), t.quarantine(s))
			t.mu.Unlock()
		}
		if err != nil {
			return fmt.Errorf("tablet %d: %w", t.id, err)
		}
		start = extent.end.offset
	}
	return nil
}

// openAt opens the segment that holds an offset. The extent is a copy, since an open segment grows.
func (t *Tablet) openAt(offset int64) (s *segment, extent segment, file disk.File, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s = t.find(offset, byOffset); s == nil {
		end, _ := t.firstHole()
		return nil, extent, nil, fmt.Errorf("%w at offset %d; it is complete to version %d", ErrMissing, offset, end.version-1)
	}
	file, err = t.fs.Open(t.path(s.name()))
	return s, *s, file, err
}

func (t *Tablet) readSegment(file disk.File, s segment, start, end int64, visit func(*pb.LogChunk) error) error {
	d := &decoder{file: file, tablet: t.id}
	if err := d.fileHeader(); err != nil {
		return err
	}
	for at := s.start; at.offset < min(end, s.end.offset); {
		v, err := d.version(at)
		if err != nil {
			return err
		}
		if at = endOf(v); at.offset <= start {
			d.position += v.Digest.Bytes
			continue
		}
		if v.FirstOffset < start || at.offset > end {
			return fmt.Errorf("offsets %d to %d cut through version %d", start, end, v.Number)
		}
		if err := d.frames(v.Digest, func(frame *pb.Frame) error { return visit(&pb.LogChunk{Version: v, Frame: frame}) }); err != nil {
			return err
		}
	}
	return nil
}

// Scrub reads every segment, so that a corrupt one is found before it is needed.
// It calls pause between frames, and stops at pause's first error.
func (t *Tablet) Scrub(pause func(bytes int) error) error {
	t.mu.Lock()
	extents := make([]segment, len(t.segments))
	for i, s := range t.segments {
		extents[i] = *s
	}
	t.mu.Unlock()
	var found error
	for _, s := range extents {
		err := t.Read(s.start.offset, s.end.offset, func(chunk *pb.LogChunk) error { return pause(len(chunk.Frame.Arrow)) })
		if found = errors.Join(found, err); err != nil && !errors.Is(err, ErrCorrupt) {
			break
		}
	}
	return found
}
