package replay

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/compare/httpcompare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// A result is the outcome of one inbound operation, with the details for the report.
type result struct {
	outcome outcome.Outcome
	reason  string
	compare.Result
	// Each of these is the seq of an operation that may explain the outcome, or 0.
	skippedWrite, racingWrite, dependsOn int
	// lacking is true if the service went without a secret or a connection that the recorded one had.
	lacking bool

	responded bool
	took      time.Duration
}

// compare returns the result for a response. It is also where the replay learns from a response: its fresh values,
// its validators, and in a calibration what varies.
func (w *worker) compare(ctx context.Context, resp *response) result {
	if resp.result.outcome != "" {
		return resp.result
	}
	res := result{outcome: outcome.Passed, responded: true, took: resp.took}
	if !w.passesAsItIs(resp) {
		w.compareResponses(resp)
		if w.comparer.Differences() > 0 && resp.job.statements.Bind(resp.window) {
			w.compareResponses(resp)
		}
		if w.mayHaveBeenEarly(resp) && !resp.job.statements.Wrote() {
			resp.job.statements.ForgetReads()
			w.sendAgain(ctx, resp)
		}
		w.comparer.Commit()
		differs := w.comparer.Differences() > 0
		if differs || w.opts.ShowValues {
			w.noteSecrets(resp)
		}
		if differs || len(resp.recorded.Response.Redacted) > 0 {
			w.noteLabels(resp.job.op)
		}
		if !differs {
			w.cookieNames.learn(resp.recorded.Response.Header, resp.live.Header)
		}
		if !differs && resp.job.calls != nil {
			w.noteIssued(resp.job)
		}
		res.Result = w.comparer.Result()
		w.learnValidators(resp, res.Differences)
	}
	if resp.job.writes && w.pacer.keepsPauses() {
		resp.window.Deferred = maxPause.Microseconds()
	}
	w.timeline.Add(resp.window)
	w.setOutcome(resp, &res)
	return res
}

// passesAsItIs reports whether a response is the recorded one, in a replay for which that is enough. That is the usual
// case for reads, and it parses nothing.
func (w *worker) passesAsItIs(resp *response) bool {
	recorded := resp.recorded.Response
	if w.sendsWrites || w.learner != nil || len(resp.scope) > 0 || w.fresh.HasBindings() ||
		len(recorded.Redacted) > 0 || recorded.Header.Has("Content-Encoding") ||
		!httpcompare.Identical(recorded, resp.live) {
		return false
	}
	w.draft.NoteUUIDs(asString(recorded.Body.Data))
	for _, f := range recorded.Header {
		w.draft.NoteUUIDs(f.Value)
	}
	w.draft.Commit()
	return true
}

// compareResponses leaves its result in w.comparer.
func (w *worker) compareResponses(resp *response) {
	j := resp.job
	want := *resp.recorded.Response
	if len(want.Body.Data) == 0 {
		// With no body to compute its ETag from, it has that of the response which it confirms.
		want.Header = w.validators.InResponse(j.target.Path, want.Header)
	}
	origins := w.origins.get(resp.service, j.target.Origin)
	w.comparer.Responses(&want, resp.live, httpcompare.Options{
		Message: compare.Message{
			Site:      proto.SiteOf(j.target),
			Scope:     resp.scope,
			Baseline:  w.baseline.ForRoute(j.route),
			Window:    resp.window,
			Learning:  w.learningFrom(j),
			HasVaried: w.hasVaried(j),
			Secrets:   j.op.Secrets,
			Creates:   j.writes && want.Status == resp.live.Status && want.Status < http.StatusBadRequest,
			SignsIn:   j.class == Authentication,
			Request:   resp,
			Normalize: origins.normalize,
		},
		Origins:       origins.Origins,
		Limits:        w.limits(),
		SortedHeaders: w.rec.Source == recording.HAR,
		NoCookies:     w.rec.Summary.Sanitized,
	})
}

// Mentions implements [compare.Request].
func (r *request) Mentions(kind, text string) bool {
	if r.mentions == nil {
		// Most requests are short and plainly lack the value, and need no walk.
		const short = 4 << 10
		wire := asString(r.wire)
		mayBeEscaped := strings.ContainsAny(wire, `%\`) || r.sent.Request.Header.Has("Content-Encoding")
		if len(wire) <= short && !mayBeEscaped && !strings.Contains(wire, text) {
			return false
		}
		r.mentions = fresh.MentionsOf(r.sent, r.limits)
	}
	return r.mentions.Has(kind, text)
}

// Presents implements [compare.Request].
func (r *request) Presents(label string) bool {
	return presents(&r.recorded.Request, label, httpmsg.Limits(r.limits))
}

// Announces implements [compare.Request]. It matters only for a call.
func (*request) Announces(string) (kind string, ok bool) { return "", false }

// learnValidators notes the validators of a response, unless they or what they describe are wrong. A difference in
// some other header must not also fail the conditional requests that follow.
func (w *worker) learnValidators(resp *response, differences []compare.Difference) {
	if !slices.ContainsFunc(differences, func(d compare.Difference) bool { return http1.AffectsValidators(d.Path) }) {
		w.validators.Learn(resp.job.target.Path, resp.recorded.Response.Header, resp.live.Header)
	}
}

// An originCache holds the origins that count as equal in a response: the service's recorded address, its address in
// the replay, and the alias by which the client called it.
type originCache struct {
	entries sync.Map // of *equalOrigins, by the service's origin and the alias
	size    atomic.Int64
}

type equalOrigins struct {
	httpcompare.Origins
	normalize func([]byte) []byte // Origins.Normalize, bound once
}

func (c *originCache) get(s *service, alias string) *equalOrigins {
	const maxSize = 1024
	if o, ok := c.entries.Load([2]string{s.origin, alias}); ok {
		return o.(*equalOrigins)
	}
	o := &equalOrigins{Origins: httpcompare.NewOrigins(s.origin, alias, "http://"+s.host)}
	o.normalize = o.Normalize
	if c.size.Add(1) <= maxSize {
		c.entries.Store([2]string{s.origin, strings.Clone(alias)}, o)
	}
	return o
}
