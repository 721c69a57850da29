package v20

import (
	"context"
	"slices"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/file/codec"
	"github.com/pennondb/pennon/lance/internal/file/fetch"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

var schemes = map[string]codec.Scheme{"lz4": codec.LZ4, "zstd": codec.Zstd}

// byteReader reads ascending ranges of one buffer.
type byteReader func(ctx context.Context, places []fetch.Range) ([][]byte, error)

var errPastBuffer = fault.Corruptf("a page's buffer is too short for its values")

func (b builder) buffer(e *filepb.ArrayEncoding_Flat) (byteReader, error) {
	if e.GetBuffer().GetOwner() != filepb.ArrayEncoding_Buffer_PAGE {
		return nil, codec.Unsupported("a buffer shared between pages")
	}
	if int(e.GetBuffer().GetIndex()) >= len(b.Buffers) {
		return nil, fault.Corruptf("a page lacks buffer %d", e.GetBuffer().GetIndex())
	}
	whole, name := b.Buffers[e.GetBuffer().GetIndex()], e.GetCompression().GetScheme()
	if scheme, ok := schemes[name]; ok {
		return b.compressed(whole, scheme), nil
	} else if name != "" && name != "none" {
		return nil, codec.Unsupported("compression scheme " + name)
	}
	return func(ctx context.Context, places []fetch.Range) ([][]byte, error) {
		for i, place := range places {
			if place.End > whole.Len() {
				return nil, errPastBuffer
			}
			places[i] = fetch.Range{Start: whole.Start + place.Start, End: whole.Start + place.End}
		}
		return b.File.Read(ctx, places)
	}, nil
}

// compressed must decode the whole buffer for any part of it.
func (b builder) compressed(whole fetch.Range, scheme codec.Scheme) byteReader {
	return func(ctx context.Context, places []fetch.Range) ([][]byte, error) {
		data, err := b.File.One(ctx, whole)
		if err == nil {
			data, err = codec.Decompress(nil, data, scheme)
		}
		if err != nil {
			return nil, err
		}
		parts := make([][]byte, len(places))
		for i, place := range places {
			if place.End > int64(len(data)) {
				return nil, errPastBuffer
			}
			parts[i] = slices.Clone(data[place.Start:place.End])
		}
		return parts, nil
	}
}

func (b builder) flat(e *filepb.ArrayEncoding_Flat, shape block.Shape) (node, error) {
	if shape.Bits == 0 || e.GetBitsPerValue() != uint64(shape.Bits) {
		return nil, mismatch("flat", shape)
	}
	read, err := b.buffer(e)
	return func(ctx context.Context, rows []fetch.Range) (values, error) {
		if err := checkScale(rows, shape.Bits); err != nil {
			return values{}, err
		}
		bits, places := scale(rows, shape.Bits), make([]fetch.Range, len(rows))
		for i, r := range bits {
			places[i] = fetch.Range{Start: r.Start / 8, End: (r.End + 7) / 8}
		}
		parts, err := read(ctx, places)
		if err != nil {
			return values{}, err
		}
		out := block.New(shape)
		if out.N = int(fetch.Total(rows)); len(rows) == 1 && bits[0].Start%8 == 0 {
			out.Data = slices.Clip(parts[0])
			return values{Block: out}, nil
		}
		out.Data = make([]byte, 0, (out.N*shape.Bits+7)/8)
		at := 0
		for i, r := range bits {
			out.Data = block.AppendBits(out.Data, at, parts[i], int(r.Start%8), int(r.Len()))
			at += int(r.Len())
		}
		return values{Block: out}, nil
	}, err
}
