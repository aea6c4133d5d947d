package answer

import (
	"iter"
	"math"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A poller asks the same question again and again, so how often it does that depends only on how long it runs. This
// file finds a recording's polls, and among them the few whose answers told the service something new.

// A pollKind says whether a call is a poll, and how its answer is given.
type pollKind uint8

const (
	notPoll pollKind = iota
	// idlePoll found nothing, or the same as the one before. Its answer is given any number of times, or never.
	idlePoll
	// changedPoll found a new state, which lasted. Its answer is given when it is due, and may then be repeated.
	changedPoll
	// eventPoll found something that the next did not, such as a job. Its answer is given once, when it is due.
	eventPoll
)

// isNews reports whether the call's answer must reach the service at its time.
func (c *recordedCall) isNews() bool { return c.poll == changedPoll || c.poll == eventPoll }

// minPeriod tells a poller from a loop: calls that are closer together belong to one round.
const minPeriod = 5 * time.Millisecond

// findPolls sets the poll of every call, and the polls of every route.
func (x *statementIndex) findPolls() {
	for first := 0; first < len(x.byRoute); {
		hash := x.calls[x.byRoute[first]].route
		group := x.routeRange(hash)
		if r := x.routes[hash]; r != nil {
			x.findPollsOf(r, x.byRoute[group.first:group.end])
		}
		first = group.end
	}
}

// findPollsOf takes all the calls of a route if they are regular, and otherwise those with the same values. Requests
// may make a poller's statement too.
func (x *statementIndex) findPollsOf(r *statementRoute, calls []int32) {
	purpose := x.calls[calls[0]].purpose
	isWait := purpose == proto.Wait
	if !isWait && (purpose != proto.Work || len(calls) < 2 && r.habit != baseline.Polled) {
		return
	}
	whole := x.rhythmOf(calls)
	all := isWait || r.habit == baseline.Polled || whole.regular && x.isPolling(calls, whole)
	for class := range x.classesOf(calls) {
		if !all && len(class) < 2 {
			continue
		}
		if all && !isWait && x.isRequests(class, calls, whole) {
			continue
		}
		own := whole
		if !all {
			own = x.rhythmOf(class)
		}
		if all || x.isPolling(class, own) {
			x.markPolls(class)
			r.polls = append(r.polls, class...)
			r.period = max(r.period, own.period)
		}
	}
	slices.Sort(r.polls)
}

// isRequests reports whether a class of a poller's route is the requests' own, with other values than the poller's. All
// of it was then made during requests, and off the poller's beat.
func (x *statementIndex) isRequests(class, calls []int32, whole rhythm) bool {
	inBackground := func(at int32) bool { return x.calls[at].inBackground() }
	if len(class) == len(calls) || slices.ContainsFunc(class, inBackground) {
		return false
	}
	if !whole.regular {
		first, last := x.calls[class[0]].start, x.calls[class[len(class)-1]].start
		return len(class) > 1 && x.busyShare(first, last) < mostOfTheTime
	}
	isOnBeat := func(from, to int32) bool {
		return 4*(microseconds(x.calls[to].start-x.calls[from].end())-whole.period).Abs() <= whole.period
	}
	return !slices.ContainsFunc(class, func(at int32) bool {
		i, _ := slices.BinarySearch(calls, at)
		// One of the poller's own leaves a gap of two beats, or is in a round with another.
		return i == 0 || i == len(calls)-1 || !isOnBeat(calls[i-1], calls[i+1]) ||
			microseconds(x.calls[at].start-x.calls[calls[i-1]].end()) < minPeriod ||
			microseconds(x.calls[calls[i+1]].start-x.calls[at].end()) < minPeriod
	})
}

// mostOfTheTime is the share of time from which a service counts as never idle.
const mostOfTheTime = 0.8

// classesOf divides calls into those that are equal apart from their timestamps.
func (x *statementIndex) classesOf(calls []int32) iter.Seq[[]int32] {
	sorted := sortedByHash(len(calls), func(i int) uint32 { return x.calls[calls[i]].alike })
	for i, index := range sorted {
		sorted[i] = calls[index]
	}
	return x.runsOfAlike(sorted)
}

// A rhythm describes the pauses between some calls.
type rhythm struct {
	pauses int
	period time.Duration // the median pause
	// regular is true if most calls follow a pause of about that length, or come in rounds of a few.
	regular bool
	// exact is true if every pause is close to that length, as a timer's are.
	exact bool
	// steady is true if little of the time went by in pauses that were much longer.
	steady bool
	// uncaused counts the pauses in and around which the service had no request.
	uncaused int
}

func (x *statementIndex) rhythmOf(calls []int32) (r rhythm) {
	var pauses []time.Duration
	for i := 1; i < len(calls); i++ {
		before, c := &x.calls[calls[i-1]], &x.calls[calls[i]]
		pause := time.Duration(c.start-before.end()) * time.Microsecond
		if pause < minPeriod {
			continue
		}
		pauses = append(pauses, pause)
		if before.inBackground() && c.inBackground() && before.request == c.request {
			r.uncaused++
		}
	}
	if len(pauses) == 0 {
		return r
	}
	slices.Sort(pauses)
	r.pauses = len(pauses)
	r.period = pauses[len(pauses)/2]
	var total, stalled time.Duration
	for _, pause := range pauses {
		total += pause
		if pause > 3*r.period {
			stalled += pause
		}
	}
	r.steady = 4*stalled <= total
	r.exact = 5*(pauses[len(pauses)-1]-pauses[0]) <= r.period
	const largestRound = 8
	onBeat := 0
	for _, pause := range pauses {
		if 4*(pause-r.period).Abs() <= r.period {
			onBeat++
		}
	}
	r.regular = 5*onBeat >= 4*len(pauses) && len(calls) <= largestRound*(len(pauses)+1)
	return r
}

// isPolling reports whether calls were repeated with no request to cause them, until the recording ended.
func (x *statementIndex) isPolling(calls []int32, r rhythm) bool {
	const (
		slow     = 500 * time.Millisecond // two calls this far apart are not a statement and its retry
		shutdown = 3 * time.Second
	)
	last := &x.calls[calls[len(calls)-1]]
	ended := x.calls[len(x.calls)-1].start
	if at := x.rec.Summary.Ended; !at.IsZero() {
		ended = at.UnixMicro()
	}
	switch {
	case !r.steady, microseconds(ended-last.start) > 2*r.period+shutdown:
		return false
	case r.uncaused >= 2, r.uncaused == 1 && (r.pauses > 1 && r.regular || r.period >= slow):
		return true
	}
	// A service that is never idle shows its poller only by its beat.
	const fewestBeats, quickest = 6, 50 * time.Millisecond
	// A short recording has few beats, which must then be too exact to come by chance.
	const fewestExactBeats, quickestExact = 3, 200 * time.Millisecond
	beats := r.pauses >= fewestBeats && r.period >= quickest ||
		r.exact && r.pauses >= fewestExactBeats && r.period >= quickestExact
	return r.regular && beats && !x.beatsWithRequests(calls) &&
		(slices.ContainsFunc(calls, x.isApart) || x.busyShare(x.calls[calls[0]].start, last.start) >= mostOfTheTime)
}

// isApart reports whether the call at a position was made neither during a request nor just after one.
func (x *statementIndex) isApart(at int32) bool {
	c := &x.calls[at]
	return c.inBackground() && len(x.requestsDuring(c.start-deferredWorkWindow.Microseconds(), c.start)) == 0
}

// busyShare returns for how much of the time between two moments some request was in flight. Unless that is most of it,
// calls that all fall within requests do not do so by chance.
func (x *statementIndex) busyShare(from, to int64) float64 {
	const samples = 100
	busy := 0
	for i := range int64(samples) {
		if at := from + (to-from)*i/samples; len(x.requestsDuring(at, at)) > 0 {
			busy++
		}
	}
	return float64(busy) / samples
}

// beatsWithRequests reports whether regular calls may owe their beat to requests: to those of one route, such as a health
// check, or to a client that sends all of its own on a timer.
func (x *statementIndex) beatsWithRequests(calls []int32) bool {
	const examined = 256
	calls = calls[:min(len(calls), examined)]
	during := map[routeHash]int{}
	fewest, most := math.MaxInt, 0
	for i, at := range calls {
		start := x.calls[at].start
		seen := map[routeHash]bool{}
		// Work that a request puts off follows it closely.
		for _, r := range x.requestsDuring(start-deferredWorkWindow.Microseconds(), start) {
			if !seen[r.route] {
				seen[r.route] = true
				during[r.route]++
			}
		}
		if i == 0 || microseconds(start-x.calls[calls[i-1]].end()) < minPeriod {
			continue
		}
		since := x.calls[calls[i-1]].start
		begun := len(slices.DeleteFunc(x.requestsDuring(since, start), func(r *recordedRequest) bool {
			return r.start <= since
		}))
		fewest = min(fewest, begun)
		most = max(most, begun)
	}
	for _, n := range during {
		if n == len(calls) {
			return true
		}
	}
	return fewest > 0 && most-fewest < 2
}

// markPolls goes through the runs of equal answers in a class. A short run that ends is an event, such as a job that
// was found and done. A long one, or the last, is a state.
func (x *statementIndex) markPolls(class []int32) {
	const shortestState = 3
	for rest := class; len(rest) > 0; {
		first := &x.calls[rest[0]]
		n := 1
		for n < len(rest) && x.calls[rest[n]].answerHash == first.answerHash {
			n++
		}
		isState := first.purpose != proto.Wait && (n >= shortestState || n == len(rest) && n > 1)
		for i, at := range rest[:n] {
			switch c := &x.calls[at]; {
			case c.empty, isState && i > 0:
				c.poll = idlePoll
			case isState:
				c.poll = changedPoll
			default:
				c.poll = eventPoll
			}
		}
		rest = rest[n:]
	}
}
