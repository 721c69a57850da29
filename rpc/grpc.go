package rpc

import (
	"context"
	"crypto/tls"
	"log/slog"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

const (
	maxMessageBytes = 512 << 20
	// Fixed windows bound what a stream buffers for a slow reader.
	streamWindowBytes = 4 << 20
	connWindowBytes   = 16 << 20
	pingInterval      = 10 * time.Second
)

// NewServer returns a gRPC server whose handlers' errors keep their Code.
// A handler that panics fails its call, not the node.
func NewServer(network Network, log *slog.Logger) *grpc.Server {
	finish := func(method string, err *error) {
		if cause := recover(); cause != nil {
			log.Error("call panicked", "method", method, "cause", cause, "stack", string(debug.Stack()))
			*err = Errorf(Internal, "%s failed: %v", method, cause)
		}
		*err = toStatus(*err)
	}
	return grpc.NewServer(
		grpc.Creds(transportCredentials(network.Certs.forPeers())),
		// Workers keep their grown stacks from call to call.
		grpc.NumStreamWorkers(uint32(4*runtime.GOMAXPROCS(0))),
		grpc.MaxRecvMsgSize(maxMessageBytes),
		grpc.StaticStreamWindowSize(streamWindowBytes),
		grpc.StaticConnWindowSize(connWindowBytes),
		grpc.WaitForHandlers(true),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingInterval}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2}),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (_ any, err error) {
			defer finish(info.FullMethod, &err)
			return handle(ctx, request)
		}),
		grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
			defer finish(info.FullMethod, &err)
			return handle(server, stream)
		}),
	)
}

func transportCredentials(config *tls.Config) credentials.TransportCredentials {
	if config == nil {
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(config)
}

// Pool keeps one connection per address. The zero value is ready to use.
type Pool struct {
	Network Network

	mu     sync.Mutex
	conns  map[string]*grpc.ClientConn
	closed bool
}

// Conn returns a connection whose calls fail with an *Error.
func (p *Pool) Conn(address string) grpc.ClientConnInterface { return pooledConn{p, address} }

// Close ends every connection.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, conn := range p.conns {
		_ = conn.Close()
	}
}

func (p *Pool) dial(address string) (*grpc.ClientConn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, Errorf(Unavailable, "this node is shutting down")
	}
	if conn, ok := p.conns[address]; ok {
		return conn, nil
	}
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(transportCredentials(p.Network.Certs.forPeers())),
		grpc.WithContextDialer(p.Network.dialPlain),
		grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(streamWindowBytes),
		grpc.WithStaticConnWindowSize(connWindowBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingInterval}),
		// The default backoff would shun a restarted node for up to two minutes.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.5, MaxDelay: 100 * time.Millisecond},
			MinConnectTimeout: 5 * time.Second,
		}))
	if err != nil {
		return nil, Errorf(Unavailable, "connect to %s: %v", address, err)
	}
	if p.conns == nil {
		p.conns = map[string]*grpc.ClientConn{}
	}
	p.conns[address] = conn
	return conn, nil
}

type pooledConn struct {
	pool    *Pool
	address string
}

func (c pooledConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	conn, err := c.pool.dial(c.address)
	if err != nil {
		return err
	}
	return fromStatus(conn.Invoke(ctx, method, request, reply, options...))
}

func (c pooledConn) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	conn, err := c.pool.dial(c.address)
	if err != nil {
		return nil, err
	}
	stream, err := conn.NewStream(ctx, desc, method, options...)
	if err != nil {
		return nil, fromStatus(err)
	}
	return typedStream{stream}, nil
}

type typedStream struct{ grpc.ClientStream }

func (s typedStream) SendMsg(message any) error { return fromStatus(s.ClientStream.SendMsg(message)) }
func (s typedStream) RecvMsg(message any) error { return fromStatus(s.ClientStream.RecvMsg(message)) }
