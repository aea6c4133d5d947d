package pattern

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/lang/ucd"
	"github.com/reprise/reprise/internal/value"
)

// ErrMemory means that a search needs more memory than it was given.
var ErrMemory = errors.New("the search needs too much memory")

// Search finds successive matches of a program in a text. It backtracks with memoization: it never tries a step
// twice at one position in the text, because what failed there once would fail again, in this match or a later
// one. Only joins need remembering, since any other step can be reached in one way only. Finding all the matches
// therefore takes time proportional to the weight times the length. The zero Search is ready for [Search.Start].
type Search struct {
	// Reserve, if set, is called with the search's new memory total before it grows to that.
	Reserve func(bytes int64)

	*Program
	text    string
	from    int // where the next match may start
	lastEnd int
	bounds  []int
	tried   []byte  // for each position in the text, a bit for each join
	stride  int     // the bytes of tried for one position
	undo    []entry // the backtracking stack: forks with an untried branch, and the bounds that were overwritten
	room    int64   // how many entries undo may hold
}

// An entry packs a step's index and a position in the text. For an opSave, the position is the overwritten bound.
type entry int64

const (
	entryBytes   = 16 // with its share of the room to grow
	positionBits = 20 // enough for maxWeight
	keptBytes    = 64 << 10
)

// Start begins a search of text, which must be valid UTF-8, within so many bytes of memory.
func (s *Search) Start(g *Program, text string, memory int64) error {
	s.Program = g
	s.text = text
	s.from = 0
	s.lastEnd = -1
	s.stride = (g.joins + 7) / 8
	size := int64(s.stride) * int64(len(text)+1)
	if size > memory {
		return ErrMemory
	}
	if s.Reserve != nil {
		s.Reserve(size)
	}
	s.tried = slices.Grow(s.tried[:0], int(size))[:size]
	s.room = (memory - size) / entryBytes
	clear(s.tried)
	s.bounds = slices.Grow(s.bounds[:0], 2*g.groups+2)[:2*g.groups+2]
	return nil
}

// Release drops the reference to the text, and frees the memory of a large search.
func (s *Search) Release() {
	s.Program = nil
	s.text = ""
	if cap(s.tried)+(cap(s.undo)+cap(s.bounds))*entryBytes > keptBytes {
		*s = Search{Reserve: s.Reserve}
	}
}

// Next returns the start and end of the next match and of each of its groups, or nil. A group
// that took no part has -1 for both. An empty match directly after another is not one.
// The result lasts until the next call.
func (s *Search) Next() ([]int, error) {
	s.clearBounds()
	for s.skip() {
		start := s.from
		end, err := s.matchAt(start)
		if err != nil {
			return nil, err
		}
		s.from = max(end, start)
		if s.from == start {
			_, size := utf8.DecodeRuneInString(s.text[start:])
			s.from += max(size, 1)
		}
		if end < 0 {
			continue
		}
		// Not every step tried at this position failed, and the next match may start here.
		clear(s.tried[end*s.stride:][:s.stride])
		if end > s.lastEnd {
			s.bounds[0] = start
			s.bounds[1] = end
			s.lastEnd = end
			return s.bounds, nil
		}
		s.clearBounds()
	}
	return nil, nil
}

func (s *Search) clearBounds() {
	for i := range s.bounds {
		s.bounds[i] = -1
	}
}

// skip advances past the positions at which the first step would fail, and reports whether any position is left.
func (s *Search) skip() bool {
	if s.from > len(s.text) {
		return false
	}
	switch first := &s.steps[0]; {
	case first.op == opTextStart:
		return s.from == 0
	case first.op == opCharacter && first.arg < utf8.RuneSelf:
		gap := strings.IndexByte(s.text[s.from:], byte(first.arg))
		s.from += max(gap, 0)
		return gap >= 0
	}
	return true
}

// matchAt returns the end of the match that starts at a position, or -1.
func (s *Search) matchAt(at int) (int, error) {
	text := s.text
	position := 0
	s.undo = s.undo[:0]
	for {
		in := &s.steps[position]
		ok := true
		if in.join > 0 {
			cell := &s.tried[at*s.stride+int(in.join-1)/8]
			bit := byte(1) << ((in.join - 1) % 8)
			ok = *cell&bit == 0
			*cell |= bit
		}
		switch next := position + 1; {
		case !ok:
		case in.op <= opAnyButLF:
			r, size := utf8.DecodeRuneInString(text[at:])
			ok = size > 0 && in.matches(r)
			at = at + size
			position = next
		case in.op <= opNotWordBoundary:
			ok = holds(in.op, text, at)
			position = next
		case in.op == opJump:
			position += int(in.arg)
		case in.op == opMatch:
			return at, nil
		case int64(len(s.undo)) == s.room:
			return -1, ErrMemory
		case in.op == opSave:
			s.push(position, s.bounds[in.arg])
			s.bounds[in.arg] = at
			position = next
		case in.op == opTryNext:
			s.push(position, at)
			position = next
		default:
			s.push(position, at)
			position += int(in.arg)
		}
		if !ok {
			position, at = s.backtrack()
			if position < 0 {
				return -1, nil
			}
		}
	}
}

func (s *Search) push(position, at int) {
	if len(s.undo) == cap(s.undo) && s.Reserve != nil {
		s.Reserve(int64(len(s.tried) + len(s.undo)*entryBytes))
	}
	s.undo = value.Push(s.undo, entry(at)<<positionBits|entry(position))
}

// backtrack returns the step and text position of the latest untried branch. The step is -1 if there is none.
func (s *Search) backtrack() (position, at int) {
	for last := len(s.undo) - 1; last >= 0; last-- {
		position = int(s.undo[last] & (1<<positionBits - 1))
		at = int(s.undo[last] >> positionBits)
		switch in := &s.steps[position]; in.op {
		case opSave:
			s.bounds[in.arg] = at
			continue
		case opTryNext:
			position += int(in.arg)
		default:
			position++
		}
		s.undo = s.undo[:last]
		return position, at
	}
	return -1, 0
}

func (in *step) matches(r rune) bool {
	switch in.op {
	case opCharacter:
		return r == in.arg
	case opAnyCase:
		other := in.arg
		for other != r {
			other = ucd.Fold(other)
			if other == in.arg {
				return false
			}
		}
	case opClass:
		if r < utf8.RuneSelf {
			return in.class.ascii[r/64]&(1<<(r%64)) != 0
		}
		return in.class.has(r)
	case opAnyButLF:
		return r != '\n'
	}
	return true
}

func holds(test op, text string, at int) bool {
	switch test {
	case opTextStart:
		return at == 0
	case opTextEnd:
		return at == len(text)
	case opLineStart:
		return at == 0 || text[at-1] == '\n'
	case opLineEnd:
		return at == len(text) || text[at] == '\n'
	}
	before := at > 0 && wordCharacters.Has(rune(text[at-1]))
	after := at < len(text) && wordCharacters.Has(rune(text[at]))
	return (before != after) == (test == opWordBoundary)
}
