// Package fault holds the kinds of error that the packages below lance share.
package fault

import (
	"errors"
	"fmt"
)

var (
	// ErrCorrupt marks stored bytes that contradict the format or each other.
	ErrCorrupt = errors.New("corrupt Lance data")
	// ErrUnsupported marks a valid Lance feature that this library lacks.
	ErrUnsupported = errors.New("unsupported Lance feature")
	// ErrInvalid marks a caller's mistake.
	ErrInvalid = errors.New("invalid argument")
)

// Corruptf returns an error that matches ErrCorrupt.
func Corruptf(format string, args ...any) error { return wrap(ErrCorrupt, format, args) }

// Unsupportedf returns an error that matches ErrUnsupported.
func Unsupportedf(format string, args ...any) error { return wrap(ErrUnsupported, format, args) }

// Invalidf returns an error that matches ErrInvalid.
func Invalidf(format string, args ...any) error { return wrap(ErrInvalid, format, args) }

func wrap(kind error, format string, args []any) error {
	return fmt.Errorf("%w: %w", kind, fmt.Errorf(format, args...))
}
