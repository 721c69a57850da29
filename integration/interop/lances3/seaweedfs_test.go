//go:build interop

// Package lances3_test runs the lance library's S3 store against SeaweedFS, a
// server that shares no code with ours.
package lances3_test

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/pennondb/pennon/integration/internal/storetest"
	"github.com/pennondb/pennon/lance/store"
)

const identities = `{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
	"credentials": [{"accessKey": "access", "secretKey": "secret"}]}]}`

func TestSeaweedFS(t *testing.T) {
	config := startSeaweedFS(t)
	storetest.Run(t, "s3://lake/some/prefix", config)
}

func startSeaweedFS(t *testing.T) store.S3Config {
	weed := os.Getenv("PENNON_WEED")
	if weed == "" {
		t.Fatal("PENNON_WEED must name SeaweedFS's weed program; run make interop")
	}
	dir := t.TempDir()
	storetest.Want(t, os.WriteFile(dir+"/s3.json", []byte(identities), 0o600), nil)
	args := []string{"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=64", "-volume.max=30", "-volume.minFreeSpace=100MiB", "-filer.localSocket=" + dir + "/filer.sock",
		"-s3", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-s3.config=" + dir + "/s3.json", "-s3.localSocket=" + dir + "/s3.sock"}
	ports := freePorts(8)
	for i, service := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", service, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", service, ports[2*i+1]))
	}
	log := storetest.Must(os.Create(filepath.Join(dir, "log")))
	command := exec.Command(weed, args...)
	command.Dir, command.Stdout, command.Stderr = dir, log, log
	storetest.Want(t, command.Start(), nil)
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
		if log.Close(); t.Failed() {
			t.Logf("%s", storetest.Must(os.ReadFile(log.Name())))
		}
	})
	config := store.S3Config{Endpoint: fmt.Sprintf("http://127.0.0.1:%d", ports[0]), Region: "us-east-1", AccessKey: "access", SecretKey: "secret", PathStyle: true}
	awaitBucket(t, config)
	return config
}

func freePorts(n int) (ports []int) {
	for range n {
		listener := storetest.Must(net.Listen("tcp", "127.0.0.1:0"))
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

// awaitBucket makes the bucket, and waits until it takes an object.
func awaitBucket(t *testing.T, config store.S3Config) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	client := storetest.Must(minio.New(storetest.Must(url.Parse(config.Endpoint)).Host, &minio.Options{
		Creds: credentials.NewStaticV4(config.AccessKey, config.SecretKey, ""), Region: config.Region, MaxRetries: 1}))
	st := storetest.Must(store.Open("s3://lake", config))
	for made, poll := false, time.Tick(100*time.Millisecond); ; <-poll {
		var err error
		if !made {
			err = client.MakeBucket(ctx, "lake", minio.MakeBucketOptions{})
		}
		if made = err == nil; made {
			err = st.Put(ctx, "ready", storetest.Bytes([]byte{1}))
		}
		if err == nil {
			return
		}
		if ctx.Err() != nil {
			t.Fatalf("SeaweedFS did not start: %v", err)
		}
	}
}
