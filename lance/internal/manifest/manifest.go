// Package manifest reads, writes and finds the files that each describe one
// version of a Lance dataset.
package manifest

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/RoaringBitmap/roaring/v2"
	"google.golang.org/protobuf/proto"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/tablepb"
)

const (
	magic      = "LANC"
	footerSize = 16
)

// File is the content of a manifest file.
type File struct {
	*tablepb.Manifest
	Indexes *tablepb.IndexSection // never nil
	// Transaction is still encoded, since few readers need it. It is nil if
	// the writer did not put it inline.
	Transaction []byte
}

// Decode parses a manifest file. It checks the framing, not the meaning.
func Decode(data []byte) (*File, error) {
	if len(data) < footerSize || string(data[len(data)-len(magic):]) != magic {
		return nil, fault.Corruptf("the manifest does not end in %s", magic)
	}
	body, footer := data[:len(data)-footerSize], data[len(data)-footerSize:]
	f := &File{Manifest: &tablepb.Manifest{}, Indexes: &tablepb.IndexSection{}}
	if err := decodeSection(body, binary.LittleEndian.Uint64(footer), f.Manifest); err != nil {
		return nil, err
	}
	if f.IndexSection != nil {
		if err := decodeSection(body, *f.IndexSection, f.Indexes); err != nil {
			return nil, err
		}
	}
	for _, at := range []*uint64{f.TransactionSection, f.TransactionSectionV2} {
		if at == nil {
			continue
		}
		encoded, err := section(body, *at)
		if err != nil {
			return nil, err
		}
		f.Transaction = append([]byte{}, encoded...)
	}
	return f, nil
}

func section(body []byte, at uint64) ([]byte, error) {
	if size := uint64(len(body)); at < size && size-at >= 4 {
		if n := uint64(binary.LittleEndian.Uint32(body[at:])); n <= size-at-4 {
			return body[at+4 : at+4+n], nil
		}
	}
	return nil, fault.Corruptf("the manifest's section at %d passes its end", at)
}

func decodeSection(body []byte, at uint64, into proto.Message) error {
	encoded, err := section(body, at)
	if err != nil {
		return err
	}
	if err := proto.Unmarshal(encoded, into); err != nil {
		return fault.Corruptf("the manifest's section at %d: %w", at, err)
	}
	return nil
}

// Clone returns a copy that shares nothing which may be changed.
func (f *File) Clone() *File {
	return &File{Manifest: proto.CloneOf(f.Manifest), Indexes: proto.CloneOf(f.Indexes), Transaction: f.Transaction}
}

// Encode returns the file's bytes, after setting the offsets in f.Manifest.
func (f *File) Encode() ([]byte, error) {
	var out []byte
	add := func(encoded []byte) *uint64 {
		at := uint64(len(out))
		out = append(binary.LittleEndian.AppendUint32(out, uint32(len(encoded))), encoded...)
		return &at
	}
	f.IndexSection, f.TransactionSection, f.TransactionSectionV2, f.VersionAuxData = nil, nil, nil, 0
	marshal := proto.MarshalOptions{Deterministic: true}.Marshal
	encoded, err := marshal(f.Indexes)
	if err != nil {
		return nil, fault.Invalidf("index metadata: %w", err)
	}
	if len(encoded) > 0 {
		f.IndexSection = add(encoded)
	}
	if f.Transaction != nil {
		f.TransactionSection = add(f.Transaction)
	}
	if encoded, err = marshal(f.Manifest); err != nil {
		return nil, fault.Invalidf("manifest: %w", err)
	}
	at := *add(encoded)
	if uint64(len(out)) > math.MaxUint32 {
		return nil, fault.Invalidf("the manifest would pass 4 GiB")
	}
	out = binary.LittleEndian.AppendUint64(out, at)
	return append(out, "\x00\x00\x02\x00"+magic...), nil
}

// Coverage returns the ids of the fragments that an index segment covers.
func Coverage(segment *tablepb.IndexMetadata) (*roaring.Bitmap, error) {
	if len(segment.FragmentBitmap) == 0 {
		return nil, fault.Unsupportedf("index %q does not say which fragments it covers; build it again", segment.Name)
	}
	covered := roaring.New()
	_, err := covered.ReadFrom(bytes.NewReader(segment.FragmentBitmap))
	if err == nil {
		err = covered.Validate()
	}
	if err != nil {
		return nil, fault.Corruptf("fragments of index %q: %w", segment.Name, err)
	}
	return covered, nil
}
