package recording

import (
	"errors"

	"github.com/reprise/reprise/internal/value"
)

// An Exchange is a request and its response, in the form of one protocol. This interface has only the methods that
// storage needs.
type Exchange interface {
	// Kind returns the "ability" and the "op" of the entry.
	Kind() (ability, op string)
	// HasRequest and HasResponse report whether any of that message was seen.
	HasRequest() bool
	HasResponse() bool
	// AppendArgs appends the request as canonical JSON. It is called even if there is no request.
	AppendArgs(dst []byte) []byte
	// AppendResult appends the response as canonical JSON other than null. It is called only if there is one.
	AppendResult(dst []byte) []byte
	// Weight estimates the memory that the messages hold, in bytes.
	Weight() int
	// AppendParts appends the parts that may be large enough to be stored as attachments, the request's first.
	AppendParts(dst []Part) []Part
}

// A Part is a member of an entry's args or result that holds bytes, such as a body. When it is stored as an
// attachment, the member is null on the line, and the reader sets *Data after the exchange has been parsed.
type Part struct {
	Path string // "args.MEMBER" or "result.MEMBER"
	Data *[]byte
}

// A ParseFunc returns a new operation with only its Exchange set, from the members of an entry. result is nil if the
// entry has none. The exchange may keep the values' strings, but not the values.
//
// It returns [ErrUnknownKind] for an ability or an op that it does not know. Any other error means damage.
type ParseFunc func(ability, op string, args, result value.Value) (*Operation, error)

// ErrUnknownKind tells the reader that an entry is of a kind which a later version may have written. The reader
// gives such an operation the state [Unsupported] and an [Opaque] exchange.
var ErrUnknownKind = errors.New("unknown ability or op")

// Opaque is an exchange whose messages were not parsed. [Recording.Entry] gives their JSON.
type Opaque struct {
	Ability, Op       string
	Request, Response bool // whether the entry has one
}

// NewOpaque is a [ParseFunc] that accepts every kind of entry and parses none.
func NewOpaque(ability, op string, args, result value.Value) (*Operation, error) {
	exchange := Opaque{Ability: ability, Op: op, Request: !args.IsNil(), Response: !result.IsNil()}
	return &Operation{Exchange: exchange}, nil
}

// Kind implements [Exchange].
func (o Opaque) Kind() (ability, op string) { return o.Ability, o.Op }

// HasRequest implements [Exchange].
func (o Opaque) HasRequest() bool { return o.Request }

// HasResponse implements [Exchange].
func (o Opaque) HasResponse() bool { return o.Response }

// AppendArgs appends an empty object, since the request was not kept.
func (Opaque) AppendArgs(dst []byte) []byte { return append(dst, "{}"...) }

// AppendResult appends an empty object, since the response was not kept.
func (Opaque) AppendResult(dst []byte) []byte { return append(dst, "{}"...) }

// Weight implements [Exchange].
func (Opaque) Weight() int { return 0 }

// AppendParts implements [Exchange].
func (Opaque) AppendParts(dst []Part) []Part { return dst }
