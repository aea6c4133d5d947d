package compare

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/timestamp"
	"github.com/reprise/reprise/internal/value"
)

// Bounds on the search for an item's counterpart. Past them a list still passes or fails rightly, unless it is
// unordered and its items differ in nothing but fresh values, but one change may be reported as several.
const (
	maxLookAhead  = 200
	maxCandidates = 64
)

// list compares two lists, and pairs their items so that one change is one difference.
func (m *Matcher) list(recorded, live []value.Value, scoped bool) {
	switch {
	case m.trying && len(recorded) != len(live):
		m.add(difference{})
	case scoped && m.matches(Unordered):
		m.unordered(recorded, live, scoped)
	case m.msg.Baseline.Names(baseline.Unordered, m.site.Path):
		m.excuse(Reordered)
		m.unordered(recorded, live, scoped)
	case m.learns() && m.isReordered(recorded, live) && m.allowOrder(baseline.Unordered):
		m.unordered(recorded, live, scoped)
	default:
		m.inOrder(recorded, live, scoped)
	}
}

// inOrder compares lists whose order counts. If only that has changed, it is one difference.
func (m *Matcher) inOrder(recorded, live []value.Value, scoped bool) {
	before := m.mark()
	m.ordered(recorded, live, scoped)
	if m.trying || len(m.differences)-before.differences < 2 || !m.isReordered(recorded, live) {
		return
	}
	m.rollback(before)
	if m.try(func() { m.unordered(recorded, live, scoped) }) {
		m.unordered(recorded, live, scoped)
		m.differ("has the same items in another order", value.List(recorded), value.List(live))
	} else {
		m.ordered(recorded, live, scoped)
	}
}

// item compares recorded[i] with a live item.
func (m *Matcher) item(recorded []value.Value, i int, live value.Value, scoped bool) {
	m.enterItem(i, len(recorded))
	m.value(recorded[i], live, scoped)
	m.leaveItem()
}

func (m *Matcher) itemMatches(recorded []value.Value, i int, live value.Value, scoped bool) bool {
	learning := m.msg.Learning
	m.msg.Learning = min(learning, LearnRandom) // or any two items would match
	defer func() { m.msg.Learning = learning }()
	return m.try(func() { m.item(recorded, i, live, scoped) })
}

func (m *Matcher) missingItem(recorded []value.Value, i int) {
	m.enterItem(i, len(recorded))
	m.add(difference{change: "is missing", recorded: recorded[i], inRecorded: true})
	m.leaveItem()
}

func (m *Matcher) newItem(live []value.Value, j int) {
	m.enterItem(j, len(live))
	m.add(difference{change: "is new", live: live[j], inLive: true})
	m.leaveItem()
}

// ordered pairs items by position. While one list has more left than the other, it looks ahead in the longer for the
// shorter one's next item, and takes the items before that as added or removed.
func (m *Matcher) ordered(recorded, live []value.Value, scoped bool) {
	before := len(m.differences)
	i, j := 0, 0
	for i < len(recorded) && j < len(live) && !m.givesUp(before) {
		surplus := (len(live) - j) - (len(recorded) - i)
		for ahead := 0; surplus != 0 && ahead <= min(max(surplus, -surplus), maxLookAhead); ahead++ {
			if surplus > 0 && m.itemMatches(recorded, i, live[j+ahead], scoped) {
				for end := j + ahead; j < end; j++ {
					m.newItem(live, j)
				}
				break
			}
			if surplus < 0 && m.itemMatches(recorded, i+ahead, live[j], scoped) {
				for end := i + ahead; i < end; i++ {
					m.missingItem(recorded, i)
				}
				break
			}
		}
		m.item(recorded, i, live[j], scoped)
		i++
		j++
	}
	for ; i < len(recorded) && !m.givesUp(before); i++ {
		m.missingItem(recorded, i)
	}
	for ; j < len(live) && !m.givesUp(before); j++ {
		m.newItem(live, j)
	}
}

// A blur says how much of a value its hash leaves out.
type blur uint8

const (
	sharp          blur = iota // only what is ignored, and the order of lists
	withoutRandom              // also timestamps and long words with digits
	withoutNumbers             // also every number
)

var blurs = []blur{sharp, withoutRandom, withoutNumbers}

// unordered pairs the items that match, in any order. It finds candidates by ever more blurred hashes, so that it takes
// linear time for usual lists. Each item that is left is then paired with the one that it differs from least.
func (m *Matcher) unordered(recorded, live []value.Value, scoped bool) {
	m.loosened++
	left := positions(len(recorded))
	liveLeft := positions(len(live))
	for _, b := range blurs {
		candidates := map[uint64][]int{}
		for _, j := range liveLeft {
			hash := m.hashItem(live, j, b, false)
			candidates[hash] = append(candidates[hash], j)
		}
		taken := make([]bool, len(live))
		left = slices.DeleteFunc(left, func(i int) bool {
			hash := m.hashItem(recorded, i, b, true)
			same := candidates[hash]
			at := slices.IndexFunc(same[:min(len(same), maxCandidates)], func(j int) bool {
				return m.itemMatches(recorded, i, live[j], scoped)
			})
			if at < 0 {
				return false
			}
			m.item(recorded, i, live[same[at]], scoped)
			taken[same[at]] = true
			copy(same[1:], same[:at])
			candidates[hash] = same[1:]
			return true
		})
		liveLeft = slices.DeleteFunc(liveLeft, func(j int) bool { return taken[j] })
	}
	m.pairNearest(recorded, live, left, liveLeft, scoped)
}

func positions(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// pairNearest compares the items at the given positions, starting with the pairs that differ least.
func (m *Matcher) pairNearest(recorded, live []value.Value, left, liveLeft []int, scoped bool) {
	type pair struct{ i, j, differences int }
	var pairs []pair
	learning := m.msg.Learning
	m.msg.Learning = min(learning, LearnRandom)
	for n, i := range left {
		// In a long list, only the items near the same position are tried.
		from := max(0, min(n-maxCandidates/2, len(liveLeft)-maxCandidates))
		for _, j := range liveLeft[from:min(len(liveLeft), from+maxCandidates)] {
			count := m.countDifferences(m.trying, func() { m.item(recorded, i, live[j], scoped) })
			pairs = append(pairs, pair{i: i, j: j, differences: count})
		}
	}
	m.msg.Learning = learning
	slices.SortStableFunc(pairs, func(a, b pair) int { return a.differences - b.differences })

	done := make([]bool, len(recorded))
	liveDone := make([]bool, len(live))
	for _, p := range pairs {
		if !done[p.i] && !liveDone[p.j] {
			done[p.i] = true
			liveDone[p.j] = true
			m.item(recorded, p.i, live[p.j], scoped)
		}
	}
	for _, i := range left {
		if !done[i] {
			m.missingItem(recorded, i)
		}
	}
	for _, j := range liveLeft {
		if !liveDone[j] {
			m.newItem(live, j)
		}
	}
}

// isReordered reports whether two lists seem to have the same items in another order.
func (m *Matcher) isReordered(recorded, live []value.Value) bool {
	if len(recorded) != len(live) || len(recorded) < 2 || slices.EqualFunc(recorded, live, value.Equal) {
		return false
	}
	for _, b := range blurs {
		was := make([]uint64, len(recorded))
		now := make([]uint64, len(live))
		for i := range recorded {
			was[i] = m.hashItem(recorded, i, b, true)
			now[i] = m.hashItem(live, i, b, false)
		}
		if slices.Equal(was, now) {
			return false
		}
		slices.Sort(was)
		slices.Sort(now)
		if slices.Equal(was, now) {
			return true
		}
	}
	return false
}

// hashItem hashes items[i]. With substitute, it hashes what that recorded item is expected to be in the replay.
func (m *Matcher) hashItem(items []value.Value, i int, b blur, substitute bool) uint64 {
	m.enterItem(i, len(items))
	defer m.leaveItem()
	return m.hash(items[i], b, substitute)
}

func (m *Matcher) hash(v value.Value, b blur, substitute bool) (sum uint64) {
	if m.matches(Ignore) {
		return 0
	}
	switch v.Kind() {
	case value.KindList:
		for i := range v.Items() {
			sum += maphash.Comparable(m.seed, m.hashItem(v.Items(), i, b, substitute))
		}
	case value.KindRecord:
		for i, key := range v.Keys() {
			m.enter(value.Step{Key: key})
			member := m.hash(v.At(i), b, substitute)
			m.leave()
			sum += maphash.Comparable(m.seed, [2]uint64{member, maphash.String(m.seed, blurred(key, b))})
		}
	default:
		text := scalarText(v)
		if substitute {
			text = m.draft.Substitute(&m.site, text, false)
		}
		sum = maphash.String(m.seed, blurred(text, b))
	}
	return sum
}

// blurred returns text without what a blur leaves out.
func blurred(text string, b blur) string {
	if b == sharp || !strings.ContainsAny(text, "0123456789") {
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); {
		if stamp, ok := timestamp.At(text, i); ok {
			i = stamp.End
			continue
		}
		end := max(i+1, runEnd(text, i, inWord))
		word := text[i:end]
		hasDigit := strings.ContainsAny(word, "0123456789")
		if !hasDigit || b == withoutRandom && !fresh.Distinctive(word) {
			out.WriteString(word)
		}
		i = end
	}
	return out.String()
}
