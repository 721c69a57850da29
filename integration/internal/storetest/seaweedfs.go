package storetest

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

	"github.com/pennondb/pennon/lance/store"
)

const identities = `{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
	"credentials": [{"accessKey": "access", "secretKey": "secret"}]}]}`

// SeaweedFS runs that S3 server, with a bucket "lake", until the test ends. Only its S3 port is on host.
func SeaweedFS(t *testing.T, host string) store.S3Config {
	weed := os.Getenv("PENNON_WEED")
	if weed == "" {
		t.Fatal("PENNON_WEED must name SeaweedFS's weed program; run make interop")
	}
	dir := t.TempDir()
	Want(t, os.WriteFile(dir+"/s3.json", []byte(identities), 0o600), nil)
	args := []string{"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=64", "-volume.max=30", "-volume.minFreeSpace=100MiB", "-filer.localSocket=" + dir + "/filer.sock",
		"-s3", "-s3.ip.bind=" + host, "-s3.port.iceberg=0", "-s3.config=" + dir + "/s3.json", "-s3.localSocket=" + dir + "/s3.sock"}
	ports := FreePorts(8)
	for i, service := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", service, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", service, ports[2*i+1]))
	}
	log := Must(os.Create(filepath.Join(dir, "log")))
	command := exec.Command(weed, args...)
	command.Dir, command.Stdout, command.Stderr = dir, log, log
	Want(t, command.Start(), nil)
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
		if log.Close(); t.Failed() {
			t.Logf("%s", Must(os.ReadFile(log.Name())))
		}
	})
	config := store.S3Config{Endpoint: fmt.Sprintf("http://%s:%d", host, ports[0]), Region: "us-east-1", AccessKey: "access", SecretKey: "secret", PathStyle: true}
	awaitBucket(t, config)
	return config
}

// FreePorts returns loopback ports that were unused a moment ago.
func FreePorts(n int) (ports []int) {
	for range n {
		listener := Must(net.Listen("tcp", "127.0.0.1:0"))
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

// awaitBucket makes the bucket, and waits until it takes an object.
func awaitBucket(t *testing.T, config store.S3Config) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	client := Must(minio.New(Must(url.Parse(config.Endpoint)).Host, &minio.Options{
		Creds: credentials.NewStaticV4(config.AccessKey, config.SecretKey, ""), Region: config.Region, MaxRetries: 1}))
	st := Must(store.Open("s3://lake", config))
	for made, poll := false, time.Tick(100*time.Millisecond); ; <-poll {
		var err error
		if !made {
			err = client.MakeBucket(ctx, "lake", minio.MakeBucketOptions{})
		}
		if made = err == nil; made {
			err = st.Put(ctx, "ready", Bytes([]byte{1}))
		}
		if err == nil {
			return
		}
		if ctx.Err() != nil {
			t.Fatalf("SeaweedFS did not start: %v", err)
		}
	}
}
