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
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/pipe"
)

// A response is a request with the service's response to it. It is valid until its worker sends the next request.
// If there was no whole response, the request's result has an outcome.
type response struct {
	request
	// live is the response as the service sent it. It may hold secrets, so nothing from it may reach a result.
	live   *httpmsg.Response
	sentAt time.Time // by the real clock
	took   time.Duration
	window compare.Window
}

// send tells the book that a request is in flight, sends it and reads its response.
func (w *worker) send(ctx context.Context, req request) *response {
	w.response = response{request: req}
	resp := &w.response
	if req.result.outcome != "" {
		return resp
	}
	if req.job.calls != nil {
		req.job.calls.Begin()
		req.job.statements.Begin()
	}
	w.roundTrip(ctx, resp)
	return resp
}

// roundTrip sends the request of resp, and sets the rest.
func (w *worker) roundTrip(ctx context.Context, resp *response) {
	req := &resp.request
	resp.sentAt = time.Now()
	ahead := w.clock.ahead()
	got, took, err := w.client.roundTrip(ctx, trip{
		to:         req.service.target,
		wire:       req.wire,
		method:     req.sent.Request.Method,
		write:      req.job.writes,
		connection: req.job.op.Connection,
		timeout:    cmp.Or(w.opts.Timeout, DefaultTimeout) + req.job.op.Duration,
	})
	if cutOff := err != nil && !errors.Is(err, os.ErrDeadlineExceeded); cutOff != w.cutOff.Load() {
		w.cutOff.Store(cutOff)
	}
	if err != nil {
		resp.result = w.noResponse(ctx, req.service, err)
		if resp.result.outcome == outcome.Failed && req.job.calls != nil && req.job.calls.Answers().Refused {
			// The statement has a result of its own. A service may well drop a request on a database's error.
			resp.result.outcome = outcome.Inconclusive
			resp.result.reason += ", but one of its statements had no answer, which may be why"
		}
		return
	}
	if !w.gotResponse.Load() {
		w.gotResponse.Store(true)
	}

	resp.took = took
	resp.window = w.clock.windowOf(req.job, resp.sentAt, ahead)
	w.live = got
	resp.live = &w.live
	if req.job.calls != nil {
		w.watchAfter(req.job)
	}
	if req.job.writes && w.keepsPace {
		w.pacer.addWrite(req.job)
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
