package deletion

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/RoaringBitmap/roaring/v2"
	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Arrow's own reader sizes its allocations by lengths in the file, and running
// out of memory cannot be recovered from. A deletion file is one column of
// 32-bit integers, so this walks the few tables that lead to it instead.

const arrowMagic = "ARROW1"

// Field positions in the tables of Arrow's File.fbs, Schema.fbs and Message.fbs.
const (
	footerSchema, footerBatches                 = 1, 3
	schemaFields                                = 1
	fieldTypeKind, fieldType                    = 2, 3
	intBitWidth                                 = 0
	messageHeader                               = 2
	batchLength, batchNodes                     = 0, 1
	batchBuffers, batchCompression              = 2, 3
	compressionCodec                            = 0
	typeInt, codecZstd, blockSize, bufferRefLen = 2, 1, 24, 16
)

type table struct{ *flatbuffers.Table }

func root(data []byte) table {
	return table{&flatbuffers.Table{Bytes: data[:len(data):len(data)], Pos: flatbuffers.GetUOffsetT(data)}}
}

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

func (t table) has(field int) bool { return t.Offset(slot(field)) != 0 }

func (t table) follow(at flatbuffers.UOffsetT) table {
	return table{&flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(at)}}
}

func (t table) child(field int) table {
	return t.follow(t.Pos + flatbuffers.UOffsetT(t.Offset(slot(field))))
}

func (t table) vector(field int) (start flatbuffers.UOffsetT, n int) {
	at := flatbuffers.UOffsetT(t.Offset(slot(field)))
	if at == 0 {
		return 0, 0
	}
	return t.Vector(at), t.VectorLen(at)
}

func decodeArrow(data []byte, rows uint64) (deleted *roaring.Bitmap, err error) {
	defer func() { // flatbuffers reports a bad offset by an index out of range
		if r := recover(); r != nil {
			deleted, err = nil, fmt.Errorf("malformed Arrow file: %v", r)
		}
	}()
	if !bytes.HasPrefix(data, []byte(arrowMagic)) || !bytes.HasSuffix(data, []byte(arrowMagic)) {
		return nil, errors.New("not an Arrow file")
	}
	data = data[:len(data):len(data)]
	end := len(data) - len(arrowMagic) - 4
	footer := root(data[end-int(binary.LittleEndian.Uint32(data[end:])) : end])
	schema := footer.child(footerSchema)
	first, columns := schema.vector(schemaFields)
	column := schema.follow(first)
	if columns != 1 || column.GetByteSlot(slot(fieldTypeKind), 0) != typeInt || column.child(fieldType).GetInt32Slot(slot(intBitWidth), 0) != 32 {
		return nil, errors.New("not one column of 32-bit integers")
	}
	deleted = roaring.New()
	block, batches := footer.vector(footerBatches)
	for range batches {
		start, headerSize := footer.GetInt64(block), int64(footer.GetInt32(block+8))
		n, err := addBatch(deleted, data[start:start+headerSize], data[start+headerSize:], rows)
		if err != nil {
			return nil, err
		}
		block, rows = block+blockSize, rows-n
	}
	return deleted, nil
}

func addBatch(deleted *roaring.Bitmap, header, body []byte, limit uint64) (rows uint64, err error) {
	header = bytes.TrimPrefix(header, []byte("\xff\xff\xff\xff"))
	batch := root(header[4:]).child(messageHeader)
	rows = batch.GetUint64Slot(slot(batchLength), 0)
	node, nodes := batch.vector(batchNodes)
	buffer, buffers := batch.vector(batchBuffers)
	if rows > limit || nodes != 1 || buffers != 2 || batch.GetInt64(node+8) != 0 {
		return 0, errors.New("a batch has nulls, or more rows than the fragment")
	}
	if rows == 0 {
		return 0, nil
	}
	start, size := batch.GetInt64(buffer+bufferRefLen), batch.GetInt64(buffer+bufferRefLen+8)
	values := body[start : start+size]
	var source io.Reader = bytes.NewReader(values)
	if batch.has(batchCompression) {
		source = bytes.NewReader(values[8:])
		switch {
		case int64(binary.LittleEndian.Uint64(values)) == -1: // stored raw after all
		case batch.child(batchCompression).GetByteSlot(slot(compressionCodec), 0) == codecZstd:
			decoder, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(16<<20))
			if err != nil {
				return 0, err
			}
			defer decoder.Close()
			source = decoder
		default:
			source = lz4.NewReader(source)
		}
	}
	return rows, addOffsets(deleted, source, rows)
}

func addOffsets(deleted *roaring.Bitmap, source io.Reader, n uint64) error {
	chunk := make([]uint32, min(n, 4096))
	for n > 0 {
		chunk = chunk[:min(n, uint64(len(chunk)))]
		if err := binary.Read(source, binary.LittleEndian, chunk); err != nil {
			return err
		}
		deleted.AddMany(chunk)
		n -= uint64(len(chunk))
	}
	return nil
}
