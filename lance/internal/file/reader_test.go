package file

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/filepb"
)

func TestReadsWhatTheSDKWrote(t *testing.T) {
	for _, f := range allFixtures() {
		t.Run(string(f), func(t *testing.T) {
			src := f.source()
			for _, src.local = range []bool{false, true} {
				r := must(src.open())
				if wantRows(t, r, f.rows()); !strings.HasPrefix(string(f), r.Version().String()) {
					t.Fatalf("taken for format %s", r.Version())
				}
			}
		})
	}
}

// TestFixturesUseEveryEncoding notices when a newer SDK stops exercising a decoder.
func TestFixturesUseEveryEncoding(t *testing.T) {
	used := map[string]bool{}
	for _, f := range allFixtures() {
		r := must(f.source().open())
		for _, c := range r.columns {
			for _, p := range must(c.pages()) {
				url, encoding := pageLayoutURL, proto.Message(new(filepb.PageLayout))
				if r.Version() == V2_0 {
					url, encoding = arrayEncodingURL, new(filepb.ArrayEncoding)
				}
				wantError(t, p.describe(url, encoding), nil, "")
				wantError(t, protorange.Range(encoding.ProtoReflect(), func(path protopath.Values) error {
					if step := path.Index(-1).Step; step.Kind() == protopath.FieldAccessStep {
						used[string(step.FieldDescriptor().Parent().Name())+"."+string(step.FieldDescriptor().Name())] = true
					}
					return nil
				}), nil, "")
			}
		}
	}
	for message, cases := range map[string]string{
		"PageLayout":      "mini_block full_zip constant blob",
		"MiniBlockLayout": "dictionary rep_compression def_compression has_large_chunk",
		"FullZipLayout":   "bits_rep bits_def bits_per_value bits_per_offset",
		"Compression": "flat variable out_of_line_bitpacking inline_bitpacking fsst rle byte_stream_split general " +
			"fixed_size_list packed_struct variable_packed_struct",
		"ArrayEncoding": "flat nullable fixed_size_list list binary dictionary packed_struct",
	} {
		for name := range strings.FieldsSeq(cases) {
			if !used[message+"."+name] {
				t.Errorf("no fixture uses %s.%s", message, name)
			}
		}
	}
}

func TestReadsFetchOnlyWhatTheyNeed(t *testing.T) {
	const rows, dim = 20_000, 64
	ids, vectors := array.NewUint64Builder(memory.DefaultAllocator), array.NewFixedSizeListBuilder(memory.DefaultAllocator, dim, arrow.PrimitiveTypes.Float32)
	rng := rand.New(rand.NewPCG(1, 2))
	for range rows {
		ids.Append(rng.Uint64())
		vectors.Append(true)
		vectors.ValueBuilder().(*array.Float32Builder).AppendValues(slices.Repeat([]float32{rng.Float32()}, dim), nil)
	}
	batch := batchOf(ids.NewArray(), vectors.NewArray())
	src := written(t, V2_1, batch)
	near := []Range{{Start: 9000, End: 9001}, {Start: 9100, End: 9101}, {Start: 9200, End: 9201}}
	for name, c := range map[string]struct {
		field           int32
		local           bool
		rows            []Range
		requests, bytes int64
	}{
		"one id is one chunk":               {0, false, near[:1], 1, 4200},
		"all ids leave the vectors alone":   {0, false, []Range{{End: rows}}, 1, 8*rows + 1000},
		"near vectors share a request":      {1, false, near, 1, 201 * 4 * dim},
		"on a local disk they do not":       {1, true, near, 3, 3 * 4 * dim},
		"far vectors skip what lies midway": {1, false, []Range{{End: 1}, {Start: rows - 1, End: rows}}, 2, 2 * 4 * dim},
	} {
		src.local = c.local
		r := must(src.open())
		wantRanges(t, r, batch, c.rows...) // which loads the indexes of the pages
		src.requests.Store(0)
		src.bytes.Store(0)
		if must(r.Read(t.Context(), c.field, c.rows)); src.requests.Load() != c.requests || src.bytes.Load() > c.bytes {
			t.Errorf("%s: %d requests for %d bytes", name, src.requests.Load(), src.bytes.Load())
		}
	}
}

func TestFailedRequestIsNotRemembered(t *testing.T) {
	f := fixture("2.2-integers")
	src := f.source()
	r := must(src.open())
	src.failure = errors.New("no reply")
	_, err := r.Read(t.Context(), 0, []Range{{End: 1}})
	wantError(t, err, src.failure, "packed")
	src.failure = nil
	wantRows(t, r, f.rows())
}

func TestBadRangesAreRefused(t *testing.T) {
	r := must(fixture("2.1-numbers").source().open())
	for _, ranges := range [][]Range{{{End: 5}}, {{Start: -1}}, {{Start: 2, End: 1}}, {{End: 2}, {Start: 1, End: 3}}} {
		_, err := r.Read(t.Context(), 0, ranges)
		wantError(t, err, fault.ErrInvalid, "rows")
	}
	_, err := r.Read(t.Context(), 99, nil)
	wantError(t, err, fault.ErrInvalid, "99")
}

func TestWhatIsLackingIsRefusedByName(t *testing.T) {
	// Each case replaces bytes of a good file. 0x0a 02 08 08 describes flat bytes.
	for naming, c := range map[string]struct{ old, new string }{
		"legacy file format 0.1":  {"\x02\x00\x01\x00LANC", "\x00\x00\x02\x00LANC"},
		"file format 2.3":         {"\x02\x00\x01\x00LANC", "\x02\x00\x03\x00LANC"},
		"encodings99":             {"encodings21", "encodings99"},
		"compression delta":       {"\x0a\x02\x08\x08", "\x7a\x02\x08\x08"},
		"newer than this library": {"\x0a\x02\x08\x08", "\xf2\x01\x01\x00"},
		`type "int7"`:             {"int8", "int7"},
	} {
		src := fixture("2.1-numbers").source()
		src.data = bytes.ReplaceAll(src.data, []byte(c.old), []byte(c.new))
		r, err := src.open()
		if err == nil {
			_, err = r.Read(t.Context(), 0, []Range{{End: 1}})
		}
		wantError(t, err, fault.ErrUnsupported, naming)
		wantError(t, err, fault.ErrUnsupported, "with the Lance SDK")
	}
}
