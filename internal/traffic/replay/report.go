package replay

import (
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/route"
)

// report adds a request's result to the report, and tells the book that the request has ended.
func (w *worker) report(j *job, res result) {
	if j.inFlight != nil {
		j.inFlight.End(res.outcome != outcome.Passed && res.outcome != outcome.Failed)
	}
	w.results.addInbound(j.op, j.target, j.class, res)
	if res.outcome == outcome.Failed {
		w.noteFailure()
	}
}

// reportCall adds a call that is wrong or could not be checked.
func (r *run) reportCall(p answer.Problem) {
	cause := Cause{
		Outcome:   outcome.Failed,
		Direction: recording.Out,
		Method:    strings.Clone(p.Call.Method),
		Route:     r.callRoute(p.Call.Target),
		Reason:    p.Reason,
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
	if r.settings.AnyCount(route.Target{Origin: op.Destination, Path: "/"}) {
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
	} else {
		cause.Reason = otherProtocol(op)
	}
	if op.State == recording.Unsupported || !replayable(op) {
		cause.Outcome = outcome.Unsupported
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
