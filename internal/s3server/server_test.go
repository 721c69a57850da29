package s3server

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/errgroup"
)

var keys = Credentials{AccessKey: "access", SecretKey: "secret", Region: "eu-north-1"}

// A fixture is a server with the bucket "lake", and a stock client for it.
type fixture struct {
	minio.Core
	t         testing.TB
	ctx       context.Context
	root, url string
}

func start(t testing.TB) *fixture { return startAt(t, t.TempDir()) }

func startAt(t testing.TB, root string) *fixture {
	handler, err := New(root, keys)
	must(t, err)
	must(t, os.MkdirAll(filepath.Join(root, "lake"), 0o755))
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	f := &fixture{t: t, ctx: t.Context(), root: root, url: server.URL}
	f.Core = f.connect(keys, nil)
	return f
}

func (f *fixture) connect(as Credentials, transport http.RoundTripper) minio.Core {
	client, err := minio.NewCore(strings.TrimPrefix(f.url, "http://"), &minio.Options{
		Creds: credentials.NewStaticV4(as.AccessKey, as.SecretKey, ""), Region: as.Region,
		Transport: transport, MaxRetries: 1, TrailingHeaders: true,
	})
	must(f.t, err)
	return *client
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t testing.TB, err error, code string) {
	t.Helper()
	if got := minio.ToErrorResponse(err).Code; got != code {
		t.Errorf("got %q (%v), want %s", got, err, code)
	}
}

func (f *fixture) putWith(key, content string, options minio.PutObjectOptions) (minio.UploadInfo, error) {
	return f.Client.PutObject(f.ctx, "lake", key, strings.NewReader(content), int64(len(content)), options)
}

func (f *fixture) put(key, content string) error {
	_, err := f.putWith(key, content, minio.PutObjectOptions{})
	return err
}

func (f *fixture) get(key string, options minio.GetObjectOptions) (string, error) {
	body, _, _, err := f.GetObject(f.ctx, "lake", key, options)
	if err != nil {
		return "", err
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	return string(content), err
}

func (f *fixture) remove(key string) error {
	return f.RemoveObject(f.ctx, "lake", key, minio.RemoveObjectOptions{})
}

func (f *fixture) path(key string) string { return filepath.Join(f.root, "lake", key) }

func (f *fixture) writeFile(key, content string) {
	must(f.t, os.MkdirAll(filepath.Dir(f.path(key)), 0o755))
	must(f.t, os.WriteFile(f.path(key), []byte(content), 0o644))
}

func (f *fixture) wantFile(key, want string) {
	f.t.Helper()
	if got, err := os.ReadFile(f.path(key)); err != nil || string(got) != want {
		f.t.Errorf("file %s has %d bytes %.20q (%v), want %d bytes %.20q", key, len(got), got, err, len(want), want)
	}
}

// wantTree checks every name below the root's own folders.
func (f *fixture) wantTree(want ...string) {
	f.t.Helper()
	var got []string
	must(f.t, fs.WalkDir(os.DirFS(f.root), ".", func(name string, _ fs.DirEntry, err error) error {
		if !slices.Contains([]string{".", "lake", stagingFolder}, name) {
			got = append(got, name)
		}
		return err
	}))
	if !slices.Equal(got, want) {
		f.t.Errorf("the root holds %q, want %q", got, want)
	}
}

func noise(size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return string(content)
}

func ifAbsent() minio.PutObjectOptions {
	var options minio.PutObjectOptions
	options.SetMatchETagExcept("*")
	return options
}

func TestObjectsArePlainFiles(t *testing.T) {
	f := start(t)
	for name, options := range map[string]minio.PutObjectOptions{
		"signed chunks": {},
		"unsigned":      {DisableContentSha256: true},
		"md5":           {SendContentMd5: true},
		"crc32":         {Checksum: minio.ChecksumCRC32},
		"crc32c":        {Checksum: minio.ChecksumCRC32C, DisableContentSha256: true},
		"crc64":         {Checksum: minio.ChecksumCRC64NVME},
		"sha1":          {Checksum: minio.ChecksumSHA1},
		"sha256":        {Checksum: minio.ChecksumSHA256},
	} {
		for _, size := range []int{0, 1, 200_000} {
			key := fmt.Sprintf("a b/ü+%%2F&=?#~*/%s-%d", name, size)
			if _, err := f.putWith(key, noise(size), options); err != nil {
				t.Fatalf("%s: %v", key, err)
			}
			f.wantFile(key, noise(size))
		}
	}
	f.writeFile("copied/in.csv", "1,2")
	if got, err := f.get("copied/in.csv", minio.GetObjectOptions{}); got != "1,2" {
		t.Errorf("a copied file reads as %q, %v", got, err)
	}
	for _, key := range []string{"missing", "copied", "copied/in.csv/below"} {
		_, err := f.get(key, minio.GetObjectOptions{})
		wantCode(t, err, "NoSuchKey")
	}
}

func TestRangesAndReadConditions(t *testing.T) {
	f := start(t)
	first, err := f.putWith("digits", "0123456789", minio.PutObjectOptions{})
	must(t, err)
	read := func(header, value string) (string, error) {
		var options minio.GetObjectOptions
		options.Set(header, value)
		return f.get("digits", options)
	}
	for span, want := range map[string]string{"2-4": "234", "7-": "789", "-2": "89", "8-99": "89", "-99": "0123456789", "0-1,4-5": "0123456789"} {
		if got, err := read("Range", "bytes="+span); got != want {
			t.Errorf("range %s: %q, %v", span, got, err)
		}
	}
	_, err = read("Range", "bytes=10-")
	wantCode(t, err, "InvalidRange")

	info, err := f.StatObject(f.ctx, "lake", "digits", minio.StatObjectOptions{})
	if err != nil || info.Size != 10 || info.ETag != first.ETag {
		t.Errorf("HEAD gave %+v, %v after a put with ETag %s", info, err, first.ETag)
	}
	_, err = read("If-Match", `"`+first.ETag+`"`)
	must(t, err)
	must(t, f.put("digits", "9876543210"))
	_, err = read("If-Match", `"`+first.ETag+`"`)
	wantCode(t, err, "PreconditionFailed")
}

// race runs the contenders at once, and returns the only one that succeeded.
func race(t *testing.T, contenders int, try func(int) error) int {
	errs := make([]error, contenders)
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() { errs[i] = try(i) })
	}
	group.Wait()
	winner := slices.Index(errs, nil)
	if winner < 0 {
		t.Fatalf("nobody won: %v", errs)
	}
	for _, err := range slices.Delete(errs, winner, winner+1) {
		wantCode(t, err, "PreconditionFailed")
	}
	return winner
}

func TestConditionalPutHasOneWinner(t *testing.T) {
	f := start(t)
	for round := range 15 {
		key := fmt.Sprintf("t%d/_versions/1.manifest", round)
		put := func(options minio.PutObjectOptions) func(int) error {
			return func(i int) error {
				_, err := f.putWith(key, fmt.Sprint(i), options)
				return err
			}
		}
		f.wantFile(key, fmt.Sprint(race(t, 8, put(ifAbsent()))))

		info, err := f.StatObject(f.ctx, "lake", key, minio.StatObjectOptions{})
		must(t, err)
		var unchanged minio.PutObjectOptions
		unchanged.SetMatchETag(info.ETag)
		f.wantFile(key, fmt.Sprint(race(t, 8, put(unchanged))))
	}
}

func (f *fixture) upload(key string, contents ...string) (id string, parts []minio.CompletePart) {
	id, err := f.NewMultipartUpload(f.ctx, "lake", key, minio.PutObjectOptions{})
	must(f.t, err)
	for i, content := range contents {
		part, err := f.PutObjectPart(f.ctx, "lake", key, id, i+1, strings.NewReader(content), int64(len(content)), minio.PutObjectPartOptions{})
		must(f.t, err)
		parts = append(parts, minio.CompletePart{PartNumber: i + 1, ETag: part.ETag})
	}
	return id, parts
}

func TestConditionalCompletionHasOneWinner(t *testing.T) {
	f := start(t)
	ids, parts := make([]string, 8), make([][]minio.CompletePart, 8)
	for i := range ids {
		ids[i], parts[i] = f.upload("big", fmt.Sprint(i))
	}
	winner := race(t, len(ids), func(i int) error {
		_, err := f.CompleteMultipartUpload(f.ctx, "lake", "big", ids[i], parts[i], ifAbsent())
		return err
	})
	f.wantFile("big", fmt.Sprint(winner))
}

func TestMultipart(t *testing.T) {
	f := start(t)
	content := noise(minPartBytes + 1000)
	_, err := f.putWith("big", content, minio.PutObjectOptions{PartSize: minPartBytes})
	must(t, err)
	f.wantFile("big", content)

	id, parts := f.upload("small", "a", "b")
	for code, listed := range map[string][]minio.CompletePart{
		"EntityTooSmall":   parts,
		"InvalidPartOrder": {parts[1], parts[0]},
		"InvalidPart":      {{PartNumber: 1, ETag: parts[1].ETag}},
		"MalformedXML":     nil,
	} {
		_, err := f.CompleteMultipartUpload(f.ctx, "lake", "small", id, listed, minio.PutObjectOptions{})
		wantCode(t, err, code)
	}
	must(t, f.AbortMultipartUpload(f.ctx, "lake", "small", id))
	wantCode(t, f.AbortMultipartUpload(f.ctx, "lake", "small", id), "NoSuchUpload")
	f.wantTree("lake/big")
}

func TestRestartKeepsObjectsAndSweepsUploads(t *testing.T) {
	f := start(t)
	before, err := f.putWith("kept", "x", minio.PutObjectOptions{})
	must(t, err)
	id, _ := f.upload("unfinished", "y")

	f = startAt(t, f.root)
	f.wantTree("lake/kept")
	wantCode(t, f.AbortMultipartUpload(f.ctx, "lake", "unfinished", id), "NoSuchUpload")
	if after, err := f.StatObject(f.ctx, "lake", "kept", minio.StatObjectOptions{}); err != nil || after.ETag != before.ETag {
		t.Errorf("ETag %s became %s, %v", before.ETag, after.ETag, err)
	}
}

func TestAbandonedUploadsExpire(t *testing.T) {
	var all uploads
	now := time.Now()
	old, recent := all.start("lake", "a", now), all.start("lake", "b", now.Add(time.Hour))
	all.start("lake", "c", now.Add(abandonedAfter+time.Minute))
	if all.byID[old] != nil || all.byID[recent] == nil {
		t.Errorf("kept the old upload: %v; kept the recent one: %v", all.byID[old] != nil, all.byID[recent] != nil)
	}
}

func TestCopyAndBatchDelete(t *testing.T) {
	f := start(t)
	must(t, f.put("from/a b+c", "0123456789"))
	source := minio.CopySrcOptions{Bucket: "lake", Object: "from/a b+c"}
	_, err := f.Client.CopyObject(f.ctx, minio.CopyDestOptions{Bucket: "lake", Object: "to/whole"}, source)
	must(t, err)
	f.wantFile("to/whole", "0123456789")
	source.MatchRange, source.Start, source.End = true, 2, 4
	_, err = f.ComposeObject(f.ctx, minio.CopyDestOptions{Bucket: "lake", Object: "to/deep/part"}, source)
	must(t, err)
	f.wantFile("to/deep/part", "234")

	doomed := make(chan minio.ObjectInfo, 5)
	for _, key := range []string{"from/a b+c", "to/deep/part", "never/there", "to", "../lake/to/whole"} {
		doomed <- minio.ObjectInfo{Key: key}
	}
	close(doomed)
	var refused []string
	for failure := range f.RemoveObjects(f.ctx, "lake", doomed, minio.RemoveObjectsOptions{}) {
		refused = append(refused, failure.ObjectName)
	}
	if !slices.Equal(refused, []string{"../lake/to/whole"}) {
		t.Errorf("refused %q", refused)
	}
	f.wantTree("lake/to", "lake/to/whole")
}

func TestPruningNeverFailsAPutOrAListing(t *testing.T) {
	f := start(t)
	var group errgroup.Group
	for worker := range 4 {
		group.Go(func() error {
			key := fmt.Sprint("a/b/c/", worker)
			for range 40 {
				if err := f.put(key, "x"); err != nil {
					return err
				}
				page, err := f.ListObjectsV2("lake", "a/", "", "", "", 10)
				if !slices.ContainsFunc(page.Contents, func(o minio.ObjectInfo) bool { return o.Key == key }) {
					return fmt.Errorf("%s is not listed: %w", key, err)
				}
				if err := f.remove(key); err != nil {
					return err
				}
			}
			return nil
		})
	}
	must(t, group.Wait())
	f.wantTree()
}

func TestBuckets(t *testing.T) {
	f := start(t)
	must(t, f.MakeBucket(f.ctx, "second", minio.MakeBucketOptions{}))
	wantCode(t, f.MakeBucket(f.ctx, "second", minio.MakeBucketOptions{}), "BucketAlreadyOwnedByYou")
	must(t, os.WriteFile(filepath.Join(f.root, "file"), nil, 0o644))
	buckets, err := f.ListBuckets(f.ctx)
	if err != nil || len(buckets) != 2 || buckets[0].Name != "lake" || buckets[1].Name != "second" {
		t.Errorf("buckets %v, %v", buckets, err)
	}
	for _, name := range []string{"missing", "file"} {
		_, err = f.Client.PutObject(f.ctx, name, "key", bytes.NewReader(nil), 0, minio.PutObjectOptions{})
		wantCode(t, err, "NoSuchBucket")
	}
	regionless := f.connect(Credentials{AccessKey: keys.AccessKey, SecretKey: keys.SecretKey}, nil)
	if region, err := regionless.GetBucketLocation(f.ctx, "lake"); region != keys.Region {
		t.Errorf("region %q, %v", region, err)
	}
}

func BenchmarkSmallRangedGet(b *testing.B) {
	f := start(b)
	must(b, f.put("shop/items.lance/data/0.lance", noise(1<<20)))
	var options minio.GetObjectOptions
	must(b, options.SetRange(4096, 8191))
	for b.Loop() {
		_, err := f.get("shop/items.lance/data/0.lance", options)
		must(b, err)
	}
}
