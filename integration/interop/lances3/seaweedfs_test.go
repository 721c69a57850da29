//go:build interop

// Package lances3_test runs the lance library's S3 store against SeaweedFS, a
// server that shares no code with ours.
package lances3_test

import (
	"testing"

	"github.com/pennondb/pennon/integration/internal/storetest"
)

func TestSeaweedFS(t *testing.T) {
	config := storetest.SeaweedFS(t, "127.0.0.1")
	storetest.Run(t, "s3://lake/some/prefix", config)
}
