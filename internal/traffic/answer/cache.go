package answer

import (
	"maps"
	"slices"
)

// A request that finds a cache empty makes the value itself, stores it, and responds just as one that found it there. So
// a response that has the values of a hit does not show that its request had the hit. If every request were given a hit
// on that evidence, none would fill the cache, and the recorded writes would seem to be dropped. Every method in this file
// is called with b.mu held.

// creditMisses raises the count of shown values for each empty answer after which the request may have stored what it
// shows. The miss is then as likely as the best hit, and the earlier of them is taken, which leaves a later request the
// answer that is more likely to be in its time.
func (b *statementBook) creditMisses(r *Request, matches []candidate, shown []int, isShown func(namedValue) bool) {
	best := slices.Max(shown)
	for i, m := range matches {
		if c := &b.index.calls[m.at]; c.writes || !c.empty || b.states[m.at].used {
			continue
		}
		if b.mayFill(r, m.at, isShown) {
			shown[i] = max(best, 1)
		}
	}
}

// mayFill reports whether a read is followed by a write to its table or key that is still to be made, that may be the
// request's, and of which the request shows a value.
func (b *statementBook) mayFill(r *Request, read int, isShown func(namedValue) bool) bool {
	table := b.index.route(b.index.calls[read].route).table
	tried := 0
	for at := read + 1; at < min(len(b.index.calls), read+neighbourhood) && table != 0 && tried < maxRead; at++ {
		if !b.isUnmadeWriteTo(table, at) {
			continue
		}
		tried++
		write := b.read(at)
		if write == nil {
			return false
		}
		values := slices.Collect(maps.Keys(namedValues(b.index.limits, write.WalkRequest, write.WalkResponse)))
		if slices.ContainsFunc(values, isShown) && !b.belongsToLaterWriter(r, at, write) {
			return true
		}
	}
	return false
}

// belongsToLaterWriter reports whether a write seems to be that of another request, which is meant to write and is not
// yet replayed. A read that had no row before such a write just came too early.
func (b *statementBook) belongsToLaterWriter(r *Request, at int, write *storedCall) bool {
	c := &b.index.calls[at]
	if b.madeBy[[2]routeHash{c.route, r.tally.route}] {
		return false
	}
	if c.skipped != noSkipped {
		return true
	}
	return slices.ContainsFunc(b.index.requestsDuring(c.start, c.start), func(other *recordedRequest) bool {
		if !other.write || int(other.seq) <= r.op.Seq {
			return false
		}
		request := b.readAt(other.offset)
		return request == nil || cluesOf(b.index.limits, request).count(b.index.limits, write) > 0
	})
}
