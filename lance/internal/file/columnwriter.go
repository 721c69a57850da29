package file

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/field"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/file/codec"
	"github.com/pennondb/pennon/lance/internal/file/levels"
	"github.com/pennondb/pennon/lance/internal/file/page"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

const (
	// Each column of each open file holds up to twice this in memory.
	pageBytes = 4 << 20
	// Vectors are read without a copy unless a read crosses pages, so theirs are larger.
	vectorPageBytes = 32 << 20

	compressionKey = "lance-encoding:compression"
)

var schemes = map[string]codec.Scheme{"lz4": codec.LZ4, "zstd": codec.Zstd}

// columnWriter gathers the rows of one leaf into pages.
type columnWriter struct {
	leaf
	out     *output
	root    int // which column of a batch it comes from
	options page.Options
	limit   int
	pending *levels.Column
	blobs   *levels.Column      // for a blob, its bytes on their way to the file
	seen    map[string]struct{} // for a dictionary with narrow indices, the values so far
	pages   []*filepb.ColumnMetadata_Page
	rows    uint64
}

func newColumnWriter(out *output, root int, l leaf, v Version) (*columnWriter, error) {
	shape, err := block.ShapeOf(l.Arrow.Type)
	if err == nil {
		err = checkLeaf(l, shape, v)
	}
	if err != nil {
		return nil, err
	}
	c := &columnWriter{leaf: l, out: out, root: root, limit: pageBytes}
	c.options = page.Options{V22: v == V2_2, Scheme: schemes[string(l.Metadata[compressionKey])]}
	if t, ok := l.Arrow.Type.(*arrow.DictionaryType); ok {
		if c.options.IndexBits, c.options.MaxItems = block.IndexRange(t); c.options.IndexBits < 32 {
			c.seen = make(map[string]struct{})
		}
	}
	switch {
	case field.IsBlobV2(l.Field):
		c.blobs, shape = levels.NewColumn(l.path, shape), descriptorShape
	case field.IsBlob(l.Field):
		c.blobs, shape = levels.NewColumn(l.path, shape), page.BlobPlaces
	case len(shape.Dims) > 0:
		c.limit = vectorPageBytes
	}
	c.pending = levels.NewColumn(l.path, shape)
	return c, nil
}

// write takes the rows of a top-level array in steps, each sized from the last,
// so that a huge batch still makes pages of about the right size.
func (c *columnWriter) write(top arrow.ArrayData, rows int) error {
	arrays := make([]arrow.ArrayData, len(c.path))
	arrays[len(c.route)] = top
	for depth, child := range c.route {
		arrays[len(c.route)-depth-1] = arrays[len(c.route)-depth].Children()[child]
	}
	const stepBytes = pageBytes / 8
	for lo, step := 0, 1; lo < rows; {
		hi := min(lo+step, rows)
		added := c.shred(arrays, lo, hi)
		lo, step = hi, max(1, min(16*step, step*stepBytes/max(added, 1)))
		if c.pending.Size() >= c.limit {
			if err := c.flush(); err != nil {
				return err
			}
		}
	}
	return c.out.err
}

// shred returns how many bytes the rows came to.
func (c *columnWriter) shred(arrays []arrow.ArrayData, lo, hi int) int {
	if c.blobs == nil {
		before := c.pending.Size()
		c.pending.Shred(arrays, lo, hi)
		return c.pending.Size() - before
	}
	defer c.blobs.Reset()
	c.blobs.Shred(arrays, lo, hi)
	c.pending.AppendLevels(c.blobs.Rep, c.blobs.Def, 0, c.blobs.Levels)
	places, codes := c.pending.Values, c.blobs.ValueCodes()
	position, size := places.Fields[0], places.Fields[1]
	if field.IsBlobV2(c.Field) {
		position, size = places.Fields[blobPosition], places.Fields[blobSize]
	}
	for i := range c.blobs.Values.N {
		places.AppendZeros(1) // an inline blob that is empty
		if blob := c.blobs.Values.Value(i); len(blob) > 0 && (len(codes) == 0 || codes[i] == 0) {
			place := c.out.put(blob)
			copy(position.Value(places.N-1), block.AppendUint(nil, uint64(place.Start), 8))
			copy(size.Value(places.N-1), block.AppendUint(nil, uint64(place.Len()), 8))
		}
	}
	return c.blobs.Size()
}

func (c *columnWriter) flush() error {
	if c.pending.Levels == 0 {
		return nil
	}
	if err := c.countDistinct(); err != nil {
		return err
	}
	encode := page.Encode
	if c.blobs != nil && !field.IsBlobV2(c.Field) {
		encode = page.EncodeBlobs
	}
	pages, err := encode(c.pending, c.options)
	if err != nil {
		return err
	}
	for _, p := range pages {
		stored := &filepb.ColumnMetadata_Page{Length: uint64(p.Rows), Priority: c.rows, Encoding: c.out.encoding(pageLayoutURL, p.Layout)}
		for _, buffer := range p.Buffers {
			place := c.out.aligned(buffer)
			stored.BufferOffsets = append(stored.BufferOffsets, uint64(place.Start))
			stored.BufferSizes = append(stored.BufferSizes, uint64(place.Len()))
		}
		c.pages, c.rows = append(c.pages, stored), c.rows+stored.Length
	}
	if c.pending.Size() >= c.limit {
		c.pending.Reset()
	} else { // flushed early to free memory, so do not keep it
		c.pending = levels.NewColumn(c.path, c.pending.Values.Shape)
	}
	return c.out.err
}

// countDistinct refuses a file whose dictionary column could not be read as one array.
func (c *columnWriter) countDistinct() error {
	if c.seen == nil {
		return nil
	}
	codes := c.pending.ValueCodes()
	for i := range c.pending.Values.N {
		value := c.pending.Values.Value(i)
		if _, ok := c.seen[string(value)]; ok || len(codes) > 0 && codes[i] != 0 {
			continue
		}
		if c.seen[string(value)] = struct{}{}; len(c.seen) > c.options.MaxItems {
			return fault.Invalidf("more than %d distinct values in one file; give the dictionary a wider index type", c.options.MaxItems)
		}
	}
	return nil
}
