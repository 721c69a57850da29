package raftlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// An entry is a format byte, length-prefixed commands, and a CRC-32C of both.
const entryFormat = 1

var (
	castagnoli      = crc32.MakeTable(crc32.Castagnoli)
	errCorruptEntry = errors.New("the entry is corrupt")
)

func encodeEntry(commands [][]byte) []byte {
	entry := []byte{entryFormat}
	for _, command := range commands {
		entry = append(binary.AppendUvarint(entry, uint64(len(command))), command...)
	}
	return binary.LittleEndian.AppendUint32(entry, crc32.Checksum(entry, castagnoli))
}

func decodeEntry(entry []byte) ([][]byte, error) {
	end := len(entry) - crc32.Size
	if end < 1 || crc32.Checksum(entry[:end], castagnoli) != binary.LittleEndian.Uint32(entry[end:]) {
		return nil, errCorruptEntry
	}
	if entry[0] != entryFormat {
		return nil, fmt.Errorf("the entry has format %d, and this build reads format %d", entry[0], entryFormat)
	}
	var commands [][]byte
	for rest := entry[1:end]; len(rest) > 0; {
		size, width := binary.Uvarint(rest)
		if width <= 0 || size > uint64(len(rest)-width) {
			return nil, errCorruptEntry
		}
		commands = append(commands, rest[width:width+int(size)])
		rest = rest[width+int(size):]
	}
	return commands, nil
}
