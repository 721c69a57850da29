package s3server

import (
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"
)

const (
	maxParts     = 10_000
	minPartBytes = 5 << 20
	// abandonedAfter bounds how long the parts of a dead client take up disk.
	abandonedAfter = 24 * time.Hour
)

// An upload lives in memory and its parts in the staging folder, so a restart
// aborts it.
type upload struct {
	bucket, key string
	started     time.Time

	mu sync.Mutex
	// parts is nil once the upload has ended.
	parts map[int]stagedFile
}

type uploads struct {
	mu   sync.Mutex
	byID map[string]*upload
}

func newID() string { return rand.Text() }

func (all *uploads) start(bucket, key string, now time.Time) string {
	id := newID()
	all.mu.Lock()
	if all.byID == nil {
		all.byID = map[string]*upload{}
	}
	earlier := maps.Clone(all.byID)
	all.byID[id] = &upload{bucket: bucket, key: key, started: now, parts: map[int]stagedFile{}}
	all.mu.Unlock()

	for id, u := range earlier {
		if now.Sub(u.started) > abandonedAfter {
			u.mu.Lock()
			all.end(id, u)
			u.mu.Unlock()
		}
	}
	return id
}

// with runs act on the call's upload, which is locked and has not ended.
func (all *uploads) with(c *call, act func(id string, u *upload) error) error {
	id := c.query.Get("uploadId")
	all.mu.Lock()
	u := all.byID[id]
	all.mu.Unlock()
	if u == nil || u.bucket != c.bucket.name || u.key != c.key {
		return errNoSuchUpload
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.parts == nil {
		return errNoSuchUpload
	}
	return act(id, u)
}

// end needs u locked.
func (all *uploads) end(id string, u *upload) {
	for _, part := range u.parts {
		part.discard()
	}
	u.parts = nil
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byID, id)
}

func (s *server) startUpload(c *call) error {
	id := s.uploads.start(c.bucket.name, c.key, time.Now())
	return writeXML(c.w, "InitiateMultipartUploadResult", struct {
		Bucket, Key string
		ID          string `xml:"UploadId"`
	}{c.bucket.name, c.key, id})
}

func (s *server) serveUpload(c *call) error {
	switch c.r.Method {
	case http.MethodPut:
		return s.putPart(c)
	case http.MethodPost:
		return s.completeUpload(c)
	case http.MethodDelete:
		return s.uploads.with(c, func(id string, u *upload) error {
			s.uploads.end(id, u)
			c.w.WriteHeader(http.StatusNoContent)
			return nil
		})
	}
	return notImplemented("Listing the parts of an upload")
}

func (s *server) putPart(c *call) error {
	number, err := strconv.Atoi(c.query.Get("partNumber"))
	if err != nil || number < 1 || number > maxParts {
		return invalidArgument("A part number is from 1 to 10,000.")
	}
	staged, err := s.receive(c)
	if err != nil {
		return err
	}
	err = s.uploads.with(c, func(_ string, u *upload) error {
		if replaced, ok := u.parts[number]; ok {
			replaced.discard()
		}
		u.parts[number] = staged
		return nil
	})
	if err != nil {
		staged.discard()
		return err
	}
	return c.acknowledge(staged, "CopyPartResult")
}

type listedPart struct {
	PartNumber int
	ETag       string
}

func (s *server) completeUpload(c *call) error {
	when, err := c.condition()
	if err != nil {
		return err
	}
	var request struct{ Part []listedPart }
	if err := c.readXML(&request); err != nil {
		return err
	}
	return s.uploads.with(c, func(id string, u *upload) error {
		parts, err := u.choose(request.Part)
		if err != nil {
			return err
		}
		staged, err := s.store.stage(func(w io.Writer) error { return concatenate(w, parts) })
		if err != nil {
			return err
		}
		defer staged.discard()
		if err := c.bucket.publish(c.key, staged, when); err != nil {
			return err
		}
		s.uploads.end(id, u)
		return writeXML(c.w, "CompleteMultipartUploadResult",
			struct{ Bucket, Key, ETag string }{u.bucket, u.key, etag(staged.info)})
	})
}

func (u *upload) choose(listed []listedPart) ([]stagedFile, error) {
	if len(listed) == 0 {
		return nil, malformedXML("it lists no part")
	}
	parts := make([]stagedFile, len(listed))
	for i, want := range listed {
		part, ok := u.parts[want.PartNumber]
		switch {
		case i > 0 && want.PartNumber <= listed[i-1].PartNumber:
			return nil, errPartOrder
		case !ok || !sameETag(want.ETag, etag(part.info)):
			return nil, errInvalidPart
		case i > 0 && parts[i-1].info.Size() < minPartBytes:
			return nil, errPartTooSmall
		}
		parts[i] = part
	}
	return parts, nil
}

func concatenate(w io.Writer, parts []stagedFile) error {
	for _, part := range parts {
		file, err := os.Open(part.path)
		if err != nil {
			return err
		}
		_, err = io.Copy(w, file)
		file.Close()
		if err != nil {
			return err
		}
	}
	return nil
}
