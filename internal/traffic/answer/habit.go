package answer

import (
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A service does not make every statement just as it did. A worker takes its jobs in other batches, a cache is filled
// at another time, and a timer does not fire in a short replay. A calibration sees which statements those are, and the
// baseline then has their habits. Every method in this file is called with b.mu held.

// learnStrays notes the statements that have strayed from their requests. That alone does not show that their number
// varies. It may if one was made when the service was idle, or if the service has a worker that batches its reads: one
// calibration sees only some of the ways in which that can go.
func (b *statementBook) learnStrays() {
	batches := false
	for _, state := range b.routes {
		batches = batches || state.strayed && state.varied
	}
	for hash, state := range b.routes {
		switch {
		case !state.strayed:
		case state.excusable && !state.varied:
			// It is optional or polled, which allows for straying too.
		case batches, state.madeIdle > 0:
			b.keepHabit(hash, baseline.Background)
		default:
			b.keepHabit(hash, baseline.Moved)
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
		state.varied = true
		return b.learnHabit(c.route, baseline.Background)
	case b.refusals > 0 || b.derailed:
		return false // that may be why
	case c.mayBeOptional():
		return b.learnHabit(c.route, baseline.Optional)
	}
	return false
}

// mayBeOptional is false for a write that a request may have made, also if a timer makes others with the same text.
func (c *recordedCall) mayBeOptional() bool {
	return !c.writes || c.inBackground() || c.poll != notPoll
}

// learnExtra is learnAbsence for a statement that it made more often.
// isLoop is true if one request made it many more times.
func (b *statementBook) learnExtra(c *recordedCall, by *tally, isLoop bool) bool {
	state := b.route(c.route)
	state.varied = state.varied || !c.writes
	switch {
	case !c.writes && isLoop:
		return (state.strayed || b.refusals == 0) && b.learnHabit(c.route, baseline.Repeated)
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
	b.keepHabit(hash, habit)
	b.noteHabit(route.text, habit)
	return true
}

// keepHabit puts a habit of a recorded route in the baseline.
func (b *statementBook) keepHabit(hash routeHash, habit baseline.Habit) {
	state := b.route(hash)
	state.excusable = state.excusable || habit != baseline.Moved
	b.opts.LearnHabit(b.index.route(hash).text, habit)
}

// isUncounted reports whether a statement may be extra or absent now and then, and tells of it if so. That is a read
// which the service also makes in the background.
func (b *statementBook) isUncounted(c *recordedCall) bool {
	route := b.index.route(c.route)
	if c.writes || c.purpose != proto.Work || !route.isWorkers() && route.habit != baseline.Uncounted {
		return false
	}
	b.noteHabit(route.text, route.habit)
	return true
}

// isWorkers reports whether a calibration saw that the number of a route's statements depends on background work.
func (r *statementRoute) isWorkers() bool {
	return r.habit == baseline.Background || r.habit == baseline.Repeated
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
type sentRequests struct {
	count, first, last int
	name               string // see makerName
}

// shortestLoop is how many more times one request must make a read for that to be a loop, and not chance.
const shortestLoop = 5

// debtors counts what each request owes, by the routes of the statement and of the request, and then by its seq.
type debtors map[[2]routeHash]map[int]int

func (b *statementBook) countDebtors() debtors {
	debtors := debtors{}
	for _, d := range b.debts {
		if d.by == nil || d.count == 0 {
			continue
		}
		pair := [2]routeHash{b.index.calls[d.at].route, d.by.route}
		if debtors[pair] == nil {
			debtors[pair] = map[int]int{}
		}
		debtors[pair][d.by.seq] += int(d.count)
	}
	return debtors
}

// excusesExtra reports whether a habit covers a debt. None does if the requests of the debtor's route owe such a
// statement as a rule.
func (b *statementBook) excusesExtra(d debt, all debtors) bool {
	c := &b.index.calls[d.at]
	if d.by == nil {
		return b.learnExtra(c, nil, false) || b.isUncounted(c)
	}
	owed := all[[2]routeHash{c.route, d.by.route}]
	isLoop := owed[d.by.seq] >= shortestLoop
	switch {
	case b.learnExtra(c, d.by, isLoop):
		return true
	case b.index.route(c.route).habit == baseline.Repeated:
		return !b.isRule(len(owed), d.by.route) && b.isUncounted(c)
	}
	return !isLoop && !b.isRule(len(owed), d.by.route) && b.isUncounted(c)
}

// isBackground reports whether something shows that a recorded statement was not a request's own.
func (b *statementBook) isBackground(at int) bool {
	c := &b.index.calls[at]
	return c.inBackground() || b.states[at].afterNews || b.index.route(c.route).habit != "" || b.route(c.route).strayed
}

// learnMoved takes a write that the recorded build made during another request. One that a skipped request made cannot
// have moved, since nothing has caused it.
func (b *statementBook) learnMoved(at int) bool {
	c := &b.index.calls[at]
	return !c.skippedOnly() && b.learnHabit(c.route, baseline.Moved)
}

// noteFromSkipped takes a read that a request has made in the place of a skipped one. That one may have filled a cache.
// But many of them are also what a new query for each row looks like, and only a calibration can tell which it is.
func (b *statementBook) noteFromSkipped(at int, by *tally) {
	c := &b.index.calls[at]
	if by.fromSkipped == nil {
		by.fromSkipped = map[routeHash]int{}
	}
	by.fromSkipped[c.route]++
	route := b.index.route(c.route)
	switch {
	case by.fromSkipped[c.route] != shortestLoop:
	case route.habit == baseline.Repeated:
		b.noteHabit(route.text, route.habit)
	case b.opts.LearnHabit != nil && route.text != "":
		b.keepHabit(c.route, baseline.Repeated)
	default:
		if recorded := b.read(at); recorded != nil {
			b.counts.Unchecked++
			b.reportFor(by, Problem{
				Inconclusive: true,
				Call:         recorded.name(),
				Reason:       "the request repeats a read that only skipped requests made, perhaps to fill a cache",
			})
		}
	}
}
