package table

import (
	"iter"
	"math/bits"
	"slices"
)

const (
	wordBits    = 64
	leafBuckets = 128
)

// A sieve tests 64 rows at a time, whatever their tests are.
//
// It divides each column into buckets, and keeps for each bucket a bit for each row that reaches into it. The rows
// that hold a point are among those that have a bit in all of its buckets. A row has a bit in vain only if one of its
// spans ends inside the bucket, and the buckets share those ends evenly. So with leafBuckets a look-up reads one word for
// each 64 cells, and tests in vain at most one row for each 64 spans.
type sieve struct {
	words   int // in one bucket
	columns []sieveColumn
	inexact columnSet // the columns in which a row may have a bit in vain
}

type sieveColumn struct {
	column int
	starts []int32  // the first atom of each bucket but the first
	bits   []uint64 // of each bucket in turn
}

// newSieve makes a sieve for points within bounds. It knows the rows by their positions in rows.
func newSieve(g *grid, rows []int32, columns columnSet, bounds []span, buckets int) *sieve {
	s := &sieve{words: (len(rows) + wordBits - 1) / wordBits}
	for ; columns != 0; columns &= columns - 1 {
		c := columns.first()
		starts, exact := bucketStarts(g.axes[c], rows, bounds[c], buckets)
		if !exact {
			s.inexact |= 1 << c
		}
		column := sieveColumn{column: c, starts: starts, bits: make([]uint64, (len(starts)+1)*s.words)}
		// A row's bit is flipped where a run of its buckets starts and after it ends. One pass then fills the runs.
		var runs set
		for i, row := range rows {
			runs = column.buckets(runs, g.axes[c].cells[row], bounds[c])
			for _, run := range runs {
				column.bits[int(run.low)*s.words+i/wordBits] ^= 1 << (i % wordBits)
				if int(run.high) <= len(starts) {
					column.bits[int(run.high)*s.words+i/wordBits] ^= 1 << (i % wordBits)
				}
			}
		}
		for i := s.words; i < len(column.bits); i++ {
			column.bits[i] ^= column.bits[i-s.words]
		}
		s.columns = append(s.columns, column)
	}
	return s
}

// bucketStarts divides a column. exact is whether no span ends inside a bucket.
func bucketStarts(a *axis, rows []int32, bounds span, buckets int) (starts []int32, exact bool) {
	ends := make([]int32, 0, 2*len(rows))
	for _, row := range rows {
		for _, part := range a.cells[row] {
			for _, end := range [...]int32{part.low, part.high} {
				if bounds.low < end && end < bounds.high {
					ends = append(ends, end)
				}
			}
		}
	}
	slices.Sort(ends)
	for k := 1; k < buckets && len(ends) > 0; k++ {
		starts = append(starts, ends[k*len(ends)/buckets])
	}
	if distinct := slices.Compact(ends); len(distinct) < buckets {
		return slices.Clone(distinct), true
	}
	return slices.Compact(starts), false
}

// buckets returns the buckets that atoms reach into within bounds, in the memory of dst.
func (c *sieveColumn) buckets(dst, atoms set, bounds span) set {
	dst = dst[:0]
	for _, part := range atoms.from(bounds.low) {
		if part.low >= bounds.high {
			break
		}
		dst = dst.extend(span{int32(countUpTo(c.starts, part.low)), int32(countUpTo(c.starts, part.high-1) + 1)})
	}
	return dst
}

// candidates yields, in order, the positions of the rows that match a point in every column that is not inexact, and
// that may match it in the others.
func (s *sieve) candidates(point *[MaxBy]int32) iter.Seq[int] {
	return func(yield func(int) bool) {
		var offsets [MaxBy]int32
		for i := range s.columns {
			c := &s.columns[i]
			offsets[i] = int32(countUpTo(c.starts, point[c.column]) * s.words)
		}
		// Short blocks keep the loops simple, and still let a search for the first match stop early.
		var buffer [16]uint64
		for from := 0; from < s.words; from += len(buffer) {
			block := buffer[:min(len(buffer), s.words-from)]
			copy(block, s.columns[0].bits[int(offsets[0])+from:])
			for i := 1; i < len(s.columns); i++ {
				intersect(block, s.columns[i].bits[int(offsets[i])+from:])
			}
			for w, word := range block {
				for ; word != 0; word &= word - 1 {
					if !yield((from+w)*wordBits + bits.TrailingZeros64(word)) {
						return
					}
				}
			}
		}
	}
}

// intersect clears the bits of dst that the start of src lacks.
func intersect(dst, src []uint64) {
	for i, word := range src[:len(dst)] {
		dst[i] &= word
	}
}
