package raftlog

import (
	"errors"
	"fmt"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// Replay brings machine up to the end of a stopped member's log, and returns the
// last index. The last entries may never have been committed.
func Replay(dir string, machine StateMachine) (last uint64, err error) {
	store, snapshots, err := openStores(dir, hclog.NewNullLogger())
	if err != nil {
		return 0, err
	}
	defer store.Close()
	f := newFSM(machine)
	taken, err := snapshots.List()
	if err == nil && len(taken) > 0 {
		_, source, openErr := snapshots.Open(taken[0].ID)
		if last, err = taken[0].Index, openErr; err == nil {
			err = errors.Join(f.Restore(source), source.Close())
		}
	}
	if err != nil {
		return 0, err
	}
	for end, err := store.LastIndex(); last < end || err != nil; last++ {
		var entry raft.Log
		if err = errors.Join(err, store.GetLog(last+1, &entry)); err == nil && entry.Type == raft.LogCommand {
			f.Apply(&entry)
			_, _, err = f.progress()
		}
		if err != nil {
			return 0, fmt.Errorf("read Raft entry %d: %w", last+1, err)
		}
	}
	return last, nil
}

// Found makes an empty dir that of a cluster of one member, with machine's state.
func Found(dir, id string, machine StateMachine) error {
	store, snapshots, err := openStores(dir, hclog.NewNullLogger())
	if err != nil {
		return err
	}
	defer store.Close()
	// The member's real address comes from Config.Resolve.
	address, transport := raft.NewInmemTransport("unknown")
	members := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(id), Address: address}}}
	// A later member must get the snapshot, so the log cannot begin at 1.
	const index, term = 1000, 1
	sink, err := snapshots.Create(raft.SnapshotVersionMax, index, term, members, index, transport)
	if err != nil {
		return err
	}
	return errors.Join((&snapshot{applied: index, write: machine.Snapshot()}).Persist(sink), store.SetUint64([]byte("CurrentTerm"), term))
}
