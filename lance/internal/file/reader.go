package file

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"google.golang.org/protobuf/proto"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/field"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/file/fetch"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// tailBytes is a guess at the metadata of a file, to get it in one request.
const tailBytes = 64 << 10

// maxRows is far past any real file, and keeps sums and products of rows from overflowing.
const maxRows = 1 << 38

// Reader reads one file. It keeps the index of each page that it has touched,
// and is safe for concurrent use.
type Reader struct {
	src        Source
	file       *fetch.File
	version    Version
	descriptor filepb.FileDescriptor
	globals    []Range
	roots      map[int32]*field.Node
	columns    map[*field.Node]*column
}

// Open reads the metadata of a file of the given size.
func Open(ctx context.Context, src Source, size int64) (*Reader, error) {
	r := &Reader{src: src, file: fetch.NewFile(src, max(size, 0))}
	end := tail{file: r.file, start: max(size-tailBytes, 0)}
	var err error
	if end.data, err = r.file.One(ctx, Range{Start: end.start, End: max(size, 0)}); err != nil {
		return nil, err
	}
	var f footer
	if f, r.version, err = parseFooter(end.data); err != nil {
		return nil, err
	}
	if r.globals, err = end.table(ctx, f.GlobalTable, f.Globals); err != nil {
		return nil, err
	}
	places, err := end.table(ctx, f.ColumnTable, f.Columns)
	if err != nil {
		return nil, err
	}
	if len(r.globals) == 0 || fetch.Total(places) > size {
		return nil, fault.Corruptf("a file lacks its schema or its columns overlap")
	}
	parts, err := end.read(ctx, append(places, r.globals[0]))
	if err != nil {
		return nil, err
	}
	if err := proto.Unmarshal(parts[len(places)], &r.descriptor); err != nil {
		return nil, fault.Corruptf("the schema of a file: %w", err)
	}
	if r.descriptor.Length > maxRows {
		return nil, fault.Corruptf("a file of %d rows", r.descriptor.Length)
	}
	if err := r.mapColumns(parts[:len(places)]); err != nil {
		return nil, err
	}
	return r, nil
}

// tail serves reads from the end of a file, which is already in memory.
type tail struct {
	file  *fetch.File
	start int64
	data  []byte
}

func (t tail) read(ctx context.Context, places []Range) ([][]byte, error) {
	missing := slices.Clone(places)
	for i, place := range places {
		if place.Start >= t.start {
			missing[i] = Range{}
		}
	}
	parts, err := t.file.Read(ctx, missing)
	for i, place := range places {
		if err == nil && place.Start >= t.start {
			parts[i] = t.data[place.Start-t.start : place.End-t.start]
		}
	}
	return parts, err
}

// table reads n positions and sizes.
func (t tail) table(ctx context.Context, position uint64, n uint32) ([]Range, error) {
	place, err := t.file.Locate(position, uint64(n)*entrySize)
	if err != nil {
		return nil, err
	}
	parts, err := t.read(ctx, []Range{place})
	if err != nil {
		return nil, err
	}
	places := make([]Range, n)
	for i := range places {
		entry := parts[0][i*entrySize:]
		if places[i], err = t.file.Locate(block.Uint(entry[:8]), block.Uint(entry[8:entrySize])); err != nil {
			return nil, err
		}
	}
	return places, nil
}

// mapColumns gives each field its column: in format 2.0 every field has one, and later only the leaves.
func (r *Reader) mapColumns(metadata [][]byte) error {
	roots, err := field.Tree(r.Fields())
	if err != nil {
		return err
	}
	var owners []*field.Node
	var visit func(n *field.Node)
	visit = func(n *field.Node) {
		if isLeaf(n) || r.version == V2_0 {
			owners = append(owners, n)
		}
		for i := 0; i < len(n.Children) && !isLeaf(n); i++ {
			visit(n.Children[i])
		}
	}
	r.roots, r.columns = make(map[int32]*field.Node), make(map[*field.Node]*column)
	for _, root := range roots {
		r.roots[root.Id] = root
		visit(root)
	}
	if len(owners) != len(metadata) {
		return fault.Corruptf("a file has %d columns where its schema needs %d", len(metadata), len(owners))
	}
	for i, owner := range owners {
		r.columns[owner] = newColumn(r.file, slices.Clone(metadata[i]))
	}
	return nil
}

// Version returns the format of the file.
func (r *Reader) Version() Version { return r.version }

// Rows returns the number of rows.
func (r *Reader) Rows() int64 { return int64(r.descriptor.Length) }

// Fields returns the file's own schema, which the caller must not change.
func (r *Reader) Fields() []*filepb.Field { return r.descriptor.GetSchema().GetFields() }

// Metadata returns the metadata of the schema, which the caller must not change.
func (r *Reader) Metadata() map[string][]byte { return r.descriptor.GetSchema().GetMetadata() }

// GlobalBuffer reads a buffer that belongs to no column. Buffer 0 is the schema.
func (r *Reader) GlobalBuffer(ctx context.Context, i uint32) ([]byte, error) {
	if int(i) >= len(r.globals) {
		return nil, fault.Corruptf("global buffer %d is wanted of a file that has %d", i, len(r.globals))
	}
	return r.file.One(ctx, r.globals[i])
}

// Read returns some rows of a top-level field as one array. The ranges must
// ascend and not overlap. A blob of either kind comes back as its bytes.
func (r *Reader) Read(ctx context.Context, fieldID int32, ranges []Range) (arrow.Array, error) {
	root := r.roots[fieldID]
	if root == nil {
		return nil, fault.Invalidf("the file has no top-level field %d", fieldID)
	}
	rows, previous := make([]Range, 0, len(ranges)), int64(0)
	for _, next := range ranges {
		if next.Start < previous || next.End < next.Start || next.End > r.Rows() {
			return nil, fault.Invalidf("rows %d to %d are out of order or past the file's %d", next.Start, next.End, r.Rows())
		}
		if previous = next.End; next.Len() > 0 {
			rows = fetch.Extend(rows, next)
		}
	}
	read := r.readNested
	if r.version == V2_0 {
		read = r.readV20
	}
	data, err := read(ctx, root, rows)
	if err != nil {
		return nil, inField(root, err)
	}
	return array.MakeFromData(data), nil
}
