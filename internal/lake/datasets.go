package lake

import (
	"context"
	"fmt"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/lance/store"
)

const cachedTables = 64

// Datasets opens the datasets of log tables. It keeps the newest handle of each,
// and with it the files and index data that the handle has loaded.
type Datasets struct {
	newest *lru.Cache[int64, *lance.Dataset]
}

// NewDatasets returns an empty cache.
func NewDatasets() *Datasets {
	newest, _ := lru.New[int64, *lance.Dataset](cachedTables) // fails only for a size below 1
	return &Datasets{newest: newest}
}

// Store opens the storage at a location.
func Store(location *pb.LakeLocation) (store.Store, error) {
	s3 := location.GetS3()
	return store.Open(location.Uri, store.S3Config{
		Endpoint: s3.GetEndpoint(), Region: s3.GetRegion(), AccessKey: s3.GetAccessKey(), SecretKey: s3.GetSecretKey(),
		PathStyle: s3.GetEndpoint() != "",
	})
}

// IsLocal reports whether a URI names a path on the node's own file system.
func IsLocal(uri string) bool { return !strings.HasPrefix(uri, "s3://") }

// Latest reads the newest version from storage.
func (d *Datasets) Latest(ctx context.Context, location *pb.LakeLocation) (*lance.Dataset, error) {
	dataset, err := d.open(location,
		func(known *lance.Dataset) (*lance.Dataset, error) { return known.Latest(ctx) },
		func(storage store.Store) (*lance.Dataset, error) { return lance.Open(ctx, storage) })
	if err == nil {
		d.newest.Add(location.Table, dataset)
	}
	return dataset, err
}

// At returns one version, without any request if it is the one cached.
func (d *Datasets) At(ctx context.Context, location *pb.LakeLocation, version uint64) (*lance.Dataset, error) {
	known, ok := d.newest.Get(location.Table)
	if ok && known.Version() == version {
		return known, nil
	}
	dataset, err := d.open(location,
		func(known *lance.Dataset) (*lance.Dataset, error) { return known.At(ctx, version) },
		func(storage store.Store) (*lance.Dataset, error) { return lance.OpenVersion(ctx, storage, version) })
	if err == nil && (!ok || known.Version() < version) {
		d.newest.Add(location.Table, dataset)
	}
	return dataset, err
}

// Forget drops what is cached of a table.
func (d *Datasets) Forget(table int64) { d.newest.Remove(table) }

func (d *Datasets) open(location *pb.LakeLocation, fromKnown func(*lance.Dataset) (*lance.Dataset, error), fromStore func(store.Store) (*lance.Dataset, error)) (dataset *lance.Dataset, err error) {
	if known, ok := d.newest.Get(location.Table); ok {
		dataset, err = fromKnown(known)
	} else if storage, openErr := Store(location); openErr != nil {
		err = openErr
	} else {
		dataset, err = fromStore(storage)
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", location.Uri, err)
	}
	return dataset, nil
}
