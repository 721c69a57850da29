package page

import (
	"context"
	"slices"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/file/codec"
	"github.com/pennondb/pennon/lance/internal/file/fetch"
	"github.com/pennondb/pennon/lance/internal/file/levels"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// blobDefShift places the definition level of a null blob in its position.
const blobDefShift = 16

// BlobPlaces is the shape of the position and size of legacy blobs.
var BlobPlaces = block.Shape{Members: []block.Shape{{Bits: 64}, {Bits: 64}}}

// blob is a page of positions and sizes.
type blob struct {
	levelReader
	file   *fetch.File
	places Reader
	shift  int // of the definition level, in the position of a null
}

// BlobsV20 reads the blobs of format 2.0 that a page of BlobPlaces points at.
func BlobsV20(file *fetch.File, places Reader) Reader {
	return &blob{levelReader: levelReader{def: []uint8{0, 1}}, file: file, places: places}
}

func openBlob(ctx context.Context, info Info, layout *filepb.BlobLayout) (_ Reader, err error) {
	if info.Path.MaxRep() > 0 {
		return nil, codec.Unsupported("legacy blobs inside a list")
	}
	p := &blob{file: info.File, shift: blobDefShift}
	if p.levelReader, err = newLevelReader(info.Path, layout.GetLayers()); err != nil {
		return nil, err
	}
	if layout.Descriptions.GetBlob() != nil {
		return nil, fault.Corruptf("a blob page inside a blob page")
	}
	info.Path = levels.Path{{}}
	p.places, err = Open(ctx, info, layout.Descriptions)
	return p, err
}

func (p *blob) Fetch(ctx context.Context, rows []fetch.Range) (Fetched, error) {
	fetched, err := p.places.Fetch(ctx, rows)
	if err != nil {
		return Fetched{}, err
	}
	column := levels.NewColumn(levels.Path{{}}, BlobPlaces)
	if err := fetched.Decode(column); err != nil {
		return Fetched{}, err
	}
	defs, places := make([]uint8, column.Values.N), make([]fetch.Range, column.Values.N)
	for i := range places {
		position, size := block.Uint(column.Values.Fields[0].Value(i)), block.Uint(column.Values.Fields[1].Value(i))
		if size > 0 {
			if places[i], err = p.file.Locate(position, size); err != nil {
				return Fetched{}, err
			}
		} else if level := position >> p.shift; level < uint64(len(p.def)) {
			defs[i] = p.def[level]
		} else {
			return Fetched{}, fault.Corruptf("a blob has level %d", level)
		}
	}
	if err := p.file.Afford(places); err != nil {
		return Fetched{}, err
	}
	data, err := p.file.Read(ctx, places)
	return Fetched{Decode: func(dst *levels.Column) error {
		if err := dst.Values.Check(block.Shape{Variable: true}); err != nil {
			return err
		}
		dst.AppendLevels(nil, defs, 0, len(defs))
		dst.Values.AppendValues(data)
		return nil
	}}, err
}

// EncodeBlobs makes a page of legacy blobs that are already in the file. The
// values of c are their positions and sizes.
func EncodeBlobs(c *levels.Column, options Options) ([]Encoded, error) {
	layers, def, _ := c.Path.Describe(c.Def)
	positions := c.Values.Fields[0].Data
	for i, level := range def {
		if level > 0 {
			copy(positions[8*i:], block.AppendUint(nil, uint64(level)<<blobDefShift, 8))
		}
	}
	pages, err := Encode(&levels.Column{Path: levels.Path{{}}, Levels: c.Levels, Values: c.Values}, options)
	for i, p := range pages {
		pages[i].Layout = &filepb.PageLayout{Layout: &filepb.PageLayout_Blob{
			Blob: &filepb.BlobLayout{Descriptions: p.Layout, Layers: slices.Clone(layers)},
		}}
	}
	return pages, err
}
