package page

import (
	"bytes"
	"context"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/file/codec"
	"github.com/pennondb/pennon/lance/internal/file/fetch"
	"github.com/pennondb/pennon/lance/internal/file/levels"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// constant is a page with at most one distinct value.
type constant struct {
	Info
	value      []byte
	hasValue   bool
	reps, defs []uint8
	starts     []int // of each row, if there are lists
	code       uint8 // of every row, if there are no definition levels
}

func openConstant(ctx context.Context, info Info, layout *filepb.ConstantLayout) (Reader, error) {
	reader, err := newLevelReader(info.Path, layout.GetLayers())
	if err != nil {
		return nil, err
	}
	buffers, err := info.File.Read(ctx, info.Buffers)
	if err != nil {
		return nil, err
	}
	p := &constant{Info: info, value: layout.InlineValue, hasValue: layout.InlineValue != nil}
	if len(buffers)%2 == 1 && !p.hasValue {
		if p.value, err = parseScalar(buffers[0]); err != nil {
			return nil, err
		}
		p.hasValue, buffers = true, buffers[1:]
	}
	if len(buffers) == 2 {
		if p.reps, err = pageLevels(layout.RepCompression, buffers[0], layout.NumRepValues, reader.rep); err != nil {
			return nil, err
		}
		if p.defs, err = pageLevels(layout.DefCompression, buffers[1], layout.NumDefValues, reader.def); err != nil {
			return nil, err
		}
	} else if len(buffers) > 0 {
		return nil, fault.Corruptf("a constant page with %d buffers", len(info.Buffers))
	}
	if !p.hasValue && len(p.defs) == 0 && len(reader.def) > 1 {
		p.code = reader.def[1]
	}
	rows, count := info.Rows, info.Rows
	if info.Path.MaxRep() > 0 {
		p.starts = info.Path.RowStarts(p.reps)
		rows, count = int64(len(p.starts)-1), int64(len(p.reps))
	}
	if rows != info.Rows || len(p.defs) > 0 && int64(len(p.defs)) != count || p.starts == nil && len(p.reps) > 0 {
		return nil, fault.Corruptf("the levels of a constant page do not match its %d rows", info.Rows)
	}
	return p, nil
}

func pageLevels(c *filepb.Compression, data []byte, n uint64, table []uint8) ([]uint8, error) {
	if c == nil {
		return levels.Narrow(nil, data, table)
	}
	return unpackLevels(nil, new(codec.Unpacker), c, data, int(n), table)
}

// parseScalar reads the buffers of a one-value Arrow array, led by their count
// and sizes. The last one holds the value.
func parseScalar(data []byte) ([]byte, error) {
	if len(data) >= 8 {
		count := int(block.Uint(data[:4]))
		if (count == 1 || count == 2) && len(data) >= 4+4*count {
			header, size := 4+4*count, int(block.Uint(data[4*count:][:4]))
			if offsets := (count - 1) * int(block.Uint(data[4:8])); header+offsets+size == len(data) {
				return bytes.Clone(data[header+offsets:]), nil
			}
		}
	}
	return nil, fault.Corruptf("the value of a constant page is malformed")
}

func (p *constant) Fetch(_ context.Context, rows []fetch.Range) (Fetched, error) {
	return Fetched{Decode: func(dst *levels.Column) error {
		for _, r := range rows {
			lo, hi := int(r.Start), int(r.End)
			if p.starts != nil {
				lo, hi = p.starts[lo], p.starts[hi]
			}
			if err := p.decode(dst, lo, hi); err != nil {
				return err
			}
		}
		return nil
	}}, nil
}

func (p *constant) decode(dst *levels.Column, lo, hi int) error {
	values := dst.Values
	if dst.Levels+hi-lo > block.MaxExpansion {
		return block.ErrTooLarge
	}
	n := p.Path.CountValues(p.defs, lo, hi)
	if err := values.Afford(int64(n), len(p.value)); err != nil {
		return err
	}
	valueless := values.Bits == 0 && !values.Variable && len(values.Fields) == 0
	switch {
	case p.code != 0 && p.starts == nil:
		dst.AppendRun(p.code, hi-lo)
	case !p.hasValue && !valueless && (len(p.defs) == 0 || bytes.IndexByte(p.defs[lo:hi], 0) >= 0):
		return fault.Corruptf("a constant page has rows that are not null, and no value")
	default:
		dst.AppendLevels(p.reps, p.defs, lo, hi)
	}
	if !p.hasValue || valueless {
		values.AppendZeros(n)
		return nil
	}
	if len(values.Fields) > 0 || !values.Variable && len(p.value) != (values.Bits+7)/8 {
		return fault.Corruptf("a constant of %d bytes for values of %d bits", len(p.value), values.Bits)
	}
	values.AppendRepeated(p.value, n)
	return nil
}
