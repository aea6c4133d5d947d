package heap

import "testing"

func TestGarbageIsBoundedOnlyBesideALargeHeap(t *testing.T) {
	for live, want := range map[uint64]int{0: 100, 10: 100, 40: 100, 80: 50, 160: 25, 1600: 25} {
		if got := percentFor(40, live); got != want {
			t.Errorf("with %d live, GOGC is %d, want %d", live, got, want)
		}
	}
}
