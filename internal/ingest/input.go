package ingest

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	texttransform "golang.org/x/text/transform"
)

// Compression is how a whole input is compressed.
type Compression string

// The compressions. Detect knows gzip and Zstandard by their first bytes.
const (
	Detect Compression = ""
	Plain  Compression = "plain"
	Gzip   Compression = "gzip"
	Zstd   Compression = "zstd"
	Bzip2  Compression = "bzip2"
)

const maxZstdWindow = 128 << 20

// File is an input that can be read at any offset, such as an
// *io.SectionReader. Parquet and Arrow are read from it without a copy.
type File interface {
	io.Reader
	io.ReaderAt
	Size() int64
}

type plainFile struct{ File }

func (plainFile) Close() error { return nil }

// Decompress returns the content of r. Closing it does not close r.
func Decompress(r io.Reader, compression Compression) (io.ReadCloser, error) {
	file, isFile := r.(File)
	if isFile {
		r = io.NewSectionReader(file, 0, file.Size())
	}
	buffered := bufio.NewReader(cutShort{r})
	if compression == Detect {
		head, err := peek(buffered, 4)
		if err != nil {
			return nil, err
		}
		compression = detectCompression(head)
	}
	switch compression {
	case Gzip:
		content, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, fmt.Errorf("%w: no gzip header: %w", ErrCorrupt, err)
		}
		return io.NopCloser(cutShort{content}), nil
	case Zstd:
		content, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		return struct {
			io.Reader
			io.Closer
		}{cutShort{content}, content.IOReadCloser()}, nil
	case Bzip2:
		return io.NopCloser(cutShort{bzip2.NewReader(buffered)}), nil
	}
	if isFile {
		return plainFile{io.NewSectionReader(file, 0, file.Size())}, nil
	}
	return io.NopCloser(buffered), nil
}

func detectCompression(head []byte) Compression {
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b\x08")):
		return Gzip
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")):
		return Zstd
	}
	return Plain
}

// peek returns up to n bytes. A short input is no error.
func peek(r *bufio.Reader, n int) ([]byte, error) {
	head, err := r.Peek(n)
	if err == io.EOF { // an EOF that is wrapped is a failure, not the end
		return head, nil
	}
	return head, err
}

// cutShort names the cause when an HTTP body or compressed data ends early.
type cutShort struct{ io.Reader }

func (r cutShort) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("%w: its data ends before the announced end", ErrTruncated)
	}
	return n, err
}

// Unicode drops a byte-order mark, and turns text marked as UTF-16 into UTF-8.
func Unicode(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	head, err := peek(buffered, 4)
	if err != nil {
		return nil, err
	}
	switch {
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		_, err = buffered.Discard(3)
	case bytes.HasPrefix(head, []byte("\xff\xfe\x00\x00")), bytes.HasPrefix(head, []byte("\x00\x00\xfe\xff")):
		err = fmt.Errorf("%w: it is UTF-32; save it as UTF-8", ErrCorrupt)
	case bytes.HasPrefix(head, []byte("\xff\xfe")):
		_, err = buffered.Discard(2)
		return UTF16(buffered, binary.LittleEndian), err
	case bytes.HasPrefix(head, []byte("\xfe\xff")):
		_, err = buffered.Discard(2)
		return UTF16(buffered, binary.BigEndian), err
	}
	return buffered, err
}

// UTF16 turns UTF-16 into UTF-8. It fails on what x/text would replace with U+FFFD.
func UTF16(r io.Reader, order binary.ByteOrder) io.Reader {
	return texttransform.NewReader(r, strictUTF16{order: order})
}

type strictUTF16 struct {
	texttransform.NopResetter
	order binary.ByteOrder
}

func (u strictUTF16) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read+2 <= len(src) {
		r, size := rune(u.order.Uint16(src[read:])), 2
		if utf16.IsSurrogate(r) {
			if size = 4; read+size > len(src) {
				break
			}
			if r = utf16.DecodeRune(r, rune(u.order.Uint16(src[read+2:]))); r == utf8.RuneError {
				return written, read, fmt.Errorf("%w: its UTF-16 has half of a surrogate pair", ErrCorrupt)
			}
		}
		if written+utf8.UTFMax > len(dst) {
			return written, read, texttransform.ErrShortDst
		}
		written, read = written+utf8.EncodeRune(dst[written:], r), read+size
	}
	switch {
	case read == len(src):
	case atEOF:
		err = fmt.Errorf("%w: it ends inside a UTF-16 character", ErrTruncated)
	default:
		err = texttransform.ErrShortSrc
	}
	return written, read, err
}
