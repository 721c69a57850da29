package lance

import (
	"errors"
	"fmt"

	"github.com/pennondb/pennon/lance/internal/fault"
)

// Test for these with errors.Is. Failures of the storage pass through, and so
// store.ErrNotFound means that a file which a version needs is gone.
var (
	// ErrNotFound reports a missing dataset, version, tag, index, fragment or row.
	ErrNotFound = errors.New("not found")
	// ErrExists reports that a dataset, tag or column is already there.
	ErrExists = errors.New("already exists")
	// ErrConflict reports that another writer's commit rules this one out. It
	// was certainly not committed; redo the work from the latest version.
	ErrConflict = errors.New("commit conflict")
	// ErrOutcomeUnknown reports a commit that may have happened, or may yet.
	// Keep its files, and look at the latest version before trying again.
	ErrOutcomeUnknown = errors.New("commit outcome unknown")
	// ErrUnsupported reports a Lance feature, or a store, that cannot be used.
	ErrUnsupported = fault.ErrUnsupported
	// ErrInvalid reports a caller's mistake.
	ErrInvalid = fault.ErrInvalid
	// ErrCorrupt reports stored bytes that contradict the format or each other.
	ErrCorrupt = fault.ErrCorrupt
)

func conflictf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrConflict, fmt.Sprintf(format, args...))
}
