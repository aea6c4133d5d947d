// Package proto is the interface between a wire protocol and the code that records and replays traffic. Capture,
// storage, redaction, listings and the answering of calls go through it, and know no protocol.
//
// To add a protocol, implement [Protocol] in a new directory below this one, and add it to the table in package
// protocols. Its operations can then be stored, redacted and listed. For a replay to answer its calls, also implement
// [Responder], and make its exchanges [Replayable], or [Statement]s for a database. Packages http1 and redis are the
// examples to follow.
package proto

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/internal/value/ignore"
)

// A Protocol decodes one wire protocol, and reads back what was stored of it. It is safe for concurrent use.
type Protocol interface {
	// Info returns the protocol's fixed properties.
	Info() Info
	// NewDecoder returns a decoder for one connection. The decoder passes each operation to emit as soon as it has
	// ended, with an [Exchange] that is not redacted yet, and does not use the operation again.
	NewDecoder(conn Connection, emit func(*recording.Operation)) Decoder
	// StartsMessage reports whether data looks like the start of a message, and which side would send it. A capture
	// that missed the handshake uses it to tell the client from the server.
	StartsMessage(data []byte) (from Side, ok bool)
	// Parse reads what an exchange's AppendArgs and AppendResult wrote, under the contract of [recording.ParseFunc].
	// It returns the operation too, so that one allocation can hold both.
	Parse(op string, args, result value.Value) (*recording.Operation, error)
	// Empty returns a new exchange with no messages, for an operation that only records a loss.
	Empty() Exchange
}

// Info describes a protocol.
type Info struct {
	// Ability is the "ability" of its entries, such as "http". It is also the scheme of its servers' origins.
	Ability string
	// Name is for messages, such as "HTTP/1".
	Name string
	// Noun is what reports call one of its statements, such as "query". It is empty for a protocol that has none.
	Noun string
	// Roots are the parts of its messages that a redaction path can start with.
	Roots []redact.Root
	// Paths describes the paths that a comparison setting, such as an ignore path, can name in its messages.
	Paths ignore.Syntax
}

// An Exchange is a request and its response, either of which may be missing.
type Exchange interface {
	recording.Exchange

	// Summary describes the exchange for a report.
	Summary() Summary
	// MayWrite reports whether the request may change the server's state. It is true unless the protocol says not.
	MayWrite() bool
	// RequestValue and ResponseValue return a message as the value that paths name, such as body.total. They return
	// nil for a message that is missing. Content past the limits is left undecoded.
	RequestValue(recording.Limits) value.Value
	ResponseValue(recording.Limits) value.Value
	// Redact replaces the secrets of the request, and then those of the response. Nothing that AppendArgs,
	// AppendResult or AppendParts gives afterwards may hold one.
	Redact(*redact.Redactor)
}

// Summary is what a report may show of an exchange without revealing its values. Any field may be empty.
type Summary struct {
	Method string // the method or the verb, such as GET or SELECT
	Path   string // what it acts on, with no query or parameters
	Status int    // the response's code
	// Credential is the label of the credential that authorises the request, such as "cred1".
	Credential string
	// Redacted lists the paths in the request whose values were replaced.
	Redacted []string
}

// SummaryOf describes an operation's exchange. If its protocol is unknown, the summary has its ability as the method.
func SummaryOf(op *recording.Operation) Summary {
	if exchange, ok := op.Exchange.(Exchange); ok {
		return exchange.Summary()
	}
	return Summary{Method: op.Ability()}
}

// A Table is a set of protocols, each with its own ability.
type Table []Protocol

// Parse is a [recording.ParseFunc] that chooses the protocol by the entry's ability.
func (t Table) Parse(ability, op string, args, result value.Value) (*recording.Operation, error) {
	for _, p := range t {
		if p.Info().Ability == ability {
			return p.Parse(op, args, result)
		}
	}
	return nil, recording.ErrUnknownKind
}

// Roots returns the redaction roots of all the protocols.
func (t Table) Roots() []redact.Root {
	var roots []redact.Root
	for _, p := range t {
		for _, root := range p.Info().Roots {
			if !slices.Contains(roots, root) {
				roots = append(roots, root)
			}
		}
	}
	return roots
}

// PathSyntax returns a syntax that accepts the comparison paths of all the protocols.
func (t Table) PathSyntax() ignore.Syntax {
	all := ignore.Syntax{AllowEverything: true}
	for _, p := range t {
		paths := p.Info().Paths
		for _, root := range paths.Roots {
			if !slices.Contains(all.Roots, root) {
				all.Roots = append(all.Roots, root)
			}
		}
		all.Caseless = append(all.Caseless, paths.Caseless...)
		all.Example = cmp.Or(all.Example, paths.Example)
	}
	return all
}

// Responder returns the protocol whose ability is the scheme of origin, if there is one and it can answer calls.
func (t Table) Responder(origin string) (Responder, bool) {
	scheme, _, _ := strings.Cut(origin, "://")
	for _, p := range t {
		if responder, ok := p.(Responder); ok && p.Info().Ability == scheme {
			return responder, true
		}
	}
	return nil, false
}

// Noun returns the word for a statement to the server at an origin.
func (t Table) Noun(origin string) string {
	scheme, _, _ := strings.Cut(origin, "://")
	for _, p := range t {
		if info := p.Info(); info.Ability == scheme && info.Noun != "" {
			return info.Noun
		}
	}
	return "statement"
}
