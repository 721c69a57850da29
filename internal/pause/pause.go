// Package pause holds a process at a named step, so that a test or a drill can
// kill it there, or let it wake up late. It does nothing unless the environment
// names a folder of armed steps.
package pause

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Variable names the folder in a node's environment.
const Variable = "PENNON_PAUSE_DIR"

const (
	pollInterval = 5 * time.Millisecond
	heldSuffix   = ".held-by-"
)

var ownDir = Dir(os.Getenv(Variable))

// At holds the caller if the step is armed, until it is released. Only the first
// caller in the cluster is held. It ignores cancellation, as a frozen process would.
func At(step string) {
	if ownDir == "" {
		return
	}
	held := ownDir.path(step) + heldSuffix + strconv.Itoa(os.Getpid())
	for err := os.Rename(ownDir.path(step), held); err == nil; _, err = os.Stat(held) {
		time.Sleep(pollInterval)
	}
}

// Dir is a folder of armed steps, seen from outside the nodes.
type Dir string

func (d Dir) path(step string) string { return filepath.Join(string(d), step) }

// Arm makes the next process that reaches the step wait there.
func (d Dir) Arm(step string) error { return os.WriteFile(d.path(step), nil, 0o600) }

// Await returns the id of the process that waits at the step.
func (d Dir) Await(ctx context.Context, step string) (pid int, err error) {
	for {
		if holders := d.holders(step); len(holders) > 0 {
			return strconv.Atoi(strings.TrimPrefix(holders[0], step+heldSuffix))
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// Release disarms the step and lets whoever waits there go on.
func (d Dir) Release(step string) {
	_ = os.Remove(d.path(step))
	for _, holder := range d.holders(step) {
		_ = os.Remove(d.path(holder))
	}
}

func (d Dir) holders(step string) (names []string) {
	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), step+heldSuffix) {
			names = append(names, entry.Name())
		}
	}
	return names
}
