package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// S3Config says how to reach an S3 service. Keys are never looked for in the
// environment or a metadata service; without them requests are anonymous.
type S3Config struct {
	// Endpoint is a URL such as http://127.0.0.1:9000. A bare host means
	// HTTPS, and an empty one means Amazon S3 in Region.
	Endpoint string
	// Region defaults to us-east-1 when there is an Endpoint.
	Region                             string
	AccessKey, SecretKey, SessionToken string
	// PathStyle puts the bucket in the path, not in the host name.
	PathStyle bool
}

// trustedLength is the most that is allocated before the bytes arrive.
const trustedLength = 64 << 20

var transport = &http.Transport{
	Proxy:                 http.ProxyFromEnvironment,
	DialContext:           (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 15 * time.Second}).DialContext,
	MaxIdleConns:          256,
	MaxIdleConnsPerHost:   64,
	IdleConnTimeout:       time.Minute,
	TLSHandshakeTimeout:   10 * time.Second,
	ResponseHeaderTimeout: time.Minute,
	DisableCompression:    true,
}

type s3 struct {
	core           *minio.Core
	bucket, prefix string // prefix is empty or ends in a slash
}

func openS3(bucket, prefix string, c S3Config) (Store, error) {
	if err := s3utils.CheckValidBucketName(bucket); err != nil {
		return nil, fmt.Errorf("%w: bucket %q: %w", ErrInvalid, bucket, err)
	}
	if err := checkDir(prefix); err != nil {
		return nil, err
	}
	if (c.AccessKey == "") != (c.SecretKey == "") {
		return nil, fmt.Errorf("%w: S3 needs both an access key and a secret key, or neither", ErrInvalid)
	}
	endpoint, err := c.endpoint()
	if err != nil {
		return nil, err
	}
	options := &minio.Options{
		Creds:      credentials.NewStaticV4(c.AccessKey, c.SecretKey, c.SessionToken),
		Secure:     endpoint.Scheme == "https",
		Transport:  transport,
		Region:     cmp.Or(c.Region, "us-east-1"),
		MaxRetries: 1, // retry does it, and also covers a body that breaks off
	}
	if c.PathStyle {
		options.BucketLookup = minio.BucketLookupPath
	}
	core, err := minio.NewCore(endpoint.Host, options)
	if err != nil {
		return nil, fmt.Errorf("%w: S3 endpoint: %w", ErrInvalid, err)
	}
	if prefix != "" {
		prefix += "/"
	}
	return &s3{core: core, bucket: bucket, prefix: prefix}, nil
}

func (c S3Config) endpoint() (*url.URL, error) {
	if c.Endpoint == "" && c.Region == "" {
		return nil, fmt.Errorf("%w: S3 needs an endpoint or a region", ErrInvalid)
	}
	text := cmp.Or(c.Endpoint, "s3."+c.Region+".amazonaws.com")
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		return nil, fmt.Errorf("%w: the S3 endpoint must look like https://host or http://host:port", ErrInvalid)
	}
	return u, nil
}

func (s *s3) String() string { return "s3://" + s.bucket + "/" + strings.TrimSuffix(s.prefix, "/") }

// do runs one request with retries and turns its failure into our errors.
func (s *s3) do(ctx context.Context, verb, path string, request func() error) error {
	if err := checkPath(path); err != nil {
		return err
	}
	return s.explain(verb, path, retry(ctx, request))
}

func (s *s3) explain(verb, path string, err error) error {
	if err == nil {
		return nil
	}
	switch reply := minio.ToErrorResponse(err); {
	case reply.Code == minio.NoSuchKey:
		err = ErrNotFound
	case reply.StatusCode == http.StatusPreconditionFailed:
		err = ErrExists
	case reply.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("%s s3://%s/%s%s: %w", verb, s.bucket, s.prefix, path, err)
}

func (s *s3) ReadAt(ctx context.Context, path string, off int64, n int) ([]byte, error) {
	if err := checkRange(path, off, n); err != nil {
		return nil, err
	}
	if n == 0 { // HTTP has no empty range
		object, err := s.Stat(ctx, path)
		if err == nil && off > object.Size {
			err = pastEnd(path, off, n)
		}
		return nil, err
	}
	var options minio.GetObjectOptions
	if err := options.SetRange(off, off+int64(n)-1); err != nil {
		return nil, err
	}
	data, header, err := s.get(ctx, path, options)
	switch {
	case err != nil:
		return nil, err
	case len(data) < n:
		return nil, pastEnd(path, off, n)
	case len(data) > n || (off > 0 && header.Get("Content-Range") == ""):
		return nil, s.explain("read", path, errors.New("the server ignored the byte range"))
	}
	return data, nil
}

func (s *s3) Read(ctx context.Context, path string) ([]byte, error) {
	data, _, err := s.get(ctx, path, minio.GetObjectOptions{})
	return data, err
}

func (s *s3) get(ctx context.Context, path string, options minio.GetObjectOptions) (data []byte, header http.Header, err error) {
	err = s.do(ctx, "read", path, func() error {
		body, info, h, err := s.core.GetObject(ctx, s.bucket, s.prefix+path, options)
		if err != nil {
			return err
		}
		defer body.Close()
		buffer := bytes.NewBuffer(make([]byte, 0, min(max(info.Size, 0), trustedLength)+bytes.MinRead))
		_, err = buffer.ReadFrom(body)
		data, header = buffer.Bytes(), h
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return data, header, nil
}

func (s *s3) Stat(ctx context.Context, path string) (object Object, err error) {
	err = s.do(ctx, "stat", path, func() error {
		info, err := s.core.StatObject(ctx, s.bucket, s.prefix+path, minio.StatObjectOptions{})
		object = Object{Path: path, Size: info.Size, Modified: info.LastModified, Revision: info.ETag}
		return err
	})
	return object, err
}

func (s *s3) Delete(ctx context.Context, path string) error {
	err := s.do(ctx, "delete", path, func() error {
		return s.core.RemoveObject(ctx, s.bucket, s.prefix+path, minio.RemoveObjectOptions{})
	})
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
