package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"
)

// The pauses between attempts add up to between 1.5 and 3 seconds.
const (
	maxAttempts = 7
	firstPause  = 50 * time.Millisecond
)

// retry repeats a request while it fails in a way that may pass.
func retry(ctx context.Context, request func() error) error {
	for attempt, pause := 1, firstPause; ; attempt, pause = attempt+1, 2*pause {
		err := request()
		if err == nil || !transient(err) {
			return err
		}
		if attempt == maxAttempts {
			return fmt.Errorf("after %d attempts: %w", attempt, err)
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
			return fmt.Errorf("%w (last failure: %w)", ctx.Err(), err)
		}
	}
}

func transient(err error) bool {
	var certificate *tls.CertificateVerificationError
	if errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, &certificate) {
		return false
	}
	reply := minio.ToErrorResponse(err)
	switch reply.Code {
	case "":
		if reply.StatusCode == 0 {
			return true // no reply at all
		}
	case "RequestTimeout", "InternalError", "SlowDown", "ConditionalRequestConflict", "OperationAborted":
		return true
	}
	switch reply.StatusCode {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}
