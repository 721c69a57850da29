package demo

import (
	"math"
	"slices"
	"testing"

	"github.com/pennondb/pennon/cmd/pennon/internal/demo/fashion"
)

func sample(t *testing.T) (stored []fashion.Item, wanted fashion.Item) {
	items, err := fashion.Items()
	if err != nil || len(items) != 3001 {
		t.Fatalf("%d items, %v", len(items), err)
	}
	return items[:3000], items[3000]
}

func TestExactSearchAgreesWithNumPy(t *testing.T) {
	stored, wanted := sample(t)
	// From the dataset's own files: ((x[:3000] - x[3000]) ** 2).sum(1).
	want := []match{{1756, 449326}, {140, 685672}, {344, 1139800}}
	if got := exactSearch(stored, wanted)[:len(want)]; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestJudgeCatchesEveryWrongAnswer(t *testing.T) {
	stored, wanted := sample(t)
	ranking := exactSearch(stored, wanted)
	if found, err := judge(ranking[:topK], stored, wanted); found != topK || err != nil {
		t.Errorf("the exact answer: %d, %v", found, err)
	}
	if found, err := judge(ranking[1:topK+1], stored, wanted); found != topK-1 || err != nil {
		t.Errorf("one miss: %d, %v", found, err)
	}
	for name, spoil := range map[string]func([]match) []match{
		"too few rows":   func(m []match) []match { return m[1:] },
		"two misses":     func([]match) []match { return ranking[2 : topK+2] },
		"a doubled row":  func(m []match) []match { m[1] = m[0]; return m },
		"an unknown row": func(m []match) []match { m[0].id = wanted.ID; return m },
		"wrong distance": func(m []match) []match { m[0].distance *= 0.99; return m },
		"NaN":            func(m []match) []match { m[0].distance = math.NaN(); return m },
		"wrong order":    func(m []match) []match { slices.Reverse(m); return m },
	} {
		if _, err := judge(spoil(slices.Clone(ranking[:topK])), stored, wanted); err == nil {
			t.Errorf("%s passed", name)
		}
	}
}
