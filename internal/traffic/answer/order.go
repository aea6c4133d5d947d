package answer

import (
	"slices"

	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A recorded answer holds only in its place: a read that now comes before a write would not have seen it, and a DELETE
// that now follows an INSERT removes its row. But a service may go through a map in any order, or ask several things at
// once. So order is checked only between two statements that were on one connection, then and now, and that are each
// the only one of their kind there. Every method in this file is called with b.mu held.

// checkOrder takes the statement that a request is about to use up, and reports a later one that it has made already.
func (b *statementBook) checkOrder(r *Request, live *liveStatement, own candidate) {
	s := live.session
	if s.madeFor != r.op.Seq {
		s.madeFor = r.op.Seq
		s.made = s.made[:0]
	}
	if own.at != own.standsFor || live.purpose != proto.Work {
		return
	}
	later := slices.IndexFunc(s.made, func(at int) bool { return at > own.at && b.mustPrecede(r, s, own.at, at) })
	if later >= 0 {
		b.reportOrder(r, own, s.made[later])
	}
	s.made = append(s.made[max(0, len(s.made)+1-maxRead):], own.at)
}

// mustPrecede reports whether the order of two of a request's statements matters, and is known.
func (b *statementBook) mustPrecede(r *Request, s *session, first, second int) bool {
	x, y := &b.index.calls[first], &b.index.calls[second]
	a, c := b.index.route(x.route), b.index.route(y.route)
	if x.connection != y.connection || x.transaction != y.transaction || x.route == y.route ||
		a.habit != "" || c.habit != "" || b.mayBeWorkers(first) || b.mayBeWorkers(second) {
		return false
	}
	// In a transaction, one that names no table takes a lock or makes a setting for the rest.
	switch {
	case x.transaction != 0 && len(s.transaction.recorded) != 1:
		return false
	case x.transaction == 0 && (x.soleRequest == 0 || y.soleRequest == 0):
		return false
	case x.transaction != 0 && a.table == 0:
	case a.table == 0, a.table != c.table, !x.writes && !y.writes:
		return false
	}
	return b.isOnlyOne(r, first) && b.isOnlyOne(r, second)
}

// isOnlyOne reports whether a statement is the only one of its route in its transaction, or else during a request.
func (b *statementBook) isOnlyOne(r *Request, at int) bool {
	c := &b.index.calls[at]
	return !slices.ContainsFunc(b.byRoute.around(b.index.routeRange(c.route), at, maxRead), func(other int) bool {
		return other != at && r.calls.contains(other) && b.index.calls[other].transaction == c.transaction
	})
}

func (b *statementBook) reportOrder(r *Request, own candidate, later int) {
	pair := [2]routeHash{b.index.calls[own.at].route, b.index.calls[later].route}
	if b.opts.LearnHabit != nil && b.index.routes[pair[0]] != nil {
		b.keepHabit(pair[0], baseline.Moved)
		return
	}
	other := b.read(later)
	if other == nil || b.misordered[pair] {
		return
	}
	b.misordered[pair] = true
	b.counts.Extra++
	b.reportFor(r.tally, Problem{
		Reason:  "the statement is now made after one that it came before",
		Call:    own.call.name(),
		Nearest: new(other.name()),
	})
}
