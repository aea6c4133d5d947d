package replay

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/value"
)

// neverCopied reports whether a header belongs to the recorded connection, or to the recorded client's
// identity. Some servers read an underscore as a hyphen, so this does too.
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

// buildRequest makes what is sent to a host out of a recorded request, which it does not change. header
// is spare memory.
func buildRequest(recorded *httpmsg.Request, host string, auth *credentials, header httpmsg.Header) httpmsg.Request {
	header = append(header[:0], httpmsg.Field{Name: "Host", Value: host})
	hopByHop := recorded.Header.Tokens("Connection")
	authorized := false
	for _, f := range recorded.Header {
		switch {
		case f.Is("Authorization") && !authorized:
			f.Value, authorized = auth.authorization(f.Value), true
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
	return httpmsg.Request{Method: recorded.Method, URL: recorded.URL, Message: httpmsg.Message{
		Header: header, Body: httpmsg.Body{Data: recorded.Body.Data},
	}}
}

func wasRedacted(req *httpmsg.Request, f httpmsg.Field) bool {
	return len(req.Redacted) > 0 && slices.Contains(req.Redacted, value.Path{{Key: "header"}, {Key: strings.ToLower(f.Name)}}.String())
}

// declareLength gives req its Content-Length, once its body is final.
func declareLength(req, recorded *httpmsg.Request) {
	usual := req.Method == http.MethodPost || req.Method == http.MethodPut || req.Method == http.MethodPatch
	if usual || len(req.Body.Data) > 0 || recorded.Header.Has("Content-Length") {
		req.Header = append(req.Header, httpmsg.Field{Name: "Content-Length", Value: strconv.Itoa(len(req.Body.Data))})
	}
}
