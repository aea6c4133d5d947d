package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// A result is what became of one inbound operation.
type result struct {
	outcome outcome.Outcome
	reason  string
	effect  Effect
	compare.Verdict
	skippedWrite int
	unauthorized bool
	timed        bool
	took         time.Duration
}

// Bounds on a report, whatever the length of the recording.
const (
	maxRoutes   = 4096
	maxGroups   = 4096
	maxDetails  = 10_000
	maxSeqs     = 5
	maxListed   = 1000 // redacted paths, and proposals
	otherRoutes = "(other routes)"
)

// A collector gathers results from any goroutine. What it keeps shares no memory with an operation.
type collector struct {
	plan *Plan

	mu                  sync.Mutex
	counts              outcome.Counts
	seen                int // inbound operations
	routes              map[[2]string]*routeTally
	groups              map[causeKey]*Group
	causes              map[causeKey]*Cause
	results             []Result
	details             int
	redactions          map[string]int64
	proposals           map[Proposal]int64
	unreadCalls         answer.Tally
	otherCallsUnchecked bool // a call that is not HTTP was neither checked nor excused
	unauthorized        int64
	warnings            []string
	hints               []string
}

type routeTally struct {
	method, route      string
	counts             outcome.Counts
	recorded, replayed histogram
}

type causeKey struct {
	outcome                      outcome.Outcome
	direction                    recording.Direction
	effect                       Effect
	method, route, reason, paths string
}

func newCollector(p *Plan) *collector {
	return &collector{
		plan: p, routes: map[[2]string]*routeTally{}, groups: map[causeKey]*Group{}, causes: map[causeKey]*Cause{},
		redactions: map[string]int64{}, proposals: map[Proposal]int64{},
	}
}

// routeOf names an inbound operation's route, without its method.
func (p *Plan) routeOf(op *recording.Operation) string {
	if http1.Of(op).Request.Method == "" {
		return "(no request)"
	}
	name := p.inNames.Name(http1.Of(op).Request.Path())
	if len(p.services) > 1 {
		return route.Host(http1.Of(op).Request.Origin()) + name
	}
	return name
}

func (c *collector) inbound(op *recording.Operation, res result) {
	key := [2]string{http1.Of(op).Request.Method, c.plan.routeOf(op)}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen++
	if c.routes[key] == nil && len(c.routes) >= maxRoutes {
		key = [2]string{"", otherRoutes}
	}
	tally := c.routes[key]
	if tally == nil {
		tally = &routeTally{method: strings.Clone(key[0]), route: strings.Clone(key[1])}
		c.routes[[2]string{tally.method, tally.route}] = tally
	}
	tally.counts.Add(res.outcome, 1)
	if res.timed {
		tally.recorded.add(op.Duration)
		tally.replayed.add(res.took)
	}
	for _, text := range res.NotCompared {
		if path, err := value.ParsePath(text); err == nil {
			text = path.AnyIndex().String()
		}
		if c.redactions[text] > 0 || len(c.redactions) < maxListed {
			c.redactions[strings.Clone(text)]++
		}
	}
	if res.unauthorized {
		c.unauthorized++
	}
	if res.outcome == outcome.Passed {
		c.counts.Passed++
		return
	}
	cause := Cause{Outcome: res.outcome, Direction: recording.In, Method: tally.method, Route: tally.route, Effect: res.effect, Reason: res.reason}
	c.add(op.Seq, cause, res.Verdict, 1, func() *Detail {
		return &Detail{Path: strings.Clone(http1.Of(op).Request.Path()), SkippedWrite: Seq(res.skippedWrite)}
	})
}

// outbound takes a call that is wrong or in doubt.
func (c *collector) outbound(p answer.Problem) {
	cause := Cause{Outcome: outcome.Failed, Direction: recording.Out, Method: strings.Clone(p.Call.Method), Route: route.Host(p.Call.Origin), Reason: p.Reason}
	if p.Doubt {
		cause.Outcome = outcome.Inconclusive
	}
	if p.Call.Path != "" {
		name := c.plan.outNames.Name(p.Call.Path)
		if strings.HasSuffix(name, "**") {
			name = route.Of(p.Call.Path)
		}
		cause.Route += name
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(p.Call.Seq, cause, p.Verdict, 1, func() *Detail {
		d := &Detail{Path: p.Call.Origin + p.Call.Path, During: Seq(p.During)}
		if n := p.Nearest; n != nil {
			d.Nearest = &Call{Seq(n.Seq), strings.Clone(n.Method), n.Origin + n.Path}
		}
		return d
	})
}

// unread takes a call that the recording shows only to have happened, so that its absence cannot be seen.
func (c *collector) unread(op *recording.Operation, excused bool) {
	cause := Cause{Outcome: outcome.Inconclusive, Direction: recording.Out, Route: strings.Clone(route.Host(op.Destination))}
	if op.State == recording.Unsupported {
		cause.Outcome = outcome.Unsupported
	}
	cause.Reason = fmt.Sprintf("the recorded call is %s and has no request, so nothing shows whether it is still made", op.State)
	if !http1.Is(op) {
		cause.Outcome = outcome.Unsupported
		cause.Reason = otherProtocol(op)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unreadCalls.Recorded++
	if excused {
		c.unreadCalls.Excused++
		return
	}
	c.unreadCalls.Unchecked++
	if !http1.Is(op) {
		c.otherCallsUnchecked = true
	}
	c.add(op.Seq, cause, compare.Verdict{}, 1, func() *Detail { return nil })
}

// unseen takes n operations that cannot be told apart.
func (c *collector) unseen(o outcome.Outcome, reason string, n int) {
	if n > 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.add(0, Cause{Outcome: o, Direction: recording.In, Reason: reason}, compare.Verdict{}, int64(n), func() *Detail { return nil })
	}
}

// add counts n results that did not pass. Call it with c.mu held.
func (c *collector) add(seq int, cause Cause, verdict compare.Verdict, n int64, detail func() *Detail) {
	c.counts.Add(cause.Outcome, n)
	for _, p := range verdict.Proposals {
		if key := (Proposal{Route: cause.Method + " " + cause.Route, Kind: p.Kind, Path: p.Path}); c.proposals[key] > 0 || len(c.proposals) < maxListed {
			c.proposals[key]++
		}
	}
	general := cause
	for _, d := range verdict.Differences {
		cause.Paths = append(cause.Paths, d.Path)
		if !slices.Contains(general.Paths, d.Pattern) {
			general.Paths = append(general.Paths, d.Pattern)
		}
	}
	// With another status comes another body, and its paths are no further cause.
	if len(general.Paths) > 0 && general.Paths[0] == "status" {
		general.Reason, general.Paths = general.Reason+": its status "+verdict.Differences[0].Change, general.Paths[:1]
	}
	whole := func() Result {
		own, d := cause, detail()
		if d != nil {
			d.Differences = verdict.Differences
		}
		return Result{Seq(seq), &own, d}
	}

	if c.groups[general.key()] == nil && len(c.groups) >= maxGroups {
		general = Cause{Outcome: cause.Outcome, Direction: cause.Direction, Route: otherRoutes, Reason: "there are too many causes to list"}
	}
	g := c.groups[general.key()]
	if g == nil {
		g = &Group{Cause: general}
		c.groups[general.key()] = g
	}
	if g.Count == 0 || Seq(seq) < g.First.Seq {
		g.First = whole()
	}
	g.Count += n
	if seq != 0 && (len(g.Seqs) < maxSeqs || Seq(seq) < g.Seqs[maxSeqs-1]) {
		g.Seqs = append(g.Seqs, Seq(seq))
		slices.Sort(g.Seqs)
		g.Seqs = g.Seqs[:min(len(g.Seqs), maxSeqs)]
	}

	switch {
	case !c.plan.opts.KeepResults:
	case c.details < maxDetails || g.Count == 1:
		c.details++
		c.results = append(c.results, whole())
	default:
		shared := c.causes[cause.key()]
		if shared == nil {
			shared = new(cause)
			c.causes[cause.key()] = shared
		}
		c.results = append(c.results, Result{Seq: Seq(seq), Cause: shared})
	}
}

func (c *Cause) key() causeKey {
	return causeKey{c.Outcome, c.Direction, c.Effect, c.Method, c.Route, c.Reason, strings.Join(c.Paths, "\n")}
}

// warn tells the user now, and keeps the message for the report.
func (c *collector) warn(message string) {
	c.tell(message)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.warnings = append(c.warnings, message)
}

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

var worstFirst = []outcome.Outcome{outcome.Failed, outcome.Inconclusive, outcome.Unsupported, outcome.Skipped}

// fill puts what has been gathered into r, in a settled order. Nothing may be added afterwards.
func (c *collector) fill(r *Report) {
	r.Counts, r.Results, r.Warnings, r.Hints = c.counts, c.results, c.warnings, c.hints
	r.Dependencies.Recorded += c.unreadCalls.Recorded
	r.Dependencies.Excused += c.unreadCalls.Excused
	r.Dependencies.Unchecked += c.unreadCalls.Unchecked
	for _, g := range c.groups {
		r.Groups = append(r.Groups, *g)
	}
	slices.SortFunc(r.Groups, func(a, b Group) int {
		return cmp.Or(slices.Index(worstFirst, a.Outcome)-slices.Index(worstFirst, b.Outcome), cmp.Compare(b.Count, a.Count),
			cmp.Compare(a.First.place(), b.First.place()), cmp.Compare(a.Route, b.Route), cmp.Compare(a.Reason, b.Reason))
	})
	slices.SortStableFunc(r.Results, func(a, b Result) int { return cmp.Compare(a.place(), b.place()) })
	for _, t := range c.routes {
		r.Routes = append(r.Routes, RouteStats{t.method, t.route, t.counts, t.recorded.latency(), t.replayed.latency()})
	}
	slices.SortFunc(r.Routes, func(a, b RouteStats) int {
		return cmp.Or(cmp.Compare(a.Route, b.Route), cmp.Compare(a.Method, b.Method))
	})
	for path, count := range c.redactions {
		r.NotCompared = append(r.NotCompared, Redaction{path, recording.In, count})
	}
	if book := c.plan.book; book != nil {
		for path, count := range book.Redacted() {
			r.NotCompared = append(r.NotCompared, Redaction{path, recording.Out, count})
		}
	}
	slices.SortFunc(r.NotCompared, func(a, b Redaction) int {
		return cmp.Or(cmp.Compare(a.Direction, b.Direction), cmp.Compare(a.Path, b.Path))
	})
	for p, count := range c.proposals {
		p.Count = count
		r.Proposals = append(r.Proposals, p)
	}
	slices.SortFunc(r.Proposals, func(a, b Proposal) int {
		return cmp.Or(cmp.Compare(a.Route, b.Route), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Path, b.Path))
	})
}

// place orders results: a call that is not in the recording stands with the operation that made it, or last.
func (r Result) place() uint {
	if r.Seq == 0 && r.Detail != nil {
		return uint(r.During) - 1
	}
	return uint(r.Seq) - 1
}
