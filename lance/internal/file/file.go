// Package file reads single Lance files of formats 2.0 to 2.2, and writes 2.1
// and 2.2. Its errors match fault.ErrCorrupt, ErrUnsupported or ErrInvalid,
// unless they come from the storage or the context.
package file

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/file/fetch"
)

// Version is a file format version.
type Version uint8

// The versions, oldest first.
const (
	V2_0 Version = iota
	V2_1
	V2_2
)

func (v Version) String() string { return fmt.Sprintf("2.%d", uint8(v)) }

// Range is the half-open interval of rows [Start, End).
type Range = fetch.Range

// Source reads exactly n bytes of a file. What it returns must never change
// afterwards, because arrays are built on it without a copy. A source on a
// local disk should also have a method `Local() bool`, to get smaller requests.
type Source = fetch.Source

// SidecarSource is a Source that can also reach the blob files of its file.
type SidecarSource interface {
	Source
	// Sidecar opens a file in the directory that has this file's name, less its extension.
	Sidecar(ctx context.Context, name string) (src Source, size int64, err error)
}

const (
	magic      = "LANC"
	footerSize = 40
	entrySize  = 16 // a position and a size

	pageLayoutURL     = "/lance.encodings21.PageLayout"
	arrayEncodingURL  = "/lance.encodings.ArrayEncoding"
	columnEncodingURL = "/lance.encodings.ColumnEncoding"
)

// footer ends every file.
type footer struct {
	FirstColumn, ColumnTable, GlobalTable uint64
	Globals, Columns                      uint32
	Major, Minor                          uint16
	Magic                                 [4]byte
}

func parseFooter(tail []byte) (f footer, v Version, err error) {
	if len(tail) < 8 || string(tail[len(tail)-len(magic):]) != magic {
		return f, 0, fault.Corruptf("not a Lance file, or one that is cut short")
	}
	major, minor := binary.LittleEndian.Uint16(tail[len(tail)-8:]), binary.LittleEndian.Uint16(tail[len(tail)-6:])
	switch {
	case major == 0 && minor == 3:
		v = V2_0
	case major == 2 && minor <= uint16(V2_2):
		v = Version(minor)
	case major == 0:
		return f, 0, fault.Unsupportedf("the legacy file format 0.1; rewrite the table with the Lance SDK and data_storage_version=\"2.1\"")
	default:
		return f, 0, fault.Unsupportedf("file format %d.%d; rewrite the table with the Lance SDK and data_storage_version=\"2.2\"", major, minor)
	}
	if _, err := binary.Decode(tail[max(len(tail)-footerSize, 0):], binary.LittleEndian, &f); err != nil {
		return f, 0, fault.Corruptf("a file is shorter than its footer")
	}
	return f, v, nil
}
