package manifest

import (
	"context"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"

	"github.com/pennondb/pennon/lance/store"
)

const (
	// Dir holds a dataset's manifests.
	Dir = "_versions"
	// Hint is where the SDK notes the last version that it wrote.
	Hint = Dir + "/latest_version_hint.json"

	suffix       = ".manifest"
	invertedSize = 20
)

// Naming is how a dataset names its manifests. It never mixes two.
type Naming uint8

const (
	// Inverted names count down, so that a listing starts with the latest.
	Inverted Naming = iota
	// Plain names are the version in decimal.
	Plain
)

// Name locates a manifest.
type Name struct {
	Version uint64
	Naming  Naming
}

// Path returns the manifest's path in the dataset.
func (n Name) Path() string {
	if n.Naming == Plain {
		return fmt.Sprintf("%s/%d%s", Dir, n.Version, suffix)
	}
	return fmt.Sprintf("%s/%020d%s", Dir, math.MaxUint64-n.Version, suffix)
}

// ParseName reverses Path. It rejects hints, temporary files and detached versions.
func ParseName(path string) (Name, bool) {
	digits := strings.TrimSuffix(strings.TrimPrefix(path, Dir+"/"), suffix)
	number, err := strconv.ParseUint(digits, 10, 64)
	name := Name{Version: number, Naming: Plain}
	if len(digits) == invertedSize {
		name = Name{Version: math.MaxUint64 - number, Naming: Inverted}
	}
	return name, err == nil && name.Version > 0 && name.Version <= math.MaxInt64 && name.Path() == path
}

// IsDetached reports whether path is a manifest outside the dataset's history.
func IsDetached(path string) bool {
	return strings.HasPrefix(path, Dir+"/d") && strings.HasSuffix(path, suffix)
}

// List yields the names of a dataset's manifests, in the order of their paths.
func List(ctx context.Context, st store.Store) iter.Seq2[Name, error] {
	return func(yield func(Name, error) bool) {
		for object, err := range st.List(ctx, Dir) {
			if name, ok := ParseName(object.Path); (ok || err != nil) && !yield(name, err) {
				return
			}
		}
	}
}

// Latest returns the name of the newest manifest, with version 0 if there is none.
func Latest(ctx context.Context, st store.Store) (latest Name, err error) {
	for name, err := range List(ctx, st) {
		if err != nil {
			return Name{}, err
		}
		if name.Naming == Inverted && latest.Version == 0 {
			return name, nil
		}
		if name.Version > latest.Version {
			latest = name
		}
	}
	return latest, nil
}
