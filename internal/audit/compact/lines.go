package compact

import (
	"iter"
	"maps"
	"math/bits"
	"slices"
)

// Lines is a set of line numbers. Neighbours share a word, so a dense set takes a few bits for each.
type Lines struct {
	words map[int64]uint64
}

// Add adds a line.
func (l *Lines) Add(line int64) {
	if l.words == nil {
		l.words = map[int64]uint64{}
	}
	l.words[line>>6] |= 1 << (line & 63)
}

// Has reports whether a line is there.
func (l *Lines) Has(line int64) bool { return l.words[line>>6]&(1<<(line&63)) != 0 }

// IsEmpty reports whether there is no line.
func (l *Lines) IsEmpty() bool { return len(l.words) == 0 }

// All yields the lines in ascending order.
func (l *Lines) All() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for _, at := range slices.Sorted(maps.Keys(l.words)) {
			for word := l.words[at]; word != 0; word &= word - 1 {
				if !yield(at<<6 + int64(bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// Slice returns the lines in ascending order, or nil.
func (l *Lines) Slice() []int64 {
	count := 0
	for _, word := range l.words {
		count += bits.OnesCount64(word)
	}
	return slices.AppendSeq(slices.Grow([]int64(nil), count), l.All())
}

// LineMap maps line numbers to a few distinct values. Neighbours with one value share a word.
type LineMap struct {
	words map[int64][]valuedWord
}

type valuedWord struct {
	lines uint64
	value int64
}

// Add gives a line a value, unless it has one.
func (m *LineMap) Add(line, value int64) {
	if m.Get(line) != 0 {
		return
	}
	if m.words == nil {
		m.words = map[int64][]valuedWord{}
	}
	words := m.words[line>>6]
	if len(words) == 0 || words[len(words)-1].value != value {
		words = append(words, valuedWord{value: value})
		m.words[line>>6] = words
	}
	words[len(words)-1].lines |= 1 << (line & 63)
}

// Get returns a line's value, or 0.
func (m *LineMap) Get(line int64) int64 {
	for _, word := range m.words[line>>6] {
		if word.lines&(1<<(line&63)) != 0 {
			return word.value
		}
	}
	return 0
}
