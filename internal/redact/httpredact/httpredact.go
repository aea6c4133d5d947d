// Package httpredact removes the credentials from HTTP messages. It knows where headers, cookies, the URL and the
// body are, and leaves the search within them to package redact. Start with [Request] and [Response].
package httpredact

import (
	"net/http"
	"slices"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/value"
)

// Roots are the parts of an HTTP message that a redaction path can name.
var Roots = []redact.Root{{Name: "header", Lowercase: true}, {Name: "query"}, {Name: "body"}}

var (
	headerPath = value.Path{{Key: "header"}}
	bodyPath   = value.Path{{Key: "body"}}
)

// pass is the redaction of one HTTP message.
type pass struct{ redact.Pass }

// Request redacts req. It does not modify req's existing slices, so a shallow copy keeps the original.
func Request(r *redact.Redactor, req *httpmsg.Request) {
	p := pass{r.NewPass(redact.Request, req.Redacted)}
	p.Target = targetOf(req)
	redact.Adopt(r, req.URL)
	// Headers come first, so that the first Authorization gets the label cred1.
	p.headers(&req.Message)
	req.URL = p.URL(req.URL)
	p.body(&req.Message)
	req.URL = p.FinishURL(req.URL)
	p.headerEchoes(&req.Message)
	req.Redacted = p.Redacted()
}

// Response is [Request] for a response. Redact its request first, so that echoes of its secrets are found.
func Response(r *redact.Redactor, resp *httpmsg.Response) { response(r, resp, redact.Target{}, nil) }

// Exchange redacts a request and then its response, which may be nil. Knowing the request, it also finds what looks
// like a token that the request has made.
func Exchange(r *redact.Redactor, req *httpmsg.Request, resp *httpmsg.Response) {
	target := targetOf(req)
	Request(r, req)
	if resp != nil {
		response(r, resp, target, creationIn(r, req, resp))
	}
}

func targetOf(req *httpmsg.Request) redact.Target {
	reads := req.Method == http.MethodGet || req.Method == http.MethodHead || req.Method == http.MethodOptions
	return redact.Target{Path: req.Path(), Referer: req.Header.Get("Referer"), Writes: !reads}
}

func response(r *redact.Redactor, resp *httpmsg.Response, target redact.Target, creation *redact.Creation) {
	p := pass{r.NewPass(redact.Response, resp.Redacted)}
	p.Target = target
	p.Creation = creation
	p.headers(&resp.Message)
	p.body(&resp.Message)
	p.headerEchoes(&resp.Message)
	resp.Redacted = p.Redacted()
	resp.Reason = p.Echoes(resp.Reason)
	resp.Interim = slices.Clone(resp.Interim)
	for i := range resp.Interim {
		Response(r, &resp.Interim[i])
	}
}
