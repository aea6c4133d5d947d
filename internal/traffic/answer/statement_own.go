package answer

import (
	"slices"

	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// Requests that overlapped in the recording may have made the same statement and had different answers, because a
// write came between them. This file decides which answer was whose. Every method in it is called with b.mu held.

// chooseAmong picks a request's own among unused statements, and leaves its comparison in b.matcher.
func (b *statementBook) chooseAmong(r *Request, live *liveStatement, list []int) (_ candidate, ok bool) {
	var matches []candidate
	for _, at := range list {
		c := &b.index.calls[at]
		if c.poll != notPoll || c.unanswered && len(matches) > 0 {
			continue
		}
		recorded := b.like(matches, at)
		if recorded == nil {
			recorded = b.matching(at, live.liveCall, learnNothing)
		}
		if recorded == nil {
			continue
		}
		matches = append(matches, candidate{at: at, standsFor: at, call: recorded})
		if int(c.soleRequest) == r.op.Seq && !b.mayBeWorkers(at) {
			break // no other request was there to make it, so any later one comes after it
		}
	}
	if len(matches) == 0 {
		return candidate{}, false
	}
	first := matches[0].at
	if !live.writes && b.mayBeAnothers(r, first) {
		matches = b.withTaken(r, live, matches, first)
	}
	own := b.ownAmong(r, live, matches)
	if b.compared != own.call {
		b.compareCall(own.at, own.call, live.liveCall, learnNothing)
	}
	return own, true
}

// mayBeAnothers reports whether a read that is left among a request's may be so because another took the wrong one. It
// is not if every other request that may have made it has been replayed, and has asked no such thing.
func (b *statementBook) mayBeAnothers(r *Request, at int) bool {
	c := &b.index.calls[at]
	switch {
	case b.mayBeWorkers(at):
		return true
	case int(c.soleRequest) == r.op.Seq:
		return false
	case c.skipped != noSkipped:
		return true
	}
	equal := b.byKey.around(b.index.keyRange(c.key), at, maxRead)
	return slices.ContainsFunc(b.index.requestsDuring(c.start, c.start), func(other *recordedRequest) bool {
		tookEqual := func(at int) bool { return b.usedBy[at] == other.seq }
		return int(other.seq) > r.op.Seq || int(other.seq) < r.op.Seq && slices.ContainsFunc(equal, tookEqual)
	})
}

// mayBeWorkers reports whether a statement that was recorded during one request need not be that request's.
func (b *statementBook) mayBeWorkers(at int) bool {
	c := &b.index.calls[at]
	route := b.index.route(c.route)
	return route.isWorkers() || route.habit == baseline.Moved || b.route(c.route).strayed ||
		c.transaction != 0 && route.inBackground
}

// like returns a match that the statement at a position equals in every way, which saves reading that. Or it is nil.
func (b *statementBook) like(matches []candidate, at int) *storedCall {
	for _, m := range matches {
		if b.index.calls[m.at].equals(&b.index.calls[at]) {
			return m.call
		}
	}
	return nil
}

// equals reports whether two calls asked the same and were told the same. A key does not tell secrets apart.
func (c *recordedCall) equals(other *recordedCall) bool {
	return c.key == other.key && c.answerHash == other.answerHash && !c.hasSecrets && !other.hasSecrets
}

// withTaken adds the equal reads that were recorded during a request and that others have used up. They may have taken
// them for want of evidence, and an answer is not lost by being given. Each stands for an unused one with its answer, so
// that a cache's hit does not use up another request's miss, or else for the one at the position unused.
func (b *statementBook) withTaken(r *Request, live *liveStatement, matches []candidate, unused int) []candidate {
	group := b.index.keyRange(b.index.calls[unused].key)
	for i := b.byKey.seek(group, max(r.calls.first, r.last-maxScanned)); i < group.end && len(matches) < maxRead; i++ {
		at := int(b.byKey.order[i])
		if at >= r.calls.end || at > unused+maxScanned {
			break
		}
		c := &b.index.calls[at]
		// What a worker took while the request was in flight counts as the request's.
		isGone := int(b.usedBy[at]) == r.op.Seq && !b.mayBeWorkers(at)
		if !b.states[at].used || isGone || c.unanswered {
			continue
		}
		recorded := b.like(matches, at)
		if recorded == nil {
			recorded = b.matching(at, live.liveCall, learnNothing)
		}
		if recorded != nil {
			matches = append(matches, candidate{at: at, standsFor: b.unusedEqual(r, at, unused), call: recorded})
		}
	}
	slices.SortFunc(matches, func(a, b candidate) int { return a.at - b.at })
	return matches
}

// unusedEqual returns the position of an unused statement that equals a taken one, and that was recorded during a request
// or during the one that took it. If there is none, it returns otherwise.
func (b *statementBook) unusedEqual(r *Request, taken, otherwise int) int {
	c := &b.index.calls[taken]
	until := r.tally.end
	for _, other := range b.index.requestsDuring(c.start, c.start) {
		if other.seq == b.usedBy[taken] {
			until = max(until, other.end)
		}
	}
	rest := span{first: r.calls.first, end: len(b.index.calls)}
	for _, at := range b.byKey.unused(b.index.keyRange(c.key), rest, maxRead) {
		if equal := &b.index.calls[at]; equal.start <= until && equal.poll == notPoll && equal.equals(c) {
			return at
		}
	}
	return otherwise
}

// The weights of what shows that a statement was a request's own.
const (
	weightSameTransaction = 100
	weightEvidence        = 30  // the request or its response has the values in which it differs from the others
	weightReliableLink    = 24  // it is next on the request's connection, in a service that keeps one
	weightLink            = 6   // the same in any service
	weightOtherSetting    = -24 // it follows a setting, such as a tenant, that the live connection has not been given
	weightOtherSetup      = -8
	weightTooEarly        = -8  // it began before the request's last statement had ended
	weightOthersChain     = -4  // it follows, on its connection, a statement that the request has not made
	weightTaken           = -12 // another request has had it, so the service would see that answer once too often
	weightReadWrites      = -5  // it writes, and the request is a read that overlapped a write
	weightHint            = 2
	// decisiveLead is how far ahead of every other answer a choice must be, not to count as a guess.
	decisiveLead = 10
)

// ownAmong chooses among statements that all match, in order of position.
func (b *statementBook) ownAmong(r *Request, live *liveStatement, matches []candidate) candidate {
	if len(matches) == 1 {
		r.guessed = r.guessed || matches[0].at < r.floor && b.index.calls[matches[0].at].ambiguous
		return matches[0]
	}
	scores := make([]int, len(matches))
	passedOver := 0
	for i, m := range matches {
		scores[i] = b.placeScore(r, live, m.at) - min(passedOver, -weightOthersChain)
		if !b.states[m.at].used {
			passedOver++
		}
		if !live.writes && b.followsOwnWrite(r, matches[0].at, m.at) {
			scores[i] -= weightSameTransaction
		}
	}
	differs := func(i, j int) bool {
		a, c := matches[i], matches[j]
		return a.call != c.call && !sameCall(&b.index.calls[a.at], &b.index.calls[c.at], a.call, c.call)
	}
	allSame := true
	for i := range matches {
		allSame = allSame && !differs(0, i)
	}
	// A worker takes its jobs in order, whatever the request in flight is about.
	first := &b.index.calls[matches[0].at]
	isJob := first.transaction != 0 && !live.writes && b.isBackground(matches[0].at)
	if isJob {
		scores[max(0, slices.IndexFunc(matches, func(m candidate) bool { return !b.states[m.at].used }))] += weightEvidence
	}
	if !allSame {
		b.addEvidence(r, matches, scores)
	}
	best := slices.Index(scores, slices.Max(scores))
	guessed := false
	for i := range matches {
		lead := scores[best] - scores[i]
		if b.states[matches[i].at].used {
			lead += weightTaken // that was only the other's guess
		}
		guessed = guessed || differs(best, i) && lead < decisiveLead
	}
	r.guessed = r.guessed || guessed
	own := matches[best]
	// The earliest of equal writes is the one that a request which ends later is least likely to have in its time.
	if live.writes && b.index.calls[own.at].transaction == 0 && !differs(best, 0) {
		own.standsFor = matches[0].at
	}
	return own
}

// followsOwnWrite reports whether a request has still to write to a read's table, between an equal read and that one.
// It looks for a row, finds none, adds one and looks again, and must not be shown that row the first time.
func (b *statementBook) followsOwnWrite(r *Request, equal, read int) bool {
	table := b.index.route(b.index.calls[read].route).table
	for at := equal + 1; at < min(read, equal+neighbourhood) && table != 0 && !b.states[equal].used; at++ {
		c := &b.index.calls[at]
		if int(c.soleRequest) == r.op.Seq && c.poll == notPoll && b.isUnmadeWriteTo(table, at) {
			return true
		}
	}
	return false
}

// isUnmadeWriteTo reports whether a statement is a request's write to a table or key, and has not been made yet.
func (b *statementBook) isUnmadeWriteTo(table uint32, at int) bool {
	c := &b.index.calls[at]
	return c.writes && !b.states[at].used && b.index.route(c.route).table == table && !b.isBackground(at)
}

// sameCall is [recordedCall.equals] for calls that have been read, and so can be told apart by their labels.
func sameCall(a, b *recordedCall, storedA, storedB *storedCall) bool {
	return a.key == b.key && a.answerHash == b.answerHash &&
		slices.EqualFunc(storedA.secrets, storedB.secrets, sameLabel)
}

// placeScore weighs where a statement stands among those that the request has made.
func (b *statementBook) placeScore(r *Request, live *liveStatement, at int) (score int) {
	c := &b.index.calls[at]
	s := live.session
	if c.transaction != 0 && c.transaction == s.transaction.latest() && at > s.last {
		score += weightSameTransaction
	}
	if b.states[at].used || b.states[at].owed {
		score += weightTaken
	}
	if c.writes && !r.write && c.sent == sentWrite {
		score += weightReadWrites
	}
	if c.opening && !s.worked && live.purpose != proto.Setting && b.index.numbered[c.connection].setup != s.setup {
		score += weightOtherSetup
	}
	if _, lacks := b.lackedSetting(r, live, at); lacks {
		score += weightOtherSetting
	}
	if at < r.floor {
		score -= weightSameTransaction
	}
	if r.last >= 0 && c.start < b.index.calls[r.last].end() {
		score += weightTooEarly
	}
	last := r.lastTo(b.index, c.origin)
	switch before := b.index.before(at, r.calls.first); {
	case before < 0:
	case before == last && b.affinity.reliable():
		score += weightReliableLink
	case before == last:
		score += weightLink
	case !b.states[before].used:
		score += weightOthersChain
	}
	return score
}

// neighbourhood bounds a search for the next or the last statement on a connection.
const neighbourhood = 256

// before returns the position of the last statement before one on its connection, from a position on, or -1. It passes
// over the end of a transaction, which is not chosen by itself.
func (x *statementIndex) before(at, from int) int {
	for i := at - 1; i >= max(from, at-neighbourhood); i-- {
		if x.calls[i].connection == x.calls[at].connection && !x.calls[i].endsTransaction() {
			return i
		}
	}
	return -1
}

// after is like before, up to a position.
func (x *statementIndex) after(at, end int) int {
	for i := at + 1; i < min(end, at+neighbourhood); i++ {
		if x.calls[i].connection == x.calls[at].connection && !x.calls[i].endsTransaction() {
			return i
		}
	}
	return -1
}

// An affinity learns whether the recorded service kept one connection for a whole request, as one with a thread for
// each does, or took one from its pool for each statement. Only overlapping requests show that.
type affinity struct{ kept, changed int }

// note takes a request's next statement, and the recorded transaction that its session has been following.
func (a *affinity) note(x *statementIndex, r *Request, at int, transaction int32) {
	c := &x.calls[at]
	switch last := r.lastTo(x, c.origin); {
	case last < 0 || c.soleRequest != 0 || transaction != 0:
	case x.calls[last].connection == c.connection:
		a.kept++
	default:
		a.changed++
	}
}

func (a *affinity) reliable() bool { return a.kept >= 8 && a.kept >= 20*a.changed }

// lastTo returns the position of the statement that last answered the request from one server, or -1.
func (r *Request) lastTo(x *statementIndex, origin uint8) int {
	for _, at := range r.lastByServer {
		if x.calls[at].origin == origin {
			return at
		}
	}
	return -1
}

// noteAnswer takes the position of the statement that has just answered the request.
func (r *Request) noteAnswer(x *statementIndex, at int) {
	r.last = at
	isSameServer := func(other int) bool { return x.calls[other].origin == x.calls[at].origin }
	r.lastByServer = append(slices.DeleteFunc(r.lastByServer, isSameServer), at)
}

// guessMayExplain reports whether a request may have made a statement, or left it out, only because it had another's
// answer. That is so for one that requests of its route still make, as those do that find a cache empty.
func (b *statementBook) guessMayExplain(statement routeHash, seq int32, request routeHash) bool {
	return b.guessers[seq] && b.madeBy[[2]routeHash{statement, request}]
}

const reasonAfterGuess = ", but the recording does not show which of several answers to an earlier one was its request's"
