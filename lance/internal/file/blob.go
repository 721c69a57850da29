package file

import (
	"context"
	"fmt"
	"math/bits"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/field"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/file/fetch"
	"github.com/pennondb/pennon/lance/internal/file/levels"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// The members of the descriptor that a file stores for each blob of format 2.2.
const (
	blobKind = iota
	blobPosition
	blobSize
	blobID
	blobURI
)

// Where the bytes of such a blob are.
const (
	inlineBlob    = iota // in the file itself
	packedBlob           // in a sidecar, among others
	dedicatedBlob        // in a sidecar of its own
	externalBlob         // at a URI
)

var descriptorShape = block.Shape{Members: []block.Shape{
	blobKind: {Bits: 8}, blobPosition: {Bits: 64}, blobSize: {Bits: 64}, blobID: {Bits: 32},
	blobURI: {Variable: true, OffsetBits: 32},
}}

// descriptorFields returns a blob of format 2.2 as a file's schema has it.
func descriptorFields(blob *filepb.Field) []*filepb.Field {
	fields := []*filepb.Field{{
		Name: blob.Name, Id: blob.Id, ParentId: blob.ParentId, LogicalType: "struct", Nullable: blob.Nullable,
		Metadata: map[string][]byte{field.BlobKey: []byte("true"), field.PackedKey: []byte("true")},
	}}
	for _, m := range [][2]string{{"kind", "uint8"}, {"position", "uint64"}, {"size", "uint64"}, {"blob_id", "uint32"}, {"blob_uri", "string"}} {
		fields = append(fields, &filepb.Field{Name: m[0], LogicalType: m[1], Id: -1, ParentId: -1})
	}
	return fields
}

// blobHome is the blobs of one read that lie in one file.
type blobHome struct {
	sidecar string // empty for the data file
	slots   []int
}

// loadBlobs fetches the bytes that the descriptors in c point at.
func (r *Reader) loadBlobs(ctx context.Context, c *levels.Column) (*block.Block, error) {
	member := func(which, slot int) uint64 { return block.Uint(c.Values.Fields[which].Value(slot)) }
	homes, err := groupBlobs(c, member)
	if err != nil {
		return nil, err
	}
	blobs := make([][]byte, c.Values.N)
	err = r.file.Each(ctx, len(homes), func(ctx context.Context, i int) error {
		file, err := r.openHome(ctx, homes[i].sidecar)
		if err != nil {
			return err
		}
		places := make([]Range, len(homes[i].slots))
		for j, slot := range homes[i].slots {
			if places[j], err = file.Locate(member(blobPosition, slot), member(blobSize, slot)); err != nil {
				return err
			}
		}
		if err := file.Afford(places); err != nil {
			return err
		}
		data, err := file.Read(ctx, places)
		for j, blob := range data {
			blobs[homes[i].slots[j]] = blob
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	values := block.New(block.Shape{Variable: true})
	values.AppendValues(blobs)
	return values, nil
}

func groupBlobs(c *levels.Column, member func(which, slot int) uint64) ([]blobHome, error) {
	var homes []blobHome
	known, codes := make(map[string]int), c.ValueCodes()
	if len(codes) > 0 && len(codes) != c.Values.N {
		return nil, fault.Corruptf("the levels of a blob column do not match its values")
	}
	for slot := range c.Values.N {
		if len(codes) > 0 && codes[slot] != 0 {
			continue
		}
		var sidecar string
		switch kind := member(blobKind, slot); kind {
		case inlineBlob:
		case packedBlob, dedicatedBlob:
			sidecar = fmt.Sprintf("%032b.blob", bits.Reverse32(uint32(member(blobID, slot))))
		case externalBlob:
			return nil, fault.Unsupportedf("an external blob, kept at %q; leave the column out, or copy its bytes into the table with the Lance SDK",
				c.Values.Fields[blobURI].Value(slot))
		default:
			return nil, fault.Unsupportedf("blob kind %d; leave the column out, or rewrite it with the Lance SDK", kind)
		}
		if member(blobSize, slot) == 0 {
			continue
		}
		if _, ok := known[sidecar]; !ok {
			known[sidecar], homes = len(homes), append(homes, blobHome{sidecar: sidecar})
		}
		homes[known[sidecar]].slots = append(homes[known[sidecar]].slots, slot)
	}
	return homes, nil
}

func (r *Reader) openHome(ctx context.Context, sidecar string) (*fetch.File, error) {
	if sidecar == "" {
		return r.file, nil
	}
	sidecars, ok := r.src.(SidecarSource)
	if !ok {
		return nil, fault.Invalidf("blob file %s is out of this source's reach; open the file through its table", sidecar)
	}
	src, size, err := sidecars.Sidecar(ctx, sidecar)
	if err != nil {
		return nil, fmt.Errorf("open blob file %s: %w", sidecar, err)
	}
	return fetch.NewFile(src, size), nil
}
