package answer

import "github.com/reprise/reprise/internal/traffic/proto"

// A worker or a cache may share a read with requests that cannot do without it, such as the one that finds a user's
// rights. Its habit must not excuse those. So a calibration notes the routes whose every request made it, and it is
// then required of them. Every method in this file is called with b.mu held.

// A routeRead is a read that the requests of a route make.
type routeRead struct{ read, request routeHash }

// noteRead credits a read that has been answered to the requests that may have made it.
func (b *statementBook) noteRead(live *liveStatement) {
	if live.writes || live.purpose != proto.Work || b.opts.LearnMaker == nil && b.index.route(live.route).habit == "" {
		return
	}
	for _, r := range b.inFlight {
		if r.reads == nil {
			r.reads = map[routeHash]bool{}
		}
		r.reads[live.route] = true
	}
}

// checkReads takes a request that has ended, and marks the reads that it was required to make and did not.
func (b *statementBook) checkReads(r *Request) {
	for at := r.calls.first; at < r.calls.end; at++ {
		c := &b.index.calls[at]
		route := b.index.route(c.route)
		switch {
		case c.writes, c.purpose != proto.Work, c.poll != notPoll:
		case b.opts.LearnMaker != nil:
			if r.reads[c.route] {
				delete(r.reads, c.route) // a request counts once
				b.readers[routeRead{c.route, r.tally.route}]++
			}
		case route.habit != "" && !b.states[at].used && !r.reads[c.route] && b.opts.Makes != nil:
			b.states[at].required = b.states[at].required || b.opts.Makes(route.text, r.makerName())
		}
	}
}

// learnRequired notes which routes always made the reads that have been given a habit.
func (b *statementBook) learnRequired() {
	for pair, n := range b.readers {
		if sent := b.sentByRoute[pair.request]; n == sent.count && b.route(pair.read).excusable {
			b.opts.LearnMaker(b.index.route(pair.read).text, sent.name)
		}
	}
}

// reclaimRequired takes back each required read that a worker has used up, if it has left an equal one of its own. So a
// read may still move, but the one that is absent is not the one that a habit happens to excuse.
func (b *statementBook) reclaimRequired() {
	var taken []int
	left := map[key][]int{}
	for at, state := range b.states {
		if state.required && state.used && b.usedBy[at] == 0 {
			taken = append(taken, at)
			left[b.index.calls[at].key] = nil
		}
	}
	for at := 0; at < len(b.states) && len(taken) > 0; at++ {
		c := &b.index.calls[at]
		list, isWanted := left[c.key]
		isSpare := !b.states[at].used && !b.states[at].required && c.poll == notPoll
		if isWanted && isSpare && b.index.absenceOf(c) == missing {
			left[c.key] = append(list, at)
		}
	}
	for _, at := range taken {
		k := b.index.calls[at].key
		if len(left[k]) > 0 {
			b.states[left[k][0]].used = true
			b.states[at].used = false
			left[k] = left[k][1:]
		}
	}
}
