package answer

import (
	"cmp"
	"slices"
)

// makers works out which request made a recorded statement that was not made again.
type makers struct {
	book *statementBook
	// votes counts, for a statement's route and a request's, the requests during which such a statement is absent.
	votes map[[2]routeHash]int
	// examined counts the statements for which requests were read.
	examined int
}

func newMakers(b *statementBook, absent []int32) *makers {
	m := &makers{book: b, votes: map[[2]routeHash]int{}}
	type voter struct {
		statement routeHash
		seq       int32
	}
	voted := map[voter]bool{}
	for _, at := range absent[:min(len(absent), maxTallies)] {
		c := &b.index.calls[at]
		for _, r := range b.index.requestsDuring(c.start, c.start) {
			if v := (voter{c.route, r.seq}); !voted[v] {
				voted[v] = true
				m.votes[[2]routeHash{c.route, r.route}]++
			}
		}
	}
	return m
}

// of returns the requests that may have made a statement, the likeliest first. It leaves out any that is far less likely.
func (m *makers) of(at int) []*recordedRequest {
	b := m.book
	c := &b.index.calls[at]
	all := b.index.requestsDuring(c.start, c.start)
	if b.states[at].afterNews && b.followsPoll(at) {
		return nil
	}
	if len(all) < 2 {
		return all
	}
	scores := make([]int, len(all))
	votes := make([]int, len(all))
	for i, r := range all {
		scores[i] = m.placeScore(at, r)
		votes[i] = 100 * m.votes[[2]routeHash{c.route, r.route}] / max(1, b.sentByRoute[r.route].count)
	}
	addToBest(scores, votes, weightLink)
	shown, known := m.examine(at, all)
	addToBest(scores, shown, weightLink)
	addToBest(scores, known, weightSameTransaction/2)

	order := positions(len(all))
	slices.SortStableFunc(order, func(i, j int32) int { return cmp.Compare(scores[j], scores[i]) })
	var likely []*recordedRequest
	for _, i := range order {
		if scores[order[0]]-scores[i] < weightLink {
			likely = append(likely, all[i])
		}
	}
	return likely
}

func (m *makers) placeScore(at int, r *recordedRequest) (score int) {
	b := m.book
	c := &b.index.calls[at]
	if c.end() > r.end {
		score += weightTooEarly // it did not wait for the answer
	}
	if c.writes && r.write {
		score += weightLink + weightHint
	}
	if b.tallies[r.seq] != nil {
		score += weightHint
	}
	for _, step := range []int{-1, 1} {
		near := m.nearestMade(at, step)
		switch {
		case near < 0 || b.usedBy[near] != r.seq:
		case c.transaction != 0 && b.index.calls[near].transaction == c.transaction:
			score += weightSameTransaction
		case b.affinity.reliable():
			score += weightReliableLink
		default:
			score -= weightOthersChain
		}
	}
	return score
}

// nearestMade returns the position of the nearest statement on the same connection that a request made again, in one
// direction, or -1.
func (m *makers) nearestMade(at, step int) int {
	calls := m.book.index.calls
	for i := at + step; i >= 0 && i < len(calls) && max(i-at, at-i) < neighbourhood; i += step {
		if calls[i].connection == calls[at].connection && m.book.usedBy[i] != 0 {
			return i
		}
	}
	return -1
}

// examine reads the requests. It counts for each the values of a statement that it or its response has, and gives it 1
// in known if a calibration saw its route make such a statement.
func (m *makers) examine(at int, requests []*recordedRequest) (shown, known []int) {
	const maxExamined = 2000
	b := m.book
	shown = make([]int, len(requests))
	known = make([]int, len(requests))
	m.examined++
	if m.examined > maxExamined || len(requests) > maxRead {
		return shown, known
	}
	recorded := b.read(at)
	for i, r := range requests {
		request := b.readAt(r.offset)
		if request == nil || recorded == nil {
			continue
		}
		shown[i] = cluesOf(b.index.limits, request).count(b.index.limits, recorded)
		if b.opts.Makes != nil && b.opts.Makes(recorded.statement().Text(), makerName(request)) {
			known[i] = 1
		}
	}
	return shown, known
}

// isSystematic reports whether the requests of some route that may have made a statement leave it out as a rule.
func (m *makers) isSystematic(c *recordedCall, found []*recordedRequest) bool {
	return slices.ContainsFunc(found, func(r *recordedRequest) bool {
		return m.book.isRule(m.votes[[2]routeHash{c.route, r.route}], r.route)
	})
}

// followsPoll reports whether a statement is in a transaction that began with a poll.
func (b *statementBook) followsPoll(at int) bool {
	transaction := b.index.calls[at].transaction
	for at >= 0 && transaction != 0 && b.index.calls[at].transaction == transaction {
		if b.index.calls[at].poll != notPoll {
			return true
		}
		at = b.index.before(at, 0)
	}
	return false
}
