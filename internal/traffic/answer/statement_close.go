package answer

import (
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
	b.learning = finished && b.opts.LearnHabit != nil
	b.settleDebts()
	b.reclaimRequired()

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
		if c := &b.index.calls[at]; !b.states[at].required && !makers.isSystematic(c, found) && b.isUncounted(c) {
			b.counts.Excused++
		} else if t := b.tallyAmong(found, at); t != nil && b.isPartOf(t, at) {
			dropped[t] = append(dropped[t], at)
		} else {
			b.reportDropped(at, found)
		}
	}
	if b.learning {
		b.learnStrays()
		b.learnRequired()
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
	case route.habit == baseline.Optional && c.mayBeOptional() && !b.states[at].required:
		b.noteHabit(route.text, route.habit)
		return true
	case b.isJobsWrite(at):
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

// isJobsWrite reports whether a statement that has a poller's beat owes it to a queue that was emptied at a steady rate.
// It changed rows, with values of its own, just after news that the copy has been given.
func (b *statementBook) isJobsWrite(at int) bool {
	c := &b.index.calls[at]
	return c.poll == eventPoll && c.writes && b.states[at].afterNews && !b.repeats(c)
}

// tallyAmong returns the tally of a likely maker of a statement that has extra ones, or nil. A request that was stopped
// by a refusal has left no trace by which it would seem likely, so it need only have been in flight.
func (b *statementBook) tallyAmong(makers []*recordedRequest, at int) *tally {
	for _, r := range makers {
		if t := b.tallies[r.seq]; t != nil {
			return t
		}
	}
	c := &b.index.calls[at]
	if c.writes && len(makers) == 1 && b.begun[c.transaction] && c.transaction != 0 {
		return nil
	}
	for _, r := range b.index.requestsDuring(c.start, c.start) {
		if t := b.tallies[r.seq]; t != nil && t.refused && (!c.writes || r.write) {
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
	p := Problem{Call: recorded.name(), Reason: b.droppedReason(at)}
	doubtful := func(r *recordedRequest) bool { return b.doubtful[r.seq] }
	switch {
	case b.index.absenceOf(c) == unchecked, slices.ContainsFunc(b.index.requestsDuring(c.start, c.start), doubtful):
		p.Inconclusive = true
		p.Reason = "the statement was not made, which an operation that was skipped or inconclusive may explain"
	case b.abandoned[c.transaction], b.derailed && b.isBackground(at) && !b.states[at].required:
		p.Inconclusive = true
		p.Reason = reasonAfterRefusal
	case len(makers) > 0 && b.guessMayExplain(c.route, makers[0].seq, makers[0].route):
		p.Inconclusive = true
		p.Reason += reasonAfterGuess
	}
	if p.Inconclusive {
		b.counts.Unchecked++
	} else {
		b.counts.Missing++
	}
	if p.Reason == reasonAfterRefusal {
		if b.reportedDerailed {
			return // one stands for them all
		}
		b.reportedDerailed = true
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

func (b *statementBook) droppedReason(at int) string {
	c := &b.index.calls[at]
	switch {
	case c.purpose == proto.Commit:
		return "a transaction is no longer committed"
	case c.purpose == proto.Rollback:
		return "a transaction is no longer rolled back"
	case c.purpose == proto.Push:
		return "the message has no subscriber any more"
	case c.poll != notPoll && !b.isJobsWrite(at):
		return "the service no longer polls with this statement"
	case c.writes:
		return "the write is no longer made"
	}
	return "the statement is no longer made"
}
