package lancecatalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/pennondb/pennon/fe/internal/lancecatalog/namespace"
	"github.com/pennondb/pennon/internal/lake"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/lance"
	"github.com/pennondb/pennon/lance/store"
	"github.com/pennondb/pennon/rpc"
)

const (
	datasetSuffix      = ".lance"
	deregisteredMarker = ".lance-deregistered"
	manifestFolder     = "__manifest"
	manifestDelimiter  = "$"
	concurrentRequests = 16
)

// directory is the source of a folder in the layout of Lance's directory
// namespace: NAME.lance at the root, and whatever its __manifest table lists.
type directory struct {
	config *config
	// The rest is read on first use.
	root    store.Store
	folders []string
	listed  []entry
	managed bool
}

// entry is a row of __manifest.
type entry struct {
	id             namespace.ID
	kind, location string
}

func (d *directory) open(folder string) (store.Store, error) {
	return lake.Store(d.location(folder))
}

func (d *directory) location(folder string) *pb.LakeLocation {
	return &pb.LakeLocation{Uri: strings.TrimSuffix(d.config.warehouse, "/") + "/" + folder, S3: d.config.s3}
}

func (d *directory) load(ctx context.Context) error {
	if d.root != nil {
		return nil
	}
	root, err := d.open("")
	if err == nil {
		d.folders, err = root.Folders(ctx, "")
	}
	if err == nil && slices.Contains(d.folders, manifestFolder) {
		err = d.loadManifest(ctx)
	}
	if err == nil {
		d.root = root
	}
	return err
}

func (d *directory) loadManifest(ctx context.Context) error {
	storage, err := d.open(manifestFolder)
	if err != nil {
		return err
	}
	manifest, err := lance.Open(ctx, storage)
	if errors.Is(err, lance.ErrNotFound) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read %s: %w", manifestFolder, err)
	}
	d.listed, d.managed = nil, manifest.Metadata()["table_version_management"] == "true"
	for rows, err := range manifest.Scan(ctx, lance.ScanOptions{Columns: []string{"object_id", "object_type", "location"}}) {
		if err != nil {
			return fmt.Errorf("read %s: %w", manifestFolder, err)
		}
		for i := range int(rows.NumRows()) {
			if kind := text(rows.Column(1), i); kind == "table" || kind == "namespace" {
				d.listed = append(d.listed, entry{id: strings.Split(text(rows.Column(0), i), manifestDelimiter), kind: kind, location: text(rows.Column(2), i)})
			}
		}
	}
	return nil
}

func text(column arrow.Array, i int) string {
	if column.IsNull(i) {
		return ""
	}
	return strings.Clone(column.ValueStr(i))
}

func (d *directory) children(kind string, parent namespace.ID) (names []string) {
	for _, e := range d.listed {
		if last := len(e.id) - 1; e.kind == kind && slices.Equal(e.id[:last], parent) {
			names = append(names, e.id[last])
		}
	}
	return names
}

func (d *directory) Namespaces(ctx context.Context, parent namespace.ID) ([]string, error) {
	err := d.load(ctx)
	return d.children("namespace", parent), err
}

func (d *directory) Tables(ctx context.Context, parent namespace.ID) ([]string, error) {
	if err := d.load(ctx); err != nil || len(parent) > 0 {
		return d.children("table", parent), err
	}
	names := make([]string, len(d.folders))
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(concurrentRequests)
	for i, folder := range d.folders {
		checks.Go(func() error {
			ok, err := d.isTable(ctx, folder)
			if ok {
				names[i] = strings.TrimSuffix(folder, datasetSuffix)
			}
			return err
		})
	}
	err := checks.Wait()
	return append(slices.DeleteFunc(names, func(name string) bool { return name == "" }), d.children("table", nil)...), err
}

func (d *directory) isTable(ctx context.Context, folder string) (bool, error) {
	if !strings.HasSuffix(folder, datasetSuffix) {
		return false, nil
	}
	_, err := d.root.Stat(ctx, folder+"/"+deregisteredMarker)
	if errors.Is(err, store.ErrNotFound) {
		return true, nil
	}
	return false, err
}

func (d *directory) locate(ctx context.Context, table *Table) error {
	if err := d.load(ctx); err != nil {
		return err
	}
	folder := table.Name + datasetSuffix
	if i := slices.IndexFunc(d.listed, func(e entry) bool { return e.kind == "table" && slices.Equal(e.id, table.ID) }); i >= 0 {
		if folder = strings.TrimSuffix(d.listed[i].location, "/"); !fs.ValidPath(folder) {
			return rpc.Errorf(rpc.Unsupported, "%s puts table %s outside the warehouse", manifestFolder, table.Name)
		}
	} else if len(table.ID) > 1 || !slices.Contains(d.folders, folder) {
		return errNoTable
	} else if ok, err := d.isTable(ctx, folder); !ok {
		return cmp.Or(err, errNoTable)
	}
	if table.Location = d.location(folder); d.managed {
		table.ReadOnly = "its commits go through the namespace (table_version_management)"
	}
	return nil
}
