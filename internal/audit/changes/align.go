package changes

import (
	"math"

	"github.com/reprise/reprise/internal/value"
)

// align calls differ for each element that was added, removed or replaced, in order. position is the element's index
// in now, or in old if it was removed. It takes linear time, and so does not always find the fewest differences.
//
// It walks both lists together. Where they differ, it looks for each side's element further on in the other list.
// If neither is there, or the lists agree again straight after, one replaced the other. Otherwise it drops the
// element whose match is further away, or missing.
func align(old, now []value.Value, differ func(position int, old, now *value.Value)) {
	a := sequenceOf(old)
	b := sequenceOf(now)
	for a.next < len(old) || b.next < len(now) {
		i, j := a.next, b.next
		inNew := b.distanceTo(a.at(0))
		inOld := a.distanceTo(b.at(0))
		bothLeft := i < len(old) && j < len(now)
		switch {
		case inNew == 0:
			a.next++
			b.next++
		case bothLeft && (min(inNew, inOld) == nowhere || len(old)-i == len(now)-j && a.at(1) == b.at(1)):
			differ(j, &old[i], &now[j])
			a.next++
			b.next++
		case j == len(now) || i < len(old) && inNew >= inOld:
			differ(i, &old[i], nil)
			a.next++
		default:
			differ(j, nil, &now[j])
			b.next++
		}
	}
}

// A sequence is a list's elements as JSON, with a position in them.
type sequence struct {
	texts     []string
	positions map[string][]int
	next      int
}

const nowhere = math.MaxInt

func sequenceOf(items []value.Value) *sequence {
	s := &sequence{positions: make(map[string][]int, len(items))}
	for i, item := range items {
		text := item.String()
		s.texts = append(s.texts, text)
		s.positions[text] = append(s.positions[text], i)
	}
	return s
}

// at returns the element that is some way past the position, or "" past the end.
func (s *sequence) at(offset int) string {
	if s.next+offset >= len(s.texts) {
		return ""
	}
	return s.texts[s.next+offset]
}

// distanceTo returns how far past the position an element next occurs, or nowhere.
func (s *sequence) distanceTo(text string) int {
	for ahead := s.positions[text]; len(ahead) > 0; ahead = ahead[1:] {
		if ahead[0] >= s.next {
			s.positions[text] = ahead
			return ahead[0] - s.next
		}
	}
	delete(s.positions, text)
	return nowhere
}
