package s3server

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"net/http"
	"strconv"
	"strings"
)

const maxTrailerBytes = 4 << 10

// A chunkReader decodes an aws-chunked body: chunks of
// "SIZE[;chunk-signature=HEX]\r\nDATA\r\n", an empty chunk, then a trailer.
type chunkReader struct {
	source  *bufio.Reader
	signer  *signer
	signed  bool
	trailer http.Header

	left      uint64
	signature string
	hash      hash.Hash
	err       error
}

// newChunkReader fills in trailer when it reaches the end of the body.
func newChunkReader(body io.Reader, s *signer, trailer http.Header) *chunkReader {
	return &chunkReader{
		source: bufio.NewReader(body), signer: s, signed: s.payload != unsignedChunksTrailer,
		trailer: trailer, hash: sha256.New(),
	}
}

func (c *chunkReader) Read(p []byte) (int, error) {
	if c.err == nil && c.left == 0 {
		c.err = c.startChunk()
	}
	if c.err != nil {
		return 0, c.err
	}
	n, err := c.source.Read(p[:min(uint64(len(p)), c.left)])
	c.left -= uint64(n)
	if c.signed {
		c.hash.Write(p[:n])
	}
	if c.left == 0 {
		c.err = c.endChunk()
	} else if err != nil {
		c.err = errIncompleteBody
	}
	return n, c.err
}

// startChunk returns io.EOF after the last chunk and its trailer.
func (c *chunkReader) startChunk() error {
	line, err := c.line()
	if err != nil {
		return err
	}
	size, signature, _ := strings.Cut(line, ";chunk-signature=")
	if c.left, err = strconv.ParseUint(size, 16, 63); err != nil {
		return errChunk
	}
	c.signature = signature
	c.hash.Reset()
	if c.left > 0 {
		return nil
	}
	if err := c.verify(); err != nil {
		return err
	}
	if err := c.readTrailer(); err != nil {
		return err
	}
	return io.EOF
}

func (c *chunkReader) endChunk() error {
	line, err := c.line()
	if err != nil {
		return err
	}
	if line != "" {
		return errChunk
	}
	return c.verify()
}

func (c *chunkReader) verify() error {
	if !c.signed {
		return nil
	}
	return c.signer.verifyChunk(c.signature, c.hash.Sum(nil))
}

func (c *chunkReader) line() (string, error) {
	line, err := c.source.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return "", errChunk
	}
	if err != nil {
		return "", errIncompleteBody
	}
	return strings.TrimRight(string(line), "\r\n"), nil
}

// readTrailer skips blank lines, on which clients disagree.
func (c *chunkReader) readTrailer() error {
	text, err := io.ReadAll(io.LimitReader(c.source, maxTrailerBytes+1))
	if err != nil {
		return err
	}
	if len(text) > maxTrailerBytes {
		return errChunk
	}
	var canonical, signature string
	for line := range strings.Lines(string(text)) {
		switch name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); {
		case name == "x-amz-trailer-signature":
			signature = value
		case ok:
			c.trailer.Set(name, strings.TrimSpace(value))
			canonical += strings.ToLower(name) + ":" + strings.TrimSpace(value) + "\n"
		}
	}
	if c.signer.payload == signedChunksTrailer {
		return c.signer.verifyTrailer(signature, canonical)
	}
	return nil
}
