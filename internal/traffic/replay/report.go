package replay

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/route"
)

// report adds a request's result to the report, and tells the book that the request has ended.
func (w *worker) report(resp *response, res result) {
	j := resp.job
	resp.scope.CountHits()
	if res.outcome == outcome.Unsupported && j.writes {
		w.requireWrite(j.target, string(res.outcome), &res)
	}
	w.endStatements(resp, &res)
	var answers answer.Answers
	if j.calls != nil {
		answers = j.calls.Answers()
		if answers.LacksKey && res.outcome == outcome.Failed {
			res.outcome = outcome.Inconclusive
			res.reason += ", but it needed a value that is encrypted under another key than this user's"
		}
		res.lacking = res.lacking || answers.LacksKey
		j.calls.End(res.ending())
	}
	if w.opts.Calibrate && w.opts.Concurrency <= 1 && w.dependsOnOrder(j) {
		w.learner.NoteOrder(j.op.Seq, res.outcome == outcome.Passed)
	}
	// A database that is answered from the recording goes on as if a refused statement had been made.
	if j.writes && (res.outcome != outcome.Passed || answers.Unanswered && !answers.Refused) {
		w.diverged.Store(true)
	}
	if res.outcome == outcome.Passed && !answers.Unanswered {
		if unsettled := w.learn(j.route, res.Findings); unsettled != nil {
			res.outcome = outcome.Failed
			res.reason = reasonDiffers
			res.Differences = unsettled
		}
	}
	w.results.addInbound(j.op, j.target, j.class, res)
	if res.outcome == outcome.Failed || answers.Wrong {
		w.noteFailure()
	}
}

func (res *result) ending() answer.Ending {
	switch {
	case res.lacking:
		return answer.Lacking
	case res.outcome == outcome.Passed:
		return answer.Passed
	case res.outcome == outcome.Failed:
		return answer.Failed
	}
	return answer.Inconclusive
}

// reportUnsent adds an inbound operation that the plan does not send.
func (r *run) reportUnsent(op *recording.Operation, d Decision) {
	target := targetOf(op)
	res := result{outcome: d.Outcome, reason: d.Reason}
	if d.Writes && op.Exchange.HasRequest() && !d.Unwanted && d.Outcome != outcome.Inconclusive {
		why := cmp.Or(string(d.Denied), string(op.State))
		if why == string(recording.Complete) {
			why = "redacted"
		}
		r.requireWrite(target, why, &res)
	}
	r.results.addInbound(op, target, d.Class, res)
}

// requireWrite changes the result of a write that is not sent. Whoever allows writes takes a pass to cover them, so it
// is inconclusive unless a calibration has accepted it. why is that of a [baseline.Skip].
func (r *run) requireWrite(target route.Target, why string, res *result) {
	if !r.opts.Allowed.Write {
		return
	}
	skip := baseline.Skip{Route: target.Method + " " + r.inboundRoute(target), Why: why}
	if r.opts.Calibrate {
		r.learner.AddSkip(skip)
	}
	if r.opts.Calibrate || r.baseline.Accepts(skip) {
		res.reason += "; the baseline accepts that"
		return
	}
	res.outcome = outcome.Inconclusive
	res.reason = "the write was not sent: " + res.reason
	r.results.addUnsentWrite()
}

// reportMatchedCall adds what was excused in a call.
func (r *run) reportMatchedCall(recorded route.Target, found compare.Result) {
	if len(found.Excuses)+len(found.Findings) == 0 {
		return
	}
	key := routeKey{method: strings.Clone(recorded.Method), route: r.callRoute(recorded)}
	if unsettled := r.learn(key.method+" "+key.route, found.Findings); unsettled != nil {
		call := answer.Name{Target: recorded}
		r.reportCall(answer.Problem{Reason: "the call varies", Call: call, Differences: unsettled})
		return
	}
	r.results.addCallExcuses(key, found.Excuses)
}

// reportCall adds a call that is wrong or could not be checked.
func (r *run) reportCall(p answer.Problem) {
	if !p.Inconclusive && r.unreadable.partial[p.Call.Origin] {
		p.Inconclusive = true
		p.Reason += ", but the recording lacks a part of what the service sent to that database, which may be why"
	}
	cause := Cause{
		Outcome:   outcome.Failed,
		Direction: recording.Out,
		Method:    strings.Clone(p.Call.Method),
		Route:     r.callRoute(p.Call.Target),
		Reason:    p.Reason,
	}
	if p.Request.Method != "" {
		cause.Request = p.Request.Method + " " + r.inboundRoute(p.Request)
	}
	if p.Inconclusive {
		cause.Outcome = outcome.Inconclusive
	}
	r.results.addCall(cause, p)
	if !p.Inconclusive {
		r.noteFailure()
	}
}

// reportIfUnanswerable adds a recorded call that a copy cannot be answered for, because its request was not captured or
// its protocol cannot be replayed. Nothing shows whether such a call is still made.
func (r *run) reportIfUnanswerable(op *recording.Operation) {
	if _, ok := answer.CallOf(op); ok || r.book == nil {
		return
	}
	if r.settings.AnyCount(route.Target{Origin: op.Destination, Path: "/"}) || isUnreadable(op) && r.isForwarded(op) {
		r.results.excuseUnanswerable()
		return
	}
	cause := Cause{
		Outcome:   outcome.Inconclusive,
		Direction: recording.Out,
		Route:     strings.Clone(route.Host(op.Destination)),
	}
	if replayable(op) {
		cause.Reason = fmt.Sprintf(
			"the recorded call is %s and has no request, so nothing shows whether it is still made", op.State)
		if op.Reason != "" {
			cause.Reason += ": " + op.Reason
		}
	} else {
		cause.Reason = otherProtocol(op)
	}
	switch {
	case !replayable(op):
		cause.Outcome = outcome.Unsupported
	case isUnreadable(op):
		cause.Reason = "the connection could not be recorded, so nothing shows what the service does on it now: " +
			op.Reason
	}
	r.results.addUnanswerable(op, cause)
}

// inboundRoute names the route of an inbound request, without its method.
func (p *Plan) inboundRoute(to route.Target) string {
	if to.Method == "" {
		return "(no request)"
	}
	name := p.inboundRoutes.Name(to.Path)
	if len(p.services) > 1 {
		return route.Host(to.Origin) + name
	}
	return name
}

// callRoute names the host and the route of a call, without its method.
func (p *Plan) callRoute(to route.Target) string {
	if to.Path == "" {
		return route.Host(to.Origin)
	}
	name := p.callRoutes.Name(to.Path)
	if strings.HasSuffix(name, "**") {
		name = route.Of(to.Path) // the recording has no such path
	}
	return route.Host(to.Origin) + name
}
