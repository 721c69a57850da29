package localcluster

import (
	"fmt"
	"hash/crc32"
	"path/filepath"
)

const (
	layoutVersion = 1
	defaultNodes  = 3
	// maxNodes of each kind fit between the default ports, which are ten apart.
	maxNodes = 10
)

// A layout is what stays the same when a cluster resumes.
type layout struct {
	Frontends int `json:"frontends"`
	Backends  int `json:"backends"`
	// FirstPort starts the cluster's block of ports. Zero means the defaults.
	FirstPort int `json:"first_port"`
}

type storedLayout struct {
	Version int `json:"version"`
	layout
	Checksum uint32 `json:"crc32"`
}

func (l layout) checksum() uint32 {
	return crc32.ChecksumIEEE(fmt.Appendf(nil, "%d %d %d", l.Frontends, l.Backends, l.FirstPort))
}

func (l layout) save(dir string) error {
	return writeJSON(filepath.Join(dir, layoutFile), storedLayout{layoutVersion, l, l.checksum()})
}

func loadLayout(dir string) (layout, error) {
	path := filepath.Join(dir, layoutFile)
	var stored storedLayout
	switch err := readJSON(path, &stored); {
	case err != nil:
		return layout{}, err
	case stored.Version != layoutVersion:
		return layout{}, fmt.Errorf("%s has format version %d, and this build reads only version %d", path, stored.Version, layoutVersion)
	case stored.Checksum != stored.checksum():
		return layout{}, fmt.Errorf("%s is damaged: its checksum does not match", path)
	}
	return stored.layout, nil
}

func checkCounts(options Options) error {
	if min(options.Frontends, options.Backends) < 0 || max(options.Frontends, options.Backends) > maxNodes {
		return fmt.Errorf("a local cluster has from 1 to %d frontends, and from 1 to %[1]d backends", maxNodes)
	}
	return nil
}

// resize refuses whatever would leave out a node that holds data or a vote.
func (l layout) resize(options Options) (layout, error) {
	if options.Frontends != 0 && options.Frontends != l.Frontends {
		return layout{}, fmt.Errorf("has %d frontends, and cannot resume with %d", l.Frontends, options.Frontends)
	}
	if options.Backends != 0 && options.Backends < l.Backends {
		return layout{}, fmt.Errorf("has %d backends, and cannot resume with %d", l.Backends, options.Backends)
	}
	l.Backends = max(l.Backends, options.Backends)
	return l, nil
}
