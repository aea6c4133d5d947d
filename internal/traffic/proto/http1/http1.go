// Package http1 implements [proto.Protocol] for HTTP/1.0 and HTTP/1.1, on the messages of package httpmsg. Start with
// [Protocol]. Code that is about HTTP by nature gets an operation's messages with [Of].
//
// Recording uses the decoder (decoder.go). Replay uses a call's identity (identity.go), the walk over a message's
// values (walk.go) and the server of recorded answers (respond.go).
package http1

import (
	"net/http"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/redact/httpredact"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/internal/value/ignore"
)

// Protocol is HTTP/1.
type Protocol struct{}

// Info implements [proto.Protocol].
func (Protocol) Info() proto.Info {
	return proto.Info{Ability: httpmsg.Ability, Name: "HTTP/1", Roots: httpredact.Roots, Paths: pathSyntax}
}

var pathSyntax = ignore.Syntax{
	Roots:    []string{"body", "header", "trailer", "query", "path"},
	Caseless: []string{"header", "trailer"},
	Example:  "body.items[*].updated_at",
}

// StartsMessage implements [proto.Protocol].
func (Protocol) StartsMessage(data []byte) (from proto.Side, ok bool) {
	if startsRequest(data) {
		return proto.Client, true
	}
	return proto.Server, startsResponse(data)
}

// Empty implements [proto.Protocol].
func (Protocol) Empty() proto.Exchange { return new(Exchange) }

// Parse implements [proto.Protocol].
func (Protocol) Parse(op string, args, result value.Value) (*recording.Operation, error) {
	if op != httpmsg.Op {
		return nil, recording.ErrUnknownKind
	}
	b := new(block)
	b.op.Exchange = &b.Exchange
	var err error
	b.Request, err = httpmsg.RequestFrom(args)
	if err == nil && !result.IsNil() {
		b.Response = &b.response
		b.response, err = httpmsg.ResponseFrom(result)
	}
	if err != nil {
		return nil, err
	}
	return &b.op, nil
}

// block lets one allocation hold an operation, its exchange and its response.
type block struct {
	op recording.Operation
	Exchange
	response httpmsg.Response // what Exchange.Response points to, if it is set
}

// Exchange is an HTTP request with its response.
type Exchange struct {
	Request  httpmsg.Request   // Method is empty if none was seen
	Response *httpmsg.Response // nil if none was seen
}

// Is reports whether op is an HTTP operation.
func Is(op *recording.Operation) bool {
	_, ok := op.Exchange.(*Exchange)
	return ok
}

// Of returns op's messages. For an operation of another protocol it returns an exchange with none.
func Of(op *recording.Operation) *Exchange {
	if x, ok := op.Exchange.(*Exchange); ok {
		return x
	}
	return new(Exchange)
}

// Kind implements [recording.Exchange].
func (*Exchange) Kind() (ability, op string) { return httpmsg.Ability, httpmsg.Op }

// HasRequest implements [recording.Exchange].
func (x *Exchange) HasRequest() bool { return x.Request.Method != "" }

// HasResponse implements [recording.Exchange].
func (x *Exchange) HasResponse() bool { return x.Response != nil }

// AppendArgs implements [recording.Exchange].
func (x *Exchange) AppendArgs(dst []byte) []byte { return x.Request.AppendJSON(dst) }

// AppendResult implements [recording.Exchange].
func (x *Exchange) AppendResult(dst []byte) []byte { return x.Response.AppendJSON(dst) }

// Weight implements [recording.Exchange].
func (x *Exchange) Weight() int {
	n := len(x.Request.URL) + messageWeight(&x.Request.Message)
	if x.Response != nil {
		n += messageWeight(&x.Response.Message)
	}
	return n
}

func messageWeight(m *httpmsg.Message) int {
	n := cap(m.Body.Data) + 8*len(m.Body.Chunks)
	if m.Body.Spooled != nil {
		n += int(m.Body.Size)
	}
	for _, f := range m.Header {
		n += 32 + len(f.Name) + len(f.Value)
	}
	return n
}

// AppendParts appends the bodies, apart from those that were not kept.
func (x *Exchange) AppendParts(dst []recording.Part) []recording.Part {
	if x.Request.Body.Omitted == "" {
		dst = append(dst, recording.Part{Path: "args.body", Data: &x.Request.Body.Data})
	}
	if x.Response != nil && x.Response.Body.Omitted == "" {
		dst = append(dst, recording.Part{Path: "result.body", Data: &x.Response.Body.Data})
	}
	return dst
}

// Summary implements [proto.Exchange].
func (x *Exchange) Summary() proto.Summary {
	s := proto.Summary{
		Method:     x.Request.Method,
		Credential: redact.Label(x.Request.Header.Get("Authorization")),
		Redacted:   x.Request.Redacted,
	}
	if x.Request.URL != "" {
		s.Path = x.Request.Path()
	}
	if x.Response != nil {
		s.Status = x.Response.Status
	}
	return s
}

// MayWrite goes by the request's method.
func (x *Exchange) MayWrite() bool {
	method := x.Request.Method
	return method != http.MethodGet && method != http.MethodHead && method != http.MethodOptions
}

// RequestValue returns the request's [httpmsg.Request.View].
func (x *Exchange) RequestValue(limits recording.Limits) value.Value {
	if !x.HasRequest() {
		return value.Value{}
	}
	return x.Request.View(httpmsg.Limits(limits))
}

// ResponseValue returns the response's [httpmsg.Response.View].
func (x *Exchange) ResponseValue(limits recording.Limits) value.Value {
	if !x.HasResponse() {
		return value.Value{}
	}
	return x.Response.View(httpmsg.Limits(limits))
}

// Redact implements [proto.Exchange].
func (x *Exchange) Redact(r *redact.Redactor) {
	httpredact.Exchange(r, &x.Request, x.Response)
}
