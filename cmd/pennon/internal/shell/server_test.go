package shell

import (
	"bytes"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	sqle "github.com/dolthub/go-mysql-server"
	"github.com/dolthub/go-mysql-server/memory"
	"github.com/dolthub/go-mysql-server/server"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/sirupsen/logrus"
)

func TestMain(m *testing.M) {
	logrus.SetOutput(io.Discard) // the server logs every error that a test provokes
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// startServer runs an in-memory MySQL server, and returns its address.
func startServer(t *testing.T) string {
	provider, listener := memory.NewDBProvider(), listen(t)
	mysqld, err := server.NewServer(server.Config{Listener: listener}, sqle.NewDefault(provider), sql.NewContext, memory.NewSessionBuilder(provider), nil)
	must(t, err)
	go func() { _ = mysqld.Start() }()
	t.Cleanup(func() { mysqld.Close() })
	return listener.Addr().String()
}

// A frontend is a door to the server that can be shut. It also shuts itself,
// just before it would pass on a reply, once a statement has the word "fatal".
type frontend struct {
	net.Listener
	client atomic.Pointer[net.Conn]
}

func startFrontend(t *testing.T, serverAddress string) *frontend {
	f := &frontend{Listener: listen(t)}
	go func() {
		for {
			client, err := f.Accept()
			if err != nil {
				return
			}
			f.client.Store(&client)
			go f.relay(client, serverAddress)
		}
	}()
	return f
}

func (f *frontend) die() {
	f.Close()
	(*f.client.Load()).Close()
}

type writerFunc func([]byte) (int, error)

func (write writerFunc) Write(p []byte) (int, error) { return write(p) }

func (f *frontend) relay(client net.Conn, serverAddress string) {
	defer client.Close()
	upstream, err := net.Dial("tcp", serverAddress)
	if err != nil {
		return
	}
	var doomed atomic.Bool
	go func() {
		defer upstream.Close()
		_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
			if bytes.Contains(p, []byte("fatal")) {
				doomed.Store(true)
			}
			return upstream.Write(p)
		}), client)
	}()
	_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
		if doomed.Load() {
			f.die()
		}
		return client.Write(p)
	}), upstream)
}

// A rig is a shell with two addresses: a frontend, then the server behind it.
type rig struct {
	Shell
	t           *testing.T
	server      string
	first       *frontend
	out, errors strings.Builder
}

func startRig(t *testing.T) *rig {
	r := &rig{t: t, server: startServer(t)}
	r.first = startFrontend(t, r.server)
	session, err := Connect(t.Context(), Config{
		Addresses: []string{r.first.Addr().String(), r.server}, User: "root", OnMove: ReportMoves(&r.errors),
	})
	must(t, err)
	t.Cleanup(session.Close)
	r.Shell = Shell{Session: session, Out: &r.out, Err: &r.errors, Format: CSV}
	r.want("CREATE DATABASE `a``b`; USE `a``b`; CREATE TABLE t (v TEXT)", "")
	return r
}

func (r *rig) run(script string) error {
	r.out.Reset()
	r.errors.Reset()
	return r.RunScript(r.t.Context(), strings.NewReader(script))
}

func (r *rig) want(script, output string) {
	r.t.Helper()
	if err := r.run(script); err != nil || r.out.String() != output {
		r.t.Errorf("%s\ngave %v and:\n%s\nwant:\n%s", script, err, r.out.String(), output)
	}
}
