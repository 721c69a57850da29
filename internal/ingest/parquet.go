package ingest

import (
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// Bounds on the rows decoded at once. A dictionary hides how large rows are,
// so reading starts small and grows while the batches stay small.
const (
	firstParquetRows = 8
	mostParquetRows  = 16384
)

// parquetReader decodes a row group a few pages at a time, however large it is.
type parquetReader struct {
	file    *pqarrow.FileReader
	memory  *rationedAllocator
	columns []*pqarrow.ColumnReader // of the current row group
	// nextGroup is the row group after the current one, of which left rows are unread.
	nextGroup int
	left      int64
	// step is how many rows to decode next, and groupStep what the group's metadata allows.
	step, groupStep int64
}

func (f *typedFile) openParquet(file File) error {
	props := parquet.NewReaderProperties(f.memory)
	props.BufferedStreamEnabled = true
	props.MaxCompressedPageSize, props.MaxUncompressedPageSize = MaxSourceBatchBytes, MaxSourceBatchBytes
	raw, err := parquetfile.NewParquetReader(io.NewSectionReader(file, 0, file.Size()), parquetfile.WithReadProps(props))
	if err != nil {
		return corrupt(err)
	}
	if stored := raw.MetaData().KeyValueMetadata().FindValue("ARROW:schema"); stored != nil {
		if err := checkStoredSchema(*stored); err != nil {
			return corrupt(err)
		}
	}
	p := &parquetReader{memory: f.memory, step: firstParquetRows}
	if p.file, err = pqarrow.NewFileReader(raw, pqarrow.ArrowReadProperties{}, f.memory); err != nil {
		return corrupt(err)
	}
	if f.schema, err = p.file.Schema(); err != nil {
		return corrupt(err)
	}
	f.read = p.read
	return nil
}

func (p *parquetReader) read(fields []int) ([]arrow.Array, error) {
	for p.left == 0 {
		if p.nextGroup == p.file.ParquetReader().NumRowGroups() {
			return nil, io.EOF
		}
		if err := p.openGroup(fields); err != nil {
			return nil, corrupt(err)
		}
	}
	rows, size := min(p.left, p.step, p.groupStep), 0
	columns := make([]arrow.Array, len(p.columns))
	for i, reader := range p.columns {
		var err error
		if columns[i], err = p.readColumn(reader, rows); err != nil {
			return nil, corrupt(err)
		}
		size += int(columns[i].Data().SizeInBytes())
	}
	p.left -= rows
	p.step = max(1, min(4*p.step, rows*BatchBytes/int64(size+1), mostParquetRows))
	return columns, nil
}

func (p *parquetReader) readColumn(reader *pqarrow.ColumnReader, rows int64) (arrow.Array, error) {
	chunked, err := reader.NextBatch(rows)
	switch {
	case err != nil:
		return nil, err
	case int64(chunked.Len()) != rows:
		return nil, fmt.Errorf("column %q has fewer rows than the footer says", reader.Field().Name)
	case len(chunked.Chunks()) == 1:
		return chunked.Chunk(0), nil
	}
	return array.Concatenate(chunked.Chunks(), p.memory)
}

func (p *parquetReader) openGroup(fields []int) error {
	group := p.file.ParquetReader().MetaData().RowGroup(p.nextGroup)
	if p.left = group.NumRows(); p.left < 0 {
		return fmt.Errorf("a row group has %d rows", p.left)
	}
	leaves, size := map[int]bool{}, int64(1)
	for leaf := range group.NumColumns() {
		chunk, err := group.ColumnChunk(leaf)
		if err != nil {
			return err
		}
		const leastValueBytes = 4
		leaves[leaf], size = true, size+max(chunk.TotalUncompressedSize(), leastValueBytes*chunk.NumValues(), 0)
	}
	p.groupStep = max(1, int64(min(float64(p.left)*BatchBytes/float64(size), mostParquetRows)))
	p.columns = p.columns[:0]
	for _, field := range fields {
		reader, err := p.file.GetFieldReader(context.Background(), field, leaves, []int{p.nextGroup})
		if err != nil {
			return err
		}
		p.columns = append(p.columns, reader)
	}
	p.nextGroup++
	return nil
}
