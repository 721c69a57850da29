package s3server

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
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
	key  string
	info fs.FileInfo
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
// It describes only what the page reaches, since a folder may hold thousands.
func (b *bucket) walk(l *listing, folder string) error {
	dir, err := b.root.OpenRoot(folder + ".")
	if isAbsent(err) {
		return nil
	}
	if err != nil {
		return lookupError(err)
	}
	defer dir.Close()
	names, err := namesInKeyOrder(dir)
	if err != nil && !isAbsent(err) { // a folder can be pruned while it is read
		return err
	}
	for _, name := range names {
		if l.truncated || l.hasPassedGroupOf(folder) {
			break
		}
		key := folder + name
		if checkKey(key) != nil || !l.wants(key) && !l.wants(key+"/") {
			continue
		}
		info, err := dir.Lstat(name)
		if err == nil && info.IsDir() {
			if l.wants(key + "/") {
				err = b.walk(l, key+"/")
			}
		} else if err == nil && l.wants(key) {
			err = b.addObject(l, key, info)
		}
		if err != nil && !isAbsent(err) {
			return err
		}
	}
	return nil
}

// namesInKeyOrder sorts a subfolder where its keys belong: as if its name ended in a slash.
func namesInKeyOrder(dir *os.Root) ([]string, error) {
	file, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(-1)
	slices.Sort(names)
	for i, name := range names {
		// The slash matters only to a name that another begins with.
		if i+1 < len(names) && strings.HasPrefix(names[i+1], name) {
			if info, err := dir.Lstat(name); err == nil && info.IsDir() {
				names[i] += "/"
			}
		}
	}
	slices.Sort(names)
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, "/")
	}
	return names, err
}

func (b *bucket) addObject(l *listing, key string, info fs.FileInfo) (err error) {
	if !info.Mode().IsRegular() {
		info, err = b.stat(key) // a link to an object is an object
	}
	if err == nil {
		l.add(listEntry{key: key, info: info})
	} else if errors.Is(err, errNoSuchKey) || errors.Is(err, errOutsideBucket) {
		return nil
	}
	return err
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
