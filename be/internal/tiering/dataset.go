package tiering

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pennondb/pennon/internal/lake"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/schema"
	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/lance/store"
)

func (s *Service) openOrCreate(ctx context.Context, request *pb.TierRequest, owner lake.Owner, columns schema.Schema) (*lance.Dataset, error) {
	storage, err := lake.Store(request.Location)
	if err != nil {
		return nil, err
	}
	dataset, err := s.Datasets.Latest(ctx, request.Location)
	if err == nil {
		// Table ids only rise, so an older table of this name has been dropped.
		// A late round of that table can have made its dataset again.
		if !ownedUpTo(dataset, owner.Cluster, owner.Table-1) {
			return dataset, nil
		}
		err = lance.Remove(ctx, storage)
	}
	if err != nil && !errors.Is(err, lance.ErrNotFound) {
		return nil, err
	}
	s.Datasets.Forget(owner.Table)
	empty := lake.Progress{Owner: owner, Offsets: make([]int64, len(request.Cuts))}
	dataset, err = lance.Create(ctx, storage, columns.Arrow(), lance.CreateOptions{Metadata: empty.Metadata()})
	if errors.Is(err, lance.ErrExists) {
		return s.Datasets.Latest(ctx, request.Location)
	}
	return dataset, err
}

// ownedUpTo reports whether this cluster made the dataset, for a table no newer than the given one.
func ownedUpTo(dataset *lance.Dataset, cluster string, table int64) bool {
	progress, err := lake.ReadProgress(dataset)
	return err == nil && progress.Cluster == cluster && progress.Table <= table
}

// RemoveLake deletes a dropped table's dataset, unless another owner's is in its place.
func (s *Service) RemoveLake(ctx context.Context, request *pb.RemoveLakeRequest) (*pb.RemoveLakeResponse, error) {
	if err := s.Fence.Admit(request.Caller); err != nil {
		return nil, err
	}
	s.Datasets.Forget(request.Location.Table)
	storage, err := lake.Store(request.Location)
	if err != nil {
		return nil, err
	}
	return &pb.RemoveLakeResponse{}, removeOwned(ctx, storage, request.Caller.Cluster, request.Location.Table)
}

func removeOwned(ctx context.Context, storage store.Store, cluster string, table int64) error {
	dataset, err := lance.Open(ctx, storage)
	switch {
	case errors.Is(err, lance.ErrNotFound):
		return nil
	case err != nil:
		return err
	case !ownedUpTo(dataset, cluster, table):
		return nil
	}
	return lance.Remove(ctx, storage)
}

// addNewColumns gives the dataset the columns that the table has gained, ahead of the system columns.
func addNewColumns(ctx context.Context, dataset *lance.Dataset, columns schema.Schema) (*lance.Dataset, error) {
	var missing []arrow.Field
	for _, field := range columns.Arrow().Fields() {
		if !dataset.Schema().HasField(field.Name) {
			missing = append(missing, field)
		}
	}
	if len(missing) == 0 {
		return dataset, nil
	}
	system := dataset.Schema().FieldIndices(lake.BucketColumn)
	if len(system) == 0 {
		return nil, errors.New("the dataset has lost its system columns")
	}
	return dataset.AddColumns(ctx, lance.NewColumns{Fields: missing, Before: lake.BucketColumn})
}
