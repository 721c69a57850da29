package codec

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/file/block"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

// Scheme is a general-purpose compression.
type Scheme = filepb.BufferCompression_Scheme

// The schemes of the format.
const (
	NoScheme = filepb.BufferCompression_UNSPECIFIED
	LZ4      = filepb.BufferCompression_LZ4
	Zstd     = filepb.BufferCompression_ZSTD
)

const (
	// No stream of either format expands more than this.
	maxLZ4Ratio  = 255
	maxZstdRatio = 1 << 15

	zstdMagic = "\x28\xb5\x2f\xfd"
)

var (
	zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
	})
	zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))
	})
)

// Decompress appends the contents of src, which starts with their size.
func Decompress(dst, src []byte, scheme Scheme) ([]byte, error) {
	switch {
	case scheme != LZ4 && scheme != Zstd:
		return nil, Unsupported("compression scheme " + scheme.String())
	case len(src) == 0:
		return dst, nil
	case scheme == LZ4:
		return decompressLZ4(dst, src)
	case bytes.HasPrefix(src, []byte(zstdMagic)):
		return decompressBareZstd(dst, src)
	}
	return decompressZstd(dst, src)
}

func splitSize(src []byte, prefix, maxRatio int) (size int, rest []byte, err error) {
	if len(src) < prefix || block.Uint(src[:prefix]) > uint64(min(len(src)*maxRatio, block.MaxExpansion)) {
		return 0, nil, fault.Corruptf("a compressed buffer of %d bytes has an impossible size", len(src))
	}
	return int(block.Uint(src[:prefix])), src[prefix:], nil
}

func decompressLZ4(dst, src []byte) ([]byte, error) {
	size, src, err := splitSize(src, 4, maxLZ4Ratio)
	if err != nil || size == 0 {
		return dst, err
	}
	dst = block.Extend(dst, size)
	if n, err := lz4.UncompressBlock(src, dst[len(dst)-size:]); err != nil || n != size {
		return nil, fault.Corruptf("an LZ4 block does not hold its %d bytes", size)
	}
	return dst, nil
}

func decompressZstd(dst, src []byte) ([]byte, error) {
	size, src, err := splitSize(src, 8, maxZstdRatio)
	if err != nil || size == 0 {
		return dst, err
	}
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	var header zstd.Header
	if header.Decode(src) == nil && (!header.HasFCS || header.FrameContentSize == uint64(size)) {
		const slack = 64 // lets the decoder take its fast path
		at := len(dst)
		dst = block.Grow(dst, size+slack)
		if out, err := decoder.DecodeAll(src, dst[at:at:at+size+slack]); err == nil && len(out) == size {
			return append(dst, out...), nil
		}
	}
	return nil, fault.Corruptf("a Zstandard frame does not hold its %d bytes", size)
}

// decompressBareZstd reads a frame with no size before it, as early SDKs wrote.
func decompressBareZstd(dst, src []byte) ([]byte, error) {
	const maxWindow = 128 << 20
	stream, err := zstd.NewReader(bytes.NewReader(src), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	out := bytes.NewBuffer(dst)
	if n, err := out.ReadFrom(io.LimitReader(stream, block.MaxExpansion)); err != nil {
		return nil, fault.Corruptf("a Zstandard frame: %w", err)
	} else if n == block.MaxExpansion {
		return nil, block.ErrTooLarge
	}
	return out.Bytes(), nil
}

// Compress is the inverse of Decompress.
func Compress(dst, src []byte, scheme Scheme) ([]byte, error) {
	if scheme == Zstd {
		encoder, err := zstdEncoder()
		if err != nil {
			return nil, err
		}
		return encoder.EncodeAll(src, block.AppendUint(dst, uint64(len(src)), 8)), nil
	}
	dst = block.AppendUint(dst, uint64(len(src)), 4)
	at := len(dst)
	dst = block.Extend(dst, lz4.CompressBlockBound(len(src)))
	n, err := lz4.CompressBlock(src, dst[at:], nil)
	return dst[:at+n], err
}
