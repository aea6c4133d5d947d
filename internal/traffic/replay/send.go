package replay

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/redact/httpredact"
	"github.com/reprise/reprise/internal/traffic/compare/httpcompare"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// A response is a request with its recorded and its live response, both redacted. It is valid until its worker sends
// the next request. If there was no whole response, the request's result has an outcome.
type response struct {
	request
	// want and got both have the recorded request.
	want, got *http1.Exchange
	// unredacted is got as the service sent it. Nothing from it may reach a result.
	unredacted *http1.Exchange
	// identical is true if got has the same bytes as the recorded response, and the recorder found no secret in those.
	identical bool
	took      time.Duration
}

// send sends a request and redacts its response.
func (w *worker) send(ctx context.Context, req request) response {
	resp := response{request: req}
	if req.result.outcome != "" {
		return resp
	}
	got, took, err := w.client.roundTrip(ctx, trip{
		to:         req.service.target,
		wire:       req.wire,
		method:     req.sent.Request.Method,
		write:      req.job.class == Write,
		connection: req.job.op.Connection,
		timeout:    cmp.Or(w.opts.Timeout, DefaultTimeout) + req.job.op.Duration,
	})
	if err != nil {
		resp.result = w.noResponse(ctx, req.service, err)
		return resp
	}
	if !w.gotResponse.Load() {
		w.gotResponse.Store(true)
	}

	recorded := req.recorded
	resp.took = took
	resp.want = w.want.set(&recorded.Request, recorded.Response)
	resp.got = w.got.set(&recorded.Request, &got)
	resp.unredacted = w.unredacted.set(&recorded.Request, &got)
	resp.identical = len(recorded.Response.Redacted) == 0 && httpcompare.Identical(recorded.Response, &got)
	// An identical response has been through the recorder's redactor, so the usual case costs nothing. It is searched
	// again only if a stale id could make it differ and put its values in the report.
	if !resp.identical || w.opts.ShowValues && !w.fresh.Empty() {
		w.redact(&resp)
	}
	return resp
}

func (w *worker) redact(resp *response) {
	// The request comes first, so that the redactor finds echoes of its secrets. It has secrets only in places where
	// the recorded request had them.
	if len(resp.recorded.Request.Redacted) > 0 {
		sent := resp.sent.Request
		httpredact.Request(w.redactor, &sent)
	}
	httpcompare.AdoptBoundary(&resp.want.Response.Message, &resp.got.Response.Message, w.limits())
	httpredact.Response(w.redactor, resp.got.Response)
	// By now the redactor may know a secret that the recorder only learned later.
	if len(resp.got.Response.Redacted) > 0 || w.redactor.KnowsSecrets() {
		httpredact.Response(w.redactor, resp.want.Response)
	}
}

// noResponse returns the result of a request that got no whole response. Its reason is the same text for the same
// cause, so that the report can group them.
func (w *worker) noResponse(ctx context.Context, s *service, err error) result {
	if ctx.Err() != nil {
		return result{outcome: outcome.Inconclusive, reason: "the replay was interrupted while it was in flight"}
	}
	if _, ok := errors.AsType[dialError](err); ok {
		w.halt(outcome.Unreachablef("http://%s could not be reached: %w", s.host, err))
		return result{outcome: outcome.Inconclusive, reason: "the target could not be reached"}
	}
	reason := "the connection failed"
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		reason = w.opts.Names.Sprintf("no whole response came in time (%s)", option.Timeout)
	case errors.Is(err, io.ErrUnexpectedEOF), pipe.Broken(err):
		reason = "the connection was closed in the middle of the response"
	case errors.Is(err, httpmsg.ErrMalformed),
		errors.Is(err, httpmsg.ErrUnsupported),
		errors.Is(err, httpmsg.ErrHeadTooLarge):
		reason = "the response cannot be read: " + err.Error()
	case errors.Is(err, errNoReply):
		reason = err.Error()
	}
	return result{outcome: outcome.Failed, reason: reason}
}
