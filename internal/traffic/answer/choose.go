package answer

import (
	"slices"
	"time"

	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// This file finds the recorded call that answers a live one. Every method in it is called with b.mu held.
//
// A call with a timestamp or a new fresh value has no recorded call's key. So keys, times and routes only propose
// candidates, and package compare decides on each.

// Bounds on one search among the recorded calls.
const (
	maxScanned = 4096 // calls that are looked at in the index, in one direction
	maxRead    = 32   // calls that are read from the recording, for one list of candidates
)

// A choice is the recorded call whose answer is given.
type choice struct {
	call   *storedCall
	echoes []compare.Echo
	// differs is true if the live call has some other value than the recorded one.
	differs bool
}

// A candidate is a recorded call that matches a live one.
type candidate struct {
	at   int
	call *storedCall
	// standsFor is, for a statement, the position of the equal one that is used up if this one answers.
	standsFor int
}

// choose picks the recorded call that answers a live one, or else reports and returns the problem.
func (b *Book) choose(call *liveCall) (choice, *Problem) {
	for _, r := range b.inFlight {
		if own, ok := b.chooseDuring(r, call); ok {
			return b.match(own.at, own.call, call), nil
		}
	}
	for _, list := range []func(*liveCall) []int{b.unusedEqual, b.unusedNearby} {
		for _, at := range list(call) {
			if recorded := b.matching(at, call, compare.LearnNothing); recorded != nil {
				return b.match(at, recorded, call), nil
			}
		}
	}
	if learned, ok := b.learn(call); ok {
		return b.match(learned.at, learned.call, call), nil
	}
	if repeated, ok := b.repeat(call); ok {
		b.counts.Answered++
		return repeated, nil
	}
	return choice{}, b.miss(call)
}

// matching returns the recorded call at a position if it matches the live one, and otherwise nil.
func (b *Book) matching(at int, call *liveCall, learning compare.Learning) *storedCall {
	recorded := b.read(at)
	if recorded == nil {
		return nil
	}
	b.compareCall(at, recorded, call, learning)
	if b.matcher.Differences() > 0 {
		return nil
	}
	return recorded
}

// compareCall leaves the result in b.matcher.
func (b *Book) compareCall(at int, recorded *storedCall, call *liveCall, learning compare.Learning) {
	b.compareIn(b.windowOf(at, call), recorded, call, learning)
}

func (b *Book) compareIn(window compare.Window, recorded *storedCall, call *liveCall, learning compare.Learning) {
	b.compared = recorded
	if len(recorded.secrets) > 0 && recorded.MayWrite() {
		for _, info := range recorded.secrets {
			b.opts.Compare.Values.Release(info.Label)
		}
	}
	msg := b.index.message(recorded, call.scope)
	msg.Window = window
	msg.Raw = call.raw
	msg.Seq = recorded.seq
	msg.HasStandIn = msg.Statement && len(msg.Secrets) > 0 && inFlight(b.inFlight).hasStandIn(b.opts.Compare.Values)
	msg.Request = inFlight(b.inFlight)
	msg.Learning = learning
	if learning == compare.LearnNothing && b.opts.Learning != nil {
		msg.Learning = compare.LearnStable
	}
	if b.opts.Baseline != nil {
		msg.Baseline = b.opts.Baseline(recorded.Target())
	}
	was, _ := b.index.valueOf(call.scope, recorded)
	now := call.value
	if ordered, moved := call.inOrderOf(recorded); moved {
		now, _ = b.index.valueOf(call.scope, ordered)
		msg.Raw = proto.RawValues(ordered)
	}
	b.matcher.Call(msg, was, now)
}

// inOrderOf returns the call with the values of its sets where a recorded call has them, if that moves any.
func (call *liveCall) inOrderOf(recorded *storedCall) (_ proto.Replayable, moved bool) {
	if call.reorderable == nil {
		return nil, false
	}
	return call.reorderable.InOrderOf(recorded.Replayable, call.translated)
}

// windowOf returns the time within which a service read its clock for a call. That is from the start of the request
// that made it, or else just before it.
func (b *Book) windowOf(at int, call *liveCall) compare.Window {
	const justBefore = 100 * time.Millisecond
	w := compare.Window{RecordedEnd: b.index.calls[at].start, LiveEnd: call.at.UnixMicro()}
	w.RecordedStart = w.RecordedEnd - justBefore.Microseconds()
	w.LiveStart = w.LiveEnd - justBefore.Microseconds()
	for _, r := range b.inFlight {
		if r.calls.contains(at) {
			w.RecordedStart = min(w.RecordedStart, r.op.Start.UnixMicro())
			w.LiveStart = min(w.LiveStart, r.began.UnixMicro())
		}
	}
	return w
}

// unusedDuring lists the unused calls that were recorded during a request and may be the live one: first those with
// its key, then those with its route, and then a few others, since a fresh value in a path can change the route.
func (b *Book) unusedDuring(r *Request, call *liveCall) []int {
	for r.calls.first+r.usedCalls < r.calls.end && b.states[r.calls.first+r.usedCalls].used {
		r.usedCalls++
	}
	var equal, sameRoute, others []int
	first := r.calls.first + r.usedCalls
	for at := first; at < min(r.calls.end, first+maxScanned) && len(equal) < maxRead; at++ {
		c := &b.index.calls[at]
		switch {
		case b.states[at].used:
		case len(call.equal) > 0 && c.key == b.index.calls[call.equal[0]].key:
			equal = append(equal, at)
		case c.route == call.route && len(sameRoute) < maxRead:
			sameRoute = append(sameRoute, at)
		case c.route != call.route && len(others) < maxRead/8:
			others = append(others, at)
		}
	}
	return slices.Concat(equal, sameRoute, others)
}

// unusedEqual lists the first unused calls that have the live call's key.
func (b *Book) unusedEqual(call *liveCall) (list []int) {
	if len(call.equal) == 0 {
		return nil
	}
	n := &b.usedPrefix[call.equal[0]]
	for int(*n) < len(call.equal) && b.states[call.equal[*n]].used {
		*n++
	}
	onlySkipped := b.index.calls[call.equal[0]].skippedOnly()
	for _, at := range call.equal[*n:min(len(call.equal), int(*n)+maxRead)] {
		// A second charge must not pass as the one that a skipped request made.
		if !b.states[at].used && (onlySkipped || !b.index.calls[at].skippedOnly()) {
			list = append(list, int(at))
		}
	}
	return list
}

// unusedNearby lists the unused calls of the live call's route that are nearest to the present, in recorded order.
func (b *Book) unusedNearby(call *liveCall) []int {
	return b.nearby(call.route, func(at int) bool {
		c := &b.index.calls[at]
		if b.states[at].used {
			return false
		}
		return !c.skippedOnly() || !c.writes || !b.index.sentRoutes[c.route]
	})
}

// nearby lists the calls of a route that keep accepts and that are nearest to the present, in recorded order.
func (b *Book) nearby(route routeHash, keep func(at int) bool) (list []int) {
	for at := b.position - 1; at >= max(0, b.position-maxScanned) && len(list) < maxRead/2; at-- {
		if b.index.calls[at].route == route && keep(at) {
			list = append(list, at)
		}
	}
	slices.Reverse(list)
	for at := b.position; at < min(len(b.index.calls), b.position+maxScanned) && len(list) < maxRead; at++ {
		if b.index.calls[at].route == route && keep(at) {
			list = append(list, at)
		}
	}
	return list
}

// learn finds, in a calibration, the call from which the live one differs in the fewest values that may vary.
func (b *Book) learn(call *liveCall) (best candidate, ok bool) {
	if b.opts.Learning == nil {
		return candidate{}, false
	}
	var list []int
	for _, r := range b.inFlight {
		list = append(list, b.unusedDuring(r, call)...)
	}
	// A call that another request made is no evidence of what varies in this one.
	for _, at := range b.unusedNearby(call) {
		if b.index.calls[at].sent == noSent {
			list = append(list, at)
		}
	}
	learning := b.opts.Learning()
	if slices.ContainsFunc(b.inFlight, func(r *Request) bool { return r.shared.unanswered.Load() }) {
		learning = min(learning, compare.LearnRandom) // this call may differ because that one was refused
	}
	fewest := 0
	for _, at := range list {
		if recorded := b.matching(at, call, learning); recorded != nil && (!ok || b.matcher.Learned() < fewest) {
			best = candidate{at: at, call: recorded}
			fewest = b.matcher.Learned()
			ok = true
		}
	}
	if ok {
		b.compareCall(best.at, best.call, call, learning)
	}
	return best, ok
}

// repeat finds the last answer that was given to a call which may be made any number of times.
func (b *Book) repeat(call *liveCall) (_ choice, ok bool) {
	if !b.index.settings.AnyCount(call.target) {
		return choice{}, false
	}
	if len(call.equal) > 0 {
		recorded := b.read(int(call.equal[len(call.equal)-1]))
		return choice{call: recorded}, recorded != nil
	}
	// Its fresh values are bound to those of the call that used it, so it is compared without any bindings.
	shared := b.matcher
	defer func() { b.matcher = shared }()
	unbound := b.opts.Compare
	unbound.Values = fresh.NewTable()
	b.matcher = compare.NewMatcher(unbound)
	for _, at := range slices.Backward(b.nearby(call.route, func(at int) bool { return b.states[at].used })) {
		if recorded := b.matching(at, call, compare.LearnNothing); recorded != nil {
			return choice{call: recorded, echoes: b.matcher.Echoes()}, true
		}
	}
	return choice{}, false
}

// message describes the comparison of a live call with a recorded one.
func (i identifier) message(recorded *storedCall, scope compare.Scope) compare.Message {
	_, isStatement := recorded.Replayable.(proto.Statement)
	return compare.Message{
		Statement: isStatement,
		Site:      proto.SiteOf(recorded.Target()),
		Scope:     scope,
		Secrets:   recorded.secrets,
		Redacted:  recorded.Summary().Redacted,
		Normalize: i.normalize,
	}
}
