package replay

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/route"
)

// Bounds on a report, whatever the length of the recording.
const (
	maxRoutes   = 4096
	maxGroups   = 4096
	maxDetails  = 10_000
	maxSeqs     = 5
	maxListed   = 1000 // of each of redacted paths and excused paths
	otherRoutes = "(other routes)"
)

// A collector gathers results from any goroutine. What it keeps shares no memory with an operation.
type collector struct {
	plan *Plan

	mu      sync.Mutex
	counts  outcome.Counts
	inbound int // how many inbound operations have been added
	routes  map[routeKey]*routeStats
	groups  map[causeKey]*Group

	results []Result
	details int                 // how many results have a Detail
	causes  map[causeKey]*Cause // shared by the results that have none

	redactions   map[string]int64
	excuses      map[excuseKey]int64
	habits       map[baseline.Statement]int64
	lacking      []LackingSecret
	unsentWrites int64

	calls        answer.Summary // from the book
	unanswerable answer.Counts  // the recorded calls that are not in the book
	// otherProtocolUnchecked is true if a call in a protocol that cannot be replayed was not excused.
	otherProtocolUnchecked bool

	warnings []string
	hints    []string
}

type routeKey struct{ method, route string }

type routeStats struct {
	routeKey
	counts             outcome.Counts
	recorded, replayed histogram
}

// A causeKey is a Cause that can be a map's key.
type causeKey struct {
	outcome                               outcome.Outcome
	direction                             recording.Direction
	class                                 Class
	method, route, request, reason, paths string
}

func (c *Cause) key() causeKey {
	return causeKey{
		outcome: c.Outcome, direction: c.Direction, class: c.Class,
		method: c.Method, route: c.Route, request: c.Request, reason: c.Reason, paths: strings.Join(c.Paths, "\n"),
	}
}

// groupKey leaves out how many statements a request made, since a query per row gives each request another count.
func (c *Cause) groupKey() causeKey {
	key := c.key()
	if answer.IsRepetition(key.reason) {
		key.reason = "repeated"
	}
	return key
}

func newCollector(p *Plan) *collector {
	return &collector{
		plan:       p,
		routes:     map[routeKey]*routeStats{},
		groups:     map[causeKey]*Group{},
		causes:     map[causeKey]*Cause{},
		redactions: map[string]int64{},
		habits:     map[baseline.Statement]int64{},
		excuses:    map[excuseKey]int64{},
	}
}

// countListed adds one to counts[key], unless key is new and the list is full.
func countListed[K comparable](counts map[K]int64, key K) {
	if counts[key] > 0 || len(counts) < maxListed {
		counts[key]++
	}
}

func (c *collector) addInbound(op *recording.Operation, target route.Target, class Class, res result) {
	key := routeKey{method: target.Method, route: c.plan.inboundRoute(target)}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inbound++
	stats := c.statsFor(key)
	stats.counts.Add(res.outcome, 1)
	if res.responded {
		stats.recorded.add(op.Duration)
		stats.replayed.add(res.took)
	}
	for _, text := range res.Redacted {
		countListed(c.redactions, strings.Clone(text))
	}
	if res.outcome == outcome.Passed {
		c.countExcuses(stats.routeKey, recording.In, res.Excuses)
		c.counts.Passed++
		return
	}
	cause := Cause{
		Outcome:   res.outcome,
		Direction: recording.In,
		Method:    stats.method,
		Route:     stats.route,
		Class:     class,
		Reason:    res.reason,
	}
	// This is copied so that the closure does not move res to the heap.
	others := Detail{SkippedWrite: Seq(res.skippedWrite), RacingWrite: Seq(res.racingWrite), DependsOn: Seq(res.dependsOn)}
	c.add(finding{seq: Seq(op.Seq), count: 1, cause: cause, differences: res.Differences, detail: func() *Detail {
		d := others
		d.Path = strings.Clone(target.Path)
		return &d
	}})
}

func (c *collector) statsFor(key routeKey) *routeStats {
	stats := c.routes[key]
	if stats == nil && len(c.routes) >= maxRoutes {
		key = routeKey{route: otherRoutes}
		stats = c.routes[key]
	}
	if stats == nil {
		stats = &routeStats{routeKey: routeKey{method: strings.Clone(key.method), route: strings.Clone(key.route)}}
		c.routes[stats.routeKey] = stats
	}
	return stats
}

func (c *collector) addCall(cause Cause, p answer.Problem) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(finding{seq: Seq(p.Call.Seq), count: 1, cause: cause, differences: p.Differences, detail: func() *Detail {
		d := &Detail{Path: redact.Unlabel(p.Call.Origin + p.Call.Path), During: Seq(p.During), Rivals: p.Rivals}
		d.Statement = strings.Clone(p.Call.Text)
		if n := p.Nearest; n != nil {
			d.Nearest = &Call{Seq: Seq(n.Seq), Method: strings.Clone(n.Method), URL: n.Origin + n.Path}
			d.Nearest.Statement = strings.Clone(n.Text)
		}
		return d
	}})
}

func (c *collector) excuseUnanswerable() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unanswerable.Recorded++
	c.unanswerable.Excused++
}

func (c *collector) addUnanswerable(op *recording.Operation, cause Cause) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unanswerable.Recorded++
	c.unanswerable.Unchecked++
	if !replayable(op) {
		c.otherProtocolUnchecked = true
	}
	c.add(finding{seq: Seq(op.Seq), count: 1, cause: cause})
}

// addUnseen adds n inbound operations of which nothing is known but their number.
func (c *collector) addUnseen(o outcome.Outcome, reason string, n int) {
	if n > 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.add(finding{count: int64(n), cause: Cause{Outcome: o, Direction: recording.In, Reason: reason}})
	}
}

// A finding is one or more results that did not pass.
type finding struct {
	seq         Seq
	count       int64
	cause       Cause
	differences []compare.Difference
	// detail, if set, makes the Detail. Most results of a long list never need theirs.
	detail func() *Detail
}

func (f *finding) result() Result {
	r := Result{Seq: f.seq, Cause: new(f.cause)}
	if f.detail != nil {
		r.Detail = f.detail()
		r.Differences = f.differences
	}
	return r
}

// groupCause returns the cause with patterns for its paths.
func (f *finding) groupCause() Cause {
	cause := f.cause
	cause.Paths = nil
	for _, d := range f.differences {
		if !slices.Contains(cause.Paths, d.Pattern) {
			cause.Paths = append(cause.Paths, d.Pattern)
		}
	}
	// Another status comes with another body, whose differences are not a separate cause.
	if cause.statusChanged() {
		cause.Reason += ": its status " + f.differences[0].Change
		cause.Paths = cause.Paths[:1]
	}
	return cause
}

// add is called with c.mu held.
func (c *collector) add(f finding) {
	c.counts.Add(f.cause.Outcome, f.count)
	for _, d := range f.differences {
		f.cause.Paths = append(f.cause.Paths, d.Path)
	}
	g := c.addToGroup(&f)
	switch {
	case !c.plan.opts.KeepResults:
	case c.details < maxDetails || g.Count == 1:
		c.details++
		c.results = append(c.results, f.result())
	default:
		key := f.cause.key()
		if c.causes[key] == nil {
			c.causes[key] = new(f.cause)
		}
		c.results = append(c.results, Result{Seq: f.seq, Cause: c.causes[key]})
	}
}

func (c *collector) addToGroup(f *finding) *Group {
	cause := f.groupCause()
	key := cause.groupKey()
	if c.groups[key] == nil && len(c.groups) >= maxGroups {
		cause = Cause{
			Outcome:   cause.Outcome,
			Direction: cause.Direction,
			Route:     otherRoutes,
			Reason:    "there are too many causes to list",
		}
		key = cause.groupKey()
	}
	g := c.groups[key]
	if g == nil {
		g = &Group{Cause: cause}
		c.groups[key] = g
	}
	countsDiffer := g.Reason != cause.Reason
	if g.Count == 0 || f.seq < g.First.Seq {
		g.First = f.result()
	}
	if countsDiffer {
		g.Reason = g.First.Reason + ", and other such requests make more than they did too"
	}
	g.Count += f.count
	if f.seq != 0 && (len(g.Seqs) < maxSeqs || f.seq < g.Seqs[maxSeqs-1]) {
		g.Seqs = append(g.Seqs, f.seq)
		slices.Sort(g.Seqs)
		g.Seqs = g.Seqs[:min(len(g.Seqs), maxSeqs)]
	}
	return g
}

// warn tells the user now, and keeps the message for the report.
func (c *collector) warn(message string) {
	c.tell(message)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.warnings = append(c.warnings, message)
}

// tell tells the user now, and keeps nothing.
func (c *collector) tell(message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.plan.opts.Warn != nil {
		c.plan.opts.Warn(message)
	}
}

func (c *collector) hint(message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hints = append(c.hints, message)
}

// fill puts what has been gathered into r, in a deterministic order. Nothing may be added afterwards.
func (c *collector) fill(r *Report) {
	r.Counts = c.counts
	r.Warnings = c.warnings
	r.Hints = c.hints
	r.Facts.Lacking = c.lacking
	r.Facts.UnsentWrites = c.unsentWrites
	r.Dependencies.Recorded += c.unanswerable.Recorded
	r.Dependencies.Excused += c.unanswerable.Excused
	r.Dependencies.Unchecked += c.unanswerable.Unchecked
	r.Results = c.results
	slices.SortStableFunc(r.Results, func(a, b Result) int { return cmp.Compare(a.position(), b.position()) })
	r.Groups = c.sortedGroups()
	r.Routes = c.sortedRoutes()
	r.NotCompared = c.sortedRedactions()
	r.Excused = c.sortedExcuses()
	r.Habits = c.sortedHabits()
	r.Bindings = bindingsAmong(r.Excused)
}

// position orders results. A call that is not in the recording goes with the request that made it, or else last.
func (r Result) position() uint {
	// A seq of 0 wraps around to the greatest position.
	if r.Seq == 0 && r.Detail != nil {
		return uint(r.During) - 1
	}
	return uint(r.Seq) - 1
}

var worstFirst = []outcome.Outcome{outcome.Failed, outcome.Inconclusive, outcome.Unsupported, outcome.Skipped}

func (c *collector) sortedGroups() (groups []Group) {
	for _, g := range c.groups {
		groups = append(groups, *g)
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(
			cmp.Compare(slices.Index(worstFirst, a.Outcome), slices.Index(worstFirst, b.Outcome)),
			cmp.Compare(b.Count, a.Count),
			cmp.Compare(a.First.position(), b.First.position()),
			cmp.Compare(a.Route, b.Route),
			cmp.Compare(a.Reason, b.Reason),
		)
	})
	return groups
}

func (c *collector) sortedRoutes() (routes []RouteStats) {
	for _, s := range c.routes {
		routes = append(routes, RouteStats{
			Method:   s.method,
			Route:    s.route,
			Counts:   s.counts,
			Recorded: s.recorded.latency(),
			Replayed: s.replayed.latency(),
		})
	}
	slices.SortFunc(routes, func(a, b RouteStats) int {
		return cmp.Or(cmp.Compare(a.Route, b.Route), cmp.Compare(a.Method, b.Method))
	})
	return routes
}
