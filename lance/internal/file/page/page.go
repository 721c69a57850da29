// Package page reads and writes the page layouts of formats 2.1 and 2.2.
package page

import (
	"context"
	"sync"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/file/codec"
	"github.com/pennondb/pennon/lance/internal/file/fetch"
	"github.com/pennondb/pennon/lance/internal/file/levels"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// A Reader is a page whose own index is in memory. It is safe for concurrent use.
type Reader interface {
	// Fetch gets the bytes of some rows. They are counted from the start of the
	// page, ascend and do not overlap.
	Fetch(ctx context.Context, rows []fetch.Range) (Fetched, error)
}

// Fetched is rows that are yet to be decoded. Pages are fetched side by side
// and then decoded in order, into one column.
type Fetched struct {
	Bytes  int
	Decode func(dst *levels.Column) error
	// Adopt, if set, is a Decode for an empty column that copies nothing.
	Adopt func(dst *levels.Column) error
}

// Info locates a page.
type Info struct {
	File    *fetch.File
	Path    levels.Path
	Rows    int64
	Buffers []fetch.Range
}

// Open loads what every read of a page needs.
func Open(ctx context.Context, info Info, layout *filepb.PageLayout) (Reader, error) {
	switch kind := layout.GetLayout().(type) {
	case *filepb.PageLayout_MiniBlock:
		return openMiniBlock(ctx, info, kind.MiniBlock)
	case *filepb.PageLayout_FullZip:
		return openFullZip(info, kind.FullZip)
	case *filepb.PageLayout_Constant:
		return openConstant(ctx, info, kind.Constant)
	case *filepb.PageLayout_Blob:
		return openBlob(ctx, info, kind.Blob)
	}
	return nil, codec.Refuse("page layout", layout)
}

var unpackers = sync.Pool{New: func() any { return new(codec.Unpacker) }}

// levelReader decodes the levels of one page.
type levelReader struct {
	rep, def []uint8 // the level in memory for each stored one
}

func newLevelReader(path levels.Path, layers []filepb.Layer) (r levelReader, err error) {
	for level := range path.MaxRep() + 1 {
		r.rep = append(r.rep, level)
	}
	r.def, err = path.Codes(layers)
	return r, err
}

// unpackLevels decodes n levels into dst and translates them through table.
func unpackLevels(dst []uint8, u *codec.Unpacker, c *filepb.Compression, data []byte, n int, table []uint8) ([]uint8, error) {
	stored, err := u.Buffer(c, data, n)
	if err != nil {
		return nil, err
	}
	if stored.Bits != 16 {
		return nil, fault.Corruptf("levels of %d bits", stored.Bits)
	}
	return levels.Narrow(dst, stored.Data, table)
}
