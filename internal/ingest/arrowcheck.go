package ingest

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/pennondb/pennon/internal/jsonwalk"
)

// arrow-go allocates by the counts in Arrow's metadata without comparing them
// to its size, and running out of memory ends the process. One flipped bit is
// enough, so the counts are checked here first. The checks panic, as reading
// past the end of a flatbuffer does, and their callers recover.

// maxMetadataBytes bounds the metadata of one Arrow message or footer.
const maxMetadataBytes = 16 << 20

// The places of fields in their tables, from Arrow's Message.fbs, Schema.fbs and File.fbs.
const (
	messageKind, messageHeader, messageBodyLength, messagePairs  = 1, 2, 3, 4
	schemaFields, schemaPairs                                    = 1, 2
	fieldChildren, fieldPairs                                    = 5, 6
	batchBuffers, batchViewCounts                                = 2, 4
	dictionaryBatch                                              = 1
	footerSchema, footerDictionaries, footerBatches, footerPairs = 1, 2, 3, 4
)

// messagePrefix is a continuation marker and the length of the metadata.
const messagePrefix = 8

type flatTable struct{ flatbuffers.Table }

func rootOf(metadata []byte) flatTable {
	return flatTable{flatbuffers.Table{Bytes: metadata, Pos: flatbuffers.GetUOffsetT(metadata)}}
}

func slotOf(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

func (t flatTable) at(position flatbuffers.UOffsetT) flatTable {
	return flatTable{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(position)}}
}

func (t flatTable) child(field int) flatTable {
	return t.at(t.Pos + flatbuffers.UOffsetT(t.Offset(slotOf(field))))
}

// vector returns the position of each item, having checked that they fit.
func (t flatTable) vector(field, itemBytes int) (items []flatbuffers.UOffsetT) {
	offset := flatbuffers.UOffsetT(t.Offset(slotOf(field)))
	if offset == 0 {
		return nil
	}
	start, count := int(t.Vector(offset)), t.VectorLen(offset)
	if count > (len(t.Bytes)-start)/itemBytes {
		panic("a list in its Arrow metadata is longer than the metadata")
	}
	for i := range count {
		items = append(items, flatbuffers.UOffsetT(start+i*itemBytes))
	}
	return items
}

// checkMessage returns the length of the message's body.
func checkMessage(metadata []byte) int64 {
	message := rootOf(metadata)
	message.vector(messagePairs, flatbuffers.SizeUOffsetT)
	switch header := message.child(messageHeader); ipc.MessageType(message.GetByteSlot(slotOf(messageKind), 0)) {
	case ipc.MessageSchema:
		checkSchema(header)
	case ipc.MessageRecordBatch:
		checkBatch(header)
	case ipc.MessageDictionaryBatch:
		checkBatch(header.child(dictionaryBatch))
	default:
		panic("an Arrow message is of an unknown kind")
	}
	return message.GetInt64Slot(slotOf(messageBodyLength), 0)
}

func checkSchema(schema flatTable) {
	// Tables may be shared, so a short text could describe an endless tree.
	budget := len(schema.Bytes)
	var checkFields func(parent flatTable, children, pairs, depth int)
	checkFields = func(parent flatTable, children, pairs, depth int) {
		if budget -= 1 + len(parent.vector(pairs, flatbuffers.SizeUOffsetT)); budget < 0 || depth > jsonwalk.MaxDepth {
			panic("its Arrow schema nests too deeply")
		}
		for _, field := range parent.vector(children, flatbuffers.SizeUOffsetT) {
			checkFields(parent.at(field), fieldChildren, fieldPairs, depth+1)
		}
	}
	checkFields(schema, schemaFields, schemaPairs, 0)
}

func checkBatch(batch flatTable) {
	const bufferBytes = 16
	buffers := len(batch.vector(batchBuffers, bufferBytes))
	for _, count := range batch.vector(batchViewCounts, flatbuffers.SizeInt64) {
		if batch.GetUint64(count) > uint64(buffers) {
			panic("an Arrow batch refers to more buffers than it has")
		}
	}
}

func readMetadata(r io.Reader, length uint32) ([]byte, error) {
	if length > maxMetadataBytes {
		return nil, fmt.Errorf("%w: its Arrow metadata claims %d bytes", ErrCorrupt, length)
	}
	metadata := make([]byte, length)
	_, err := io.ReadFull(r, metadata)
	return metadata, err
}

// checkFooter checks the footer of an Arrow file and every message that it lists.
func checkFooter(file File) error {
	readAt := func(offset int64, length uint32) ([]byte, error) {
		return readMetadata(io.NewSectionReader(file, offset, int64(length)), length)
	}
	end := file.Size() - int64(len(ipc.Magic)) - flatbuffers.SizeUint32
	tail, err := readAt(end, flatbuffers.SizeUint32)
	if err != nil {
		return err
	}
	length := binary.LittleEndian.Uint32(tail)
	metadata, err := readAt(end-int64(length), length)
	if err != nil {
		return err
	}
	footer := rootOf(metadata)
	footer.vector(footerPairs, flatbuffers.SizeUOffsetT)
	checkSchema(footer.child(footerSchema))
	const blockBytes = 24 // an offset, the length of the metadata, padding and the length of the body
	for _, block := range append(footer.vector(footerDictionaries, blockBytes), footer.vector(footerBatches, blockBytes)...) {
		if footer.GetInt64(block+16) > MaxSourceBatchBytes {
			return errLargeBatch
		}
		message, err := readAt(footer.GetInt64(block), footer.GetUint32(block+8))
		if err != nil {
			return err
		}
		checkFramed(message)
	}
	return nil
}

// checkFramed takes a message with its prefix, which before Arrow 0.15 had no marker.
func checkFramed(message []byte) {
	if strings.HasPrefix(string(message[:4]), continuation) {
		message = message[4:]
	}
	checkMessage(message[4:])
}

// checkStoredSchema checks the Arrow schema that a Parquet file may carry.
func checkStoredSchema(encoded string) error {
	message, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err == nil {
		checkFramed(message)
	}
	return err
}
