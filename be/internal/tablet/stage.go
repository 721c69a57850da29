package tablet

import (
	"errors"
	"fmt"

	"github.com/pennondb/pennon/be/internal/disk"
	"github.com/pennondb/pennon/internal/pb"
)

// Stage takes one transaction's rows. Its file is laid out as a segment with a
// blank version header, so that publishing a large load copies nothing.
type Stage struct {
	tablet *Tablet
	txn    int64
	file   disk.File
	digest pb.Digest
}

const firstFrameAt = fileHeaderBytes + versionHeaderBytes

// Stage starts a transaction's file. The caller ends it with Finish or Abandon.
func (t *Tablet) Stage(txn int64) (*Stage, error) {
	t.stagedMu.Lock()
	defer t.stagedMu.Unlock()
	file, err := t.fs.Create(t.path(numbered(txn, stagedSuffix)))
	if err != nil {
		return nil, err
	}
	t.staged[txn] = true
	return &Stage{tablet: t, txn: txn, file: file}, nil
}

// Append checks a frame against its checksum and writes it.
func (s *Stage) Append(frame *pb.Frame) error {
	if err := verifyFrame(frame); err != nil {
		return fmt.Errorf("rows were damaged on their way: %w", err)
	}
	at, header := firstFrameAt+s.digest.Bytes, frameHeader(frame)
	if s.digest.Bytes == 0 {
		at, header = 0, append(append(fileHeader(s.tablet.id), make([]byte, versionHeaderBytes)...), header...)
	}
	if err := writeAt(s.file, at, header, frame.Arrow); err != nil {
		return err
	}
	AddToDigest(&s.digest, frame)
	return nil
}

// Finish makes the rows durable. After an error nothing is left of them.
func (s *Stage) Finish() (*pb.Digest, error) {
	t := s.tablet
	if err := errors.Join(s.file.Sync(), s.file.Close(), t.fs.SyncDir(t.dir)); err != nil {
		return nil, errors.Join(err, t.Discard(s.txn))
	}
	t.stagedMu.Lock()
	defer t.stagedMu.Unlock()
	t.staged[s.txn] = false
	return &s.digest, nil
}

// Abandon deletes rows that were never reported as stored, and so cannot commit.
func (s *Stage) Abandon() {
	_ = s.file.Close()
	// On failure the file stays listed, and the leader asks again.
	_ = s.tablet.Discard(s.txn)
}

func writeAt(file disk.File, at int64, parts ...[]byte) error {
	for _, part := range parts {
		if _, err := file.WriteAt(part, at); err != nil {
			return err
		}
		at += int64(len(part))
	}
	return nil
}
