package answer

import (
	"slices"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// This file finds the recorded statement that answers a live one. Every method in it is called with b.mu held.

const learnNothing = compare.LearnNothing

// chooseWork looks among the statements of the requests in flight, then among those that no request need have made,
// and last among all the others. One of those is only lent: see debt.go.
func (b *statementBook) chooseWork(live *liveStatement) (choice, bool) {
	requests := b.inFlight
	if r := b.maker(live); r != nil {
		requests = []*Request{r}
	} else if live.session.transaction.inBackground {
		requests = nil
	}
	if next, ok := b.chooseNext(live); ok {
		switch t := &live.session.transaction; {
		case t.request != nil && !t.request.ended && t.request.calls.contains(next.at):
			return b.giveOwn(t.request, next, live), true
		case t.owes:
			return b.lend(next, live), true
		}
		b.noteMoved(next.at, b.maker(live).tallyOrNil())
		return b.give(next, next.at, live, nil), true
	}
	for _, r := range requests {
		if own, ok := b.chooseOwn(r, live); ok {
			return b.giveOwn(r, own, live), true
		}
	}
	if maker := b.maker(live); maker != nil && !live.writes && live.session.transaction.number == 0 {
		if chosen, ok := b.readAtPresent(maker, live); ok {
			return chosen, true
		}
	}
	if other, ok := b.chooseMoved(live); ok {
		t := &live.session.transaction
		t.guessed = t.guessed || b.index.calls[other.at].ambiguous && b.index.calls[other.at].transaction != t.latest()
		b.noteMoved(other.at, b.maker(live).tallyOrNil())
		t.inBackground = t.request == nil && b.isBackground(other.at)
		return b.give(other, other.at, live, nil), true
	}
	if other, ok := b.chooseLent(live); ok {
		return b.lend(other, live), true
	}
	return b.learnFrom(requests, live)
}

// chooseNext finds a statement among the rest of the recorded transaction that a session has been following.
func (b *statementBook) chooseNext(live *liveStatement) (_ candidate, ok bool) {
	s := live.session
	if s.transaction.latest() == 0 {
		return candidate{}, false
	}
	rest := span{first: s.last + 1, end: len(b.index.calls)}
	if end := b.index.ends[s.transaction.latest()]; end >= 0 {
		rest.end = int(end)
	}
	for _, list := range [][]int{
		b.byKey.unused(live.sameKey, rest, maxRead),
		b.byRoute.unused(live.sameRoute, rest, maxRead),
	} {
		for _, at := range list {
			if c := &b.index.calls[at]; c.transaction != s.transaction.latest() || c.poll != notPoll {
				continue
			}
			recorded := b.matching(at, live.liveCall, learnNothing)
			if recorded == nil && s.transaction.request == nil {
				recorded = b.matchingInBackground(at, live, learnNothing)
			}
			if recorded != nil {
				return candidate{at: at, standsFor: at, call: recorded}, true
			}
		}
	}
	return candidate{}, false
}

// chooseOwn picks among the statements that were recorded during a request, and leaves its comparison in b.matcher.
func (b *statementBook) chooseOwn(r *Request, live *liveStatement) (_ candidate, ok bool) {
	equal := b.byKey.unused(live.sameKey, r.calls, maxRead)
	if own, ok := b.chooseAmong(r, live, equal); ok {
		return own, true
	}
	// A timestamp or a new fresh value gives the statement another key.
	others := slices.DeleteFunc(b.byRoute.unused(live.sameRoute, r.calls, 2*maxRead), func(at int) bool {
		return slices.Contains(equal, at)
	})
	if len(others) > 1 {
		alike := b.index.alikeOf(live.identity)
		same := slices.DeleteFunc(slices.Clone(others), func(at int) bool { return b.index.calls[at].alike != alike })
		if own, ok := b.chooseAmong(r, live, same); ok {
			return own, true
		}
		others = slices.DeleteFunc(others, func(at int) bool { return b.index.calls[at].alike == alike })
	}
	return b.chooseAmong(r, live, others)
}

// giveOwn answers with a statement that was recorded during a request. If that was only for its answer, since another
// request has used it up, an equal one is used up in its place.
func (b *statementBook) giveOwn(r *Request, own candidate, live *liveStatement) choice {
	b.affinity.note(b.index, r, own.at, live.session.transaction.latest())
	b.checkSetting(r, live, own.at)
	b.checkOrder(r, live, own)
	r.noteAnswer(b.index, own.at)
	if live.writes {
		// Of equal writes it may have been given another's, so only the first that can have been its own is certain.
		equal := b.index.keyRange(b.index.calls[own.at].key)
		r.floor = min(own.at, int(b.byKey.order[b.byKey.seek(equal, min(own.at, max(r.calls.first, r.floor+1)))]))
	} else {
		b.reserveBefore(own.at)
	}
	if live.writes && b.index.calls[own.at].soleRequest == 0 && b.opts.LearnMaker != nil {
		b.opts.LearnMaker(own.call.statement().Text(), r.makerName())
	}
	if live.session.transaction.number != 0 {
		live.session.transaction.request = r
	}
	return b.give(own, own.standsFor, live, r)
}

func (b *statementBook) give(answer candidate, useUp int, live *liveStatement, by *Request) choice {
	chosen := b.use(useUp, answer.call, live, by)
	b.checkSetup(live, answer)
	b.follow(live, answer.at)
	return chosen
}

// readAtPresent answers a read that is not among its request's own with the equal one that was recorded nearest to now,
// since that shows the data as the request would have found them. Another equal one may be used up for it.
func (b *statementBook) readAtPresent(r *Request, live *liveStatement) (_ choice, ok bool) {
	nearest, ok := b.chooseLent(live)
	if !ok {
		return choice{}, false
	}
	if taken := b.withTaken(r, live, nil, nearest.at); len(taken) > 0 {
		nearest = b.ownAmong(r, live, taken)
		b.compareCall(nearest.at, nearest.call, live.liveCall, learnNothing)
	} else {
		r.guessed = r.guessed || b.index.calls[nearest.at].ambiguous
		b.matchingInBackground(nearest.at, live, learnNothing)
	}
	c := &b.index.calls[nearest.at]
	group := b.index.keyRange(c.key)
	for _, at := range b.byKey.unused(group, span{first: max(0, b.position-maxScanned), end: r.calls.end}, maxRead) {
		if other := &b.index.calls[at]; other.poll == notPoll && b.progress.hasPassed(other) && b.isEqual(at, nearest) {
			b.noteMoved(at, r.tally)
			return b.give(nearest, at, live, nil), true
		}
	}
	return b.lend(nearest, live), true
}

// isEqual reports whether the statement at a position asked what another with its key did. Secrets may tell them apart.
func (b *statementBook) isEqual(at int, other candidate) bool {
	if at == other.at || !b.index.calls[at].hasSecrets {
		return true
	}
	recorded := b.read(at)
	return recorded != nil && slices.Equal(recorded.labelsAsked(b.index.limits), other.call.labelsAsked(b.index.limits))
}

// labelsAsked lists the labels in a call's request.
func (c *storedCall) labelsAsked(limits recording.Limits) (labels []string) {
	c.WalkRequest(proto.Visitor{Limits: limits, Visit: func(_ proto.Site, text string) string {
		if label := redact.Label(text); label != "" {
			labels = append(labels, label)
		}
		return text
	}})
	return labels
}

// chooseMoved finds an unused statement that the service may make at another time than it did: one that the replay has
// passed by, or one that was recorded in the background.
func (b *statementBook) chooseMoved(live *liveStatement) (_ candidate, ok bool) {
	maker := b.maker(live).tallyOrNil()
	mayMove := func(at int) bool {
		c := &b.index.calls[at]
		switch {
		case c.poll != notPoll:
			return false
		case c.inBackground():
			return true
		case b.progress.hasPassed(c):
			return b.mayMove(at, maker)
		case maker == nil && live.session.transaction.inBackground:
			return b.mayMove(at, nil)
		}
		// A worker may be ahead of the recording. If it only borrowed, its next job would be lent the same answer.
		return b.isBackground(at) && (maker == nil || c.transaction != 0) && b.mayMove(at, maker)
	}
	for _, list := range b.unusedNear(live) {
		for _, at := range list {
			if !mayMove(at) {
				continue
			}
			if recorded := b.matchingInBackground(at, live, learnNothing); recorded != nil {
				if len(b.inFlight) == 0 {
					b.position = max(b.position, at)
				}
				return candidate{at: at, call: recorded}, true
			}
		}
	}
	return candidate{}, false
}

// unusedNear returns lists of the unused statements that may be a live one, the likeliest first.
func (b *statementBook) unusedNear(live *liveStatement) [][]int {
	all := span{end: len(b.index.calls)}
	recent := span{first: max(0, b.position-maxScanned), end: all.end}
	next := span{first: live.session.last + 1, end: all.end}
	return [][]int{
		b.byKey.unused(live.sameKey, recent, maxRead),
		b.byKey.unused(live.sameKey, span{end: recent.first}, maxRead),
		b.byRoute.unused(live.sameRoute, recent, maxRead),
		b.byRoute.unused(live.sameRoute, next, maxRead/4),
		b.byRoute.unused(live.sameRoute, span{first: b.position, end: all.end}, maxRead/4),
	}
}

// mayMove reports whether a recorded statement that its request did not make may be made by another, which may be nil.
//
// A read may, since a cache in the service is filled by whichever request comes first. A write may only if something
// shows that it is background work, or that the two requests could have swapped it.
func (b *statementBook) mayMove(at int, to *tally) bool {
	c := &b.index.calls[at]
	route := b.index.route(c.route)
	switch {
	case c.skippedOnly() && c.writes:
		return false // a second charge must not pass as the one that a skipped request made
	case !c.writes, to == nil, c.inBackground(), route.inBackground, route.habit != "", b.states[at].afterNews:
		return true
	}
	return b.overlapsMaker(c, to)
}

// overlapsMaker reports whether a request overlapped one that may have made a recorded statement.
func (b *statementBook) overlapsMaker(c *recordedCall, r *tally) bool {
	return slices.ContainsFunc(b.index.requestsDuring(c.start, c.start), func(q *recordedRequest) bool {
		return q.start <= r.end && r.start <= q.end
	})
}

// noteMoved takes a recorded statement that has been made during another request, or during none.
func (b *statementBook) noteMoved(at int, to *tally) {
	switch c := &b.index.calls[at]; {
	case to == nil:
	case c.skippedOnly() && c.purpose == proto.Work:
		b.noteFromSkipped(at, to)
	case c.skipped == noSkipped && !b.overlapsMaker(c, to):
		b.route(c.route).strayed = true
	}
}

// chooseLent finds any recorded statement that matches, the nearest first.
func (b *statementBook) chooseLent(live *liveStatement) (_ candidate, ok bool) {
	position := b.position
	if r := b.maker(live); r != nil && r.last >= 0 {
		position = r.last + 1
	}
	for _, list := range [][]int{
		b.notYetLent(live, position),
		b.ownFirst(live, b.byKey.around(live.sameKey, position, maxRead)),
		b.ownFirst(live, b.byRoute.around(live.sameRoute, position, maxRead)),
	} {
		for _, at := range list {
			if b.index.calls[at].unanswered {
				continue
			}
			if recorded := b.matchingInBackground(at, live, learnNothing); recorded != nil {
				return candidate{at: at, call: recorded}, true
			}
		}
	}
	return candidate{}, false
}

// ownFirst moves to the front the statements that were recorded during their maker, and after its last write.
func (b *statementBook) ownFirst(live *liveStatement, list []int) []int {
	r := b.maker(live)
	if r == nil {
		return list
	}
	rank := func(at int) int {
		if r.calls.contains(at) && at > r.floor {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(list, func(i, j int) int { return rank(i) - rank(j) })
	return list
}

// notYetLent lists, for the first statement of a transaction, the equal ones to come that have not been lent.
func (b *statementBook) notYetLent(live *liveStatement, from int) []int {
	if live.session.transaction.number == 0 {
		return nil
	}
	list := b.byKey.unused(live.sameKey, span{first: from, end: len(b.index.calls)}, maxRead)
	return slices.DeleteFunc(list, b.isOwed)
}

// learnFrom finds, in a calibration, the statement from which the live one differs in the fewest values that may vary.
func (b *statementBook) learnFrom(requests []*Request, live *liveStatement) (_ choice, ok bool) {
	if b.opts.Learning == nil {
		return choice{}, false
	}
	learning := b.opts.Learning()
	if slices.ContainsFunc(b.inFlight, func(r *Request) bool { return r.guessed || r.shared.unanswered.Load() }) {
		learning = min(learning, compare.LearnRandom) // its values may follow from a wrong answer
	}
	for _, r := range requests {
		list := b.byRoute.unused(live.sameRoute, r.calls, maxRead)
		best := b.leastLearned(list, func(at int) *storedCall { return b.matching(at, live.liveCall, learning) })
		if len(best) > 0 {
			own := b.ownAmong(r, live, best)
			b.compareCall(own.at, own.call, live.liveCall, learning)
			return b.giveOwn(r, own, live), true
		}
	}
	// A statement that another request made is no evidence of what varies in this one.
	list := slices.DeleteFunc(slices.Concat(b.unusedNear(live)...), func(at int) bool {
		return !b.isBackground(at)
	})
	best := b.leastLearned(list, func(at int) *storedCall { return b.matchingInBackground(at, live, learning) })
	if len(best) == 0 {
		return choice{}, false
	}
	b.matchingInBackground(best[0].at, live, learning)
	if b.index.calls[best[0].at].poll == idlePoll {
		b.route(live.route).polled = true
		return b.borrow(best[0].call, live), true
	}
	return b.give(best[0], best[0].at, live, nil), true
}

func (b *statementBook) leastLearned(list []int, matching func(at int) *storedCall) (best []candidate) {
	fewest := 0
	for _, at := range list {
		recorded := matching(at)
		if recorded == nil {
			continue
		}
		if learned := b.matcher.Learned(); len(best) == 0 || learned < fewest {
			best = nil
			fewest = learned
		}
		if b.matcher.Learned() == fewest {
			best = append(best, candidate{at: at, standsFor: at, call: recorded})
		}
	}
	return best
}

// matchingInBackground is [Book.matching] for a statement that is not tied to a request in flight.
func (b *statementBook) matchingInBackground(at int, live *liveStatement, learning compare.Learning) *storedCall {
	recorded := b.read(at)
	if recorded == nil {
		return nil
	}
	b.compareIn(b.backgroundWindow(recorded.start.UnixMicro(), live), recorded, live.liveCall, learning)
	if b.matcher.Differences() > 0 {
		return nil
	}
	return recorded
}

// backgroundWindow returns the time within which a service read its clock for a statement that no request bounds. It
// may have waited for a connection since, and the replay may have moved its clock meanwhile.
func (b *statementBook) backgroundWindow(recordedStart int64, live *liveStatement) compare.Window {
	const before = time.Second
	w := compare.Window{
		RecordedStart: recordedStart - before.Microseconds(),
		RecordedEnd:   recordedStart,
		LiveStart:     min(b.opts.Ago(before).UnixMicro(), live.at.UnixMicro()),
		LiveEnd:       live.at.UnixMicro(),
	}
	// A job may have read the clock as it began.
	if job := b.lastNews; job.position >= 0 {
		began := b.index.calls[job.position].start
		if began <= recordedStart && microseconds(recordedStart-began) <= maxBackgroundWait &&
			live.at.Sub(job.at) <= maxBackgroundWait {
			w.RecordedStart = min(w.RecordedStart, began)
			w.LiveStart = min(w.LiveStart, job.at.UnixMicro())
		}
	}
	return w
}

// endTransaction answers a commit or a rollback with the end of the recorded transaction that it has followed.
func (b *statementBook) endTransaction(live *liveStatement) choice {
	t := &live.session.transaction
	defer func() { *t = transaction{} }()
	if t.refused || !t.counted {
		return b.uncountedEnd(live)
	}
	var own []int
	for _, id := range slices.Backward(t.recorded) {
		if end := int(b.index.ends[id]); end >= 0 && !b.states[end].used {
			own = append(own, end)
		}
	}
	// Equal statements of two transactions may have been given to each other, and then so must their ends be.
	list := slices.Clone(own)
	if len(own) == 0 || t.request != nil && t.request.guessed {
		list = append(list, b.endsOfOthers(live)...)
	}
	for _, at := range list {
		if b.index.calls[at].purpose != live.purpose {
			continue
		}
		// END is COMMIT by another name, so only the purpose has to be the same.
		if recorded := b.read(at); recorded != nil {
			b.states[at].used = true
			b.counts.Answered++
			return choice{call: recorded}
		}
	}
	switch {
	case len(own) > 0:
		b.reportEnd(live, own[0])
	case !t.owes: // if it does, its statements are judged by themselves
		b.reportEnd(live, -1)
	}
	return choice{}
}

// uncountedEnd returns the recorded answer to the end of a transaction that only polled, if that was an error.
func (b *statementBook) uncountedEnd(live *liveStatement) choice {
	t := &live.session.transaction
	end := int(b.index.ends[t.latest()])
	if end < 0 || t.refused || b.index.calls[end].purpose != live.purpose || b.index.calls[end].empty {
		return choice{}
	}
	return choice{call: b.read(end)}
}

// endsOfOthers lists the unused ends of the recorded transactions of which some statement has been used.
func (b *statementBook) endsOfOthers(live *liveStatement) []int {
	within := span{first: max(0, b.position-maxScanned), end: len(b.index.calls)}
	return slices.DeleteFunc(b.byRoute.unused(live.sameRoute, within, maxScanned/8), func(at int) bool {
		return !b.begun[b.index.calls[at].transaction]
	})
}
