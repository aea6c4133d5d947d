package table

import (
	"iter"
	"math/bits"
	"slices"
)

// An overlapFinder finds the rows of a grid that meet a region. It is a sieve of all rows, with a segment tree over
// each column's buckets, so that the rows in any run of buckets are the union of a few bit sets.
type overlapFinder struct {
	*grid
	sieve  *sieve
	bounds []span
	// unions has a tree for each column. With n buckets, entry n+k is bucket k, and entry i joins 2i and 2i+1.
	unions [][][]uint64

	candidates, reached []uint64
	runs                set
	words, tested       int // the work so far
}

func newOverlapFinder(g *grid) *overlapFinder {
	f := &overlapFinder{grid: g}
	for _, a := range g.axes {
		f.bounds = append(f.bounds, span{0, a.atoms()})
	}
	const bucketsInAll = 2048 // which take 512 bytes for each row
	f.sieve = newSieve(g, countTo(len(g.order)), g.allColumns(), f.bounds, max(leafBuckets, bucketsInAll/len(g.axes)))
	words := f.sieve.words
	for _, c := range f.sieve.columns {
		buckets := slices.Collect(slices.Chunk(c.bits, words))
		unions := append(make([][]uint64, len(buckets)), buckets...)
		for i := len(buckets) - 1; i > 0; i-- {
			unions[i] = slices.Clone(unions[2*i])
			unite(unions[i], unions[2*i+1])
		}
		f.unions = append(f.unions, unions)
	}
	f.candidates = make([]uint64, words)
	f.reached = make([]uint64, words)
	return f
}

// unite sets the bits of dst that the start of src has.
func unite(dst, src []uint64) {
	for i, word := range src[:len(dst)] {
		dst[i] |= word
	}
}

// meeting yields, in order, those of some rows that meet r.
func (f *overlapFinder) meeting(r region, rows span) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		from, to := int(rows.low)/wordBits, (int(rows.high)+wordBits-1)/wordBits
		for w := from; w < to; w++ {
			f.candidates[w] = ^uint64(0)
		}
		for c := 0; c < len(r) && from < to; c++ {
			f.narrow(c, r[c], from, to)
			// Most tables are sorted by their first columns, which leaves few words for the others.
			for from < to && f.candidates[from] == 0 {
				from++
			}
			for from < to && f.candidates[to-1] == 0 {
				to--
			}
		}
		for w := from; w < to; w++ {
			for word := f.candidates[w]; word != 0; word &= word - 1 {
				row := int32(w*wordBits + bits.TrailingZeros64(word))
				f.tested++
				if rows.low <= row && row < rows.high && f.meets(row, r) && !yield(row) {
					return
				}
			}
		}
	}
}

// narrow keeps, in some words of the candidates, the rows that share a bucket of column c with atoms.
func (f *overlapFinder) narrow(c int, atoms set, from, to int) {
	unions := f.unions[c]
	buckets := int32(len(unions) / 2)
	f.runs = f.sieve.columns[c].buckets(f.runs, atoms, f.bounds[c])
	if f.runs.covers(span{0, buckets}) {
		return
	}
	f.words += to - from
	if f.runs.size() == 1 {
		intersect(f.candidates[from:to], unions[buckets+f.runs[0].low][from:])
		return
	}
	reached := f.reached[from:to]
	clear(reached)
	add := func(entry int32) {
		f.words += len(reached)
		unite(reached, unions[entry][from:])
	}
	for _, run := range f.runs {
		for low, high := buckets+run.low, buckets+run.high; low < high; low, high = (low+1)/2, high/2 {
			if low%2 == 1 {
				add(low)
			}
			if high%2 == 1 {
				add(high - 1)
			}
		}
	}
	intersect(f.candidates[from:to], reached)
}
