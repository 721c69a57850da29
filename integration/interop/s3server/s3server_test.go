//go:build interop

// Package s3server_test runs the official Lance SDK and pyarrow against the
// embedded S3 endpoint.
package s3server_test

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/pennondb/pennon/internal/s3server"
)

func TestOfficialClients(t *testing.T) {
	python := os.Getenv("PENNON_PYTHON")
	if python == "" {
		t.Fatal("PENNON_PYTHON must name a Python with pylance; run make interop")
	}
	root, keys := t.TempDir(), s3server.Credentials{AccessKey: "access", SecretKey: "secret", Region: "us-east-1"}
	bucket := filepath.Join(root, "lake")
	if err := os.Mkdir(bucket, 0o755); err != nil {
		t.Fatal(err)
	}
	handler, err := s3server.New(root, keys)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(handler)
	defer server.Close()

	command := exec.CommandContext(t.Context(), python, "test_clients.py")
	command.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true", "BUCKET_DIR="+bucket,
		"ENDPOINT="+server.URL, "REGION="+keys.Region, "ACCESS_KEY="+keys.AccessKey, "SECRET_KEY="+keys.SecretKey)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
