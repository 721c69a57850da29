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

// Datasets opens the datasets of log tables and of catalogs. It keeps the newest
// handle of each, and with it the files and index data that the handle has loaded.
type Datasets struct {
	newest *lru.Cache[datasetKey, *lance.Dataset]
	// Wrap, if set, stands between each dataset and its storage.
	Wrap func(*pb.LakeLocation, store.Store) store.Store
}

// datasetKey is a log table's id. Any other dataset goes by its place and keys,
// so that nobody reads through a handle that was opened with better ones.
type datasetKey struct {
	table int64
	uri   string
	s3    store.S3Config
}

func keyOf(location *pb.LakeLocation) datasetKey {
	if location.Table != 0 {
		return datasetKey{table: location.Table}
	}
	return datasetKey{uri: location.Uri, s3: s3Config(location.S3)}
}

// NewDatasets returns an empty cache.
func NewDatasets() *Datasets {
	newest, _ := lru.New[datasetKey, *lance.Dataset](cachedTables) // fails only for a size below 1
	return &Datasets{newest: newest}
}

// Store opens the storage at a location.
func Store(location *pb.LakeLocation) (store.Store, error) {
	return store.Open(location.Uri, s3Config(location.S3))
}

func s3Config(s3 *pb.S3Access) store.S3Config {
	return store.S3Config{
		Endpoint: s3.GetEndpoint(), Region: s3.GetRegion(), AccessKey: s3.GetAccessKey(), SecretKey: s3.GetSecretKey(),
		SessionToken: s3.GetSessionToken(), PathStyle: s3.GetEndpoint() != "" && !s3.GetVirtualHosted(),
	}
}

// IsLocal reports whether a URI names a path on the node's own file system.
func IsLocal(uri string) bool { return !strings.HasPrefix(uri, "s3://") }

// Latest reads the newest version from storage.
func (d *Datasets) Latest(ctx context.Context, location *pb.LakeLocation) (*lance.Dataset, error) {
	dataset, err := d.open(location,
		func(known *lance.Dataset) (*lance.Dataset, error) { return known.Latest(ctx) },
		func(storage store.Store) (*lance.Dataset, error) { return lance.Open(ctx, storage) })
	if err == nil {
		d.newest.Add(keyOf(location), dataset)
	}
	return dataset, err
}

// At returns one version, without any request if it is the cached one of a log table.
// Another dataset may have been made anew, with the same version numbers.
func (d *Datasets) At(ctx context.Context, location *pb.LakeLocation, version uint64) (*lance.Dataset, error) {
	known, ok := d.newest.Get(keyOf(location))
	if ok && known.Version() == version && location.Table != 0 {
		return known, nil
	}
	dataset, err := d.open(location,
		func(known *lance.Dataset) (*lance.Dataset, error) { return known.At(ctx, version) },
		func(storage store.Store) (*lance.Dataset, error) { return lance.OpenVersion(ctx, storage, version) })
	if err == nil && (!ok || known.Version() < version) {
		d.newest.Add(keyOf(location), dataset)
	}
	return dataset, err
}

// Known is At for a version whose commit time is known, which tells it from a
// namesake, so that the cached one costs no request for any kind of dataset.
func (d *Datasets) Known(ctx context.Context, location *pb.LakeLocation, version uint64, unixNanos int64) (*lance.Dataset, error) {
	is := func(dataset *lance.Dataset) bool {
		return dataset.Version() == version && dataset.Time().UnixNano() == unixNanos
	}
	if known, ok := d.newest.Get(keyOf(location)); ok && is(known) {
		return known, nil
	} else if ok && known.Version() == version {
		d.newest.Remove(keyOf(location))
	}
	dataset, err := d.At(ctx, location, version)
	if err == nil && !is(dataset) {
		return nil, fmt.Errorf("%s was made anew, so its version %d is %w", location.Uri, version, lance.ErrNotFound)
	}
	return dataset, err
}

// Forget drops what is cached of a table.
func (d *Datasets) Forget(table int64) { d.newest.Remove(datasetKey{table: table}) }

func (d *Datasets) open(location *pb.LakeLocation, fromKnown func(*lance.Dataset) (*lance.Dataset, error), fromStore func(store.Store) (*lance.Dataset, error)) (dataset *lance.Dataset, err error) {
	if known, ok := d.newest.Get(keyOf(location)); ok {
		dataset, err = fromKnown(known)
	} else if storage, openErr := Store(location); openErr != nil {
		err = openErr
	} else if d.Wrap != nil {
		dataset, err = fromStore(d.Wrap(location, storage))
	} else {
		dataset, err = fromStore(storage)
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", location.Uri, err)
	}
	return dataset, nil
}
