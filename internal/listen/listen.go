// Package listen opens a node's ports, with errors that fit on one line.
package listen

import (
	"errors"
	"fmt"
	"net"
	"syscall"
)

// Ports opens listeners and remembers the first failure.
type Ports struct {
	// Insecure allows addresses that other hosts can reach.
	Insecure bool
	opened   []net.Listener
	err      error
}

// Open listens on the address given to a flag. It returns nil after any failure.
func (p *Ports) Open(flag, address string) net.Listener {
	if p.err != nil {
		return nil
	}
	listener, err := p.listen(address)
	if err != nil {
		p.err = fmt.Errorf("--%s %s: %w", flag, address, err)
		return nil
	}
	p.opened = append(p.opened, listener)
	return listener
}

// Check tries an address that something else will listen on.
func (p *Ports) Check(flag, address string) {
	if listener := p.Open(flag, address); listener != nil {
		_ = listener.Close()
	}
}

func (p *Ports) listen(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	switch {
	case err != nil:
		return nil, err
	case resolved.IP == nil || resolved.IP.IsUnspecified():
		return nil, errors.New("name one address of this host, since other nodes are told to connect to it")
	case !resolved.IP.IsLoopback() && !p.Insecure:
		return nil, errors.New("connections are neither authenticated nor encrypted, so an address beyond loopback needs --insecure")
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, errors.New("the port is already in use")
	}
	return listener, err
}

// Err returns the first failure.
func (p *Ports) Err() error { return p.err }

// Close closes whatever is still open.
func (p *Ports) Close() {
	for _, listener := range p.opened {
		_ = listener.Close()
	}
}
