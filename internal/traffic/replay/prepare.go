package replay

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/value"
)

// A request is a recorded request that is ready to send. It is valid until its worker prepares the next.
type request struct {
	job      *job
	recorded *http1.Exchange
	service  *service

	sent *http1.Exchange // with no response
	wire []byte          // its request, as bytes
	// result has an outcome if the request will not be sent.
	result result
}

// prepare makes the request to send for a job, and tells the book that it is in flight.
func (w *worker) prepare(j *job) request {
	if w.halted.Err() != nil {
		return request{result: result{outcome: outcome.Skipped, reason: w.haltReason()}}
	}
	if w.book != nil {
		j.inFlight = w.book.Begin(j.op, j.class == Write)
	}
	recorded := http1.Of(j.op) // the plan sends no other protocol
	req := request{job: j, recorded: recorded, service: w.services[j.op.Destination]}

	w.header = appendHeader(w.header[:0], &recorded.Request, req.service.host, w.auth)
	w.sent.Request = httpmsg.Request{Method: recorded.Request.Method, URL: recorded.Request.URL}
	w.sent.Request.Header = w.validators.InRequest(j.target.Path, w.header)
	w.sent.Request.Body.Data = recorded.Request.Body.Data
	req.sent = &w.sent
	if !w.fresh.Empty() {
		scope := w.settings.ForInbound(j.target)
		req.sent = w.fresh.LiveRequest(req.sent, scope).(*http1.Exchange)
		scope.CountHits()
	}
	addContentLength(&req.sent.Request, &recorded.Request)

	var err error
	req.wire, err = req.sent.Request.AppendWire(w.wire[:0])
	if err != nil {
		req.result = result{outcome: outcome.Unsupported, reason: "it cannot be written as HTTP/1.1: " + err.Error()}
	} else if cap(req.wire) <= maxKeptBuffer {
		w.wire = req.wire
	}
	return req
}

// appendHeader appends the header to send to host in place of a recorded request's. A recorded credential is replaced
// by one of the user's, or else left out.
func appendHeader(header httpmsg.Header, recorded *httpmsg.Request, host string, auth *credentials) httpmsg.Header {
	header = append(header, httpmsg.Field{Name: "Host", Value: host})
	hopByHop := recorded.Header.Tokens("Connection")
	authorized := false
	for _, f := range recorded.Header {
		switch {
		case f.Is("Authorization") && !authorized:
			f.Value = auth.authorization(f.Value)
			authorized = true
		case f.Is("Cookie"):
			f.Value = auth.cookies(f.Value)
		case neverCopied(f.Name), slices.ContainsFunc(hopByHop, f.Is):
			continue
		case redact.HasPlaceholder(f.Value) || wasRedacted(recorded, f):
			f.Value = auth.refill(f.Value)
		default:
			header = append(header, f)
			continue
		}
		if f.Value != "" {
			header = append(header, f)
		}
	}
	return header
}

// neverCopied reports whether a header belongs to the recorded connection, or identifies the recorded client. Some
// servers read an underscore as a hyphen, so this does too.
func neverCopied(name string) bool {
	var buf [32]byte
	folded := buf[:copy(buf[:], name)]
	for i, c := range folded {
		if c == '_' {
			folded[i] = '-'
		} else if 'A' <= c && c <= 'Z' {
			folded[i] = c | 0x20
		}
	}
	switch string(folded) {
	case "host", "content-length", "expect",
		"connection", "proxy-connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "http2-settings",
		"authorization", "proxy-authorization", "proxy-authenticate", "cookie", "forwarded", "x-real-ip":
		return true
	}
	return strings.HasPrefix(string(folded), "x-forwarded-")
}

func wasRedacted(req *httpmsg.Request, f httpmsg.Field) bool {
	if len(req.Redacted) == 0 {
		return false
	}
	return slices.Contains(req.Redacted, value.Path{{Key: "header"}, {Key: strings.ToLower(f.Name)}}.String())
}

// addContentLength adds that header to req, if it needs one. Call it once the body is final.
func addContentLength(req, recorded *httpmsg.Request) {
	usual := req.Method == http.MethodPost || req.Method == http.MethodPut || req.Method == http.MethodPatch
	if usual || len(req.Body.Data) > 0 || recorded.Header.Has("Content-Length") {
		req.Header = append(req.Header, httpmsg.Field{Name: "Content-Length", Value: strconv.Itoa(len(req.Body.Data))})
	}
}
