package store

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	// Parts grow by partSize every partsPerStep parts, so that S3's limit of
	// 10,000 parts allows an object of over 400 GiB.
	partSize     = 8 << 20
	partsPerStep = 1000
	abortTimeout = 10 * time.Second
)

// digests lets the server check a body, and lets the signature cover it
// without the chunked encoding that some servers lack.
func digests(data []byte) (md5Base64, sha256Hex string) {
	m, s := md5.Sum(data), sha256.Sum256(data)
	return base64.StdEncoding.EncodeToString(m[:]), hex.EncodeToString(s[:])
}

// PutIfAbsent always sends one request: the client drops the condition from a
// multipart upload.
func (s *s3) PutIfAbsent(ctx context.Context, path string, data []byte) error {
	var options minio.PutObjectOptions
	options.SetMatchETagExcept("*")
	return s.putWhole(ctx, path, data, options)
}

func (s *s3) putWhole(ctx context.Context, path string, data []byte, options minio.PutObjectOptions) error {
	options.DisableContentSha256 = true
	m, sha := digests(data)
	return s.do(ctx, "put", path, func() error {
		_, err := s.core.PutObject(ctx, s.bucket, s.prefix+path, bytes.NewReader(data), int64(len(data)), m, sha, options)
		return err
	})
}

func (s *s3) Put(ctx context.Context, path string, write func(io.Writer) error) error {
	if err := checkPath(path); err != nil {
		return err
	}
	u := &upload{ctx: ctx, s3: s, path: path}
	err := write(u)
	if err == nil {
		err = u.finish()
	}
	if err != nil && u.id != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_ = s.core.AbortMultipartUpload(ctx, s.bucket, s.prefix+path, u.id) // unfinished parts are no object
	}
	return err
}

// upload holds one part in memory, and turns multipart when that overflows.
type upload struct {
	*s3
	ctx    context.Context
	path   string
	id     string
	buffer []byte
	parts  []minio.CompletePart
	err    error
}

func (u *upload) Write(p []byte) (written int, err error) {
	for written < len(p) && u.err == nil {
		room := partSize*(1+len(u.parts)/partsPerStep) - len(u.buffer)
		if room == 0 {
			u.err = u.sendPart()
			continue
		}
		n := min(room, len(p)-written)
		u.buffer = append(u.buffer, p[written:written+n]...)
		written += n
	}
	return written, u.err
}

func (u *upload) sendPart() error {
	key, data := u.prefix+u.path, u.buffer
	options := minio.PutObjectPartOptions{DisableContentSha256: true}
	options.Md5Base64, options.Sha256Hex = digests(data)
	// The transport may still read an old body after a failed attempt.
	u.buffer = make([]byte, 0, len(data))
	return u.do(u.ctx, "put", u.path, func() (err error) {
		if u.id == "" {
			if u.id, err = u.core.NewMultipartUpload(u.ctx, u.bucket, key, minio.PutObjectOptions{}); err != nil {
				return err
			}
		}
		number := len(u.parts) + 1
		part, err := u.core.PutObjectPart(u.ctx, u.bucket, key, u.id, number, bytes.NewReader(data), int64(len(data)), options)
		if err == nil {
			u.parts = append(u.parts, minio.CompletePart{PartNumber: number, ETag: part.ETag})
		}
		return err
	})
}

func (u *upload) finish() error {
	if u.err != nil {
		return u.err
	}
	if u.id == "" {
		return u.putWhole(u.ctx, u.path, u.buffer, minio.PutObjectOptions{})
	}
	if err := u.sendPart(); err != nil {
		return err
	}
	return u.do(u.ctx, "put", u.path, func() error {
		_, err := u.core.CompleteMultipartUpload(u.ctx, u.bucket, u.prefix+u.path, u.id, u.parts, minio.PutObjectOptions{})
		return err
	})
}
