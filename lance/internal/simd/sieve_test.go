package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSieveKeepsEveryRowWithinTheLimitAndFewOthers(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	var sieve Sieve
	for _, count := range []int{1, 2, 49, 300} {
		tables := make([]float32, 256*count)
		for i := range tables {
			tables[i] = 100*r.Float32() + float32(i/256%7*30-90)
		}
		if usable := sieve.Reset(tables); usable != permutesBytes {
			t.Fatalf("%d tables: usable is %v", count, usable)
		}
		for rows := 1; permutesBytes && rows < 200; rows++ {
			codes := make([]byte, rows*count+SieveSlack+rows%64)[rows%64:]
			for i := range codes {
				codes[i] = byte(r.Uint32())
			}
			starts := smallIntegers(r, rows)
			sums := slices.Clone(starts)
			for table := range count {
				addLookupsGo(sums, codes[table*rows:], (*[256]float32)(tables[256*table:]))
			}
			limit := sums[r.IntN(rows)]
			kept := sieve.Keep(starts, codes, limit)
			for row, sum := range sums {
				if _, is := slices.BinarySearch(kept, int32(row)); is && sum > limit+float32(count+2)*sieve.step || !is && sum <= limit {
					t.Fatalf("%d tables, row %d of %d: kept is %v for a sum of %v and a limit of %v", count, row, rows, is, sum, limit)
				}
			}
		}
	}
}

func TestSieveRefusesTablesThatBytesCannotStandFor(t *testing.T) {
	for _, odd := range []float64{0, 1e-40, math.MaxFloat32, math.Inf(1), math.Inf(-1)} {
		tables := make([]float32, 512)
		if tables[300] = float32(odd); new(Sieve).Reset(tables) {
			t.Errorf("accepted zeros and %v", odd)
		}
	}
}
