package load

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/pennondb/pennon/cmd/pennon/internal/load/datafile"
)

// verdict is what an attempt means for the file.
type verdict uint8

const (
	loaded verdict = iota
	labelFinished
	failed
	tryAgain
)

func (a attempt) verdict() (verdict, error) {
	switch {
	case a.reply.ExistingJobStatus == "FINISHED":
		return labelFinished, nil
	case a.fileErr != nil:
		return failed, a.fileErr
	case a.netErr != nil:
		return tryAgain, a.netErr
	case a.reply.Status == "Success" || a.reply.Status == "Publish Timeout":
		return loaded, nil
	case a.reply.Retryable || a.reply.ExistingJobStatus == "RUNNING":
		return tryAgain, errors.New(a.reply.Message)
	}
	return failed, errors.New(a.reply.Message)
}

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 2 * time.Second
)

// deliver sends a file until its fate is known, moving from frontend to
// frontend. It returns the attempt that loaded it, unless another run did.
func (l *loader) deliver(ctx context.Context, path string, file *datafile.File, label string) (_ attempt, loadedBefore bool, _ error) {
	var (
		unsettled *attempt // sent whole, with no word on its commit
		giveUp    time.Time
	)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		stop := l.showProgress(path, file)
		a := l.send(ctx, l.endpoints[0], file, label)
		stop()
		outcome, err := a.verdict()
		switch {
		case outcome == loaded:
			return a, false, nil
		case outcome == labelFinished && unsettled != nil:
			return *unsettled, false, nil
		case outcome == labelFinished:
			return a, true, nil
		case outcome == tryAgain && a.sentAll && a.reply.ExistingJobStatus == "":
			unsettled = &a
		}
		if giveUp.IsZero() && outcome == tryAgain && ctx.Err() == nil && l.RetryFor > 0 {
			fmt.Fprintf(l.Err, "%s: %v; trying again for up to %v\n", path, err, l.RetryFor)
			giveUp = time.Now().Add(l.RetryFor)
		}
		if outcome == failed || !time.Now().Before(giveUp) || !sleep(ctx, pause) {
			if unsettled != nil {
				err = fmt.Errorf("%w: %w; to settle it, load this file alone with --label %s", ErrOutcomeUnknown, err, label)
			}
			return a, false, err
		}
		l.endpoints = append(l.endpoints[1:], l.endpoints[0])
	}
}

// sleep reports whether the whole pause passed.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// showProgress draws a bar until stop is called.
func (l *loader) showProgress(path string, file *datafile.File) (stop func()) {
	if !l.Progress {
		return func() {}
	}
	// One more than the size keeps the bar open while the load commits.
	bar := progressbar.NewOptions64(file.Size()+1, progressbar.OptionSetWriter(l.Err), progressbar.OptionSetDescription(path),
		progressbar.OptionShowBytes(true), progressbar.OptionFullWidth(), progressbar.OptionClearOnFinish())
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for sleep(ctx, 100*time.Millisecond) {
			_ = bar.Set64(file.Position())
		}
		_ = bar.Finish()
	}()
	return func() {
		cancel()
		<-done
	}
}
