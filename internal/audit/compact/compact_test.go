package compact_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/reprise/reprise/internal/audit/compact"
)

func TestMapMatchesABuiltInMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var got compact.Map[int]
	want := map[compact.Key]int{}
	for step := range 50_000 {
		key := compact.Key{random.Uint32N(6) << 15, random.Uint32N(8), random.Uint32N(8)}
		wantValue, had := want[key]
		if value, found := got.Get(key); found != had || value != wantValue || got.Len() != len(want) {
			t.Fatalf("step %d: got %d, %t among %d; want %d, %t among %d",
				step, value, found, got.Len(), wantValue, had, len(want))
		}
		if random.IntN(3) > 0 {
			got.Put(key, step)
			want[key] = step
			continue
		}
		delete(want, key)
		if got.Delete(key) != had {
			t.Fatalf("step %d: Delete did not return %t", step, had)
		}
	}
}

func TestLinesMatchABuiltInMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var set compact.Lines
	var first compact.LineMap
	want := map[int64]int64{}
	for step := range int64(600) {
		line, value := random.Int64N(1000)-100, 1+step/50
		set.Add(line)
		first.Add(line, value)
		if want[line] == 0 {
			want[line] = value
		}
	}
	for line := int64(-200); line < 1200; line++ {
		if first.Get(line) != want[line] || set.Has(line) != (want[line] != 0) {
			t.Fatalf("line %d has %d, want %d", line, first.Get(line), want[line])
		}
	}
	if !slices.Equal(set.Slice(), slices.Sorted(maps.Keys(want))) || new(compact.Lines).Slice() != nil {
		t.Errorf("got %v", set.Slice())
	}
}
