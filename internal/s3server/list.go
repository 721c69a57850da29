package s3server

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

const maxPageKeys = 1000

// A listing collects one page. Its entries are in the order of their keys.
type listing struct {
	prefix, delimiter string
	limit             int
	// after is the last key or common prefix that is already known to the client.
	after string

	entries   []listEntry
	truncated bool
}

// A listEntry is an object or, without info, a common prefix.
type listEntry struct {
	// found is described only if the page reaches it, since a folder may hold thousands.
	found fs.DirEntry
	key   string
	info  fs.FileInfo
}

// list starts at the deepest folder that the prefix names in full.
func (b *bucket) list(l *listing) error {
	folder := l.prefix[:strings.LastIndexByte(l.prefix, '/')+1]
	if l.limit > 0 && (folder == "" || checkKey(strings.TrimSuffix(folder, "/")) == nil) {
		return b.walk(l, folder)
	}
	return nil
}

// walk visits a folder, named with its trailing slash or empty for the top.
func (b *bucket) walk(l *listing, folder string) error {
	children, err := b.children(folder, l.wants)
	if err != nil {
		return err
	}
	for _, child := range children {
		if l.truncated || l.hasPassedGroupOf(folder) {
			break
		}
		if strings.HasSuffix(child.key, "/") {
			if err := b.walk(l, child.key); err != nil {
				return err
			}
		} else if child.info, err = b.describe(child.key, child.found); err == nil {
			l.add(child)
		} else if !isAbsent(err) && !errors.Is(err, errNoSuchKey) && !errors.Is(err, errOutsideBucket) {
			return err
		}
	}
	return nil
}

// children returns what is wanted of a folder's objects and subfolders. The
// slash after a subfolder's name sorts it where its keys belong.
func (b *bucket) children(folder string, wanted func(key string) bool) ([]listEntry, error) {
	file, err := b.openFolder(cmp.Or(strings.TrimSuffix(folder, "/"), "."))
	if isAbsent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, lookupError(err)
	}
	defer file.Close()
	entries, err := file.ReadDir(-1)
	if err != nil && !isAbsent(err) { // a folder can be pruned while it is read
		return nil, err
	}
	var children []listEntry
	for _, entry := range entries {
		key := folder + entry.Name()
		switch {
		case checkKey(key) != nil:
		case entry.IsDir():
			if wanted(key + "/") {
				children = append(children, listEntry{key: key + "/"})
			}
		case wanted(key):
			children = append(children, listEntry{key: key, found: entry})
		}
	}
	slices.SortFunc(children, func(a, b listEntry) int { return cmp.Compare(a.key, b.key) })
	return children, nil
}

func (b *bucket) describe(key string, entry fs.DirEntry) (fs.FileInfo, error) {
	if entry.Type().IsRegular() {
		return entry.Info()
	}
	return b.stat(key) // a link to an object is an object
}

// wants reports whether an object or a folder can add to the page.
func (l *listing) wants(key string) bool {
	if !strings.HasPrefix(key, l.prefix) || l.hasPassedGroupOf(key) {
		return false
	}
	return key > l.after || strings.HasSuffix(key, "/") && strings.HasPrefix(l.after, key)
}

// group returns the common prefix that key is rolled up into, if any.
func (l *listing) group(key string) (string, bool) {
	rest, ok := strings.CutPrefix(key, l.prefix)
	if !ok || l.delimiter == "" {
		return "", false
	}
	head, _, found := strings.Cut(rest, l.delimiter)
	return l.prefix + head + l.delimiter, found
}

// hasPassedGroupOf lets a walk leave a folder as soon as one object has shown
// that its common prefix exists.
func (l *listing) hasPassedGroupOf(key string) bool {
	group, ok := l.group(key)
	return ok && group <= l.after
}

func (l *listing) add(object listEntry) {
	if group, ok := l.group(object.key); ok {
		object = listEntry{key: group}
	}
	if object.key <= l.after {
		return
	}
	if len(l.entries) == l.limit {
		l.truncated = true
		return
	}
	l.entries, l.after = append(l.entries, object), object.key
}

type listedObject struct {
	Key, LastModified, ETag string
	Size                    int64
	StorageClass            string
}

type listedPrefix struct{ Prefix string }

// A listResult serves both versions of ListObjects.
type listResult struct {
	Name, Prefix          string
	Delimiter             string `xml:",omitempty"`
	EncodingType          string `xml:",omitempty"`
	Marker                string `xml:",omitempty"`
	NextMarker            string `xml:",omitempty"`
	StartAfter            string `xml:",omitempty"`
	ContinuationToken     string `xml:",omitempty"`
	NextContinuationToken string `xml:",omitempty"`
	KeyCount, MaxKeys     int
	IsTruncated           bool
	Contents              []listedObject
	CommonPrefixes        []listedPrefix
}

func listObjects(c *call) error {
	l, err := c.listing()
	if err != nil {
		return err
	}
	if err := c.bucket.list(l); err != nil {
		return err
	}
	result := listResult{
		Name: c.bucket.name, KeyCount: len(l.entries), MaxKeys: l.limit, IsTruncated: l.truncated,
		ContinuationToken: c.query.Get("continuation-token"),
	}
	encode := func(text string) string { return text }
	if c.query.Get("encoding-type") == "url" {
		result.EncodingType, encode = "url", escapePath
	}
	result.Prefix, result.Delimiter = encode(l.prefix), encode(l.delimiter)
	result.Marker, result.StartAfter = encode(c.query.Get("marker")), encode(c.query.Get("start-after"))
	if l.truncated && c.query.Get("list-type") == "2" {
		result.NextContinuationToken = base64.RawURLEncoding.EncodeToString([]byte(l.after))
	} else if l.truncated {
		result.NextMarker = encode(l.after)
	}
	for _, entry := range l.entries {
		if entry.info == nil {
			result.CommonPrefixes = append(result.CommonPrefixes, listedPrefix{encode(entry.key)})
			continue
		}
		result.Contents = append(result.Contents, listedObject{
			encode(entry.key), xmlTime(entry.info.ModTime()), etag(entry.info), entry.info.Size(), "STANDARD",
		})
	}
	return writeXML(c.w, "ListBucketResult", result)
}

func (c *call) listing() (*listing, error) {
	l := &listing{
		prefix: c.query.Get("prefix"), delimiter: c.query.Get("delimiter"), limit: maxPageKeys,
		after: cmp.Or(c.query.Get("start-after"), c.query.Get("marker")),
	}
	if text := c.query.Get("max-keys"); text != "" {
		limit, err := strconv.Atoi(text)
		if err != nil || limit < 0 {
			return nil, invalidArgument("max-keys must be a whole number.")
		}
		l.limit = min(limit, maxPageKeys)
	}
	if token := c.query.Get("continuation-token"); token != "" {
		after, err := base64.RawURLEncoding.DecodeString(token)
		if err != nil {
			return nil, invalidArgument("The continuation token is not one of ours.")
		}
		l.after = string(after)
	}
	return l, nil
}
