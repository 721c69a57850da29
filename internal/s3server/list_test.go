package s3server

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
)

// modelListing states ListObjects over a sorted list of keys.
func modelListing(keys []string, prefix, delimiter, after string) []string {
	var names []string
	for _, key := range keys {
		rest, ok := strings.CutPrefix(key, prefix)
		if at := strings.Index(rest, delimiter); ok && delimiter != "" && at >= 0 {
			key = prefix + rest[:at+len(delimiter)]
		}
		if ok && key > after {
			names = append(names, key)
		}
	}
	return slices.Compact(names)
}

// pages lists to the end with either version of ListObjects.
func (f *fixture) pages(version int, prefix, delimiter, after string, limit int) []string {
	var names []string
	for token, more := "", true; more; {
		var objects []minio.ObjectInfo
		var groups []minio.CommonPrefix
		if version == 2 {
			page, err := f.ListObjectsV2("lake", prefix, after, token, delimiter, limit)
			must(f.t, err)
			objects, groups, more, token = page.Contents, page.CommonPrefixes, page.IsTruncated, page.NextContinuationToken
		} else {
			page, err := f.ListObjects("lake", prefix, after, delimiter, limit)
			must(f.t, err)
			objects, groups, more, after = page.Contents, page.CommonPrefixes, page.IsTruncated, page.NextMarker
		}
		var page []string
		for _, object := range objects {
			page = append(page, object.Key)
		}
		inOrder := slices.IsSorted(page)
		for _, group := range groups {
			page = append(page, group.Prefix)
		}
		if !inOrder || len(page) > limit || more && len(page) < limit {
			f.t.Fatalf("page %q with limit %d, truncated: %v", page, limit, more)
		}
		names = append(names, slices.Sorted(slices.Values(page))...)
	}
	return names
}

func TestListingMatchesAModel(t *testing.T) {
	f, random := start(t), rand.New(rand.NewPCG(1, 2))
	// These sort on both sides of the slash, where folder order and key order part.
	names := []string{"a", "a-", "a b", "a+", "a0", "b", "é"}
	randomKey := func() string {
		var parts []string
		for range 1 + random.IntN(3) {
			parts = append(parts, names[random.IntN(len(names))])
		}
		return strings.Join(parts, "/") + []string{".x", "-y"}[random.IntN(2)]
	}
	var keys []string
	for range 60 {
		keys = append(keys, randomKey())
		f.writeFile(keys[len(keys)-1], "")
	}
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	must(t, os.MkdirAll(filepath.Join(f.path("a"), "empty", "folders"), 0o755))

	fragment := func() string {
		key := []rune(randomKey())
		return string(key[:random.IntN(len(key))*random.IntN(2)])
	}
	for range 300 {
		version, limit := 1+random.IntN(2), 1+random.IntN(20)
		prefix, after, delimiter := fragment(), fragment(), []string{"", "/", "/", "-", "/a"}[random.IntN(5)]
		got, want := f.pages(version, prefix, delimiter, after, limit), modelListing(keys, prefix, delimiter, after)
		if !slices.Equal(got, want) {
			t.Fatalf("v%d, prefix %q, delimiter %q, after %q, limit %d:\n got %q\nwant %q", version, prefix, delimiter, after, limit, got, want)
		}
	}
}
