package answer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// This file reports, when a replay has ended, the statements that were not made and those that were made too often.
// Only then is it known which of several overlapping requests left one out.

// close is [Book.Close] for statements.
func (b *statementBook) close(finished bool) (Summary, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.counts.Recorded = len(b.index.calls)
	b.learning = finished && b.opts.LearnHabit != nil && !b.refused
	b.settleDebts()

	var absent []int32
	for at := range b.states {
		switch {
		case b.states[at].used:
		case b.mayBeAbsent(at):
			b.counts.Excused++
		case !finished:
			b.counts.Unchecked++
		default:
			absent = append(absent, int32(at))
		}
	}
	makers := newMakers(b, absent)
	dropped := map[*tally][]int{}
	for _, position := range absent {
		at := int(position)
		found := makers.of(at)
		if t := b.tallyAmong(found); t != nil && b.isPartOf(t, at) {
			dropped[t] = append(dropped[t], at)
		} else {
			b.reportDropped(at, found)
		}
	}
	for _, seq := range slices.Sorted(maps.Keys(b.tallies)) {
		b.reportExtras(b.tallies[seq], dropped[b.tallies[seq]])
	}
	return Summary{Counts: b.counts, Redacted: b.redacted}, b.err
}

// mayBeAbsent reports whether it is no fault that a statement was not made.
func (b *statementBook) mayBeAbsent(at int) bool {
	c := &b.index.calls[at]
	route := b.index.route(c.route)
	switch {
	case b.index.absenceOf(c) == excused, c.purpose == proto.Setting && c.opening, c.unanswered && c.poll == notPoll:
		return true
	case c.endsTransaction():
		return !b.begun[c.transaction] // its statements are reported
	case route.habit == baseline.Optional, route.habit == baseline.Uncounted:
		b.noteHabit(route)
		return true
	case c.poll != notPoll && !b.route(c.route).polled:
		// One of its polls stands for a poller that has gone. A slow one may not have had its turn.
		if !route.isQuickPoller() || at != int(route.polls[0]) {
			return true
		}
	case c.poll == eventPoll && (c.writes || c.purpose == proto.Wait):
	case c.poll != notPoll:
		return true // whatever it led to is judged by itself
	}
	return b.learnAbsence(c)
}

// learnAbsence takes a statement that the recorded build did not make again for one that it does not always make. That
// is never so of a write that a request made.
func (b *statementBook) learnAbsence(c *recordedCall) bool {
	route := b.index.route(c.route)
	switch {
	case c.purpose == proto.Push:
		return false
	case b.route(c.route).madeIdle > 1 && c.purpose == proto.Work:
		return b.learnHabit(c.route, baseline.Polled)
	case !c.writes, c.inBackground(), c.poll != notPoll && route.inBackground:
		return b.learnHabit(c.route, baseline.Optional)
	}
	return false
}

// learnExtra is learnAbsence for a statement that it made more often.
func (b *statementBook) learnExtra(c *recordedCall, by *tally) bool {
	switch {
	case b.route(c.route).madeIdle > 0 && c.purpose == proto.Work && (by == nil || b.route(c.route).madeIdle > 1):
		return b.learnHabit(c.route, baseline.Polled)
	case !c.writes:
		return b.learnHabit(c.route, baseline.Uncounted)
	}
	return false
}

func (b *statementBook) learnHabit(hash routeHash, habit baseline.Habit) (learned bool) {
	route := b.index.routes[hash]
	if !b.learning || route == nil {
		return false
	}
	b.opts.LearnHabit(route.text, habit)
	return true
}

// noteHabit tells of a statement that is excused only because of what a calibration saw.
func (b *statementBook) noteHabit(route *statementRoute) {
	if b.opts.ExcusedByHabit != nil && route.habit != "" {
		b.opts.ExcusedByHabit(route.text, route.habit)
	}
}

// tallyAmong returns the tally of a possible maker that has extra statements, or nil.
func (b *statementBook) tallyAmong(makers []*recordedRequest) *tally {
	for _, r := range makers {
		if t := b.tallies[r.seq]; t != nil {
			return t
		}
	}
	return nil
}

// isPartOf reports whether a statement that a request did not make belongs in the report of those that it made instead.
// A write that was dropped is a finding of its own, unless a refusal had stopped the request.
func (b *statementBook) isPartOf(t *tally, at int) bool {
	return t.refused || !b.index.calls[at].writes && !b.index.calls[at].endsTransaction()
}

func (b *statementBook) reportDropped(at int, makers []*recordedRequest) {
	c := &b.index.calls[at]
	if b.states[at].replaced {
		b.counts.Missing++
		return
	}
	recorded := b.read(at)
	if recorded == nil {
		return
	}
	p := Problem{Call: recorded.name(), Reason: droppedReason(c)}
	doubtful := func(r *recordedRequest) bool { return b.doubtful[r.seq] }
	switch {
	case b.index.absenceOf(c) == unchecked, slices.ContainsFunc(makers, doubtful):
		p.Inconclusive = true
		p.Reason = "the statement was not made, which an operation that was skipped or inconclusive may explain"
	case b.abandoned[c.transaction], b.backgroundRefused && (c.inBackground() || b.states[at].afterNews):
		p.Inconclusive = true
		p.Reason = reasonAfterRefusal
	}
	if p.Inconclusive {
		b.counts.Unchecked++
	} else {
		b.counts.Missing++
	}
	if len(makers) > 0 {
		p.During = int(makers[0].seq)
		if request := b.readAt(makers[0].offset); request != nil {
			p.Request = request.Target()
		}
		for _, rival := range makers[1:min(len(makers), 4)] {
			p.Rivals = append(p.Rivals, int(rival.seq))
		}
	}
	b.opts.Report(p)
}

const reasonAfterRefusal = "the statement was not made, but follows one that had no answer"

func droppedReason(c *recordedCall) string {
	switch {
	case c.purpose == proto.Commit:
		return "a transaction is no longer committed"
	case c.purpose == proto.Rollback:
		return "a transaction is no longer rolled back"
	case c.purpose == proto.Push:
		return "the message has no subscriber any more"
	case c.poll != notPoll:
		return "the service no longer polls with this statement"
	case c.writes:
		return "the write is no longer made"
	}
	return "the statement is no longer made"
}

// makers works out which request made a recorded statement that was not made again.
type makers struct {
	book *statementBook
	// votes counts, for a statement's route and a request's, the absent statements during such a request.
	votes map[[2]routeHash]int
	// examined counts the statements for which requests were read.
	examined int
}

func newMakers(b *statementBook, absent []int32) *makers {
	m := &makers{book: b, votes: map[[2]routeHash]int{}}
	for _, at := range absent[:min(len(absent), maxTallies)] {
		c := &b.index.calls[at]
		for _, r := range b.index.requestsDuring(c.start, c.start) {
			m.votes[[2]routeHash{c.route, r.route}]++
		}
	}
	return m
}

// of returns the requests that may have made a statement, the likeliest first. It leaves out any that is far less likely.
func (m *makers) of(at int) []*recordedRequest {
	b := m.book
	c := &b.index.calls[at]
	all := b.index.requestsDuring(c.start, c.start)
	if len(all) < 2 {
		return all
	}
	scores := make([]int, len(all))
	votes := make([]int, len(all))
	for i, r := range all {
		scores[i] = m.placeScore(at, r)
		votes[i] = m.votes[[2]routeHash{c.route, r.route}]
	}
	addToBest(scores, votes, weightLink)
	addToBest(scores, m.valuesShown(at, all), weightLink)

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
		score += weightEvidence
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

// valuesShown counts, for each request, the values of a statement that it or its response has.
func (m *makers) valuesShown(at int, requests []*recordedRequest) []int {
	const maxExamined = 2000
	b := m.book
	shown := make([]int, len(requests))
	m.examined++
	if m.examined > maxExamined || len(requests) > maxRead {
		return shown
	}
	recorded := b.read(at)
	for i, r := range requests {
		if request := b.readAt(r.offset); request != nil && recorded != nil {
			shown[i] = cluesOf(b.index.limits, request).count(b.index.limits, recorded)
		}
	}
	return shown
}
