package rpc

import (
	"context"
	"log/slog"
	"net"
	"sync/atomic"
	"syscall"
	"testing"

	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
)

func TestTheFirstCallAfterAPeerIsBackSucceeds(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := NewServer(Network{}, slog.New(slog.DiscardHandler))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	var up atomic.Bool
	pool := &Pool{Network: Network{DialTCP: func(ctx context.Context, address string) (net.Conn, error) {
		if !up.Load() {
			return nil, syscall.ECONNREFUSED
		}
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}}}
	defer pool.Close()
	client := grpc_health_v1.NewHealthClient(pool.Conn(listener.Addr().String()))
	if _, err := client.Check(t.Context(), nil); CodeOf(err) != Unreachable {
		t.Fatalf("while it is down: %v", err)
	}
	up.Store(true)
	if _, err := client.Check(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
}
