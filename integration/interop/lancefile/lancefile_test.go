//go:build interop

package lancefile

import (
	"encoding/json"
	"flag"
	"slices"
	"syscall"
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

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// cost is in seconds. CPU counts all threads, in user and kernel mode.
type cost struct{ Wall, CPU float64 }

func clocks(b *testing.B) cost {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return cost{float64(time.Now().UnixMicro()) / 1e6, float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9}
}

// BenchmarkAgainstSDK times both readers on the SDK's files. Each side reports
// its median run.
func BenchmarkAgainstSDK(b *testing.B) {
	root := b.TempDir()
	sdk(b, "generate-mixed", root, "500000")
	for _, c := range listCases(b, root) {
		var theirs map[string]cost
		check(b, json.Unmarshal(sdk(b, "measure", string(c), "15"), &theirs))
		d, rows := c.open(b, "theirs.lance"), c.rows(b)
		compare := func(name string, run func(b *testing.B)) {
			b.Run(c.name()+"/"+name, func(b *testing.B) {
				var walls, cpus []float64
				for b.Loop() {
					start := clocks(b)
					run(b)
					end := clocks(b)
					walls, cpus = append(walls, end.Wall-start.Wall), append(cpus, end.CPU-start.CPU)
				}
				b.ReportMetric(1000*median(walls), "ms")
				b.ReportMetric(1000*theirs[name].Wall, "sdk-ms")
				b.ReportMetric(1000*median(cpus), "cpu-ms")
				b.ReportMetric(1000*theirs[name].CPU, "sdk-cpu-ms")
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
