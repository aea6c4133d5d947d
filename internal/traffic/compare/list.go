package compare

import (
	"slices"

	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/value"
)

// Bounds on the search for an item's counterpart. Past them a list still passes or fails rightly, unless it is
// unordered and its items differ in nothing but fresh values, but one change may be reported as several.
const (
	maxLookAhead  = 200
	maxCandidates = 64
	maxFailures   = 256 // items for which none was found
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
	case (m.learns() || m.hasVaried(baseline.Finding{Kind: baseline.Unordered})) &&
		m.isReordered(recorded, live) && m.allowOrder(baseline.Unordered):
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
	if m.attempt(func() { m.unordered(recorded, live, scoped) }) {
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

// learnOnlyRandom is for the search for a counterpart, in which any two items would otherwise match.
func (m *Matcher) learnOnlyRandom() (restore func()) {
	learning := m.msg.Learning
	m.msg.Learning = min(learning, LearnRandom)
	return func() { m.msg.Learning = learning }
}

// attemptItem compares two items if they match, and otherwise does nothing.
func (m *Matcher) attemptItem(recorded []value.Value, i int, live value.Value, scoped bool) bool {
	defer m.learnOnlyRandom()()
	return m.attempt(func() { m.item(recorded, i, live, scoped) })
}

func (m *Matcher) itemMatches(recorded []value.Value, i int, live value.Value, scoped bool) bool {
	defer m.rollback(m.mark())
	return m.attemptItem(recorded, i, live, scoped)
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
	failures := 0
	for i < len(recorded) && j < len(live) && !m.givesUp(before) {
		surplus := (len(live) - j) - (len(recorded) - i)
		if surplus != 0 && failures <= maxFailures {
			ahead, found := m.lookAhead(recorded, live, i, j, scoped)
			if !found {
				failures++
			}
			for ; ahead > 0 && surplus > 0; ahead-- {
				m.newItem(live, j)
				j++
			}
			for ; ahead > 0; ahead-- {
				m.missingItem(recorded, i)
				i++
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

// lookAhead returns how many items of the longer remainder come before the next item of the shorter.
func (m *Matcher) lookAhead(recorded, live []value.Value, i, j int, scoped bool) (ahead int, found bool) {
	surplus := (len(live) - j) - (len(recorded) - i)
	for ahead := range 1 + min(max(surplus, -surplus), maxLookAhead) {
		if surplus > 0 && m.itemMatches(recorded, i, live[j+ahead], scoped) ||
			surplus < 0 && m.itemMatches(recorded, i+ahead, live[j], scoped) {
			return ahead, true
		}
	}
	return 0, false
}

// unordered pairs the items that match, in any order. It finds candidates by ever more blurred hashes, so that it takes
// linear time for usual lists. Each item that is left is then paired with the one that it differs from least.
//
// No pair is compared twice where that can be avoided, since in nested lists that takes exponential time.
func (m *Matcher) unordered(recorded, live []value.Value, scoped bool) {
	m.loosened++
	before := len(m.differences)
	p := pairing{recorded: recorded, live: live, left: positions(len(recorded)), liveLeft: positions(len(live))}
	for _, b := range blurs {
		hash := func(items []value.Value, i int, substitute bool) uint64 { return m.hashItem(items, i, b, substitute) }
		m.pairByHash(&p, hash, scoped)
		if m.givesUp(before) {
			return
		}
	}
	m.pairByHash(&p, func([]value.Value, int, bool) uint64 { return 0 }, scoped)
	switch {
	case len(p.left)+len(p.liveLeft) == 0:
	case m.trying:
		m.add(difference{})
	default:
		m.pairNearest(&p, scoped)
	}
}

// A pairing has two lists, and the positions of the items in each that have no counterpart yet.
type pairing struct {
	recorded, live []value.Value
	left, liveLeft []int
}

// pairByHash pairs the items that have the same hash and match. Two that alone have a hash need not match.
func (m *Matcher) pairByHash(p *pairing, hash func(_ []value.Value, i int, substitute bool) uint64, scoped bool) {
	if len(p.left) == 0 || len(p.liveLeft) == 0 {
		return
	}
	candidates := map[uint64][]int{}
	for _, j := range p.liveLeft {
		h := hash(p.live, j, false)
		candidates[h] = append(candidates[h], j)
	}
	hashes := make([]uint64, len(p.recorded))
	rivals := map[uint64]int{}
	for _, i := range p.left {
		hashes[i] = hash(p.recorded, i, true)
		rivals[hashes[i]]++
	}
	taken := make([]bool, len(p.live))
	failures := 0
	p.left = slices.DeleteFunc(p.left, func(i int) bool {
		same := candidates[hashes[i]]
		at := 0
		if len(same) == 1 && rivals[hashes[i]] == 1 {
			m.item(p.recorded, i, p.live[same[0]], scoped)
		} else {
			at = slices.IndexFunc(same[:min(len(same), candidatesAfter(failures))], func(j int) bool {
				return m.attemptItem(p.recorded, i, p.live[j], scoped)
			})
		}
		if at < 0 {
			failures += min(1, len(same))
			return false
		}
		taken[same[at]] = true
		copy(same[1:], same[:at])
		candidates[hashes[i]] = same[1:]
		return true
	})
	p.liveLeft = slices.DeleteFunc(p.liveLeft, func(j int) bool { return taken[j] })
}

// candidatesAfter returns how many counterparts to try for an item, once so many others have found none.
func candidatesAfter(failures int) int {
	if failures > maxFailures {
		return 1
	}
	return maxCandidates
}

func positions(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// A pair is a recorded item and a live one, by their positions.
type pair struct{ i, j, differences int }

// likelyPairs returns pairs of the items that are left, starting with those that differ least.
func (m *Matcher) likelyPairs(p *pairing, scoped bool) (pairs []pair) {
	if m.estimating || len(p.left) > maxFailures {
		for n := range min(len(p.left), len(p.liveLeft)) {
			pairs = append(pairs, pair{i: p.left[n], j: p.liveLeft[n]})
		}
		return pairs
	}
	defer m.learnOnlyRandom()()
	for n, i := range p.left {
		// In a long list, only the items near the same position are tried.
		from := max(0, min(n-maxCandidates/2, len(p.liveLeft)-maxCandidates))
		for _, j := range p.liveLeft[from:min(len(p.liveLeft), from+maxCandidates)] {
			count := m.estimate(func() { m.item(p.recorded, i, p.live[j], scoped) })
			pairs = append(pairs, pair{i: i, j: j, differences: count})
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return a.differences - b.differences })
	return pairs
}

// pairNearest compares the items that are left, and notes those that only one list has.
func (m *Matcher) pairNearest(p *pairing, scoped bool) {
	done := make([]bool, len(p.recorded))
	liveDone := make([]bool, len(p.live))
	for _, next := range m.likelyPairs(p, scoped) {
		if !done[next.i] && !liveDone[next.j] {
			done[next.i] = true
			liveDone[next.j] = true
			m.item(p.recorded, next.i, p.live[next.j], scoped)
		}
	}
	for _, i := range p.left {
		if !done[i] {
			m.missingItem(p.recorded, i)
		}
	}
	for _, j := range p.liveLeft {
		if !liveDone[j] {
			m.newItem(p.live, j)
		}
	}
}
