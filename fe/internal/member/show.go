package member

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/pennondb/pennon/fe/internal/statement"
	"github.com/pennondb/pennon/internal/pb"
)

// Statements defines SHOW FRONTENDS and SHOW BACKENDS. tablets counts a backend's replicas.
func (d *Directory) Statements(tablets func(*statement.Call) map[int64]int64) []statement.Definition {
	type showBackends struct {
		Show bool `parser:"@'SHOW' 'BACKENDS'"`
	}
	return []statement.Definition{
		statement.Listing("SHOW FRONTENDS",
			"Name Host QueryPort# HttpPort# RpcPort# EditLogPort# IsMaster Alive ReplayedJournalId# ClusterId CurrentConnected", d.showFrontends),
		statement.Listing("SHOW BACKENDS", "Name BackendId# Host HttpPort# BePort# Alive Since TabletNum#",
			func(call *statement.Call, _ *showBackends) (rows statement.Rows, _ error) {
				counts := tablets(call)
				for b := range Backends.All(call.View) {
					rows = append(rows, []any{b.Name, b.Id, host(b.Rpc), port(b.Http), port(b.Rpc), statement.Flag(b.Alive), statement.Time(b.Since), counts[b.Id]})
				}
				slices.SortFunc(rows, byName)
				return rows, nil
			}),
	}
}

type showFrontends struct {
	Show bool `parser:"@'SHOW' 'FRONTENDS'"`
}

func (d *Directory) showFrontends(call *statement.Call, _ *showFrontends) (statement.Rows, error) {
	ctx, cancel := context.WithTimeout(call, heartbeatTimeout)
	defer cancel()
	leader, _ := d.Raft.Leader()
	peers := d.Raft.Peers()
	rows := make(statement.Rows, len(peers))
	var asking sync.WaitGroup
	for i, peer := range peers {
		asking.Go(func() {
			var status *pb.StatusResponse
			if client := d.DialFrontend(peer.ID); client != nil {
				status, _ = client.Status(ctx, new(pb.StatusRequest)) // no answer shows as not alive
			}
			f := d.Frontend(peer.ID)
			rows[i] = []any{
				cmp.Or(f.GetName(), peer.ID), host(f.GetMysql()), port(f.GetMysql()), port(f.GetHttp()), port(f.GetRpc()), port(f.GetRaft()),
				statement.Flag(peer.ID == leader), statement.Flag(status.GetNode() == peer.ID), int64(status.GetAppliedIndex()),
				Caller(call.View, 0).Cluster, statement.Flag(peer.ID == d.Self),
			}
		})
	}
	asking.Wait()
	slices.SortFunc(rows, byName)
	return rows, nil
}

func byName(a, b []any) int { return cmp.Compare(a[0].(string), b[0].(string)) }

func host(address string) string {
	name, _, _ := net.SplitHostPort(address)
	return name
}

func port(address string) int64 {
	_, digits, _ := net.SplitHostPort(address)
	number, _ := strconv.ParseInt(digits, 10, 64)
	return number
}
