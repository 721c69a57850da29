package coordinator

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/grpc"

	"github.com/pennondb/pennon/be/internal/tablet"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/quorum"
	"github.com/pennondb/pennon/internal/quorum/quorumtest"
	"github.com/pennondb/pennon/internal/schema"
	"github.com/pennondb/pennon/rpc"
)

const tabletID = 9

// replica takes frames, and then answers as end says.
type replica struct {
	pb.BackendServiceClient
	grpc.ClientStream
	ctx    context.Context
	digest pb.Digest
	end    func(context.Context, *pb.Digest) error
}

func (r *replica) Write(ctx context.Context, _ ...grpc.CallOption) (pb.BackendService_WriteClient, error) {
	r.ctx = ctx
	return r, nil
}

func (r *replica) Send(request *pb.WriteRequest) error {
	tablet.AddToDigest(&r.digest, request.Frame)
	return nil
}

func (r *replica) CloseAndRecv() (*pb.WriteResponse, error) {
	if err := r.end(r.ctx, &r.digest); err != nil {
		return nil, err
	}
	return &pb.WriteResponse{Stored: map[int64]*pb.Digest{tabletID: &r.digest}}, nil
}

func oneRow(t *testing.T) arrow.RecordBatch {
	builder := schema.NewBuilder(schema.Schema{{Name: "id", Type: schema.Type{Kind: schema.BigInt}}})
	if err := builder.Append([]any{int64(1)}); err != nil {
		t.Fatal(err)
	}
	return builder.Flush()
}

func write(t *testing.T, c quorumtest.Case, patience time.Duration, fail func(context.Context, *pb.Digest) error) ([]*pb.TabletWrite, error) {
	gaps := new(pb.BackendList)
	plan := &pb.LoadPlan{
		Caller: new(pb.Caller), Table: new(pb.Table), Tablets: []*pb.TabletPlan{{Id: tabletID}}, RequiredReplicas: quorum.Required(int32(len(c.Gap)), c.Minimum),
		TimeoutMicros: time.Hour.Microseconds(), Backends: map[int64]*pb.Backend{}, TabletVersionGapBackends: map[int64]*pb.BackendList{tabletID: gaps},
	}
	for i, gap := range c.Gap {
		id := int64(i + 1)
		plan.Tablets[0].Backends, plan.Backends[id] = append(plan.Tablets[0].Backends, id), &pb.Backend{Id: id, Alive: true}
		if gap {
			gaps.Ids = append(gaps.Ids, id)
		}
	}
	w := NewWriter(t.Context(), plan, func(b *pb.Backend) pb.BackendServiceClient {
		if c.Writes[b.Id-1] {
			return &replica{end: func(context.Context, *pb.Digest) error { return nil }}
		}
		return &replica{end: fail}
	}, patience)
	defer w.Close()
	if err := w.Write(oneRow(t)); err != nil {
		return nil, err
	}
	return w.Finish()
}

func TestTheBackendReachesTheFrontendsVerdict(t *testing.T) {
	for name, fail := range map[string]func(context.Context, *pb.Digest) error{
		"refuse":           func(context.Context, *pb.Digest) error { return errors.New("disk full") },
		"store other rows": func(_ context.Context, digest *pb.Digest) error { digest.Rows++; return nil },
	} {
		for c := range quorumtest.Cases() {
			writes, err := write(t, c, time.Hour, fail)
			if c.Accepted != (err == nil) || err == nil && !slices.Equal(writes[0].Succeeded, c.Counted) || err != nil && rpc.CodeOf(err) != rpc.NoQuorum {
				t.Fatalf("%+v, where the others %s: got %v, %v", c, name, writes, err)
			}
		}
	}
}

func hang(ctx context.Context, _ *pb.Digest) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestAReplicaThatHangsCountsAsFailed(t *testing.T) {
	writes, err := write(t, quorumtest.Case{Writes: []bool{true, false, true}, Gap: make([]bool, 3)}, time.Millisecond, hang)
	if err != nil || !slices.Equal(writes[0].Succeeded, []int64{1, 3}) {
		t.Fatalf("got %v, %v", writes, err)
	}
}

func TestALoadThatCannotReachQuorumWaitsForNobody(t *testing.T) {
	_, err := write(t, quorumtest.Case{Writes: make([]bool, 3), Gap: []bool{true, true, false}}, time.Hour, hang)
	if err == nil || strings.Count(err.Error(), "gapped") != 2 {
		t.Fatalf("got %v", err)
	}
}
