package s3server

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

func getObject(c *call) error {
	file, info, err := c.bucket.open(c.key)
	if err != nil {
		return err
	}
	defer file.Close()
	if strings.Contains(c.r.Header.Get("Range"), ",") {
		c.r.Header.Del("Range") // S3 answers several ranges with the whole object
	}
	c.w.Header().Set("ETag", etag(info))
	c.w.Header().Set("Content-Type", "application/octet-stream")
	w := &contentWriter{ResponseWriter: c.w}
	http.ServeContent(w, c.r, "", info.ModTime(), file)
	return w.refusal
}

// A contentWriter holds back the refusals of http.ServeContent, so that they
// can be sent in the form that S3 clients parse.
type contentWriter struct {
	http.ResponseWriter
	refusal error
}

func (w *contentWriter) WriteHeader(status int) {
	switch status {
	case http.StatusPreconditionFailed:
		w.refusal = errPrecondition
	case http.StatusRequestedRangeNotSatisfiable:
		w.refusal = errRange
	default:
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *contentWriter) Write(p []byte) (int, error) {
	if w.refusal != nil {
		return 0, w.refusal
	}
	return w.ResponseWriter.Write(p)
}

// ReadFrom keeps sendfile within reach.
func (w *contentWriter) ReadFrom(r io.Reader) (int64, error) { return io.Copy(w.ResponseWriter, r) }

func (c *call) condition() (condition, error) {
	none := c.r.Header.Get("If-None-Match")
	if none != "" && none != "*" {
		return condition{}, notImplemented("If-None-Match with a value other than *")
	}
	return condition{absent: none == "*", etag: c.r.Header.Get("If-Match")}, nil
}

func (s *server) putObject(c *call) error {
	when, err := c.condition()
	if err != nil {
		return err
	}
	staged, err := s.receive(c)
	if err != nil {
		return err
	}
	defer staged.discard()
	if err := c.bucket.publish(c.key, staged, when); err != nil {
		return err
	}
	return c.acknowledge(staged, "CopyObjectResult")
}

const copySourceHeader = "X-Amz-Copy-Source"

// receive stages the content of a PUT: its body, or the object that it copies.
func (s *server) receive(c *call) (stagedFile, error) {
	return s.store.stage(func(w io.Writer) error {
		if c.r.Header.Get(copySourceHeader) != "" {
			return s.copySource(w, c.r.Header)
		}
		body, err := c.body()
		if err == nil {
			_, err = io.Copy(w, body)
		}
		return err
	})
}

func (c *call) acknowledge(staged stagedFile, copyElement string) error {
	if c.r.Header.Get(copySourceHeader) == "" {
		c.w.Header().Set("ETag", etag(staged.info))
		return nil
	}
	return writeXML(c.w, copyElement, struct{ ETag, LastModified string }{etag(staged.info), xmlTime(staged.info.ModTime())})
}

func (s *server) copySource(w io.Writer, header http.Header) error {
	for _, name := range []string{"-If-None-Match", "-If-Modified-Since", "-If-Unmodified-Since"} {
		if header.Get(copySourceHeader+name) != "" {
			return notImplemented(copySourceHeader + name)
		}
	}
	source, err := url.PathUnescape(header.Get(copySourceHeader))
	if err != nil {
		return invalidArgument("The copy source is malformed: %v.", err)
	}
	name, key, _ := strings.Cut(strings.TrimPrefix(source, "/"), "/")
	if err := checkKey(key); err != nil {
		return err
	}
	bucket, err := s.store.openBucket(name)
	if err != nil {
		return err
	}
	defer bucket.close()
	file, info, err := bucket.open(key)
	if err != nil {
		return err
	}
	defer file.Close()
	if want := header.Get(copySourceHeader + "-If-Match"); want != "" && !sameETag(want, etag(info)) {
		return errPrecondition
	}
	first, last := int64(0), info.Size()-1
	if span := header.Get(copySourceHeader + "-Range"); span != "" {
		_, err := fmt.Sscanf(span, "bytes=%d-%d", &first, &last)
		if err != nil || first < 0 || first > last || last >= info.Size() {
			return errRange
		}
	}
	_, err = io.Copy(w, io.NewSectionReader(file, first, last-first+1))
	return err
}

func deleteObject(c *call) error {
	if err := c.bucket.remove(c.key, c.r.Header.Get("If-Match")); err != nil {
		return err
	}
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

func deleteObjects(c *call) error {
	var request struct {
		Quiet  bool
		Object []struct{ Key, ETag string }
	}
	if err := c.readXML(&request); err != nil {
		return err
	}
	if len(request.Object) == 0 || len(request.Object) > maxPageKeys {
		return malformedXML("a delete names from 1 to 1,000 keys")
	}
	type deleted struct{ Key string }
	type failed struct{ Key, Code, Message string }
	var result struct {
		Deleted []deleted
		Error   []failed
	}
	for _, object := range request.Object {
		err := checkKey(strings.TrimSuffix(object.Key, "/"))
		if err == nil && !strings.HasSuffix(object.Key, "/") {
			err = c.bucket.remove(object.Key, object.ETag)
		}
		if err != nil {
			failure := classify(c.r, err)
			result.Error = append(result.Error, failed{object.Key, failure.code, failure.message})
		} else if !request.Quiet {
			result.Deleted = append(result.Deleted, deleted{object.Key})
		}
	}
	return writeXML(c.w, "DeleteResult", result)
}

// serveFolderMarker handles keys that end in a slash. Tools such as pyarrow put
// an empty one before they write into a folder. Ours come and go with their
// objects, so the marker is accepted and not kept.
func serveFolderMarker(c *call) error {
	if err := checkKey(strings.TrimSuffix(c.key, "/")); err != nil {
		return err
	}
	switch c.r.Method {
	case http.MethodGet, http.MethodHead:
		return errNoSuchKey
	case http.MethodDelete:
		c.w.WriteHeader(http.StatusNoContent)
		return nil
	case http.MethodPut:
		body, err := c.body()
		if err != nil {
			return err
		}
		content, err := io.ReadAll(io.LimitReader(body, 1))
		if len(content) == 0 && c.r.Header.Get(copySourceHeader) == "" {
			return err
		}
	}
	return invalidArgument("A key that ends in a slash cannot hold content.")
}
