package answer

import (
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// This file describes a statement that has no answer. The recorded statement that is nearest to it goes only into the
// report. Every method in it is called with b.mu held.

const reasonChanged = "the statement has changed"

// refuse notes a live statement that has no answer, and returns its problem.
func (b *statementBook) refuse(live *liveStatement) *Problem {
	p := &Problem{Call: live.name(), Reason: "the statement is new"}
	if b.index.settings.AnyCount(live.target) {
		b.counts.Excused++
		return p
	}
	maker := b.maker(live)
	if near, ok := b.nearestStatement(live, maker); ok {
		p.Nearest = new(near.call.name())
		p.Differences = b.differencesFrom(near, live)
		sameTarget := near.call.Target().Method == live.target.Method && near.call.Route() == live.statement.Route() ||
			near.call.Target() == live.target
		if near.at >= 0 && sameTarget && b.isOpenTo(maker, near.at) {
			p.Reason = reasonChanged
			b.states[near.at].replaced = true
		}
	}
	// Only a statement that was still to be made can have had other values for want of the right answer.
	isExpected := b.isExpected(live, maker)
	switch {
	case isExpected && b.index.route(live.route).habit == baseline.Background && len(b.index.rec.Snapshots) > 0:
		p.Inconclusive = true
		p.Reason = "the statement has other values, but it is background work, which may have seen other files"
	case isExpected && (maker != nil && maker.guessed || live.session.transaction.guessed):
		p.Inconclusive = true
		p.Reason = "the statement has other values, but the recording does not show which of several answers " +
			"to an earlier one was the right one"
	}
	if maker == nil && b.isBackgroundRead(live.route, live.writes) {
		b.noteStrayMiss(live.route)
		b.noteDerailed(live)
		return p
	}
	b.noteRefusal(live, p)
	return p
}

// isExpected reports whether a statement with a live one's text is still to be made, by its maker or in the background.
func (b *statementBook) isExpected(live *liveStatement, maker *Request) bool {
	near := span{first: max(0, b.position-maxScanned), end: b.position + maxScanned}
	return slices.ContainsFunc(b.byRoute.unused(live.sameRoute, near, maxRead), func(at int) bool {
		return b.isOpenTo(maker, at) || b.isBackground(at)
	})
}

// isBackgroundRead reports whether the service is known to make a read of some route apart from its requests. What a
// worker reads depends on how far it has come, so it may ask for something that it had not got to when it was recorded.
func (b *statementBook) isBackgroundRead(hash routeHash, writes bool) bool {
	route := b.index.routes[hash]
	if writes || route == nil {
		return false
	}
	return route.isWorkers() || b.opts.LearnHabit != nil && b.route(hash).strayed
}

// excuseStrayMisses takes back the misses during a request that were a worker's reads, if the request has passed.
func (b *statementBook) excuseStrayMisses(r *Request, how Ending) {
	t := r.tally
	if how != Passed || !t.refused {
		return
	}
	for hash, e := range t.extra {
		if !b.isBackgroundRead(hash, e.writes) || e.count > 1 {
			return
		}
	}
	for hash := range t.extra {
		b.counts.Extra--
		b.noteStrayMiss(hash)
	}
	b.derailed = true
	b.refusals -= len(t.extra)
	delete(b.tallies, int32(t.seq))
	*t = tally{seq: t.seq, target: t.target, route: t.route, start: t.start, end: t.end, made: t.made}
}

// noteStrayMiss excuses a worker's read that had no answer.
func (b *statementBook) noteStrayMiss(hash routeHash) {
	b.counts.Excused++
	b.route(hash).varied = true
	b.noteHabit(b.index.route(hash).text, baseline.Background)
}

// noteDerailed notes that background work has had no answer, and so may not go on as it did.
func (b *statementBook) noteDerailed(live *liveStatement) {
	b.derailed = true
	b.abandon(&live.session.transaction)
}

// abandon notes that the rest of a transaction is lost with a statement that had no answer.
func (b *statementBook) abandon(t *transaction) {
	t.refused = true
	for _, id := range t.recorded {
		b.abandoned[id] = true
	}
}

// isOpenTo reports whether a recorded statement is one that a request, or else the background, has still to make.
func (b *statementBook) isOpenTo(r *Request, at int) bool {
	return !b.states[at].used && (b.index.calls[at].inBackground() || r != nil && r.calls.contains(at))
}

// reportEnd reports a transaction that ends in another way than it did, which is the recorded one at a position, or
// that ends where none did, for -1. It is not refused: no server refuses a rollback, and a driver would drop the
// connection.
func (b *statementBook) reportEnd(live *liveStatement, end int) {
	p := Problem{Call: live.name(), Reason: "a transaction now ends where none did"}
	if end >= 0 {
		b.states[end].replaced = true
		p.Reason = "a transaction that was rolled back is now committed"
		if live.purpose == proto.Rollback {
			p.Reason = "a transaction that was committed is now rolled back"
		}
		if recorded := b.read(end); recorded != nil {
			p.Nearest = new(recorded.name())
		}
	}
	// A service that rolls back after an error has not chosen to.
	maker := b.maker(live)
	if maker != nil && maker.shared.unanswered.Load() {
		p.Inconclusive = true
		p.Reason += ", but that follows a call that had no answer"
	}
	b.counts.Extra++
	b.abandon(&live.session.transaction)
	b.reportFor(maker.tallyOrNil(), p)
}

// maxTallies bounds the requests whose problems wait for the end of the replay.
const maxTallies = 10_000

func (b *statementBook) noteRefusal(live *liveStatement, p *Problem) {
	b.refusals++
	b.counts.Extra++
	b.abandon(&live.session.transaction)
	maker := b.maker(live)
	if maker == nil {
		b.noteUnanswered()
		b.derailed = true
		b.opts.Report(*p)
		return
	}
	if maker.shared.unanswered.Swap(true) && !maker.tally.refused && !p.Inconclusive {
		p.Inconclusive = true
		p.Reason += ", but follows a call that had no answer"
	}
	maker.tally.refused = true
	maker.tally.add(live.route, *p, 1, false).writes = live.writes || live.purpose != proto.Work
	b.tallies[int32(maker.op.Seq)] = maker.tally.keep()
	if len(b.tallies) > maxTallies {
		b.reportExtras(maker.tally, nil)
	}
}

// nearestStatement returns the recorded statement that is most like a live one. Its position is -1 for a Lookup.
func (b *statementBook) nearestStatement(live *liveStatement, maker *Request) (best candidate, ok bool) {
	least := 0
	consider := func(at int, recorded *storedCall) {
		if recorded == nil {
			return
		}
		distance := b.distance(at, recorded, live, maker)
		if !ok || distance < least {
			best = candidate{at: at, call: recorded}
			least = distance
			ok = true
		}
	}
	for _, at := range b.likeStatements(live, maker) {
		consider(at, b.read(at))
	}
	if lookups := b.index.route(live.route).lookups; !ok && len(lookups) > 0 {
		consider(-1, b.readAt(lookups[0]))
	}
	return best, ok
}

// likeStatements lists the statements that the maker has still to make, some of the live one's route, and one of each of
// the routes whose text is nearest to its own.
func (b *statementBook) likeStatements(live *liveStatement, maker *Request) (list []int) {
	if maker != nil {
		for at := maker.calls.first; at < min(maker.calls.end, maker.calls.first+maxScanned); at++ {
			if !b.states[at].used && !b.index.calls[at].endsTransaction() && len(list) < 2*maxRead {
				list = append(list, at)
			}
		}
	}
	list = append(list, b.byRoute.around(live.sameRoute, b.position, maxRead/2)...)
	if live.sameRoute.first == live.sameRoute.end {
		for _, hash := range b.nearestRoutes(live) {
			group := b.index.routeRange(hash)
			list = append(list, b.byRoute.unused(group, span{end: len(b.index.calls)}, 1)...)
			list = append(list, b.byRoute.around(group, b.position, 1)...)
		}
	}
	return list
}

// nearestRoutes returns the few routes whose text differs least from a statement's.
func (b *statementBook) nearestRoutes(live *liveStatement) []routeHash {
	if known, ok := b.nearRoutes.Get(live.route); ok {
		return known
	}
	distances := map[routeHash]int{}
	for hash, r := range b.index.routes {
		distances[hash] = textDistance(r.text, live.text)
	}
	nearest := slices.SortedFunc(maps.Keys(distances), func(x, y routeHash) int {
		if distances[x] != distances[y] {
			return distances[x] - distances[y]
		}
		return strings.Compare(b.index.routes[x].text, b.index.routes[y].text)
	})
	const few = 3
	nearest = slices.Clone(nearest[:min(len(nearest), few)])
	b.nearRoutes.Put(live.route, nearest)
	return nearest
}

// distance ranks a recorded statement as the nearest. One that the request has still to make, on the same table, is the
// one that the live statement replaces, however much it differs.
func (b *statementBook) distance(at int, recorded *storedCall, live *liveStatement, maker *Request) int {
	const otherTable, notOpen, otherText, notNext = 4000, 2000, 100, 1
	distance := 0
	if to := recorded.Target(); to != live.target && recorded.Route() != live.statement.Route() {
		distance += otherTable
	}
	if at < 0 || !b.isOpenTo(maker, at) {
		distance += notOpen
	}
	if maker != nil && at >= 0 && b.index.before(at, maker.calls.first) != maker.last {
		distance += notNext
	}
	if was := recorded.statement().Text(); was != live.text {
		return distance + otherText + textDistance(was, live.text)
	}
	b.compareCandidate(candidate{at: at, call: recorded}, live)
	return distance + min(2*b.matcher.Distance(), otherText-2)
}

func (b *statementBook) compareCandidate(c candidate, live *liveStatement) {
	if c.at >= 0 {
		b.compareCall(c.at, c.call, live.liveCall, learnNothing)
		return
	}
	b.compareIn(b.backgroundWindow(c.call.start.UnixMicro(), live), c.call, live.liveCall, learnNothing)
}

// textDistance returns the share of two texts that lies between their first and last differences, in thousandths.
func textDistance(a, b string) int {
	was, now := differingWords(a, b)
	return 1000 * (len(was) + len(now)) / max(1, len(a)+len(b))
}

// differingWords returns what is left of two texts without the words with which both start and end.
func differingWords(a, b string) (was, now string) {
	x, y := strings.Fields(a), strings.Fields(b)
	for len(x) > 0 && len(y) > 0 && x[0] == y[0] {
		x = x[1:]
		y = y[1:]
	}
	for len(x) > 0 && len(y) > 0 && x[len(x)-1] == y[len(y)-1] {
		x = x[:len(x)-1]
		y = y[:len(y)-1]
	}
	return strings.Join(x, " "), strings.Join(y, " ")
}

// differencesFrom says how a live statement differs from a recorded one. If its text does, its values are in other
// places, and so only the text is mentioned.
func (b *statementBook) differencesFrom(near candidate, live *liveStatement) []compare.Difference {
	b.compareCandidate(near, live)
	differences := b.matcher.Result().Differences
	at := slices.IndexFunc(differences, func(d compare.Difference) bool { return d.Pattern == "sql" })
	if at < 0 {
		return differences
	}
	const shown = 120
	d := compare.Difference{Path: "sql", Pattern: "sql"}
	switch was, now := differingWords(near.call.statement().Text(), live.text); {
	case was == "" && now == "":
		d.Change = differences[at].Change
	case was == "":
		d.Change = "has gained " + text.Shorten(now, shown)
	case now == "":
		d.Change = "has lost " + text.Shorten(was, shown)
	default:
		d.Change = "has " + text.Shorten(now, shown) + " in place of " + text.Shorten(was, shown)
	}
	return []compare.Difference{d}
}
