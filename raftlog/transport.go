package raftlog

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// transport embeds the concrete type, which keeps pre-vote and Close visible to Raft.
type transport struct {
	*raft.NetworkTransport
	// replicatesTo reports whether this member still leads a peer in a term.
	replicatesTo func(peer string, term uint64) bool
}

func newTransport(config Config, logger hclog.Logger, replicatesTo func(string, uint64) bool) *transport {
	return &transport{replicatesTo: replicatesTo, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:                streamLayer{config.Listener, config.Dial},
		ServerAddressProvider: addressProvider(config.Resolve),
		Logger:                logger,
		MaxPool:               3,
		Timeout:               5 * config.Timeout,
	})}
}

// SetHeartbeatHandler turns off the heartbeat fast path, which changes the term
// beside Raft's main loop and can make replicas diverge.
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

const redialInterval = 50 * time.Millisecond

// AppendEntries keeps trying a peer that is down. Raft would back off for up to
// ten seconds, and leave a restarted member that long without its entries.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	for {
		err := t.NetworkTransport.AppendEntries(id, target, request, response)
		if _, network := errors.AsType[net.Error](err); !network || heartbeat || !t.replicatesTo(string(id), request.Term) {
			return err
		}
		time.Sleep(redialInterval)
	}
}

type streamLayer struct {
	net.Listener
	dial func(context.Context, string) (net.Conn, error)
}

func (s streamLayer) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return s.dial(ctx, string(address))
}

type addressProvider func(id string) (string, bool)

// ServerAddr fails for an unknown peer, and Raft then uses the stored address.
func (resolve addressProvider) ServerAddr(id raft.ServerID) (raft.ServerAddress, error) {
	if resolve != nil {
		if address, ok := resolve(string(id)); ok {
			return raft.ServerAddress(address), nil
		}
	}
	return "", errors.New("no newer address is known")
}
