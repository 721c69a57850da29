package raftlog

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/hashicorp/raft"
)

// A snapshot is this header and then the state machine's bytes. Raft's
// snapshot store keeps a CRC-64 of the whole.
type snapshotHeader struct {
	Format  uint32
	Applied uint64
}

const snapshotFormat = 1

// fsm tracks what the state machine has applied. Raft's own AppliedIndex runs
// ahead of it, so reads cannot use that.
type fsm struct {
	machine StateMachine
	failed  chan error

	mu         sync.Mutex
	applied    uint64
	advanced   chan struct{}
	broken     error
	restoreErr error
}

func newFSM(machine StateMachine) *fsm {
	return &fsm{machine: machine, failed: make(chan error, 1), advanced: make(chan struct{})}
}

func (f *fsm) progress() (applied uint64, advanced <-chan struct{}, broken error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.applied, f.advanced, f.broken
}

func (f *fsm) advance(index uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.applied = index
	close(f.advanced)
	f.advanced = make(chan struct{})
}

func (f *fsm) Apply(entry *raft.Log) any {
	if _, _, broken := f.progress(); broken != nil {
		return nil
	}
	var results [][]byte
	commands, err := decodeEntry(entry.Data)
	if err == nil {
		results, err = f.machine.Apply(commands)
	}
	if err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.broken = fmt.Errorf("apply Raft entry %d: %w", entry.Index, err)
		f.failed <- f.broken
		return nil
	}
	f.advance(entry.Index)
	return results
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	applied, _, broken := f.progress()
	if broken != nil {
		return nil, broken
	}
	return &snapshot{applied: applied, write: f.machine.Snapshot()}, nil
}

func (f *fsm) Restore(source io.ReadCloser) error {
	err := f.restore(bufio.NewReader(source))
	f.mu.Lock()
	defer f.mu.Unlock()
	f.restoreErr = err
	return err
}

// restoreFailure gives the cause that Raft leaves out of its own error.
func (f *fsm) restoreFailure() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.restoreErr
}

func (f *fsm) restore(source io.Reader) error {
	var header snapshotHeader
	if err := binary.Read(source, binary.LittleEndian, &header); err != nil {
		return fmt.Errorf("read the snapshot's header: %w", err)
	}
	if header.Format != snapshotFormat {
		return fmt.Errorf("the snapshot has format %d, and this build reads format %d", header.Format, snapshotFormat)
	}
	if err := f.machine.Restore(source); err != nil {
		return err
	}
	f.advance(header.Applied)
	return nil
}

type snapshot struct {
	applied uint64
	write   func(io.Writer) error
}

func (s *snapshot) Persist(sink raft.SnapshotSink) error {
	err := binary.Write(sink, binary.LittleEndian, snapshotHeader{Format: snapshotFormat, Applied: s.applied})
	if err == nil {
		err = s.write(sink)
	}
	if err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (*snapshot) Release() {}
