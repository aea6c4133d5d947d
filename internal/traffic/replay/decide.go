package replay

import (
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// Allowed is the classes that the user has allowed.
type Allowed struct{ Read, Write, SignIn bool }

// A Decision says whether an inbound operation is sent.
type Decision struct {
	Class Class
	// Writes is true unless the operation is known only to read.
	Writes bool
	// Outcome and Reason are empty for an operation that is sent.
	Outcome outcome.Outcome
	Reason  string
	// Denied is the class because of which the operation is not sent, or "".
	Denied Class
	// Unwanted is true if the user has asked for other routes or services only.
	Unwanted bool
}

// Sends reports whether the operation is sent.
func (d Decision) Sends() bool { return d.Outcome == "" }

// Decide decides on an inbound operation without regard to any other.
func (c *Classifier) Decide(op *recording.Operation, allowed Allowed) Decision {
	exchange, ok := op.Exchange.(*http1.Exchange)
	if !ok {
		return Decision{Class: Unknown, Outcome: outcome.Unsupported, Reason: "unsupported: " + otherProtocol(op)}
	}
	class, otherwise, writes := c.classify(&exchange.Request, op.Secrets)
	d := Decision{Class: class, Writes: writes}
	d.Outcome, d.Reason = obstacle(op.State, &exchange.Request)
	lacks := Class("") // the class whose gate is closed
	switch {
	case alwaysDenied[otherwise] != "":
		lacks = otherwise
	case class == Authentication && !allowed.SignIn:
		lacks = Authentication
	case otherwise == Read && !allowed.Read, otherwise == Write && !allowed.Write:
		lacks = otherwise
	}
	switch {
	case lacks == "", !exchange.HasRequest():
	case alwaysDenied[lacks] != "" && op.State == recording.Complete:
		d.deny(lacks, alwaysDenied[lacks])
	case d.Outcome == outcome.Inconclusive:
		// It would not have been sent even if it had been captured whole.
		d.Outcome = outcome.Skipped
	case d.Sends() && lacks == Authentication:
		d.deny(lacks, c.names.Sprintf("an authentication needs %s, and an isolated copy", option.AllowSignIn))
	case d.Sends():
		d.deny(lacks, "a "+string(lacks)+" needs "+lacks.gate(c.names))
	}
	return d
}

func (d *Decision) deny(class Class, reason string) {
	d.Outcome = outcome.Skipped
	d.Reason = reason
	d.Denied = class
}

func (d Decision) unwanted(reason string) Decision {
	return Decision{Class: d.Class, Writes: d.Writes, Outcome: outcome.Skipped, Reason: reason, Unwanted: true}
}

// otherProtocol says why an operation cannot be replayed in its protocol.
func otherProtocol(op *recording.Operation) string {
	if _, unknown := op.Exchange.(recording.Opaque); unknown {
		return strings.Clone(op.Reason)
	}
	return fmt.Sprintf("the ability %q cannot be replayed", op.Ability())
}

// alwaysDenied has the reason for each class that no option allows.
var alwaysDenied = map[Class]string{
	Publication: "a publication is never sent",
	Unknown:     "a request of unknown class is never sent",
}

// obstacle says why a request cannot be sent whatever its class. It returns no outcome if it can.
func obstacle(state recording.State, req *httpmsg.Request) (outcome.Outcome, string) {
	switch state {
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
		return outcome.Inconclusive,
			"ambiguous-loss: the capture lost bytes, so its request and response may not belong together"
	case recording.Pipelined:
		return outcome.Unsupported, "pipelined: it was sent before the previous response"
	default:
		return outcome.Unsupported, "unsupported: it is not plain HTTP/1, or it leaves it by an upgrade or a tunnel"
	}
	switch {
	case req.Body.Omitted == httpmsg.Withheld:
		return outcome.Skipped, "its whole body was redacted, so it no longer says what the client said"
	case req.Body.Omitted != "":
		return outcome.Inconclusive, fmt.Sprintf("the recording does not hold the request's body (%s)", req.Body.Omitted)
	}
	return "", ""
}
