//go:build interop

package lancefile

import (
	"encoding/json"
	"flag"
	"math"
	"testing"
	"time"

	"github.com/pennondb/pennon/lance"
)

var seeds = flag.String("seeds", "20", "random tables for each format version")

func TestValuesAreEqualBothWays(t *testing.T) {
	root := t.TempDir()
	sdk(t, "generate", root, *seeds)
	exchange(t, root)
}

func TestMixedDataIsAboutAsSmall(t *testing.T) {
	const limit = 1.25
	root := t.TempDir()
	sdk(t, "generate-mixed", root, "100000")
	exchange(t, root)
	for _, c := range listCases(t, root) {
		ours, theirs := c.open(t, "ours.lance").Fragments()[0].Bytes, c.open(t, "theirs.lance").Fragments()[0].Bytes
		ratio := float64(ours) / float64(theirs)
		t.Logf("%s: %d bytes against the SDK's %d, or %.3fx", c.name(), ours, theirs, ratio)
		if !(ratio <= limit) {
			t.Errorf("%s: the limit is %.2fx", c.name(), limit)
		}
	}
}

// BenchmarkAgainstSDK times both readers on the SDK's files. Each side reports
// its best run, which a busy machine disturbs least.
func BenchmarkAgainstSDK(b *testing.B) {
	root := b.TempDir()
	sdk(b, "generate-mixed", root, "500000")
	for _, c := range listCases(b, root) {
		var theirs map[string]float64
		check(b, json.Unmarshal(sdk(b, "measure", string(c), "15"), &theirs))
		d, rows := c.open(b, "theirs.lance"), c.rows(b)
		compare := func(name string, run func(b *testing.B)) {
			b.Run(c.name()+"/"+name, func(b *testing.B) {
				best := math.Inf(1)
				for b.Loop() {
					start := time.Now()
					run(b)
					best = min(best, time.Since(start).Seconds())
				}
				b.ReportMetric(1000*best, "best-ms")
				b.ReportMetric(1000*theirs[name], "sdk-best-ms")
			})
		}
		compare("scan", func(b *testing.B) {
			for _, err := range d.Scan(b.Context(), lance.ScanOptions{}) {
				check(b, err)
			}
		})
		compare("take", func(b *testing.B) {
			_, err := d.Take(b.Context(), rows, nil)
			check(b, err)
		})
	}
}
