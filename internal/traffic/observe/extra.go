package observe

import (
	"math"
	"slices"

	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/baseline"
)

// This file judges the live writes that have no match. Every method in it is called with o.mu held.

// isIdle reports whether a live write is a poller's that found nothing to do.
func (o *Observer) isIdle(w *write) bool {
	made := o.text(w.name.Text)
	return w.empty && (made.idleLater || !w.startup && (made.idle || o.isPolled(w.name.Text)))
}

func (w *write) trial() trial {
	if w.during() {
		return trial{request: w.request}
	}
	return trial{}
}

// pairWithin reports the changes of a live write that are at most a distance from a recorded one with no match.
func (o *Observer) pairWithin(w *write, within int) {
	if w.left == 0 || w.startup || o.isIdle(w) {
		return
	}
	around := w.request.shared
	if !w.during() || o.isPolled(w.name.Text) {
		around = span{around.first - nearby, around.end + nearby}
	}
	candidates := o.candidatesIn(around)
	for live := range unmatchedIn([]*write{w}) {
		if o.pairUnseen(candidates, live) {
			continue
		}
		nearest, distance := o.nearest(candidates.like(live), live, w.trial())
		if nearest == nil || distance > within {
			continue
		}
		// With no difference in its values, it has changed another number of rows.
		if distance <= 1 || o.repeated(live, w.trial()) == nil {
			o.pairChanged(nearest, live, w.trial())
		}
	}
}

// A neighbourhood is the open recorded writes in a span. The writes of one request all need the same.
type neighbourhood struct {
	span   span
	writes []*write
	pool   pool
}

// candidatesIn keeps the writes loaded until dropCandidates is called.
func (o *Observer) candidatesIn(within span) pool {
	if o.candidates == nil || o.candidates.span != within {
		o.dropCandidates()
		writes := o.loadOpen(within, func(e *entry) bool { return notSkipped(e) && !e.startup })
		o.candidates = &neighbourhood{within, writes, newPool(writes)}
	}
	return o.candidates.pool
}

func (o *Observer) dropCandidates() {
	if o.candidates != nil {
		o.unload(o.candidates.writes...)
	}
	o.candidates = nil
}

// judgeLive reports the changes of a live write that have no match.
func (o *Observer) judgeLive(w *write) {
	o.pairWithin(w, math.MaxInt)
	switch {
	case w.left == 0, o.isIdle(w):
		return
	case w.startup:
		o.summary.list(Listed{Statement: w.name.Text, Change: StatementNew, Why: WhyStartup})
		return
	}
	for live := range unmatchedIn([]*write{w}) {
		if !o.isHabit(live) {
			o.reportExtra(live)
			return // once is enough for a batch
		}
	}
}

// repeated returns a recorded change of a request that equals a live one, although it is used up or was not committed.
func (o *Observer) repeated(live *change, how trial) (found *change) {
	for _, recorded := range o.allIn(live.request.shared).like(live) {
		o.compare(recorded, live, how)
		if o.matcher.Differences() > 0 {
			continue
		}
		if recorded.fate != committed {
			return recorded
		}
		found = recorded
	}
	return found
}

// isHabit reports whether the recorded build, too, does not make a write a fixed number of times. That is background
// work, such as a heartbeat, or else the filling of a cache with a value that the recording has.
func (o *Observer) isHabit(live *change) bool {
	own := live.name.Text
	isBackground := o.isPolled(own) || o.index.text(own).count == 0
	if isBackground && o.allowsHabit(own, baseline.Uncounted) || o.mayLearnHabit(own, -1) {
		return o.excuseByHabit(own, baseline.Uncounted)
	}
	at, ok := o.samples[live.shape]
	if !ok {
		return false
	}
	text := o.index.texts[o.index.entries[at].text].name.Text
	if !o.allowsHabit(text, baseline.Uncounted) && !o.mayLearnHabit(live.name.Text, live.request.index) {
		return false
	}
	sample := newPool([]*write{o.read(at)})
	for _, recorded := range slices.Concat(sample.like(live), o.allIn(live.request.shared).like(live)) {
		o.compare(recorded, live, trial{})
		if o.matcher.Differences() == 0 {
			return o.excuseByHabit(text, baseline.Uncounted)
		}
	}
	return false
}

// allowsHabit reports whether the baseline gives a text a habit, or one that allows more.
func (o *Observer) allowsHabit(text string, least baseline.Habit) bool {
	habit := o.opts.Habit(text)
	return habit == least || habit == baseline.Uncounted || habit == baseline.Repeated || habit == baseline.Polled
}

// mayLearnHabit reports whether a calibration may take a write for one whose number varies. That is never so for what a
// writing request does, which a database in the wrong state would change.
func (o *Observer) mayLearnHabit(text string, request int) bool {
	return o.opts.LearnHabit != nil && (o.isPolled(text) || request >= 0 && !o.index.requests[request].Write)
}

func (o *Observer) excuseByHabit(text string, habit baseline.Habit) bool {
	if o.opts.LearnHabit != nil {
		o.opts.LearnHabit(text, habit)
	} else {
		o.opts.ExcusedByHabit(text, o.opts.Habit(text))
	}
	return true
}

// reportExtra reports a live change for which no recorded one is left.
func (o *Observer) reportExtra(live *change) {
	if o.opts.Settings.AnyCount(live.target()) {
		o.opts.Settings.ForCall(live.target()).CountHits()
		return
	}
	p := answer.Problem{Reason: reasonNew, Call: live.name}
	if recorded := o.repeated(live, live.trial()); recorded != nil {
		p.Nearest = new(recorded.name)
		p.Reason = reasonRepeated
		if recorded.fate != committed {
			p.Reason = reasonCommitted
		}
	}
	// A poller that seldom runs may have run only during a request.
	made := o.text(live.name.Text)
	isRequests := p.Nearest != nil || made.count > 1 && !made.manyRoutes || live.inTransaction && live.during()
	if live.countsRows && live.empty && !isRequests {
		o.summary.list(Listed{Statement: live.name.Text, Change: StatementNew, Why: WhyNoRows})
		return
	}
	if o.endings[live.request.index].otherState && p.Reason != reasonRepeated {
		doubt(&p, doubtOtherState)
	}
	if _, isKnown := o.samples[live.shape]; isKnown && o.endings[live.request.index].racedRead {
		doubt(&p, doubtRaced)
	}
	o.report(p, live.write)
}
