package observe

import (
	"cmp"
	"math"
	"slices"

	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// This file pairs live changes with recorded ones that are equal. Every method in it is called with o.mu held.

// nearby is how many writes before or after a request are tried when it ends. The rest wait for the end of the replay.
const nearby = 256

// A trial says how two changes are compared.
type trial struct {
	// request, if set, is the one during which both were made. It bounds their timestamps.
	request *Request
	// returned makes the ids that the server gave count too.
	returned bool
	learning compare.Learning
}

func notSkipped(e *entry) bool { return e.sent > 0 || e.skipped == 0 }

// matchStartup matches what the service wrote as it started, so that its fresh values are bound for the requests.
func (o *Observer) matchStartup() {
	recorded := o.loadOpen(span{0, min(len(o.done), maxBacklog)}, func(e *entry) bool { return e.startup })
	o.pair(o.unmatched.writes, recorded, trial{})
	o.pair(o.unmatched.writes, recorded, trial{learning: o.opts.Learning()})
	o.unload(recorded...)
	o.unmatched.dropMatched(0)
}

// matchOwn matches the writes that were made during a request. At its end it also tries those that were made a little
// earlier or later than they were recorded, and takes a calibration's findings.
func (o *Observer) matchOwn(r *Request, atEnd bool) {
	o.transactions.endImplicit()
	all := o.unmatched.writes
	// A request's writes are the last, apart from a few that others have committed meanwhile.
	from := len(all)
	for others := 0; from > 0 && others < maxTried*(1+r.overlaps); from-- {
		if !slices.Contains(all[from-1].inFlight, r) {
			others++
		}
	}
	var own, earlier []*write
	for _, w := range all[from:] {
		// A write waits for each request that may have made it, since any of their responses may bind its ids.
		isAwaited := func(other *Request) bool { return other != r && !o.endings[other.index].ended }
		switch {
		case w.startup, slices.ContainsFunc(w.inFlight, isAwaited):
		case slices.Contains(w.inFlight, r):
			own = append(own, w)
		default:
			earlier = append(earlier, w)
		}
	}
	if len(own)+len(earlier) == 0 {
		return
	}
	defer o.unmatched.dropMatched(from)
	recorded := o.loadOpen(r.shared, notSkipped)
	defer o.unload(recorded...)
	o.pair(own, recorded, trial{request: r})
	if !atEnd {
		return
	}
	// A rival that has yet to be sent has the first claim to its own writes.
	unclaimed := slices.DeleteFunc(slices.Clone(recorded), func(w *write) bool { return !o.isPassed(w.at) })
	o.pair(earlier, unclaimed, trial{})
	if hasUnmatched(own) {
		moved := o.movable(r.shared)
		defer o.unload(moved...)
		o.pair(own, moved, trial{})
	}
	if learning := o.opts.Learning(); learning != compare.LearnNothing {
		o.pair(own, recorded, trial{request: r, learning: learning})
	}
	o.judgeCertain(r, own, recorded)
}

func hasUnmatched(writes []*write) bool {
	return slices.ContainsFunc(writes, func(w *write) bool { return w.left > 0 })
}

// isPassed reports whether each request that is sent, and may have made a recorded statement, has ended.
func (o *Observer) isPassed(at int) bool {
	return !slices.ContainsFunc(o.index.owners(at), func(i int) bool {
		return o.index.requests[i].Sent && !o.endings[i].ended
	})
}

// movable loads the open writes around a span that the replay has passed by, or that were background work.
func (o *Observer) movable(around span) (list []*write) {
	for at := max(0, around.first-nearby); at < min(len(o.done), around.end+nearby); at++ {
		e := &o.index.entries[at]
		if o.isOpen(at) && notSkipped(e) && (o.index.texts[e.text].idle || o.isPassed(at)) {
			list = append(list, o.load(at))
		}
	}
	return list
}

// isAwaited reports whether a request that may have made a live write is still in flight.
func (o *Observer) isAwaited(w *write) bool {
	return slices.ContainsFunc(w.inFlight, func(r *Request) bool { return !o.endings[r.index].ended })
}

// makeRoom judges the older half of the backlog, apart from the writes of the requests in flight.
func (o *Observer) makeRoom() {
	if o.isAwaited(o.unmatched.writes[len(o.unmatched.writes)/4]) {
		return
	}
	around := 0
	if o.latest != nil {
		around = o.latest.span.end
	}
	o.matchRest(span{max(0, around-4*maxBacklog), min(len(o.done), around+4*maxBacklog)}, compare.LearnNothing)
	for n := len(o.unmatched.writes) / 2; n > 0 && !o.isAwaited(o.unmatched.writes[0]); n-- {
		o.judgeLive(o.unmatched.takeOldest())
	}
	o.dropCandidates()
}

// matchRest tries each recorded write that is left in a span against the live ones that are.
func (o *Observer) matchRest(within span, learning compare.Learning) {
	live := newPool(o.unmatched.writes)
	misses := map[shape]int{}
	for at := within.first; at < within.end; at++ {
		e := &o.index.entries[at]
		isBackground := e.startup || o.index.texts[e.text].idle
		if !o.isOpen(at) || len(live.byShape) == 0 || learning != compare.LearnNothing && !isBackground {
			continue
		}
		w := o.load(at)
		for recorded := range unmatchedIn([]*write{w}) {
			misses[recorded.shape]++
			for _, c := range likeliest(live.like(recorded), misses[recorded.shape]) {
				// What a migration or a seed writes is no stand-in for what a request did.
				mayMatch := (isBackground || !c.startup) && !o.isAwaited(c.write)
				if mayMatch && o.equal(recorded, c, trial{learning: learning}) {
					o.accept(recorded, c, trial{})
					misses[recorded.shape] = 0
					break
				}
			}
		}
		o.unload(w)
	}
	o.unmatched.dropMatched(0)
}

// pair matches what it can of some live writes with some recorded ones.
func (o *Observer) pair(live, recorded []*write, how trial) {
	if len(recorded) == 0 || !hasUnmatched(live) {
		return
	}
	candidates := newPool(recorded)
	var batches batchRows
	misses := 0
	for c := range unmatchedIn(live) {
		misses++
		if match, ok := o.choose(likeliest(candidates.like(c), misses), c, how); ok {
			o.accept(match, c, how)
			batches.add(match, c)
			misses = 0
		}
	}
	for _, differing := range batches.differing() {
		o.reportChanged(differing.recorded, differing.live, []compare.Difference{differing.difference()})
	}
}

// likeliest shortens a list of candidates after a long run of changes with no match, as in a large batch that is wrong.
func likeliest(candidates []*change, misses int) []*change {
	const few = 2
	if misses > nearby {
		return candidates[:min(len(candidates), few)]
	}
	return candidates
}

// choose returns the candidate that equals a live change, and leaves its comparison in o.matcher.
func (o *Observer) choose(candidates []*change, live *change, how trial) (_ *change, ok bool) {
	// Overlapping requests may have made equal writes. A request tends to keep its connection.
	if r := how.request; r != nil {
		slices.SortStableFunc(candidates, func(a, b *change) int {
			return cmp.Compare(distance(a.connection, r.connection), distance(b.connection, r.connection))
		})
	}
	for _, how.returned = range []bool{true, false} {
		var best *change
		fewest := math.MaxInt
		for _, recorded := range candidates {
			if !o.equal(recorded, live, how) {
				continue
			}
			if how.learning == compare.LearnNothing {
				return recorded, true
			}
			if learned := o.matcher.Learned(); learned < fewest {
				best = recorded
				fewest = learned
			}
		}
		if best != nil {
			return best, o.equal(best, live, how)
		}
		if live.returned.Len() == 0 {
			break
		}
	}
	return nil, false
}

func distance(a, b int64) int {
	if a == b {
		return 0
	}
	return 1
}

// equal reports whether two changes match. The rows of a batch are compared later, by their sum.
func (o *Observer) equal(recorded, live *change, how trial) bool {
	if _, differs := rowDifference(recorded, live); differs {
		return false
	}
	o.compare(recorded, live, how)
	return o.matcher.Differences() == 0
}

// compare leaves its result in o.matcher.
func (o *Observer) compare(recorded, live *change, how trial) {
	to := recorded.target()
	scope := o.opts.Settings.ForCall(to)
	msg := compare.Message{
		Statement: true,
		Seq:       recorded.name.Seq,
		Raw:       live.rawAt,
		Site:      proto.SiteOf(to),
		Scope:     scope,
		Baseline:  o.opts.Baseline(to).ForChanges(),
		Learning:  how.learning,
		Secrets:   recorded.secrets,
		Redacted:  recorded.redacted,
		Normalize: o.opts.Normalize,
		Request:   evidence{o.index, how.request, recorded},
		Window: compare.Window{
			RecordedStart: recorded.from, RecordedEnd: recorded.to, LiveStart: live.from, LiveEnd: live.to,
		},
	}
	if r := how.request; r != nil && r.overlaps == 0 && r.window != (compare.Window{}) {
		msg.Window = r.window
	}
	if how.learning == compare.LearnNothing && o.opts.Learning() != compare.LearnNothing {
		msg.Learning = compare.LearnStable
	}
	a := aligner{o: o, scope: scope, site: msg.Site}
	was, now := a.align(recorded.value, live.value)
	if how.returned {
		wasIDs, nowIDs := commonMembers(recorded.returned, live.returned)
		if wasIDs.Len() > 0 {
			was = was.With("rows", value.List([]value.Value{wasIDs}))
			now = now.With("rows", value.List([]value.Value{nowIDs}))
		}
	}
	o.matcher.Call(msg, was, now)
	for _, path := range a.moved {
		if !slices.ContainsFunc(prefixes(path), func(p value.Path) bool { return scope.Matches(compare.Ignore, p) }) {
			o.matcher.Note(path, "is the id of another row in this run")
		}
	}
	o.scope = scope
	o.excuses = a.excuses
}

func prefixes(p value.Path) (all []value.Path) {
	for i := range p {
		all = append(all, p[:i+1])
	}
	return all
}

// accept uses up two changes that o.matcher has just found equal.
func (o *Observer) accept(recorded, live *change, how trial) {
	o.commit(recorded, live)
	if how.request != nil {
		how.request.noteIDs(recorded, live)
	}
	if r := how.request; r != nil && r.overlaps == 0 {
		r.connection = recorded.connection
		if t := o.index.entries[recorded.at].transaction; t != 0 {
			o.makers[t] = r.recorded().seq
		}
	}
	found := o.matcher.Result()
	found.Excuses = append(found.Excuses, o.excuses...)
	e := &o.index.entries[recorded.at]
	reason := found.Unchecked
	switch {
	case len(found.Differences) > 0:
		reason = "it " + found.Differences[0].Change
	case recorded.sizeOnly || live.sizeOnly:
		reason = "what it wrote was too large to keep, so it was not compared"
	case !notSkipped(e) && !o.isPolled(recorded.name.Text):
		reason = "in the recording only a skipped operation made this write"
	}
	if reason != "" && !recorded.startup {
		o.report(answer.Problem{Inconclusive: true, Reason: reason, Call: recorded.name}, live.write)
		return
	}
	o.summary.matched++
	o.summary.addRedacted(found.Redacted)
	o.opts.Matched(recorded.target(), found)
}

// commit pairs two changes, and binds the fresh values that o.matcher has found in them.
func (o *Observer) commit(recorded, live *change) {
	o.matcher.Commit()
	o.scope.CountHits()
	recorded.match()
	live.match()
	if _, known := o.samples[recorded.shape]; known || len(o.samples) < maxTexts {
		o.samples[recorded.shape] = recorded.at
	}
	// The copy may print a secret that it has written.
	for _, info := range recorded.secrets {
		if s, ok := o.opts.Compare.Values.Secret(info.Label); ok && info.Kind != secret.Named {
			o.opts.Redactor.Hide(s.Plain, true)
		}
	}
}

// evidence implements [compare.Request] for a recorded change and the request that made it, which may be nil.
type evidence struct {
	index    *Index
	request  *Request
	recorded *change
}

func (e evidence) Mentions(kind, text string) bool {
	return e.request != nil && e.request.mentions != nil && e.request.mentions().Has(kind, text)
}

// Presents is false, since it matters only for a cookie that a response sets.
func (evidence) Presents(string) bool { return false }

// Announces reports whether the change gives its new row an id: one that the server returned, or that the service had
// drawn from a sequence.
func (e evidence) Announces(id string) (kind string, ok bool) {
	c := e.recorded
	isID := func(v value.Value) bool { return scalarText(v) == id }
	drawn := e.index.drawsIDs && c.verb == "INSERT" && isID(c.value.Field("values").Field("id"))
	return kindOf(c.table), drawn || slices.ContainsFunc(c.returned.Values(), isID)
}
