package lance

import (
	"context"
	"errors"

	"github.com/pennondb/pennon/lance/store"
)

// Continues reports whether d is known to have grown out of an earlier version:
// every version since then is still there, and none overwrote or restored the dataset.
func (d *Dataset) Continues(ctx context.Context, earlier uint64) (bool, error) {
	for version := d.Version(); version > earlier; version-- {
		m := d.manifest
		if version < d.Version() {
			var err error
			if m, err = d.readManifest(ctx, version); errors.Is(err, store.ErrNotFound) {
				return false, nil
			} else if err != nil {
				return false, err
			}
		}
		made, err := d.readTransaction(ctx, m)
		if err != nil || made.GetOperation() == nil || made.GetOverwrite() != nil || made.GetRestore() != nil {
			return false, err
		}
	}
	return d.Version() >= earlier, nil
}
