package answer

import (
	"maps"
	"slices"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// A guess is a live call that has had an answer and no verdict. It seemed to hold ids that the writes
// in flight were about to announce. When they have, it is matched exactly, like any other call.
type guess struct {
	live
	lent   int
	writes []*Flight
}

const (
	// reach is how many calls are passed over in a search, and maxTried how many of them are read.
	reach    = 4096
	maxTried = 16
)

// guess looks for a recorded call that differs from the live one only in ids that one of the writes
// announces. It returns its position, or -1.
func (b *Book) guess(call live, writes []*Flight) (int, compare.Guess) {
	route := b.routeOf(&call.req)
	// Overlapping writes can be given each other's answers, so in the end one that is on loan will do.
	for _, taken := range []facts{used | lent, used} {
		for _, f := range writes {
			tried := 0
			// Past the write's end too, for a call that raced with the response.
			for at := f.first; at < min(len(b.calls), f.first+reach, f.end+maxTried) && tried < maxTried; at++ {
				c := &b.calls[at]
				if c.route != route || c.is(taken) || taken == used && !c.is(lent) || c.foreign() || len(f.announced()) == 0 {
					continue
				}
				tried++
				if op := b.read(at); op != nil {
					if pairs, ok := b.compare.Guess(http1.Of(op).Request, call.req, b.own, func(id string) bool { return f.announced()[id] }); ok {
						b.lend(at, call, writes)
						return at, pairs
					}
				}
			}
		}
	}
	return -1, compare.Guess{}
}

// quotedBy chooses among equal calls that were recorded while several operations were in flight, whose
// order says nothing of whose each was. An operation whose response quotes an id from one of the
// answers gets that answer. Otherwise it gets the next in order.
func (b *Book) quotedBy(f *Flight, next int) (at int, ok bool) {
	if int(b.calls[next].during) == f.seq {
		return next, true
	}
	if b.calls[next].is(changes) && f.announced == nil && len(b.flights) > 1 {
		return 0, false
	}
	var equal []int
	for at := max(f.first, next); at < min(f.end, f.first+reach) && len(equal) < 16*maxTried; at++ {
		if c := &b.calls[at]; c.key == b.calls[next].key && !c.is(used|lent) && !c.foreign() {
			equal = append(equal, at)
		}
	}
	if len(equal) == 0 || len(equal) == 1 && equal[0] == next || len(f.quoted()) == 0 {
		return 0, false
	}
	first := b.read(next)
	for _, at := range equal {
		// A refusal that came before a retry keeps its place.
		op := b.read(at)
		if op == nil || first == nil || http1.Of(op).Response == nil || http1.Of(first).Response == nil || http1.Of(op).Response.Status != http1.Of(first).Response.Status {
			continue
		}
		for id := range b.compare.Announced(&http1.Of(op).Request, http1.Of(op).Response) {
			if f.quoted()[id] {
				return at, true
			}
		}
	}
	return 0, false
}

// Rivalries names the calls of op that could be taken for another operation's and be given a wrong
// answer: those that are equal, or equal but for a new id. Two operations that share a name must not be
// in flight together. announced is the ids in op's response, if it is a write.
func (b *Book) Rivalries(op *recording.Operation, write bool, announced map[string]bool) (names []string) {
	first, end := b.within(op)
	b.mu.Lock()
	defer b.mu.Unlock()
	for at := first; at < min(end, first+16*maxTried); at++ {
		c := &b.calls[at]
		if c.is(contested) && (write || !c.is(changes) || int(c.during) == op.Seq) {
			names = append(names, string(c.key[:]))
		}
		// One that is used up belongs to an operation that has been sent.
		if len(announced) == 0 || c.is(used) {
			continue
		}
		if call := b.read(at); call != nil {
			if key, mentions := b.compare.KeyWithout(http1.Of(call).Request, b.own, announced); mentions {
				names = append(names, string(key[:]))
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// mentionsAnnounced reports whether a call holds an id that one of the writes announced when recorded.
func (b *Book) mentionsAnnounced(call live, writes []*Flight) (found bool) {
	if len(writes) > 0 {
		b.compare.Mentions(call.req, func(text string) {
			found = found || slices.ContainsFunc(writes, func(f *Flight) bool { return f.announced()[text] })
		})
	}
	return found
}

// bluff answers a call with the nearest of its route, so that a run which is learning noise goes on to
// see the rest of it. The call still fails.
func (b *Book) bluff(call live, writes []*Flight) (int, compare.Guess) {
	at, op := b.nearest(call)
	if op == nil || b.calls[at].is(used|lent) || b.calls[at].route != b.routeOf(&call.req) {
		return -1, compare.Guess{}
	}
	pairs, _ := b.compare.Guess(http1.Of(op).Request, call.req, b.own, func(id string) bool {
		return slices.ContainsFunc(writes, func(f *Flight) bool { return f.announced()[id] })
	})
	b.lend(at, call, writes)
	return at, pairs
}

func (b *Book) lend(at int, call live, writes []*Flight) {
	b.calls[at].facts |= lent
	b.guesses = append(b.guesses, guess{call, at, writes})
}

// judge gives a guess its verdict.
func (b *Book) judge(g guess) {
	b.calls[g.lent].facts &^= lent
	g.meaning = b.compare.LiveCall(g.req, b.own, false)
	all, next := b.alike(g.meaning.Key())
	if next >= 0 {
		b.use(next, g.live)
		return
	}
	now := b.now
	b.now = g.lent
	b.miss(g.live, all)
	b.now = now
	if b.compare.Learning() {
		b.calls[g.lent].facts |= used
	}
}

// nearest returns the recorded call that is most like a live one: of its own route and of about its
// time if there is one, and otherwise of any route.
func (b *Book) nearest(call live) (int, *recording.Operation) {
	route := b.routeOf(&call.req)
	var fresh, spent []int
	for step := 0; step < 2*reach && len(fresh) < maxTried; step++ {
		at := b.now + step
		if step >= reach {
			at = b.now - (step - reach) - 1
		}
		switch {
		case at < 0 || at >= len(b.calls) || b.calls[at].route != route:
		case !b.calls[at].is(used | lent):
			fresh = append(fresh, at)
		case len(spent) < maxTried/4:
			spent = append(spent, at)
		}
	}
	candidates := append(fresh, spent...)
	if at, ok := b.samples[route]; ok {
		candidates = append(candidates, int(at))
	} else {
		for _, at := range slices.Sorted(maps.Values(b.samples))[:min(len(b.samples), 4*maxTried)] {
			candidates = append(candidates, int(at))
		}
	}
	var best *recording.Operation
	bestAt, least := -1, 0
	for _, at := range candidates {
		op := b.read(at)
		if op == nil {
			continue
		}
		distance := compare.Distance(b.compare.RecordedCall(&http1.Of(op).Request, b.own), call.meaning)
		// A call of the operation in flight is the one that this one has replaced, however much it differs.
		if c := &b.calls[at]; c.route == route && call.during != 0 && int(c.during) == call.during && !c.is(used|lent) {
			distance -= 500
		}
		if best == nil || distance < least {
			best, bestAt, least = op, at, distance
		}
	}
	return bestAt, best
}
