package s3server

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"io"
	"net/http"
	"strconv"
	"strings"
)

const maxBodyBytes = 5 << 30

// The values of x-amz-content-sha256 that announce an aws-chunked body.
const (
	signedChunks          = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
	signedChunksTrailer   = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER"
	unsignedChunksTrailer = "STREAMING-UNSIGNED-PAYLOAD-TRAILER"
)

var nvmeTable = crc64.MakeTable(0x9a6c9329ac4bc9b5)

// checksums maps each header that can vouch for a body to its hash.
var checksums = map[string]func() hash.Hash{
	"content-md5":              md5.New,
	"x-amz-checksum-sha1":      sha1.New,
	"x-amz-checksum-sha256":    sha256.New,
	"x-amz-checksum-crc32":     func() hash.Hash { return crc32.NewIEEE() },
	"x-amz-checksum-crc32c":    func() hash.Hash { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) },
	"x-amz-checksum-crc64nvme": func() hash.Hash { return crc64.New(nvmeTable) },
}

// A digest is one promise about a body, checked when the body ends.
type digest struct {
	hash.Hash
	matches func(sum []byte) bool
	failure error
}

// A checkedBody gives io.EOF only if the body kept every promise of its request.
type checkedBody struct {
	source io.Reader
	// declared is negative when the request gave no length.
	declared, read int64
	digests        []digest
}

// body returns the decoded payload. Nothing read from it can be trusted until
// it has ended with io.EOF.
func (c *call) body() (io.Reader, error) {
	body := &checkedBody{source: c.r.Body, declared: c.r.ContentLength}
	trailer := http.Header{}
	switch payload := c.signer.payload; payload {
	case unsignedPayload:
	case signedChunks, signedChunksTrailer, unsignedChunksTrailer:
		length, err := strconv.ParseUint(c.r.Header.Get("X-Amz-Decoded-Content-Length"), 10, 63)
		if err != nil {
			return nil, invalidArgument("An aws-chunked body needs x-amz-decoded-content-length.")
		}
		body.source, body.declared = newChunkReader(c.r.Body, c.signer, trailer), int64(length)
	default:
		if len(payload) != 2*sha256.Size {
			return nil, notImplemented("The payload signing " + payload)
		}
		matches := func(sum []byte) bool { return hex.EncodeToString(sum) == payload }
		body.digests = append(body.digests, digest{sha256.New(), matches, errPayloadHash})
	}
	if body.declared > maxBodyBytes {
		return nil, errTooLarge
	}
	// On completing an upload, x-amz-checksum headers describe the object.
	completing := c.r.Method == http.MethodPost && c.query.Has("uploadId")
	for name, newHash := range checksums {
		source := c.r.Header
		if strings.EqualFold(c.r.Header.Get("X-Amz-Trailer"), name) {
			source = trailer
		} else if source.Get(name) == "" || completing && name != "content-md5" {
			continue
		}
		matches := func(sum []byte) bool { return base64.StdEncoding.EncodeToString(sum) == source.Get(name) }
		body.digests = append(body.digests, digest{newHash(), matches, errDigest})
	}
	return body, nil
}

func (b *checkedBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	b.read += int64(n)
	for _, d := range b.digests {
		d.Write(p[:n])
	}
	switch {
	case b.read > maxBodyBytes:
		return n, errTooLarge
	case b.declared >= 0 && (b.read > b.declared || err == io.EOF && b.read < b.declared):
		return n, errIncompleteBody
	case err != io.EOF:
		return n, err
	}
	for _, d := range b.digests {
		if !d.matches(d.Sum(nil)) {
			return n, d.failure
		}
	}
	return n, io.EOF
}
