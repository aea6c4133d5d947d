package logindex

import (
	"iter"
	"slices"
	"time"
)

// Query picks records. The zero Query picks every one.
type Query struct {
	Class           func(Class) bool
	Since, Until    time.Time // Until is excluded
	LabelKey, Label string
	// Through, if set, is the last line to look at, so that pages stay the same while the log grows.
	Through int64
}

// Found is the result of a search.
type Found struct {
	Total       int64
	First, Last time.Time // the earliest and the latest
	Lines       []int64   // of the page, newest first
}

// Search counts the records that q picks, and returns up to n of their lines, newest first, after skipping skip.
func (x *Index) Search(q Query, skip int64, n int) Found {
	var found Found
	first := ^uint32(0)
	last := uint32(0)
	for line, r := range x.picked(q) {
		found.Total++
		if found.Total > skip && len(found.Lines) < n {
			found.Lines = append(found.Lines, line)
		}
		first = min(first, r.time)
		last = max(last, r.time)
	}
	if found.Total > 0 {
		found.First = time.Unix(int64(first), 0).UTC()
		found.Last = time.Unix(int64(last), 0).UTC()
	}
	return found
}

// Tally counts the records that q picks, by class, in each of n periods from start. A period is whole seconds.
func (x *Index) Tally(q Query, start time.Time, period time.Duration, n int) map[Class][]int64 {
	var counts [][]int64
	from := start.Unix()
	seconds := int64(period / time.Second)
	for _, r := range x.picked(q) {
		if at := (int64(r.time) - from) / seconds; int64(r.time) >= from && at < int64(n) {
			if counts == nil {
				counts = make([][]int64, len(x.classes))
			}
			if counts[r.class] == nil {
				counts[r.class] = make([]int64, n)
			}
			counts[r.class][at]++
		}
	}
	tally := map[Class][]int64{}
	for i, class := range x.Classes()[:len(counts)] {
		if counts[i] != nil {
			tally[class] = counts[i]
		}
	}
	return tally
}

// picked yields lines and their rows, newest first, with the index locked for reading.
func (x *Index) picked(q Query) iter.Seq2[int64, row] {
	return func(yield func(int64, row) bool) {
		x.mu.RLock()
		defer x.mu.RUnlock()
		wanted := make([]bool, len(x.classes))
		for i, class := range x.classes {
			wanted[i] = q.Class == nil || q.Class(class)
		}
		since := q.Since.Unix()
		until := q.Until.Unix()
		through := q.Through
		if q.Until.IsZero() {
			until = 1 << 32
		}
		if through == 0 {
			through = x.head.Line
		}
		label := x.hashLabel(q.LabelKey, q.Label)
		for n, b := range slices.Backward(x.blocks) {
			var labelled [blockSize]bool
			if q.LabelKey != "" {
				for _, l := range b.labels {
					if l&^rowBits == label {
						labelled[l&rowBits] = true
					}
				}
			}
			for i, r := range slices.Backward(b.rows) {
				line := int64(n*blockSize + i + 1)
				at := int64(r.time)
				inRange := since <= at && at < until && line <= through
				matches := wanted[r.class] && inRange && (q.LabelKey == "" || labelled[i])
				if matches && !yield(line, r) {
					return
				}
			}
		}
	}
}
