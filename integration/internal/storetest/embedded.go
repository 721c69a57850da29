package storetest

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/pennondb/pennon/internal/s3server"
	"github.com/pennondb/pennon/lance/store"
)

// Embedded starts the embedded S3 endpoint with an empty bucket named lake, and
// returns the bucket's folder. If front is not nil, it gets each request first.
func Embedded(t *testing.T, front func(w http.ResponseWriter, r *http.Request, server http.Handler)) (store.S3Config, string) {
	root, keys := t.TempDir(), s3server.Credentials{AccessKey: "access", SecretKey: "secret", Region: "eu-west-1"}
	bucket := filepath.Join(root, "lake")
	Want(t, os.Mkdir(bucket, 0o777), nil)
	handler := Must(s3server.New(root, keys))
	if inner := handler; front != nil {
		handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { front(w, r, inner) })
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return store.S3Config{Endpoint: server.URL, Region: keys.Region, AccessKey: keys.AccessKey, SecretKey: keys.SecretKey, PathStyle: true}, bucket
}
