package server

import (
	"errors"
	"fmt"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/ledger"
)

// problem is an error response in the format of RFC 9457.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`

	// These are set only for an input that does not fit the rule's declarations.
	Errors     []types.Problem `json:"errors,omitzero"`
	MoreErrors int             `json:"more_errors,omitzero"`

	// These are set only when the rule itself failed, since that run has a record.
	RuleID      string        `json:"rule_id,omitzero"`
	RuleVersion string        `json:"rule_version,omitzero"`
	Line        int64         `json:"line,omitzero"`
	Hash        ledger.Digest `json:"sha256,omitzero"`
}

func (p *problem) Error() string { return p.Detail }

// problemKind is one type of problem. Clients rely on its name and status.
type problemKind struct {
	status      int
	name, title string
}

var (
	badInput      = problemKind{400, "bad-input", "The input cannot be used"}
	unauthorized  = problemKind{401, "unauthorized", "The bearer token is missing or wrong"}
	fromBrowser   = problemKind{403, "from-browser", "The request may come from a web page"}
	unknownRule   = problemKind{404, "unknown-rule", "There is no such rule"}
	notFound      = problemKind{404, "not-found", "Not found"}
	wrongMethod   = problemKind{405, "wrong-method", "The route does not allow this method"}
	tooSlow       = problemKind{408, "too-slow", "The request took too long to arrive"}
	notInForce    = problemKind{409, "not-in-force", "The registry does not allow the rule to run"}
	notResumable  = problemKind{409, "not-resumable", "The run cannot be resumed"}
	resumed       = problemKind{409, "already-resumed", "The run has already been resumed"}
	keyInUse      = problemKind{409, "key-in-use", "The first request with this Idempotency-Key has no decision yet"}
	answerGone    = problemKind{410, "answer-gone", "The request was decided, and its answer is no longer stored"}
	tooLarge      = problemKind{413, "too-large", "The input is too large"}
	notJSON       = problemKind{415, "not-json", "The body must be application/json"}
	keyReused     = problemKind{422, "key-reused", "The Idempotency-Key was used for another request"}
	ruleFailed    = problemKind{422, "rule-failed", "The rule failed"}
	overloaded    = problemKind{429, "overloaded", "The server is overloaded"}
	doesNotVerify = problemKind{500, "does-not-verify", "Stored data does not verify"}
	unavailable   = problemKind{503, "unavailable", "Nothing was run"}
	notRecorded   = problemKind{503, "not-recorded", "The run has no decision, and its effects may have happened"}
)

// with returns a problem of this kind with a formatted detail.
func (k problemKind) with(format string, args ...any) *problem {
	return &problem{Type: "/problems/" + k.name, Title: k.title, Status: k.status, Detail: fmt.Sprintf(format, args...)}
}

// refusedInput returns the problem for an input that was refused before its run.
func refusedInput(err error) *problem {
	p := badInput.with("%v", err)
	if misfit, ok := errors.AsType[*types.Misfit](err); ok {
		p.Errors = misfit.Problems
		p.MoreErrors = misfit.More
	}
	return p
}
