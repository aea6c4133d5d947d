package server

import (
	"fmt"
	"net/http"

	"github.com/reprise/reprise/ledger"
)

// problem is an error as RFC 9457 has it.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`

	// These are set for a rule's own failure, which has a record.
	RuleID      string        `json:"rule_id,omitzero"`
	RuleVersion string        `json:"rule_version,omitzero"`
	Line        int64         `json:"line,omitzero"`
	Hash        ledger.Digest `json:"sha256,omitzero"`
}

func (p *problem) Error() string { return p.Detail }

type problemKind struct {
	name, title string
	status      int
}

var (
	badInput      = problemKind{"bad-input", "The input cannot be used", http.StatusBadRequest}
	unauthorized  = problemKind{"unauthorized", "The bearer token is missing or wrong", http.StatusUnauthorized}
	fromBrowser   = problemKind{"from-browser", "The request may come from a web page", http.StatusForbidden}
	unknownRule   = problemKind{"unknown-rule", "There is no such rule", http.StatusNotFound}
	notFound      = problemKind{"not-found", "There is no such thing", http.StatusNotFound}
	wrongMethod   = problemKind{"wrong-method", "The route takes another method", http.StatusMethodNotAllowed}
	tooSlow       = problemKind{"too-slow", "The request took too long to arrive", http.StatusRequestTimeout}
	notInForce    = problemKind{"not-in-force", "The registry does not allow the rule to run", http.StatusConflict}
	notResumable  = problemKind{"not-resumable", "The run cannot be resumed", http.StatusConflict}
	resumed       = problemKind{"already-resumed", "The run has already been resumed", http.StatusConflict}
	keyInUse      = problemKind{"key-in-use", "The first request with this Idempotency-Key has no decision yet", http.StatusConflict}
	keyReused     = problemKind{"key-reused", "The Idempotency-Key was used for another request", http.StatusUnprocessableEntity}
	answerGone    = problemKind{"answer-gone", "The request was decided, and its answer is no longer stored", http.StatusGone}
	tooLarge      = problemKind{"too-large", "The input is too large", http.StatusRequestEntityTooLarge}
	notJSON       = problemKind{"not-json", "The body must be application/json", http.StatusUnsupportedMediaType}
	ruleFailed    = problemKind{"rule-failed", "The rule failed", http.StatusUnprocessableEntity}
	overloaded    = problemKind{"overloaded", "The server has too much to do", http.StatusTooManyRequests}
	doesNotVerify = problemKind{"does-not-verify", "What is stored does not verify", http.StatusInternalServerError}
	unavailable   = problemKind{"unavailable", "Nothing was run", http.StatusServiceUnavailable}
	notRecorded   = problemKind{"not-recorded", "The run has no decision, and its effects may have happened", http.StatusServiceUnavailable}
)

func (k problemKind) with(format string, args ...any) *problem {
	return &problem{Type: "/problems/" + k.name, Title: k.title, Status: k.status, Detail: fmt.Sprintf(format, args...)}
}
