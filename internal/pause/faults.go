package pause

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

// Fault names a condition that lasts for as long as it is armed for a process.
type Fault string

// The faults.
const (
	DiskFull Fault = "disk-full"
	SlowDisk Fault = "slow-disk"
	// LostReplies makes the S3 endpoint do some writes and then hang up.
	LostReplies Fault = "lost-replies"
)

// Cut stalls the connections that a process has opened to an address.
func Cut(address string) Fault { return Fault("cut-" + address) }

// Step is what to Arm and Release for a process.
func (f Fault) Step(pid int) string { return fmt.Sprint(f, ".", pid) }

// Holds reports whether the fault is armed for this process.
func (f Fault) Holds() bool {
	if ownDir == "" {
		return false
	}
	_, err := os.Stat(ownDir.path(f.Step(os.Getpid())))
	return err == nil
}

// Dial opens a TCP connection that can be Cut.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	for Cut(address).Holds() && ctx.Err() == nil {
		time.Sleep(pollInterval)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil || ownDir == "" {
		return conn, err
	}
	return &cuttable{Conn: conn, cut: Cut(address)}, nil
}

// cuttable delays traffic as a partition does to TCP: nothing is lost, unless an end gives up.
type cuttable struct {
	net.Conn
	cut      Fault
	deadline atomic.Pointer[time.Time]
	closed   atomic.Bool
}

func (c *cuttable) wait() error {
	for c.cut.Holds() && !c.closed.Load() {
		if deadline := c.deadline.Load(); deadline != nil && !deadline.IsZero() && time.Now().After(*deadline) {
			return os.ErrDeadlineExceeded
		}
		time.Sleep(pollInterval)
	}
	return nil
}

func (c *cuttable) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if stalled := c.wait(); stalled != nil {
		return 0, stalled
	}
	return n, err
}

func (c *cuttable) Write(p []byte) (int, error) {
	if err := c.wait(); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func (c *cuttable) SetDeadline(deadline time.Time) error {
	c.deadline.Store(&deadline)
	return c.Conn.SetDeadline(deadline)
}

func (c *cuttable) Close() error {
	c.closed.Store(true)
	return c.Conn.Close()
}

// LosingReplies gives a server the fault LostReplies.
func LosingReplies(server http.Handler) http.Handler {
	var writes atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPut || !LostReplies.Holds() || writes.Add(1)%3 == 0 {
			server.ServeHTTP(w, r)
			return
		}
		server.ServeHTTP(unheard{}, r)
		panic(http.ErrAbortHandler)
	})
}

type unheard struct{}

func (unheard) Header() http.Header         { return http.Header{} }
func (unheard) Write(p []byte) (int, error) { return len(p), nil }
func (unheard) WriteHeader(int)             {}
