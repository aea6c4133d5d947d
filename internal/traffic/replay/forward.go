package replay

import (
	"context"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/capture"
	"github.com/reprise/reprise/internal/traffic/observe"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/protocols"
	"github.com/reprise/reprise/internal/traffic/proxy"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// This file joins package observe to a replay, for the databases that a copy reaches through a forwarded port.

// Forwarded is what a replay saw on its forwarded ports.
type Forwarded struct {
	*observe.Summary `json:",inline"` // nil if none was observed
	// Unobserved has the forwards to which the recording has no statements, so that nothing was compared.
	Unobserved []string `json:"unobserved,omitempty"`
}

// Reads returns the changed reads. f may be nil.
func (f *Forwarded) Reads() []observe.Listed {
	if f == nil || f.Summary == nil {
		return nil
	}
	return f.ChangedReads
}

// Unchecked describes what was not compared, in a line for each thing. f may be nil.
func (f *Forwarded) Unchecked() (lines []string) {
	if f == nil {
		return nil
	}
	for _, entrance := range f.Unobserved {
		lines = append(lines,
			"what the copy did through its "+entrance+", since the recording has no statements to there")
	}
	if f.Summary == nil {
		return lines
	}
	for _, w := range f.NotCompared {
		const width = 160
		lines = append(lines, fmt.Sprintf("%s, %s, %s: %s",
			text.Count(w.Count, "write"), w.Change.Describe(), w.Why.Describe(), text.Excerpt(w.Statement, 0, width)))
	}
	if f.Omitted > 0 {
		lines = append(lines, text.Count(f.Omitted, "more statement")+", too many to list")
	}
	return lines
}

// indexForwarded reads the recorded statements to the servers that are forwarded.
func (p *Plan) indexForwarded(ctx context.Context) error {
	if len(p.forwards) == 0 || p.statements == 0 {
		return nil
	}
	index, err := observe.NewIndex(p.rec, observe.IndexOptions{
		Scan: func(visit func(*recording.Operation, recording.Line) error) error {
			return p.rescan(ctx, nil, visit)
		},
		Forwarded: p.isForwarded,
		Role:      p.roleOf,
		Route:     func(to route.Target) string { return to.Method + " " + p.inboundRoute(to) },
	})
	if err == nil && len(index.Origins()) > 0 {
		p.observed = index
	}
	return err
}

func (p *Plan) roleOf(op *recording.Operation) answer.Role {
	d := p.decide(op)
	return answer.Role{Sent: d.Sends(), Write: d.Sends() && d.Writes || p.skipsWrite(op, d)}
}

// newObserver returns nil if there is nothing to observe.
func (r *run) newObserver() *observe.Observer {
	if r.observed == nil {
		return nil
	}
	opts := observe.Options{
		Compare:        r.compareOptions(),
		Settings:       r.settings,
		Redactor:       r.redactor,
		Normalize:      func(text []byte) []byte { return r.ownOrigins.Load().Normalize(text) },
		Baseline:       r.callEntries,
		Habit:          r.baseline.HabitOf,
		Learning:       r.learning,
		Noun:           protocols.All.Noun,
		Now:            r.clock.now,
		Ago:            r.clock.ago,
		Report:         r.reportCall,
		Matched:        r.reportMatchedCall,
		ExcusedByHabit: r.results.addHabit,
	}
	if r.opts.Calibrate {
		opts.LearnHabit = func(statement string, habit baseline.Habit) {
			r.learner.AddHabit(statement, habit)
			r.results.addHabit(statement, habit)
		}
	}
	return observe.New(r.observed, opts)
}

// forwardRelay returns the function that joins the two ends of a forwarded connection.
func (r *run) forwardRelay(authority *proxy.Authority) func(context.Context, proxy.Link) {
	relay := &proxy.Proxy{
		Authority: authority,
		Limits:    httpmsg.Limits(r.rec.Limits()),
		Names:     r.opts.Names,
		Protocols: protocols.All,
		Taps:      capture.NewTaps(protocols.Default, r.rec.Limits(), nil, r.observer.Observe),
		OnError:   func(origin string, err error) { r.results.tell("a call to " + origin + " failed: " + err.Error()) },
	}
	return func(ctx context.Context, link proxy.Link) {
		to, ok := r.observedAt(link.To)
		if !ok {
			pipe.Splice(ctx, link.Client, link.Server)
			return
		}
		link.To = to
		relay.Observe(ctx, link)
	}
}

// observedOrigins returns the recorded databases for which a forward stands.
func (p *Plan) observedOrigins(f sandbox.Forward) []string {
	if p.observed == nil {
		return nil
	}
	return slices.DeleteFunc(p.observed.Origins(), func(origin string) bool {
		through, _ := p.forwardOf(origin)
		return through != f
	})
}

// observedAt returns the recorded database that the copy means by an address. A port is forwarded on any host, so the
// copy may call it by another name than the recorded service did.
func (p *Plan) observedAt(called pipe.Address) (recorded pipe.Address, ok bool) {
	f, forwarded := p.forwardOf(called.Origin("tcp"))
	if !forwarded {
		return called, false
	}
	for _, origin := range slices.Backward(p.observedOrigins(f)) {
		_, recorded = pipe.SplitOrigin(origin)
		ok = true
		if recorded.Normal() == called.Normal() {
			break
		}
	}
	return recorded, ok
}

// endStatements has the writes of a request compared, now that its response has been.
func (w *worker) endStatements(resp *response, res *result) {
	j := resp.job
	raced := j.statements != nil && w.writes.racingWith(j.op) != 0
	j.statements.End(observe.Ending{
		Window:       resp.window,
		Inconclusive: res.outcome != outcome.Passed && res.outcome != outcome.Failed,
		OtherState:   j.skippedWrite != 0 || w.doubtfulWrite.Load() != 0,
		Raced:        raced,
	})
	if raced {
		w.renumbered.add(j.statements.TakeRenumbered(), j.op.Seq)
	}
}

// closeObserver reports what was seen on the forwarded ports. Call it when their connections have closed.
func (r *run) closeObserver(report *Report, finished bool) (err error) {
	if len(r.forwards) == 0 {
		return nil
	}
	report.Forwarded = new(Forwarded)
	for _, f := range r.forwards {
		if len(r.observedOrigins(f)) == 0 {
			report.Forwarded.Unobserved = append(report.Forwarded.Unobserved, f.Entrance())
		}
	}
	if r.observer == nil || !report.Executed {
		return nil
	}
	report.Forwarded.Summary, err = r.observer.Close(finished)
	for path, count := range report.Forwarded.Redacted {
		r.results.calls.Redacted[path] += count
	}
	return err
}
