package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pennondb/pennon/internal/batch"
	"github.com/pennondb/pennon/internal/ingest"
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/internal/schema"
)

const readAhead = 1 << 20

var compressions = map[string]ingest.Compression{"plain": ingest.Plain, "gz": ingest.Gzip, "gzip": ingest.Gzip, "zstd": ingest.Zstd, "bz2": ingest.Bzip2}

func textOptions(set *pb.FileSet, name string) (options ingest.Options, err error) {
	if options.Compression = compressions[set.Compression]; set.Compression == "" && path.Ext(name) == ".bz2" {
		options.Compression = ingest.Bzip2
	}
	if set.Format == "json" {
		options.Format = ingest.JSON
		if set.JsonRoot != "" {
			options.JSON.Root, err = ingest.ParsePath(set.JsonRoot)
		}
		return options, err
	}
	if len(set.Enclose) > 1 || len(set.Escape) > 1 {
		return options, errors.New("enclose and escape take one character")
	}
	options.CSV = ingest.CSVOptions{
		Separator: ingest.ParseDelimiter(set.ColumnSeparator), LineEnd: ingest.ParseDelimiter(set.LineDelimiter),
		Enclosure: cmp.Or(set.Enclose, `"`)[0], Escape: (set.Escape + "\x00")[0], SkipLines: int(set.SkipLines), TrimQuotes: set.TrimDoubleQuotes,
	}
	return options, options.CSV.Validate()
}

func (f *file) reader(start, end int64) *bufio.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(f, start, end-start), int(min(readAhead, end-start)))
}

// content returns the file's text as UTF-8.
func (f *file) content(options ingest.Options) (io.Reader, error) {
	plain, err := ingest.Decompress(f.reader(0, f.Size), options.Compression)
	if err != nil {
		return nil, err
	}
	return ingest.Unicode(plain)
}

// lineAt returns where the first line begins that does not begin before an offset.
func (f *file) lineAt(offset int64) (int64, error) {
	if offset == 0 || offset >= f.Size {
		return offset, nil
	}
	rest := bufio.NewReaderSize(io.NewSectionReader(f, offset-1, f.Size), 16<<10)
	for at := offset - 1; ; {
		line, err := rest.ReadSlice('\n')
		if at += int64(len(line)); err == nil || errors.Is(err, io.EOF) {
			return at, nil
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return 0, err
		}
	}
}

// fields names a file's fields in order. Files of one set may order them differently.
func fields(f *file, set *pb.FileSet, options ingest.Options) ([]string, error) {
	var known []string
	for _, column := range set.Columns {
		known = append(known, column.Name)
	}
	if set.Format != "csv_with_names" {
		return known, nil
	}
	content, err := f.content(options)
	if err != nil {
		return nil, err
	}
	header, err := ingest.NewCSVReader(content, options.CSV).Next()
	if err != nil {
		return nil, err
	}
	names := headerNames(header)
	shared := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !slices.ContainsFunc(known, func(other string) bool { return strings.EqualFold(name, other) })
	})
	switch {
	case len(shared) == len(known):
		return names, nil
	case len(shared) == 0 && len(names) == len(known):
		// csv_schema has given them other names.
		return known, nil
	}
	return nil, fmt.Errorf("its columns are %q, and those of the query %q", names, known)
}

func readText(ctx context.Context, f *file, split *pb.FileSplit, columns schema.Schema, write batch.Write) error {
	set := split.Files
	options, err := textOptions(set, f.Path)
	if err != nil {
		return err
	}
	if options.Columns, err = fields(f, set, options); err != nil {
		return err
	}
	start, err := f.lineAt(split.Start)
	if err != nil {
		return err
	}
	end, err := f.lineAt(split.End)
	if err != nil || start >= end {
		return err
	}
	if start > 0 {
		options.Compression, options.CSV.SkipLines = ingest.Plain, 0
	} else if set.Format == "csv_with_names" {
		options.CSV.HeaderRows = 1
	}
	want, parsed := columns.Arrow(), columns
	if len(parsed) == 0 {
		// Rows are only counted.
		parsed = schema.Schema{{Name: options.Columns[0], Type: schema.Type{Kind: schema.String}, Nullable: true}}
	}
	_, err = ingest.Load(ctx, f.reader(start, end), parsed, options, func(rows arrow.RecordBatch) error { return write(batch.Pick(rows, want)) })
	if _, bad := errors.AsType[*schema.ValueError](err); bad {
		err = fmt.Errorf(`%w; "csv_schema"="name:type;..." sets the types`, err)
	} else if err != nil && end-start < f.Size {
		err = fmt.Errorf("%w; if quoted fields hold line ends, SET file_split_size = 0", err)
	}
	if err != nil && start > 0 {
		err = fmt.Errorf("counting lines from byte %d: %w", start, err)
	}
	return err
}

// inspectText reads the front of a file. It is divisible if nothing there suggests that a row can span lines.
func inspectText(f *file, set *pb.FileSet, response *pb.ListFilesResponse) (columns schema.Schema, divisible bool, _ error) {
	options, err := textOptions(set, f.Path)
	if err != nil {
		return nil, false, err
	}
	decoded, err := f.content(options)
	if err != nil {
		return nil, false, err
	}
	content := bufio.NewReaderSize(decoded, sampleBytes)
	front, _ := content.Peek(sampleBytes) // an error comes again when the rows are read
	raw, _ := io.ReadAll(io.NewSectionReader(f, 0, 64))
	lines := bytes.Split(bytes.TrimSpace(front), []byte("\n"))
	divisible = len(lines) > 1 && bytes.HasPrefix(front, bytes.TrimPrefix(raw, []byte("\uFEFF"))) && set.LineDelimiter == "" && set.SkipLines == 0
	if set.Format == "json" {
		first := bytes.TrimSpace(lines[0])
		divisible = divisible && set.JsonByLine && bytes.HasPrefix(first, []byte("{")) && bytes.HasSuffix(first, []byte("}"))
		columns, err = inferJSON(ingest.NewJSONReader(content, options.JSON))
		return columns, divisible, err
	}
	divisible = divisible && !slices.ContainsFunc(lines[:len(lines)-1], func(line []byte) bool { return bytes.Count(line, []byte{options.CSV.Enclosure})%2 == 1 })
	if response.ColumnSeparator = set.ColumnSeparator; set.ColumnSeparator == "" {
		first := string(lines[min(int(set.SkipLines), len(lines)-1)])
		response.ColumnSeparator = slices.MaxFunc([]string{"\t", ",", ";", "|"}, func(a, b string) int { return strings.Count(first, a) - strings.Count(first, b) })
		options.CSV.Separator = response.ColumnSeparator
	}
	columns, response.Warnings, err = inferCSV(ingest.NewCSVReader(content, options.CSV), set.Format == "csv_with_names")
	return columns, divisible, err
}
