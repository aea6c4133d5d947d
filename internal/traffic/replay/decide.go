package replay

import (
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// Allowed is the effects that the user has allowed.
type Allowed struct{ Read, Write bool }

// A Decision says whether an inbound operation is sent.
type Decision struct {
	Effect Effect
	// Outcome and Reason are empty for an operation that is sent.
	Outcome outcome.Outcome
	Reason  string
	// Denied is set when the effect alone stands in the way. [Effect.Flag] would allow it.
	Denied bool
}

// Sends reports whether the operation is sent.
func (d Decision) Sends() bool { return d.Outcome == "" }

// Decide judges an inbound operation from nothing but itself.
func (c *Classifier) Decide(op *recording.Operation, allowed Allowed) Decision {
	if !http1.Is(op) {
		return Decision{Effect: Unknown, Outcome: outcome.Unsupported, Reason: "unsupported: " + otherProtocol(op)}
	}
	d := Decision{Effect: c.Effect(&http1.Of(op).Request)}
	d.Outcome, d.Reason = obstacle(op)
	permitted := d.Effect == Read && allowed.Read || d.Effect == Write && allowed.Write
	switch {
	case permitted, http1.Of(op).Request.Method == "":
	case d.Effect.Flag() == "" && op.State == recording.Complete:
		d.Outcome, d.Reason, d.Denied = outcome.Skipped, alwaysDenied[d.Effect], true
	case d.Outcome == outcome.Inconclusive:
		// It would not have been judged even if it were whole.
		d.Outcome = outcome.Skipped
	case d.Sends():
		d.Outcome, d.Reason, d.Denied = outcome.Skipped, "a "+string(d.Effect)+" needs "+d.Effect.Flag(), true
	}
	return d
}

// otherProtocol says why an operation that is not HTTP cannot be replayed.
func otherProtocol(op *recording.Operation) string {
	if _, unknown := op.Exchange.(recording.Opaque); unknown {
		return strings.Clone(op.Reason)
	}
	return fmt.Sprintf("the ability %q cannot be replayed", op.Ability())
}

var alwaysDenied = map[Effect]string{
	Authentication: "an authentication is never sent",
	Publication:    "a publication is never sent",
	Unknown:        "a request of unknown effect is never sent",
}

// obstacle says why no flag would get an operation sent, other than by its effect.
func obstacle(op *recording.Operation) (outcome.Outcome, string) {
	switch op.State {
	case recording.Complete:
	case recording.Incomplete:
		return outcome.Skipped, "incomplete: it had not ended when its connection or the recording did"
	case recording.Malformed:
		return outcome.Skipped, "malformed: it is not valid HTTP"
	case recording.Unmatched:
		return outcome.Inconclusive, "unmatched: the capture missed its request"
	case recording.Truncated:
		return outcome.Inconclusive, "truncated: the capture or a limit cut part of it off"
	case recording.AmbiguousLoss:
		return outcome.Inconclusive, "ambiguous-loss: the capture lost bytes, so its request and response may not belong together"
	case recording.Pipelined:
		return outcome.Unsupported, "pipelined: it was sent before the previous response"
	default:
		return outcome.Unsupported, "unsupported: it is not plain HTTP/1, or it leaves it by an upgrade or a tunnel"
	}
	req := &http1.Of(op).Request
	switch {
	case req.ContentRedacted() || req.Body.Omitted == httpmsg.Withheld || redact.HasPlaceholder(req.URL) || redact.HasPlaceholder(string(req.Body.Data)):
		return outcome.Skipped, "its query or body was redacted, so it no longer says what the client said"
	case req.Body.Omitted != "":
		return outcome.Inconclusive, fmt.Sprintf("the recording does not hold the request's body (%s)", req.Body.Omitted)
	}
	return "", ""
}
