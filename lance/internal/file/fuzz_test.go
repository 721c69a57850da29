package file

import (
	"bytes"
	"errors"
	"flag"
	"io/fs"
	"math/rand/v2"
	"runtime/metrics"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pennondb/pennon/lance/internal/fault"
	"github.com/pennondb/pennon/lance/internal/field"
)

var damages = flag.Int("damages", 150, "damaged copies to read of each fixture")

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// readDamaged wants whole arrays or errors of a known kind, in little memory.
// Lance files have no checksums, so a damaged value can pass for another.
func readDamaged(t *testing.T, src *memoryFile) (refused bool) {
	const maxRows, maxAllocated = 2500, 64 << 20
	judge := func(err error) bool {
		known := func(kind error) bool { return errors.Is(err, kind) }
		if err != nil && !known(fault.ErrCorrupt) && !known(fault.ErrUnsupported) && !known(fault.ErrInvalid) && !known(fs.ErrNotExist) {
			t.Fatalf("an error of no known kind: %v", err)
		}
		refused = refused || err != nil
		return err == nil
	}
	src.local = true // keeps a panic on this goroutine
	r, err := src.open()
	if !judge(err) {
		return true
	}
	rows := min(r.Rows(), maxRows)
	for _, root := range must(field.Tree(r.Fields())) {
		for _, ranges := range [][]Range{{{End: rows}}, {{Start: rows / 3, End: rows / 2}, {Start: rows * 3 / 4, End: rows}}} {
			before := allocated()
			got, err := r.Read(t.Context(), root.Id, ranges)
			if size := allocated() - before; size > maxAllocated && !isWide(root) {
				t.Fatalf("reading %s of a file of %d bytes took %d: %v", root.Name, len(src.data), size, err)
			}
			if judge(err) {
				array.Equal(got, got) // panics if an offset or index points outside the array
			}
		}
	}
	return refused
}

// isWide reports a type whose nulls alone rightly take much memory.
func isWide(root *field.Node) bool {
	for _, l := range leaves(root) {
		if l.check() != nil || max(field.Bits(l.Arrow.Type), 64)*l.path.Scale() > 1<<14 {
			return true
		}
	}
	return false
}

func TestDamagedFiles(t *testing.T) {
	for _, f := range allFixtures() {
		t.Run(string(f), func(t *testing.T) {
			good, rng, refusals := f.source().data, rand.New(rand.NewPCG(3, 4)), 0
			for range *damages {
				data := bytes.Clone(good)
				for range 1 + rng.IntN(2) {
					at := rng.IntN(len(data))
					if rng.IntN(2) == 0 { // the metadata is at the end
						at = len(data) - 1 - at%600
					}
					data[at] = []byte{0, 0x7f, 0xff, data[at] + 1, data[at] - 1, data[at] ^ 1<<rng.IntN(8)}[rng.IntN(6)]
				}
				if readDamaged(t, &memoryFile{data: data}) {
					refusals++
				}
			}
			if !readDamaged(t, &memoryFile{data: good[:len(good)-1]}) || !readDamaged(t, &memoryFile{data: good[len(good)/2:]}) || refusals == 0 {
				t.Fatalf("a file that is cut short was read, or all %d damaged ones were", *damages)
			}
		})
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range allFixtures() {
		if data := seed.source().data; len(data) < 20<<10 {
			f.Add(data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) { readDamaged(t, &memoryFile{data: data}) })
}
