// Package httpmsg is the one model of an HTTP message that rules, tapes and recordings share. It keeps what net/http
// discards: the order, case and repetition of headers, and a body's bytes as they were sent.
//
// Start with [Request] and [Response]. They are read from a connection by [ReadRequest] and [ReadResponse] (or, piece
// by piece, [HeadScanner] and [BodyScanner]), become a tape entry through AppendJSON, and are compared through View and
// [Request.Meaning]. Package httpredact removes their credentials.
package httpmsg

import (
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/spool"
)

// The ability and op of an HTTP effect on a tape.
const (
	Ability = "http"
	Op      = "request"
)

// Default limits, in bytes.
const (
	DefaultMaxHead = 256 << 10
	DefaultMaxBody = 64 << 20
)

// Limits bounds what is kept of a message. A zero field means its default.
type Limits struct {
	MaxHead int   // the start line and headers; also the trailers
	MaxBody int64 // the body, before and after decoding
}

func (l Limits) head() int {
	if l.MaxHead > 0 {
		return l.MaxHead
	}
	return DefaultMaxHead
}

func (l Limits) body() int64 {
	if l.MaxBody > 0 {
		return l.MaxBody
	}
	return DefaultMaxBody
}

// Largest returns the size of the largest message that is kept whole.
func (l Limits) Largest() int64 { return int64(l.head()) + l.body() }

// Message is what requests and responses have in common.
type Message struct {
	Version string // such as "HTTP/1.0"; empty means HTTP/1.1
	Header  Header
	Body    Body
	Trailer Header
	// Redacted lists the paths whose values redaction replaced, wholly or in part.
	Redacted []string
}

// Request is an HTTP request.
type Request struct {
	Method string
	// URL is absolute and spelled as it was sent: nothing in it is normalised.
	// For CONNECT it is the bare host and port.
	URL string
	Message
}

// Response is a final HTTP response, or an interim one inside another.
type Response struct {
	Status int
	Reason string // empty means the usual phrase for Status
	Message
	Interim []Response // the 1xx responses that preceded it
}

// Omission says why a body's bytes were not kept.
type Omission string

// The reasons for keeping only a body's size.
const (
	TooLarge    Omission = "too-large"   // past Limits.MaxBody; its hash is kept
	Undecodable Omission = "undecodable" // not what its headers declare, so it could not be redacted
	Withheld    Omission = "withheld"    // a redaction path matched the whole body
	Missing     Omission = "missing"     // its bytes were not captured
)

// Body is a message's content, without transfer framing and still under the
// coding that Content-Encoding names. [Message.Decoded] removes that.
type Body struct {
	Data []byte
	// Chunks holds the sizes in which Data arrived. It is nil or adds up to len(Data).
	Chunks []int

	// Omitted is set when Data was not kept. Size, and SHA256 in hex where it is known and safe to keep, then describe
	// the bytes as they were sent. Size is -1 if it is unknown.
	Omitted Omission
	Size    int64
	SHA256  string

	// Spooled holds the bytes of a large body on its way to a recording. The body is Missing until [Body.Load].
	Spooled *spool.Buffer
}

// Len returns the body's size as it was sent, whether or not it was kept.
func (b Body) Len() int64 {
	if b.Omitted != "" {
		return b.Size
	}
	return int64(len(b.Data))
}

// Pieces returns Data split into the chunks in which it arrived.
func (b Body) Pieces() [][]byte {
	var pieces [][]byte
	rest := b.Data
	for _, n := range b.Chunks {
		if n > 0 && n <= len(rest) {
			pieces = append(pieces, rest[:n])
			rest = rest[n:]
		}
	}
	if len(rest) > 0 {
		pieces = append(pieces, rest)
	}
	return pieces
}

// Oversized returns the size and hash that are kept of a body that exceeds the limit.
func Oversized(data []byte) Body {
	sum := sha256.Sum256(data)
	return Body{Omitted: TooLarge, Size: int64(len(data)), SHA256: hex.EncodeToString(sum[:])}
}

// Field is one header line.
type Field struct{ Name, Value string }

// Header is a message's header lines in order. Look-ups ignore case.
type Header []Field

// Is reports whether the field has the given name.
func (f Field) Is(name string) bool {
	return len(f.Name) == len(name) && strings.EqualFold(f.Name, name)
}

// Get returns the first value under name, or "".
func (h Header) Get(name string) string {
	for _, f := range h {
		if f.Is(name) {
			return f.Value
		}
	}
	return ""
}

// Has reports whether any field has the given name.
func (h Header) Has(name string) bool {
	return slices.ContainsFunc(h, func(f Field) bool { return f.Is(name) })
}

// Values returns every value under name, in order.
func (h Header) Values(name string) []string {
	var values []string
	for _, f := range h {
		if f.Is(name) {
			values = append(values, f.Value)
		}
	}
	return values
}

// Tokens returns the lowercased members of a comma-separated header, such as
// Connection, across all of its lines.
func (h Header) Tokens(name string) []string {
	var tokens []string
	for _, f := range h {
		if !f.Is(name) {
			continue
		}
		for token := range strings.SplitSeq(f.Value, ",") {
			token = strings.TrimSpace(token)
			if token != "" {
				tokens = append(tokens, strings.ToLower(token))
			}
		}
	}
	return tokens
}

// Without returns a copy of h that lacks the named fields.
func (h Header) Without(names ...string) Header {
	return slices.DeleteFunc(slices.Clone(h), func(f Field) bool { return slices.ContainsFunc(names, f.Is) })
}

// HeaderFrom converts a net/http header. Names come sorted, since a map has no order.
func HeaderFrom(h http.Header) Header {
	var out Header
	for _, name := range slices.Sorted(maps.Keys(h)) {
		for _, v := range h[name] {
			out = append(out, Field{name, v})
		}
	}
	return out
}

// HTTP converts h to a net/http header.
func (h Header) HTTP() http.Header {
	out := make(http.Header, len(h))
	for _, f := range h {
		out.Add(f.Name, f.Value)
	}
	return out
}

// MediaType returns the lowercased Content-Type without its parameters.
func (m *Message) MediaType() string { return document.MediaType(m.Header.Get("Content-Type")) }

// KeepAlive reports whether the sender expects the connection to outlive m.
func (m *Message) KeepAlive() bool {
	tokens := m.Header.Tokens("Connection")
	if m.Version == "HTTP/1.0" {
		return slices.Contains(tokens, "keep-alive")
	}
	return !slices.Contains(tokens, "close")
}

// Origin returns the URL's scheme and authority, such as "https://example.com:8443".
func (r *Request) Origin() string {
	origin, _ := document.SplitURL(r.URL)
	return origin
}

// Target returns what follows the method on the request line: the path and query.
func (r *Request) Target() string {
	_, target := document.SplitURL(r.URL)
	target, _, _ = strings.Cut(target, "#")
	switch {
	case target == "" && r.Method == http.MethodOptions:
		return "*"
	case target == "" || target[0] == '?':
		return "/" + target
	}
	return target
}

// Path returns the URL's path, still escaped.
func (r *Request) Path() string {
	path, _, _ := strings.Cut(r.Target(), "?")
	return path
}

// Parameters yields the names and values of the query, unescaped as far as their escapes are well formed.
func (r *Request) Parameters() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for p := range document.Pairs(r.Query()) {
			if !yield(document.Unescape(p.Name), document.Unescape(p.Value)) {
				return
			}
		}
	}
}

// Query returns the URL's query without the question mark, still escaped.
func (r *Request) Query() string {
	_, query, _ := strings.Cut(r.Target(), "?")
	return query
}

// ContentRedacted reports whether redaction changed the URL or the body, so that the request is no longer the one that
// was sent.
func (r *Request) ContentRedacted() bool {
	return slices.ContainsFunc(r.Redacted, func(path string) bool { return !strings.HasPrefix(path, "header") })
}

// ComparablePath returns the path with every credential replaced by the same placeholder, so that it compares equal
// whether or not it was redacted.
func (r *Request) ComparablePath() string {
	masked := Request{URL: redact.MaskWebhookSecrets(r.URL)}
	return redact.Unlabel(masked.Path())
}
