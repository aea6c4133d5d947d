package answer

import (
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A service does not make every statement just as it did. A worker takes its jobs in other batches, a cache is filled
// at another time, and a timer does not fire in a short replay. A calibration sees which statements those are, and the
// baseline then has their habits. Every method in this file is called with b.mu held, when the replay has ended.

// learnBackground notes the statements that have strayed from their requests.
func (b *statementBook) learnBackground() {
	for hash, state := range b.routes {
		if state.strayed && b.learning {
			b.opts.LearnHabit(b.index.routes[hash].text, baseline.Background)
		}
	}
}

// learnAbsence takes a statement that the recorded build did not make again for one that it does not always make. That
// is never so of a write that a request made.
func (b *statementBook) learnAbsence(c *recordedCall) bool {
	state := b.route(c.route)
	switch {
	case c.purpose == proto.Push:
		return false
	case c.writes && state.madeIdle > 1 && b.repeats(c):
		return b.learnHabit(c.route, baseline.Polled)
	case !c.writes && state.strayed:
		return b.learnHabit(c.route, baseline.Background)
	case b.refusals > 0 || b.derailed:
		return false // that may be why
	case !c.writes, c.inBackground(), c.poll != notPoll:
		return b.learnHabit(c.route, baseline.Optional)
	}
	return false
}

// learnExtra is learnAbsence for a statement that it made more often.
func (b *statementBook) learnExtra(c *recordedCall, by *tally) bool {
	state := b.route(c.route)
	switch {
	case !c.writes && state.strayed:
		return b.learnHabit(c.route, baseline.Background)
	case !c.writes:
		return b.refusals == 0 && b.learnHabit(c.route, baseline.Uncounted)
	case state.madeIdle > 1 || state.madeIdle > 0 && by == nil:
		return (c.empty || b.repeats(c)) && b.learnHabit(c.route, baseline.Polled)
	}
	return false
}

// repeats reports whether the recording has a statement several times, with the same values apart from timestamps.
func (b *statementBook) repeats(c *recordedCall) bool {
	group := b.index.routeRange(c.route)
	n := 0
	for _, at := range b.index.byRoute[group.first:min(group.end, group.first+maxScanned)] {
		if b.index.calls[at].alike == c.alike {
			n++
		}
	}
	return n > 1
}

func (b *statementBook) learnHabit(hash routeHash, habit baseline.Habit) (learned bool) {
	route := b.index.routes[hash]
	if !b.learning || route == nil {
		return false
	}
	b.opts.LearnHabit(route.text, habit)
	b.noteHabit(route.text, habit)
	return true
}

// isUncounted reports whether a statement may be extra or absent now and then, and tells of it if so. That is a read
// which the service also makes in the background.
func (b *statementBook) isUncounted(c *recordedCall) bool {
	route := b.index.route(c.route)
	if c.writes || c.purpose != proto.Work || route.habit != baseline.Background && route.habit != baseline.Uncounted {
		return false
	}
	b.noteHabit(route.text, route.habit)
	return true
}

// noteHabit tells of a statement that is excused only because of what a calibration saw.
func (b *statementBook) noteHabit(text string, habit baseline.Habit) {
	if b.opts.ExcusedByHabit != nil {
		b.opts.ExcusedByHabit(text, habit)
	}
}

// isRule reports whether something that n requests of a route did is that route's doing. Background work falls on
// whichever request is in flight, and so hardly on nearly all of one route's, unless those came in one burst.
func (b *statementBook) isRule(n int, route routeHash) bool {
	const fewest, burst = 3, 10
	sent := b.sentByRoute[route]
	return n >= fewest && 10*n >= 9*sent.count && sent.last-sent.first >= min(burst, b.progress.requests/2)
}

// sentRequests describes the requests of a route that have ended. first and last are their places among all of them.
type sentRequests struct{ count, first, last int }

// systematicExtras returns a function that reports whether the requests of a debtor's route owe such a statement as a
// rule.
func (b *statementBook) systematicExtras() func(debt) bool {
	debtors := map[[2]routeHash]map[int]bool{}
	for _, d := range b.debts {
		if d.by == nil || d.count == 0 {
			continue
		}
		pair := [2]routeHash{b.index.calls[d.at].route, d.by.route}
		if debtors[pair] == nil {
			debtors[pair] = map[int]bool{}
		}
		debtors[pair][d.by.seq] = true
	}
	return func(d debt) bool {
		return d.by != nil && b.isRule(len(debtors[[2]routeHash{b.index.calls[d.at].route, d.by.route}]), d.by.route)
	}
}

// isBackground reports whether something shows that a recorded statement was not a request's own.
func (b *statementBook) isBackground(at int) bool {
	c := &b.index.calls[at]
	return c.inBackground() || b.states[at].afterNews || b.index.route(c.route).habit != "" || b.route(c.route).strayed
}
