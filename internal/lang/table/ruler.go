package table

import (
	"math/bits"
	"slices"

	"github.com/reprise/reprise/internal/value"
)

// A ruler places a number among sorted marks. Mark i is slot 2i+1, and the even slots lie around the marks.
type ruler struct {
	marks []value.Value

	// If every mark is an int64 once multiplied by 10^scale, scaled holds those. The directory then narrows a search:
	// entry k counts the marks whose distance from the first, shifted right, is less than k.
	scaled    []int64
	scale     int
	directory []int32
	shift     int
}

// newRuler takes numbers in any order, with repeats.
func newRuler(marks []value.Value) ruler {
	slices.SortFunc(marks, value.Compare)
	r := ruler{marks: slices.Clone(slices.CompactFunc(marks, value.Equal))}
	if len(marks) == 0 {
		return r
	}
	for i := range r.marks {
		r.scale = max(r.scale, scaleOf(&r.marks[i]))
	}
	scaled := make([]int64, len(r.marks))
	for i := range r.marks {
		n, _, ok := rescale(&r.marks[i], r.scale)
		if !ok {
			return r
		}
		scaled[i] = n
	}
	r.scaled = scaled

	extent := uint64(scaled[len(scaled)-1] - scaled[0])
	r.shift = max(0, bits.Len64(extent)-bits.Len(uint(len(scaled)))-1)
	r.directory = make([]int32, extent>>r.shift+2)
	for _, n := range scaled {
		r.directory[uint64(n-scaled[0])>>r.shift+1]++
	}
	for k := 1; k < len(r.directory); k++ {
		r.directory[k] += r.directory[k-1]
	}
	return r
}

func (r *ruler) slots() int32 { return int32(2*len(r.marks) + 1) }

// slot returns the slot of the number v.
func (r *ruler) slot(v *value.Value) int32 {
	if r.scaled == nil {
		i, found := slices.BinarySearchFunc(r.marks, *v, value.Compare)
		return int32(2*i + oneIf(found))
	}
	n, exact, ok := rescale(v, r.scale)
	if v.IsLong() {
		// A quotient is usually long. Rounding it once costs much less than comparing it with each mark on the way.
		floor := value.Round(*v, r.scale, value.Floor)
		n, _, ok = rescale(&floor, r.scale)
	}
	switch {
	case !ok && v.Sign() > 0:
		return r.slots() - 1
	case !ok || n < r.scaled[0]:
		return 0
	}
	k := min(uint64(n-r.scaled[0])>>r.shift, uint64(len(r.directory)-2))
	from, to := r.directory[k], r.directory[k+1]
	count := int(from) + countUpTo(r.scaled[from:to], n)
	return int32(2*count - oneIf(exact)&oneIf(r.scaled[count-1] == n))
}

// countUpTo returns how many of the sorted numbers are at most n. Unlike the library's binary search, it does not
// branch on the comparisons, which a processor would mispredict for half of all random keys.
func countUpTo[N int32 | int64](sorted []N, n N) int {
	if len(sorted) == 0 {
		return 0
	}
	base := 0
	for size := len(sorted); size > 1; size -= size / 2 {
		base += size / 2 & -oneIf(sorted[base+size/2] <= n)
	}
	return base + oneIf(sorted[base] <= n)
}
