// Package be runs a Pennon backend: the node that stores, tiers, indexes and scans rows.
package be

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pennondb/pennon/be/internal/coordinator"
	"github.com/pennondb/pennon/be/internal/disk"
	"github.com/pennondb/pennon/be/internal/fence"
	"github.com/pennondb/pennon/be/internal/indexer"
	"github.com/pennondb/pennon/be/internal/loader"
	"github.com/pennondb/pennon/be/internal/replica"
	"github.com/pennondb/pennon/be/internal/scan"
	"github.com/pennondb/pennon/be/internal/streamload"
	"github.com/pennondb/pennon/be/internal/tablet"
	"github.com/pennondb/pennon/be/internal/tiering"
	"github.com/pennondb/pennon/internal/datadir"
	"github.com/pennondb/pennon/internal/lake"
	"github.com/pennondb/pennon/internal/listen"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/rpc"
)

// Config describes one backend. Addresses are HOST:PORT.
type Config struct {
	Name string
	Dir  string
	// HTTP takes Stream Loads, RPC the other nodes' calls, and Gossip both TCP and UDP.
	HTTP, RPC, Gossip string
	// Join lists gossip addresses of other nodes.
	Join []string
	// Insecure allows addresses beyond loopback.
	Insecure bool
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Run serves until ctx ends or the node fails.
func Run(ctx context.Context, config Config) error {
	if config.Name == "" || config.Dir == "" {
		return errors.New("a backend needs a name and a data folder")
	}
	log := cmp.Or(config.Logger, slog.Default())
	ports := &listen.Ports{Insecure: config.Insecure}
	defer ports.Close()
	httpListener, rpcListener := ports.Open("http", config.HTTP), ports.Open("rpc", config.RPC)
	if ports.Check("gossip", config.Gossip); ports.Err() != nil {
		return ports.Err()
	}
	dir, err := datadir.Open(config.Dir, rpc.Backend)
	if err != nil {
		return err
	}
	defer dir.Close()
	n, err := openNode(dir, log)
	if err != nil {
		return err
	}
	defer n.pool.Close()
	gossip, err := rpc.StartGossip(rpc.Member{
		Node: dir.Identity.Node, Name: config.Name, Role: rpc.Backend, Started: n.started.UnixMicro(),
		RPC: rpcListener.Addr().String(), HTTP: httpListener.Addr().String(),
	}, config.Gossip, config.Join, log)
	if err != nil {
		return err
	}
	defer gossip.Close()

	rpcServer := rpc.NewServer(log)
	pb.RegisterBackendServiceServer(rpcServer, n.services())
	httpServer := &http.Server{Handler: n.streamLoad(gossip), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
	log.Info("backend started", "name", config.Name, "http", httpListener.Addr())
	running, stopping := errgroup.WithContext(ctx)
	running.Go(func() error { return rpcServer.Serve(rpcListener) })
	running.Go(func() error { return httpServer.Serve(httpListener) })
	running.Go(func() error {
		n.replicas.Scrub(stopping)
		rpcServer.Stop()
		return httpServer.Close()
	})
	if err := running.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

type node struct {
	started  time.Time
	scratch  string
	pool     *rpc.Pool
	replicas *replica.Service
}

func openNode(dir *datadir.Dir, log *slog.Logger) (*node, error) {
	n := &node{started: time.Now(), scratch: filepath.Join(dir.Path, "scratch"), pool: new(rpc.Pool)}
	if err := errors.Join(disk.OS{}.Remove(n.scratch), disk.OS{}.MakeDir(n.scratch)); err != nil {
		return nil, err
	}
	store, err := tablet.OpenStore(disk.OS{}, filepath.Join(dir.Path, "tablets"))
	if err != nil {
		return nil, err
	}
	n.replicas = &replica.Service{
		Store: store, Fence: fence.New(dir.Identity, dir.Save), Log: log,
		Node: dir.Identity.Node, Incarnation: strconv.FormatInt(n.started.UnixMicro(), 10),
		Dial: func(backend *pb.Backend) pb.BackendServiceClient {
			return pb.NewBackendServiceClient(n.pool.Conn(backend.Rpc))
		},
	}
	return n, nil
}

type (
	replicaService = replica.Service
	loadService    = coordinator.Service
	scanService    = scan.Service
	tieringService = tiering.Service
	indexService   = indexer.Service
)

func (n *node) services() pb.BackendServiceServer {
	r, datasets := n.replicas, lake.NewDatasets()
	return struct {
		*replicaService
		*loadService
		*scanService
		*tieringService
		*indexService
	}{
		r,
		&loadService{Fence: r.Fence, Dial: r.Dial},
		&scanService{Fence: r.Fence, Datasets: datasets, ReadLog: r.ReadLocal},
		&tieringService{Fence: r.Fence, Datasets: datasets, Read: r.ReadCut},
		&indexService{Fence: r.Fence, Datasets: datasets},
	}
}

func (n *node) streamLoad(gossip *rpc.Gossip) http.Handler {
	r := n.replicas
	frontends := &loader.Frontends{Pool: n.pool, Members: func() []rpc.Member { return gossip.Members(rpc.Frontend) }}
	return streamload.NewHandler(
		&loader.Loader{Frontends: frontends, Fence: r.Fence, Dial: r.Dial, Node: r.Node, Incarnation: r.Incarnation},
		streamload.Options{TempDir: n.scratch, Logger: r.Log})
}
