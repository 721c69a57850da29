package extsort

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

func TestSortsAlikeAtEveryBudget(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	r := rand.New(rand.NewPCG(1, 1))
	records := make([]string, 2000)
	for i := range records {
		record := make([]byte, r.IntN(20))
		for j := range record {
			record[j] = byte(r.IntN(2) * 255)
		}
		records[i] = string(record)
	}
	for budget, spills := range map[int64]bool{1: true, 5000: true, 1 << 20: false} {
		s := New(budget)
		for _, record := range records {
			if err := s.Add([]byte(record)); err != nil {
				t.Fatal(err)
			}
		}
		var got []string
		err := s.Drain(t.Context(), func(record []byte) error {
			got = append(got, string(record))
			return nil
		})
		s.Close()
		if err != nil || !slices.Equal(got, slices.Sorted(slices.Values(records))) || (s.spill != nil) != spills {
			t.Errorf("budget %d: %d records, %d runs, error %v", budget, len(got), len(s.runEnds), err)
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind %v, error %v", left, err)
	}
}
