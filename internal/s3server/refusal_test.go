package s3server

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	sigv4 "github.com/minio/minio-go/v7/pkg/signer"
	"github.com/minio/minio-go/v7/pkg/tags"
)

func TestWrongCredentialsAreRefused(t *testing.T) {
	f := start(t)
	for code, as := range map[string]Credentials{
		"InvalidAccessKeyId":           {"other", keys.SecretKey, keys.Region},
		"SignatureDoesNotMatch":        {keys.AccessKey, "other", keys.Region},
		"AuthorizationHeaderMalformed": {keys.AccessKey, keys.SecretKey, "us-east-1"},
		"AccessDenied":                 {Region: keys.Region},
	} {
		f.Core = f.connect(as, nil)
		wantCode(t, f.put("key", "x"), code)
	}
	f.wantTree()
}

func TestSignaturesAge(t *testing.T) {
	unsigned, err := http.NewRequest(http.MethodGet, "http://127.0.0.1/lake/key", nil)
	must(t, err)
	inURL := sigv4.PreSignV4(*unsigned.Clone(t.Context()), keys.AccessKey, keys.SecretKey, "", keys.Region, 3600)
	unsigned.Header.Set("X-Amz-Content-Sha256", unsignedPayload)
	inHeader := sigv4.SignV4(*unsigned, keys.AccessKey, keys.SecretKey, "", keys.Region)
	for _, c := range []struct {
		request *http.Request
		age     time.Duration
		want    error
	}{
		{inHeader, 10 * time.Minute, nil}, {inHeader, 20 * time.Minute, errSkewed}, {inHeader, -20 * time.Minute, errSkewed},
		{inURL, 50 * time.Minute, nil}, {inURL, 70 * time.Minute, errExpired},
	} {
		if _, err := authenticate(c.request, c.request.URL.Query(), keys, time.Now().Add(c.age)); !errors.Is(err, c.want) {
			t.Errorf("%s at age %v: got %v, want %v", c.request.URL, c.age, err, c.want)
		}
	}
}

// A damager changes each request's body after the client has signed it.
type damager func([]byte) []byte

func (damage damager) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	body = damage(body)
	r = r.Clone(r.Context())
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return http.DefaultTransport.RoundTrip(r)
}

func TestDamagedBodyChangesNothing(t *testing.T) {
	f := start(t)
	must(t, f.put("key", "old"))
	flip := damager(func(body []byte) []byte { return bytes.Replace(body, []byte("new"), []byte("NEW"), 1) })
	cut := damager(func(body []byte) []byte { return body[:len(body)/2] })
	for _, c := range []struct {
		damage  damager
		options minio.PutObjectOptions
		code    string
	}{
		{flip, minio.PutObjectOptions{}, "SignatureDoesNotMatch"},
		{flip, minio.PutObjectOptions{DisableContentSha256: true, SendContentMd5: true}, "BadDigest"},
		{flip, minio.PutObjectOptions{DisableContentSha256: true, Checksum: minio.ChecksumCRC32C}, "BadDigest"},
		{cut, minio.PutObjectOptions{}, "IncompleteBody"},
	} {
		f.Core = f.connect(keys, c.damage)
		_, err := f.putWith("key", strings.Repeat("new", 1000), c.options)
		wantCode(t, err, c.code)
	}
	if status := f.send(http.MethodPut, "/lake/key", "NEW", hashHex("new")); status != http.StatusBadRequest {
		t.Errorf("a body with another SHA-256 gave status %d", status)
	}
	f.wantFile("key", "old")
	f.wantTree("lake/key")
}

// send signs a request that a client library would not let through.
func (f *fixture) send(method, path, body, payloadHash string) int {
	r, err := http.NewRequestWithContext(f.ctx, method, f.url+path, strings.NewReader(body))
	must(f.t, err)
	r.Header.Set("X-Amz-Content-Sha256", payloadHash)
	reply, err := http.DefaultClient.Do(sigv4.SignV4(*r, keys.AccessKey, keys.SecretKey, "", keys.Region))
	must(f.t, err)
	defer reply.Body.Close()
	return reply.StatusCode
}

func TestKeysStayInsideTheirBucket(t *testing.T) {
	f := start(t)
	for _, path := range []string{
		"/lake/../out", "/lake/a/%2E%2E/%2E%2E/out", "/lake//out", "/lake/./out", "/lake/a%00b", "/../out", "/" + stagingFolder + "/out",
		"/lake/" + strings.Repeat("x", maxNameBytes+1), "/lake/" + strings.Repeat("x/", maxKeyBytes) + "x", "/lake/folder/",
	} {
		if status := f.send(http.MethodPut, path, "x", hashHex("x")); status != http.StatusBadRequest {
			t.Errorf("PUT %.40s gave status %d", path, status)
		}
	}
	f.wantTree()

	outside := t.TempDir()
	must(t, os.WriteFile(filepath.Join(outside, "private"), []byte("x"), 0o644))
	must(t, os.Symlink(outside, f.path("link")))
	_, err := f.get("link/private", minio.GetObjectOptions{})
	wantCode(t, err, "AccessDenied")
	wantCode(t, f.put("link/private", "y"), "AccessDenied")
	wantCode(t, f.remove("link/private"), "AccessDenied")
	f.wantFile("link/private", "x")
	for _, prefix := range []string{"", "../"} {
		if page, err := f.ListObjectsV2("lake", prefix, "", "", "", 10); err != nil || len(page.Contents) != 0 {
			t.Errorf("prefix %q lists %v, %v", prefix, page.Contents, err)
		}
	}
}

func TestKeyCannotBeBothObjectAndFolder(t *testing.T) {
	f := start(t)
	must(t, f.put("a/b", "x"))
	must(t, f.put("marker/", ""))
	must(t, os.Mkdir(f.path("empty"), 0o755))
	for _, options := range []minio.PutObjectOptions{{}, ifAbsent()} {
		for _, key := range []string{"a", "a/b/c", "a/b/c/d"} {
			_, err := f.putWith(key, "y", options)
			wantCode(t, err, "InvalidArgument")
		}
	}
	must(t, f.put("empty", "z"))
	f.wantFile("empty", "z")
	f.wantTree("lake/a", "lake/a/b", "lake/empty")
}

func TestUnsupportedSubresourceLeavesTheObjectAlone(t *testing.T) {
	f := start(t)
	must(t, f.put("key", "x"))
	labels, err := tags.NewTags(map[string]string{"k": "v"}, true)
	must(t, err)
	wantCode(t, f.PutObjectTagging(f.ctx, "lake", "key", labels, minio.PutObjectTaggingOptions{}), "NotImplemented")
	wantCode(t, f.RemoveObjectTagging(f.ctx, "lake", "key", minio.RemoveObjectTaggingOptions{}), "NotImplemented")
	f.wantFile("key", "x")
}
