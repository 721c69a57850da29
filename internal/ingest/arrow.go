package ingest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

func (f *typedFile) ipcOptions() []ipc.Option {
	return []ipc.Option{ipc.WithAllocator(f.memory), ipc.WithBodySizeLimit(MaxSourceBatchBytes)}
}

func (f *typedFile) openArrowFile(file File) error {
	reader, err := ipc.NewFileReader(io.NewSectionReader(file, 0, file.Size()), f.ipcOptions()...)
	if err != nil {
		return corrupt(err)
	}
	next := 0
	f.schema = reader.Schema()
	f.read = func(fields []int) ([]arrow.Array, error) {
		if next == reader.NumRecords() {
			return nil, io.EOF
		}
		batch, err := reader.RecordBatch(next)
		if err != nil {
			return nil, corrupt(err)
		}
		next++
		return pick(batch, fields), nil
	}
	return nil
}

func (f *typedFile) openArrowStream(r *bufio.Reader) error {
	if head, err := peek(r, 4); err != nil {
		return err
	} else if !bytes.HasPrefix([]byte("\xff\xff\xff\xff"), head) {
		return fmt.Errorf("%w: no Arrow stream or file begins with %q", ErrCorrupt, head)
	}
	stream := &watchedStream{Reader: r}
	reader, err := ipc.NewReader(stream, f.ipcOptions()...)
	if err != nil {
		return stream.fault(err)
	}
	f.schema = reader.Schema()
	f.read = func(fields []int) ([]arrow.Array, error) {
		if reader.Next() {
			return pick(reader.RecordBatch(), fields), nil
		}
		if err := stream.fault(reader.Err()); err != nil {
			return nil, err
		}
		if _, err := r.ReadByte(); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("%w: more data follows the end of the Arrow stream", ErrCorrupt)
	}
	return nil
}

// watchedStream remembers a failed read. Arrow lets a stream simply stop
// between batches, but then a whole one cannot be told from a cut one.
type watchedStream struct {
	io.Reader
	failure error
}

func (s *watchedStream) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && n < len(p) {
		s.failure = err
	}
	return n, err
}

// fault names the cause for which the decoder stopped with err, which may be nil.
func (s *watchedStream) fault(err error) error {
	switch {
	case errors.Is(s.failure, io.EOF):
		return fmt.Errorf("%w: the Arrow stream has no end marker; close its writer", ErrTruncated)
	case s.failure != nil:
		return s.failure
	case err != nil:
		return corrupt(err)
	}
	return nil
}

func pick(batch arrow.RecordBatch, fields []int) []arrow.Array {
	columns := make([]arrow.Array, len(fields))
	for i, field := range fields {
		columns[i] = batch.Column(field)
	}
	return columns
}
