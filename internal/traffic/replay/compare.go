package replay

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/compare/httpcompare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/value"
)

// A result is the outcome of one inbound operation, with the details for the report.
type result struct {
	outcome outcome.Outcome
	reason  string
	compare.Result
	// bound has the path of each fresh value that the response bound.
	bound []value.Path
	// skippedWrite is the seq of a skipped write that may explain the differences, or 0.
	skippedWrite int
	// unauthorized is true if the status changed to 401 or 403.
	unauthorized bool
	responded    bool
	took         time.Duration
}

// compare returns the result for a response. It is also where the replay learns from a response: first its fresh
// values, which the comparison needs, and afterwards what the comparison has confirmed.
func (w *worker) compare(resp response) result {
	if resp.result.outcome != "" {
		return resp.result
	}
	res := result{outcome: outcome.Passed, responded: true, took: resp.took}
	scope := w.settings.ForInbound(resp.job.target)
	recorded, live := resp.recorded.Response, resp.live.Response
	identical := len(recorded.Redacted) == 0 && httpcompare.Identical(recorded, live)
	if identical && len(scope) == 0 && !w.sendsWrites {
		return res
	}
	defer scope.CountHits()

	// A response that matches as it was sent puts nothing in the report, so it needs no redaction. That is the usual
	// case, and redaction could make it differ, as by dropping a whole body because of a part that is ignored.
	got := resp.live
	mayMatch := identical || len(recorded.Redacted) == 0 && resp.job.class != Write
	if !mayMatch || !matched(w.compareResponses(&resp, resp.recorded, got, scope)) {
		var want *http1.Exchange
		want, got = w.redacted(&resp)
		if !identical {
			res.bound = w.bindFreshValues(&resp, want, got, scope)
		}
		res.Result = w.compareResponses(&resp, want, got, scope)
	} else if w.opts.ShowValues && !identical {
		w.noteSecrets(&resp)
	}
	w.learn(&resp, got, scope, res.Differences)

	refused := live.Status == http.StatusUnauthorized || live.Status == http.StatusForbidden
	res.unauthorized = refused && live.Status != recorded.Status
	res.setOutcome(resp.job)
	return res
}

// bindFreshValues binds the new ids in the response to a write that succeeded as it did when recorded.
func (w *worker) bindFreshValues(resp *response, want, got *http1.Exchange, scope compare.Scope) []value.Path {
	status := got.Response.Status
	succeeded := status == want.Response.Status && status < http.StatusBadRequest
	if resp.job.class != Write || !succeeded {
		return nil
	}
	return w.fresh.Bind(fresh.Write{Recorded: want, Live: got, Sent: resp.sent}, scope)
}

// compareResponses compares got with what the replay expects. That is the recorded response with live ids, and with
// the live ETag if it has no body to compute one from.
func (w *worker) compareResponses(resp *response, recorded, got *http1.Exchange, scope compare.Scope) compare.Result {
	want := *w.fresh.LiveResponse(recorded, scope).(*http1.Exchange).Response
	if len(want.Body.Data) == 0 {
		want.Header = w.validators.InResponse(resp.job.target.Path, want.Header)
	}
	return httpcompare.Responses(&want, got.Response, httpcompare.Options{
		Options:       w.compareOptions(),
		Scope:         scope,
		Origins:       w.origins.get(resp.service, resp.job.target.Origin),
		Limits:        w.limits(),
		SortedHeaders: w.rec.Source == recording.HAR,
		BodyRewritten: !bytes.Equal(want.Body.Data, recorded.Response.Body.Data),
	})
}

func matched(r compare.Result) bool { return len(r.Differences) == 0 && r.Unchecked == "" }

// learn notes the stable ids and the validators of a response, as far as its differences allow.
func (w *worker) learn(resp *response, got *http1.Exchange, scope compare.Scope, differences []compare.Difference) {
	if len(differences) == 0 && w.sendsWrites {
		w.fresh.NoteStable(got, scope)
	}
	// A difference in some other header must not also fail the conditional requests that follow.
	if !slices.ContainsFunc(differences, func(d compare.Difference) bool { return http1.AffectsValidators(d.Path) }) {
		w.validators.Learn(resp.job.target.Path, resp.recorded.Response.Header, resp.live.Response.Header)
	}
}

func (res *result) setOutcome(j *job) {
	switch {
	case len(res.Differences) > 0 && j.class != Write && j.skippedWrite != 0:
		res.outcome = outcome.Inconclusive
		res.reason = "the response differs, but it follows a skipped write, which may be why"
		res.skippedWrite = j.skippedWrite
		res.Proposals = nil
	case len(res.Differences) > 0:
		res.outcome = outcome.Failed
		res.reason = "the response differs"
	case res.Unchecked != "":
		res.outcome = outcome.Inconclusive
		res.reason = res.Unchecked
	}
}

// An originCache holds the origins that count as equal in a response: the service's recorded address, its address in
// the replay, and the alias by which the client called it.
type originCache struct {
	entries sync.Map // of httpcompare.Origins, by the service's origin and the alias
	size    atomic.Int64
}

func (c *originCache) get(s *service, alias string) httpcompare.Origins {
	const maxSize = 1024
	if o, ok := c.entries.Load([2]string{s.origin, alias}); ok {
		return o.(httpcompare.Origins)
	}
	o := httpcompare.NewOrigins(s.origin, alias, "http://"+s.host)
	if c.size.Add(1) <= maxSize {
		c.entries.Store([2]string{s.origin, strings.Clone(alias)}, o)
	}
	return o
}
