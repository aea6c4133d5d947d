package answer

import (
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
)

// A statement that its request did not make in the recording is still answered if the recording has an equal one
// elsewhere. So a query that is now made for each row runs to its end, and can be counted. But it does not use the other
// up, or the request that did make it would be blamed. It owes one instead.
//
// When the replay has ended, a debt is settled by an equal statement that nobody made, if that may have moved. Any other
// is a repetition. Every method in this file is called with b.mu held.

// A debt is one or more equal statements, made by one request, that were lent the answer at a position.
type debt struct {
	at, count int32
	// preempted is true if the debtor could have made that one, and another request had used it up.
	preempted bool
	// guessed is true for background work that has had one of several answers.
	guessed bool
	by      *tally // nil if no request is known to have made them
}

// A tally counts the statements of one request. It can outlast the request, and shares no memory with it by then.
type tally struct {
	seq        int
	target     route.Target
	route      routeHash
	start, end int64 // as recorded, in Unix microseconds
	// made counts the recorded statements that it used up, and extra the others by their routes.
	made  int
	extra map[routeHash]*extra
	// fromSkipped counts, by route, the reads that it made and that the recording has only for skipped requests.
	fromSkipped map[routeHash]int
	// refused is true if one had no answer, and wrong if that is a failure.
	refused, wrong bool
	lacking        bool // see [Lacking]
}

func newTally(op *recording.Operation, target route.Target) *tally {
	return &tally{seq: op.Seq, target: target, start: op.Start.UnixMicro(), end: op.Start.Add(op.Duration).UnixMicro()}
}

// keep returns the tally, for use after its request has ended.
func (t *tally) keep() *tally {
	if t != nil {
		t.target.Method = strings.Clone(t.target.Method)
		t.target.Origin = strings.Clone(t.target.Origin)
		t.target.Path = strings.Clone(t.target.Path)
	}
	return t
}

func (r *Request) tallyOrNil() *tally {
	if r == nil {
		return nil
	}
	return r.tally
}

// An extra is the statements of one route that a request made and had not made.
type extra struct {
	count int
	order int // among the request's extras
	// problem is that of the first. lent is true if all of them were answered.
	problem Problem
	lent    bool
	writes  bool
}

func (t *tally) add(hash routeHash, p Problem, count int, lent bool) *extra {
	e := t.extra[hash]
	if e == nil {
		e = &extra{order: len(t.extra), problem: p, lent: true}
		if t.extra == nil {
			t.extra = map[routeHash]*extra{}
		}
		t.extra[hash] = e
	}
	e.count += count
	t.wrong = t.wrong || !lent && !p.Inconclusive
	if e.lent && !lent {
		e.problem = p
		e.lent = false
	}
	return e
}

// lend answers with a statement that is not the live one's to use up.
func (b *statementBook) lend(other candidate, live *liveStatement) choice {
	chosen := b.borrow(other.call, live)
	s := live.session
	opens := live.purpose == proto.Setting && !s.worked && b.index.route(live.route).opens
	wasGuessed := s.transaction.guessed
	b.follow(live, other.at)
	s.transaction.guessed = s.transaction.guessed || b.index.calls[other.at].ambiguous
	if opens {
		return chosen
	}
	if b.isIdleRound(other.at, live) {
		b.counts.Polled++
		return chosen
	}
	if b.index.calls[other.at].anyCount {
		b.counts.Excused++
		return chosen
	}
	s.transaction.counted = true
	s.transaction.owes = true
	b.states[other.at].owed = true
	maker := b.maker(live).tallyOrNil()
	if last := len(b.debts) - 1; last >= 0 && b.debts[last].by == maker && int(b.debts[last].at) == other.at {
		b.debts[last].count++
		return chosen
	}
	d := debt{at: int32(other.at), count: 1, by: maker.keep()}
	d.guessed = wasGuessed && b.isBackground(other.at)
	if r := b.maker(live); r != nil && r.calls.contains(other.at) {
		d.preempted = b.usedBy[other.at] != 0 && int(b.usedBy[other.at]) != r.op.Seq
	}
	b.debts = append(b.debts, d)
	return chosen
}

// isOwed reports whether the service has been lent a statement's answer, and so may have made it already.
func (b *statementBook) isOwed(at int) bool { return b.states[at].owed }

// settleDebts uses up what it can for the debts, and reports the rest.
func (b *statementBook) settleDebts() {
	for i := range b.debts {
		b.debts[i].count -= int32(b.settle(b.debts[i]))
	}
	debtors := b.countDebtors()
	for _, d := range b.debts {
		c := &b.index.calls[d.at]
		left := int(d.count)
		if left == 0 || b.excusesExtra(d, debtors) {
			b.counts.Excused += left
			continue
		}
		b.counts.Extra += left
		if d.by != nil && d.by.extra[c.route] != nil {
			e := d.by.extra[c.route]
			e.count += left
			if e.lent && !d.guessed {
				e.problem.Inconclusive = false // one guess does not explain a loop
			}
			continue
		}
		recorded := b.read(int(d.at))
		if recorded == nil {
			continue
		}
		p := Problem{Reason: "the statement is made more often than in the recording", Nearest: new(recorded.name())}
		p.Call = Name{Target: p.Nearest.Target, Text: p.Nearest.Text}
		if b.mayFollowGuess(d, debtors) {
			p.Inconclusive = true
			p.Reason += reasonAfterGuess
		}
		if d.by == nil {
			b.opts.Report(p)
			continue
		}
		d.by.add(c.route, p, left, true)
		b.tallies[int32(d.by.seq)] = d.by
	}
	b.debts = nil
}

// mayFollowGuess reports whether a debt that nothing settles may be owed only because of a wrong answer.
func (b *statementBook) mayFollowGuess(d debt, all debtors) bool {
	if d.guessed || d.by == nil {
		return d.guessed
	}
	statement := b.index.calls[d.at].route
	return d.count == 1 && !b.isRule(len(all[[2]routeHash{statement, d.by.route}]), d.by.route) &&
		b.guessMayExplain(statement, int32(d.by.seq), d.by.route)
}

// settle returns how many of a debt's statements it has found unused equals for.
func (b *statementBook) settle(d debt) (settled int) {
	c := &b.index.calls[d.at]
	group := b.index.keyRange(c.key)
	all := len(b.index.calls)
	near := max(0, int(d.at)-neighbourhood)
	for _, within := range []span{{first: near, end: all}, {end: near}} {
		for _, at := range b.byKey.unused(group, within, int(d.count)+maxRead) {
			if settled == int(d.count) || b.index.calls[at].poll != notPoll {
				continue
			}
			isSwapped := d.preempted && !b.index.calls[at].skippedOnly()
			if !isSwapped && !b.mayMove(at, d.by) && !b.learnMoved(at) {
				continue
			}
			if !d.preempted {
				b.noteMoved(at, d.by)
			}
			b.states[at].used = true
			b.counts.Answered++
			settled++
			if d.by != nil {
				d.by.made++
			}
		}
	}
	return settled
}

// reportExtras reports the statements that a request made and had not made, with one problem for each route of them.
// dropped has the positions of the recorded ones that it did not make, which those explain.
func (b *statementBook) reportExtras(t *tally, dropped []int) {
	extras := slices.SortedFunc(maps.Values(t.extra), func(a, b *extra) int { return a.order - b.order })
	t.extra = nil
	was := t.made
	for _, at := range dropped {
		if !b.index.calls[at].endsTransaction() {
			was++
		}
	}
	now := t.made
	for _, e := range extras {
		now += e.count
	}
	counted := false
	afterRefusal := false
	for _, e := range extras {
		p := e.problem
		// A service may try a changed statement again after its error. A count would hide what has changed.
		retried := p.Reason == reasonChanged && e.count < shortestLoop
		repeats := (e.lent || e.count > 1) && !retried && now > was && !p.Inconclusive
		switch {
		case t.lacking:
			p.Inconclusive = true
			p.Reason += ", but its request went without a secret or a server"
		case afterRefusal, e.lent && t.refused && !repeats:
			p.Inconclusive = true
			p.Reason = "the request did not make this statement, but has had no answer to another"
		case repeats && counted:
			continue
		case repeats:
			p.Reason = Repetition(was, now, b.nounOf(p.Call))
			p.Differences = nil
			counted = true
		case e.lent && !p.Inconclusive:
			p.Reason = "the request did not make this statement, though another did"
		}
		afterRefusal = afterRefusal || !e.lent
		b.reportFor(t, p)
	}
	b.reportExplained(t, dropped, counted)
}

// reportExplained reports the statements that a request with extra ones did not make. A count of its statements covers
// them already. After a refusal, one problem stands for them all.
func (b *statementBook) reportExplained(t *tally, dropped []int, counted bool) {
	reported := counted
	for _, at := range dropped {
		if t.refused && !b.states[at].replaced {
			b.counts.Unchecked++
		} else {
			b.counts.Missing++
		}
		if reported || b.states[at].replaced {
			continue
		}
		recorded := b.read(at)
		if recorded == nil {
			continue
		}
		p := Problem{Call: recorded.name(), Reason: b.droppedReason(at), Inconclusive: t.lacking}
		if t.refused {
			p.Inconclusive = true
			p.Reason = reasonAfterRefusal
			reported = true
		}
		b.reportFor(t, p)
	}
}

// nounOf returns what the protocol of a call names a statement.
func (b *statementBook) nounOf(call Name) string {
	if b.opts.Noun == nil {
		return "statement"
	}
	return b.opts.Noun(call.Origin)
}

func (b *statementBook) reportFor(t *tally, p Problem) {
	if t != nil {
		p.During = t.seq
		p.Request = t.target
	}
	b.opts.Report(p)
}
