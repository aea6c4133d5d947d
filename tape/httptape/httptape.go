// Package httptape records the calls of an HTTP client, and replays them with no
// network. Start with [NewClient], or [New] for a transport with options.
//
// While recording, the caller gets the live response, and a stream passes through as it
// arrives. In replay a body has the same bytes in the same chunks, and ends in the same
// way.
//
// A request matches on its method, URL and body. JSON, forms, multipart bodies and the
// query match by meaning: spelling, the order of distinct names and boundaries do not
// count. Headers count only if [Options.MatchHeaders] names them.
//
// Credentials in headers, queries and bodies are replaced by placeholders, in both
// directions, before they reach a tape. A request in replay is redacted in the same way
// before it is matched, so it may carry any credential that is not empty.
package httptape

import (
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/redact/httpredact"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/internal/secrets"
)

// Options changes how requests are sent, matched and redacted. The zero value is ready.
//
// A path names a part of a message: header.x-tenant, query.ts, body.items[*].id, or
// **.id at any depth. One copied from a mismatch, such as args.body.id, works too.
//
// A pattern is for what no path can name, such as part of a URL's path or of an XML body.
// It is a [regexp] that picks out its groups, or all that it matches if it has none.
type Options struct {
	// Live sends requests while recording. Nil means [http.DefaultTransport].
	Live http.RoundTripper

	// MatchHeaders names the request headers and trailers that must match too. With Authorization
	// among them, a request must carry a credential where the recorded one did.
	MatchHeaders []string

	// Ignore lists the paths whose values may differ, such as a timestamp's. The value
	// must still be there, with the same JSON type.
	Ignore []string

	// IgnorePatterns lists patterns for text that may differ, such as `/orders/([0-9a-f-]{36})`.
	// They apply to the URL before its query, and to each string of the query, the headers
	// and the body. A body that is not JSON, a form or multipart is one string.
	IgnorePatterns []string

	// IgnoreHost matches a URL without its scheme, host and port, as for a server whose
	// port changes from run to run.
	IgnoreHost bool

	// Redact lists paths to redact besides those whose names look like a credential's.
	Redact []string

	// RedactPatterns lists patterns for text to redact, such as `<Password>(.*?)</Password>`.
	// They apply to the URL, each header's value and the decoded body, as they are spelled.
	RedactPatterns []string

	// Keep lists paths that only look like a credential's, such as body.token for a currency.
	Keep []string

	// Secrets are redacted wherever they appear, as in a URL's path, by every transport
	// of the deck. One from tapetest.Secret need not be listed.
	Secrets []string

	// MaxBody is the largest body that is kept, in bytes. Zero means 64 MiB. Of a larger
	// one only the size and hash are kept, which can match a request but not replay a response.
	MaxBody int64
}

// A Transport is an [http.RoundTripper] whose requests are effects with the ability
// "http" and the op "request". It is safe for concurrent use.
type Transport struct {
	matcher  *matcher
	redactor *secrets.Redactor
	limits   httpmsg.Limits

	// For recording.
	recorder *tape.Recorder
	live     http.RoundTripper

	// For replay.
	playback *tape.Playback
	frame    *tape.Frame
	hints    atomic.Int64
}

// NewClient returns a client whose requests go through d, with no options.
func NewClient(d tape.Deck) *http.Client {
	t, err := New(d, Options{})
	if err != nil {
		panic(err) // Only an option can be wrong.
	}
	return t.Client()
}

// New returns a transport whose requests go through d. It fails only on a path or a
// pattern that it cannot use.
func New(d tape.Deck, opts Options) (*Transport, error) {
	if d == nil {
		panic("httptape: the deck is nil")
	}
	t := &Transport{live: opts.Live, limits: httpmsg.Limits{MaxBody: opts.MaxBody}}
	var err error
	if t.matcher, err = newMatcher(opts); err != nil {
		return nil, err
	}
	patterns, err := secrets.Compile(opts.RedactPatterns)
	if err != nil {
		return nil, fmt.Errorf("httptape: %w", err)
	}
	redaction := redact.Options{
		Paths:         inMessage(opts.Redact),
		Keep:          inMessage(opts.Keep),
		Roots:         httpredact.Roots,
		MaxDecoded:    opts.MaxBody,
		KeepMalformed: true,
	}
	t.matcher.redaction = new(redaction)
	redaction.Secrets = opts.Secrets
	t.redactor, err = secrets.For(d).Redactor(redaction, patterns)
	if err != nil {
		return nil, fmt.Errorf("httptape: %w", err)
	}
	switch d := d.(type) {
	case *tape.Playback:
		t.live = nil
		t.playback = d
		t.frame = d.Wrap(t.matcher.frame())
	case *tape.Recorder:
		t.recorder = d
		if t.live == nil {
			t.live = http.DefaultTransport
		}
	}
	return t, nil
}

// Client returns a client that uses t.
func (t *Transport) Client() *http.Client { return &http.Client{Transport: t} }

// RoundTrip implements [http.RoundTripper]. A protocol upgrade, such as a WebSocket, is
// an error. Replay reads a request's body to its end before it answers.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.playback != nil {
		return t.replay(req)
	}
	return t.record(req)
}

// CloseIdleConnections closes those of the live transport; see [http.Client.CloseIdleConnections].
func (t *Transport) CloseIdleConnections() {
	if live, ok := t.live.(interface{ CloseIdleConnections() }); ok {
		live.CloseIdleConnections()
	}
}

// requestOf returns req without its body.
func requestOf(req *http.Request) httpmsg.Request {
	u := *req.URL
	u.Fragment, u.RawFragment = "", "" // It is never sent.
	r := httpmsg.Request{Method: req.Method, URL: u.String()}
	if r.Method == "" {
		r.Method = http.MethodGet
	}
	r.Header = httpmsg.HeaderFrom(req.Header)
	if req.Host != "" && req.Host != u.Host {
		r.Header = append(r.Header, httpmsg.Field{Name: "Host", Value: req.Host})
	}
	return r
}

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }
