package observe

import (
	"math"
	"slices"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/value"
)

// This file ends a replay, and reports the writes that have changed.
// Every method in it but Close is called with o.mu held.

// The reasons for which a write fails.
const (
	reasonChanged   = "the write has changed"
	reasonNew       = "the write is new"
	reasonRepeated  = "the write is made more often than in the recording"
	reasonDropped   = "the recorded write is no longer made"
	reasonUndone    = "the write was committed, and is now rolled back"
	reasonRefused   = "the write was committed, and now gets an error"
	reasonCommitted = "the write was not committed in the recording, and now is"
)

// The doubts that make a write inconclusive. Each continues a reason.
const (
	doubtInconclusive = ", but its request is inconclusive, which may be why"
	doubtOtherState   = ", but it follows a write that was not made, which may be why"
	doubtRaced        = ", but its request overlapped a write when it was recorded, which may be why"
	doubtSkipped      = ", which an operation that was skipped may explain"
)

// doubt makes a problem inconclusive, unless it is already.
func doubt(p *answer.Problem, why string) {
	if !p.Inconclusive {
		p.Inconclusive = true
		p.Reason += why
	}
}

// Close judges what is left. Call it when every connection has closed. If the replay did not finish, it does not
// report the writes that were not made. Its error is the last from reading the recording.
func (o *Observer) Close(finished bool) (*Summary, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.transactions.endAll()
	all := span{0, len(o.done)}
	o.matchRest(all, compare.LearnNothing)
	if learning := o.opts.Learning(); learning != compare.LearnNothing {
		o.matchRest(all, learning)
	}
	// The closest pairs come first, so that a write is not shown beside the recorded one of an overlapping request.
	for _, within := range []int{3, 5} {
		for _, w := range o.unmatched.writes {
			o.pairWithin(w, within)
		}
	}
	for _, w := range o.unmatched.writes {
		o.judgeLive(w)
	}
	o.dropCandidates()
	if finished && !o.blind {
		undone := newPool(o.undone.writes)
		for at := range o.done {
			if o.isOpen(at) {
				w := o.load(at)
				o.judgeRecorded(w, undone)
				delete(o.loaded, at)
			}
		}
		o.listGoneReads()
	}
	o.closeReads()
	return o.summary.finish(o.index), o.err
}

// judgeCertain reports at once the changed writes that nothing later could match, so that the ids in them are bound for
// the requests that follow.
func (o *Observer) judgeCertain(r *Request, own, recorded []*write) {
	if r.overlaps > 0 {
		return
	}
	how := trial{request: r}
	candidates := newPool(recorded)
	for live := range unmatchedIn(own) {
		if o.pairUnseen(candidates, live) {
			continue
		}
		nearest, distance := o.nearest(candidates.like(live), live, how)
		if nearest == nil || o.isPolled(live.name.Text) || o.isPolled(nearest.name.Text) {
			continue
		}
		isOwn := o.makers[o.index.entries[nearest.at].transaction] == r.recorded().seq
		if (isOwn || len(o.index.owners(nearest.at)) == 1) && (distance <= 1 || o.repeated(live, how) == nil) {
			o.pairChanged(nearest, live, how)
		}
	}
}

// pairUnseen uses up any candidate for a change of a batch, once enough of that batch has been reported.
func (o *Observer) pairUnseen(candidates pool, live *change) bool {
	const enough = 16
	if live.changed < enough {
		return false
	}
	list := candidates.like(live)
	if len(list) > 0 {
		list[0].match()
		live.match()
	}
	return len(list) > 0
}

// nearest returns the candidate that is most like a live change, or nil, and how far from it that is.
func (o *Observer) nearest(candidates []*change, live *change, how trial) (nearest *change, distance int) {
	distance = math.MaxInt
	for _, recorded := range candidates {
		o.compare(recorded, live, how)
		d := 2 * o.matcher.Distance()
		switch maker := o.makers[o.index.entries[recorded.at].transaction]; {
		case maker == 0:
			d++
		case how.request != nil && maker != how.request.recorded().seq:
			d += othersDistance
		}
		if d < distance {
			nearest = recorded
			distance = d
		}
	}
	return nearest, distance
}

// othersDistance is added for a recorded write whose transaction another request has made.
const othersDistance = 8

// pairChanged reports a live change as a changed form of a recorded one.
func (o *Observer) pairChanged(nearest, live *change, how trial) {
	rows, rowsDiffer := rowDifference(nearest, live)
	if o.equal(nearest, live, how) {
		o.accept(nearest, live, how)
		return
	}
	// The new row is still the recorded one's counterpart, and what refers to it must not fail too.
	how.returned = true
	o.compare(nearest, live, how)
	o.commit(nearest, live)
	differences := slices.DeleteFunc(o.shownDifferences(live), func(d compare.Difference) bool {
		path, err := value.ParsePath(d.Path)
		return err == nil && len(path) > 0 && path[0].Key == "rows"
	})
	if rowsDiffer {
		differences = append(differences, rows)
	}
	o.reportChanged(nearest, live, differences)
}

// shownDifferences returns what o.matcher found, with no live value that redaction would have hidden.
func (o *Observer) shownDifferences(live *change) []compare.Difference {
	differences := o.matcher.Result().Differences
	for i, d := range differences {
		path, err := value.ParsePath(d.Path)
		if err != nil {
			differences[i].Replayed = ""
			continue
		}
		// A path may go on into a text, which is then what redaction saw.
		shown := path.Select(live.shown)
		for len(shown) == 0 && len(path) > 0 {
			path = path[:len(path)-1]
			shown = path.Select(live.shown)
		}
		if len(shown) == 0 || live.shown.IsNil() || mayHide(shown[0], path, live) {
			differences[i].Replayed = ""
		}
	}
	return differences
}

func mayHide(shown value.Value, at value.Path, live *change) bool {
	sent := at.Select(live.value)
	return len(sent) == 0 || !value.Equal(shown, sent[0]) || redact.HasPlaceholder(shown.String())
}

func (o *Observer) reportChanged(recorded, live *change, differences []compare.Difference) {
	p := answer.Problem{Reason: reasonChanged, Call: live.name, Nearest: new(recorded.name), Differences: differences}
	byState := !slices.ContainsFunc(differences, func(d compare.Difference) bool { return d.InSchema })
	switch r := live.request; {
	case !byState || r == nil:
	case o.endings[r.index].otherState:
		doubt(&p, doubtOtherState)
	case o.endings[r.index].racedRead, o.wasContended(recorded, r):
		doubt(&p, doubtRaced)
	}
	live.changed++
	o.report(p, live.write)
}

// wasContended reports whether another connection wrote under the same conditions while a request was recorded. The
// replay may have sent the two requests in the other order than the server took them in.
func (o *Observer) wasContended(recorded *change, r *Request) bool {
	x := o.index
	where := recorded.value.Field("where")
	e := &x.entries[recorded.at]
	if where.Len() == 0 || int(e.sent)+int(e.skipped) < 2 {
		return false
	}
	for _, other := range o.allIn(r.shared).like(recorded) {
		if other.connection != recorded.connection && other.fate == committed &&
			value.Equal(other.value.Field("where"), where) {
			return true
		}
	}
	return false
}

// allIn returns the first recorded writes in a span, matched or not. Nothing may match them.
func (o *Observer) allIn(within span) pool {
	if o.everything == nil || o.everything.span != within {
		var list []*write
		for at := within.first; at < within.end && len(list) < maxLookBack; at++ {
			if o.index.entries[at].use == writes {
				list = append(list, o.read(at))
			}
		}
		o.everything = &neighbourhood{span: within, pool: newPool(list)}
	}
	return o.everything.pool
}

// report adds the request during which a live write was made, and passes the problem on.
func (o *Observer) report(p answer.Problem, w *write) {
	if r := w.request; r != nil && w.during() {
		p.During = int(r.recorded().seq)
		p.Request = r.target
	}
	for _, rival := range w.inFlight {
		if rival != w.request {
			p.Rivals = append(p.Rivals, int(rival.recorded().seq))
		}
	}
	if r := w.request; r != nil && o.endings[r.index].inconclusive {
		doubt(&p, doubtInconclusive)
	}
	o.opts.Report(p)
}
