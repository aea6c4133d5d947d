package proto

import (
	"crypto/tls"
	"net"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// Replayable is an exchange that can take part in a replay. The protocol of such exchanges is a [Responder].
// No method changes the exchange.
type Replayable interface {
	Exchange

	// Target returns what the request is addressed to. Route settings are matched against it, and reports show it.
	// Its origin is the same for all spellings of one server.
	Target() route.Target
	// Route returns a text that is the same for requests that differ only in their values, such as /orders/{id}.
	// The recorded call that is nearest to a changed one is sought first among those with the same route.
	Route() string
	// Identity returns what the request asks for. Two calls with the same method, origin and identity are equal,
	// so either can be given the other's answer.
	Identity(IdentityOptions) Identity
	// Clone returns a copy that can be redacted without changing the exchange.
	Clone() Replayable
	// WalkRequest and WalkResponse visit each value of a message. They return the exchange itself if the visitor
	// changed nothing or the message is missing. Otherwise they return a copy that has the new values, and in which
	// all other bytes are the same.
	WalkRequest(Visitor) Replayable
	WalkResponse(Visitor) Replayable
	// StoredAnswer describes what the recording holds of the response.
	StoredAnswer() StoredAnswer
}

// IdentityOptions say what belongs in an [Identity].
type IdentityOptions struct {
	Limits recording.Limits
	// Headers names, in lower case, headers that count.
	Headers []string
	// Meaningful makes every other header count too, apart from those that are known to vary.
	Meaningful bool
	// Normalize gives the calling service's own addresses one spelling, since they change from run to run. Apply it
	// to any text that could hold a URL. It does not write to its argument, and is never nil.
	Normalize func(text []byte) []byte
	// SortSets puts the values of a [Reorderable] whose order means nothing in one order, as a key needs.
	SortSets bool
}

// An Identity is a request without the details that cannot affect its answer, such as the spelling of its JSON.
type Identity struct {
	// Value is a record whose members are the roots of ignore paths, such as query and body. The names method
	// and origin are reserved.
	//
	// A member named X_type says how the member X was encoded. It cannot be ignored, and a report mentions it only if
	// X itself is equal.
	Value value.Value
	// SizeOnly is true if a part of the request was too large to keep, and only its size is in Value.
	SizeOnly bool
}

// A StoredAnswer describes a recorded response. The zero value is for a response that was never seen.
type StoredAnswer struct {
	// Hash is the same, within one process, for responses that tell the caller the same.
	Hash uint32
	// Omitted says why the content was not stored, such as "too-large". It is empty if the answer can be served.
	Omitted string
	// ServedStatus is the code that a caller gets from the [Responder], for a log.
	ServedStatus int
	// GrantsCredential is true if the response hands out an access token.
	GrantsCredential bool
}

// A Responder is a protocol that can play the server's part with recorded answers.
type Responder interface {
	// Respond serves one connection until the client has finished. It reads each request, passes it to
	// opts.Answerer and writes the reply. It never makes a connection, and the caller closes conn.
	Respond(conn net.Conn, opts RespondOptions)
}

// RespondOptions are what a [Responder] needs for one connection.
type RespondOptions struct {
	Answerer Answerer
	// NewSession is for a protocol of [Statement]s, which calls it once and asks the result in place of Answerer.Answer.
	NewSession func() Session
	Limits     recording.Limits
	// Origin is the dependency that the listener stands for. If it is empty, a request must name its own.
	Origin string
	// Resolve returns the dependency for a request that names one of our listeners as its origin, and otherwise "".
	Resolve func(origin string) string
	// TLS returns a configuration whose certificate the client accepts for a host.
	TLS func(host string) *tls.Config
}

// An Answerer chooses the replies of a [Responder]. It is safe for concurrent use.
type Answerer interface {
	// Answer is given an exchange with a whole request and no response. It may keep the exchange.
	Answer(call Replayable) Reply
	// UnexpectedConnection is told of a connection to address, a host and port, on which no request could be read.
	UnexpectedConnection(address, reason string)
}

// A Reply is a recorded answer or a refusal.
type Reply struct {
	// Recorded is the exchange whose response to send. It is of the caller's protocol. If it has no response, the
	// responder closes the connection as the recorded server did.
	Recorded Replayable
	// CutShort is true if the recorded connection ended before the response did. The caller must see that happen again.
	CutShort bool
	// Refusal says why there is no answer, if Recorded is nil. The responder sends it as the protocol's error.
	Refusal string
	// Usual is set by a [Session] if there is no recorded answer and nothing is wrong. The responder gives the answer
	// that says the least: success for a Commit or a Rollback, and a timeout for a Wait.
	Usual bool
	// Took is set by a Session to how long the recorded answer took to come.
	Took time.Duration
}

// The values of an identity's X_type member for which X is a tree of package markup.
const (
	TypeHTML = "html"
	TypeXML  = "xml"
)
