package load

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/pennondb/pennon/cmd/pennon/internal/load/datafile"
	"github.com/pennondb/pennon/internal/schema"
)

const (
	dialTimeout = 5 * time.Second
	// stallTimeout is how long a node may take no data, or give no answer,
	// before the load moves to another.
	stallTimeout = 2 * time.Minute
)

var errStalled = fmt.Errorf("the cluster took no data for %v", stallTimeout)

func newClient(config *tls.Config) *http.Client {
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig:       config,
		DialContext:           (&net.Dialer{Timeout: dialTimeout}).DialContext,
		ExpectContinueTimeout: dialTimeout,
		ResponseHeaderTimeout: stallTimeout,
		DisableKeepAlives:     true,
	}}
}

// reply is the part of Stream Load's answer that decides what comes next.
type reply struct {
	Status            string
	ExistingJobStatus string
	Message           string
	NumberLoadedRows  int64
	Retryable         bool
}

// attempt is what is known after sending a file once.
type attempt struct {
	read datafile.Result
	// sentAll says that the stream was completed, without which it cannot commit.
	sentAll bool
	fileErr error // the file cannot be loaded
	netErr  error // there is no reply
	reply   reply
}

// send decodes the file here, where its lines and the user's flags are known,
// and streams it as Arrow. A fault in the file breaks off the request, which
// aborts the load.
func (l *loader) send(ctx context.Context, endpoint string, file *datafile.File, label string) (a attempt) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	body, pipe := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		out := &stallGuard{pipe: pipe, stop: cancel}
		var err error
		a.read, err = stream(ctx, file, l.columns, out)
		if a.sentAll = err == nil; out.err == nil && ctx.Err() == nil {
			a.fileErr = err
		}
		pipe.CloseWithError(err)
	}()
	answer, err := l.put(ctx, endpoint, label, body)
	body.Close()
	cancel()
	<-done
	a.reply, a.netErr = answer, err
	return a
}

func stream(ctx context.Context, file *datafile.File, columns schema.Schema, out io.Writer) (datafile.Result, error) {
	writer := ipc.NewWriter(out, ipc.WithSchema(columns.Arrow()))
	result, err := file.Read(ctx, columns, func(batch arrow.RecordBatch) error { return writer.Write(batch) })
	if err != nil {
		return result, err
	}
	return result, writer.Close()
}

// stallGuard ends a request whose body is not being taken, and remembers that writing failed.
type stallGuard struct {
	pipe *io.PipeWriter
	stop func()
	err  error
}

func (g *stallGuard) Write(p []byte) (n int, err error) {
	timer := time.AfterFunc(stallTimeout, func() {
		g.pipe.CloseWithError(errStalled)
		g.stop()
	})
	defer timer.Stop()
	if n, err = g.pipe.Write(p); err != nil {
		g.err = err
	}
	return n, err
}

func (l *loader) put(ctx context.Context, endpoint, label string, body io.Reader) (answer reply, err error) {
	scheme := "http://"
	if l.TLS != nil {
		scheme = "https://"
	}
	address := scheme + endpoint + "/api/" + url.PathEscape(l.Table.Database) + "/" + url.PathEscape(l.Table.Name) + "/_stream_load"
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, address, body)
	if err != nil {
		return answer, err
	}
	request.SetBasicAuth(l.User, l.Password)
	request.Header.Set("Expect", "100-continue")
	request.Header.Set("format", "arrow")
	request.Header.Set("label", label)
	request.Header.Set("timeout", strconv.Itoa(int(l.Timeout/time.Second)))
	response, err := l.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return answer, fmt.Errorf("%s: %w", endpoint, failure.Err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err != nil {
		return answer, fmt.Errorf("%s: %w", endpoint, err)
	}
	if json.Unmarshal(text, &answer) != nil || answer.Status == "" {
		return answer, fmt.Errorf("%s answered %s: %.200q", endpoint, response.Status, text)
	}
	answer.Retryable = answer.Retryable || response.StatusCode >= http.StatusInternalServerError
	return answer, nil
}
