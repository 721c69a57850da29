package ingest

import (
	"errors"
	"fmt"
	"io"
)

const windowBytes = 256 << 10

// MaxLineBytes bounds a row of CSV or JSON, so that an unclosed quote is found early.
const MaxLineBytes = 32 << 20

var (
	errNeedMore = errors.New("the row goes on past the window")
	errLongRow  = fmt.Errorf("%w: a row of text has at most %d MiB", ErrLimit, MaxLineBytes>>20)
)

// window holds the unread part of a text, and grows until a whole row fits.
// Unlike bufio.Scanner, it never takes a failed read for the end of the text.
type window struct {
	source  io.Reader
	buffer  []byte
	pending []byte
	atEOF   bool
}

// grow at least doubles pending, so that scanning a long row again from its
// start stays linear, or else sets atEOF.
func (w *window) grow() error {
	if len(w.pending) > MaxLineBytes {
		return fmt.Errorf("%w; check for a quote or bracket that is never closed", errLongRow)
	}
	want := min(2*len(w.pending)+1, MaxLineBytes+1)
	if want > len(w.buffer) {
		w.buffer = make([]byte, max(want, windowBytes))
	}
	filled := copy(w.buffer, w.pending)
	for filled < want && !w.atEOF {
		n, err := w.source.Read(w.buffer[filled:])
		filled += n
		if w.atEOF = err == io.EOF; err != nil && !w.atEOF {
			return err
		}
	}
	w.pending = w.buffer[:filled]
	return nil
}

// take removes and returns the first n pending bytes.
func (w *window) take(n int) []byte {
	taken := w.pending[:n]
	w.pending = w.pending[n:]
	return taken
}

// countLines counts line ends: LF, CRLF and a CR alone.
func countLines(text []byte) (lines int64) {
	for i, c := range text {
		if c == '\n' || c == '\r' && (i+1 == len(text) || text[i+1] != '\n') {
			lines++
		}
	}
	return lines
}
