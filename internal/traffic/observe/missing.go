package observe

import (
	"slices"

	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/baseline"
)

// This file judges the recorded writes that were not made. Every method in it is called with o.mu held.

// judgeRecorded reports a recorded write of which some change was not made. undone has the live changes that were not
// committed.
func (o *Observer) judgeRecorded(w *write, undone pool) {
	first := slices.IndexFunc(w.changes, func(c change) bool { return !c.matched })
	if first < 0 {
		return
	}
	recorded := &w.changes[first]
	gone := Listed{Statement: w.name.Text, Change: StatementGone}
	blame, owners := o.blameFor(w.at)
	owner := -1
	if len(owners) > 0 {
		owner = owners[0]
	}
	switch {
	case w.empty && (o.text(w.name.Text).idleLater || !w.startup && o.isPolled(w.name.Text)):
		return
	case o.opts.Settings.AnyCount(recorded.target()):
		o.opts.Settings.ForCall(recorded.target()).CountHits()
		return
	case w.startup:
		gone.Why = WhyStartup
	case blame == ofSkipped:
		o.summary.skipped++
		return
	case w.fate == unknown:
		gone.Why = WhyUnanswered
	case w.countsRows && w.empty && !o.isRequests(w, owner):
		gone.Why = WhyNoRows
	}
	if gone.Why != "" {
		o.summary.list(gone)
		return
	}
	p := answer.Problem{Reason: o.whyNotCommitted(recorded, undone), Call: w.name}
	isOptional := o.allowsHabit(w.name.Text, baseline.Optional) || o.mayLearnHabit(w.name.Text, owner)
	if p.Reason == reasonDropped && isOptional {
		o.excuseByHabit(w.name.Text, baseline.Optional)
		return
	}
	o.attribute(&p, owners)
	isDoubtful := func(i int) bool { return !o.endings[i].ended || o.endings[i].inconclusive }
	switch {
	case blame == ofAnyOfTwo && p.Reason == reasonDropped:
		doubt(&p, doubtSkipped)
	case slices.ContainsFunc(o.causes(w.at, owners), isDoubtful):
		doubt(&p, doubtInconclusive)
	case owner >= 0 && o.endings[owner].racedRead && o.text(w.name.Text).count > 0 && p.Reason == reasonDropped:
		doubt(&p, doubtRaced)
	}
	o.opts.Report(p)
}

// causes returns the requests that may have made a recorded write, or else the last writing one before it.
func (o *Observer) causes(at int, owners []int) []int {
	x := o.index
	end := x.requestsFrom(x.entries[at].start)
	for i := end - 1; len(owners) == 0 && i >= max(0, end-maxLookBack); i-- {
		if x.requests[i].Write && x.requests[i].Sent {
			return []int{i}
		}
	}
	return owners
}

// isRequests reports whether there is evidence that a request made a recorded write, and not a poller that seldom runs.
func (o *Observer) isRequests(w *write, owner int) bool {
	e := &o.index.entries[w.at]
	return owner >= 0 && (o.makers[e.transaction] != 0 || o.index.alwaysMakes(o.index.requests[owner].route, e.text))
}

func (o *Observer) whyNotCommitted(recorded *change, undone pool) string {
	var found *change
	for _, live := range undone.like(recorded) {
		how := trial{}
		if r := live.request; r != nil && r.shared.first <= recorded.at && recorded.at < r.shared.end {
			how.request = r
		}
		o.compare(recorded, live, how)
		if o.matcher.Differences() == 0 {
			found = live
			live.match()
			break
		}
		// What refers to a row that was rolled back cannot be equal, so its request and its text are enough.
		if how.request != nil && live.name.Text == recorded.name.Text {
			found = live
		}
	}
	switch {
	case found == nil:
		return reasonDropped
	case found.fate == refused:
		return reasonRefused
	}
	return reasonUndone
}
