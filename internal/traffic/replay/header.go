package replay

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/credential"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// appendHeader appends the header to send in place of a recorded request's. A credential is left in only as its
// placeholder, so one that the recording kept in clear is never sent.
func (w *worker) appendHeader(header httpmsg.Header, req *request) httpmsg.Header {
	recorded := &req.recorded.Request
	host := req.service.host
	if w.opts.KeepHost && recorded.Header.Has("Host") {
		host = recorded.Header.Get("Host")
	} else if w.opts.KeepHost {
		_, host, _ = strings.Cut(recorded.Origin(), "://")
	}
	header = append(header, httpmsg.Field{Name: "Host", Value: host})
	hopByHop := recorded.Header.Tokens("Connection")
	authorized := false
	for _, f := range recorded.Header {
		switch role := roleOf(f.Name); {
		case f.Is("Authorization") && !authorized:
			authorized = true
			f.Value = w.authorization(req, f.Value)
		case f.Is("Cookie"):
			f.Value = w.cookieNames.rename(keepCookies(f.Value, req.keepsCookie))
		case role == neverCopied, role == forwarding && !w.opts.KeepForwarded, slices.ContainsFunc(hopByHop, f.Is):
			continue
		case (f.Is("Origin") || f.Is("Referer")) && !w.opts.KeepHost:
			// A service checks these against Host, to refuse a form that another site has posted.
			f.Value = withOrigin(f.Value, recorded.Origin(), w.apparentOrigin(recorded, host))
			fallthrough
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

// authorization returns the user's header in place of a recorded one, or else one with a placeholder, or else "".
func (w *worker) authorization(req *request, recorded string) string {
	if given := w.auth.authorization(recorded); given != "" {
		return given
	}
	if redact.HasPlaceholder(recorded) {
		return recorded
	}
	req.lacking = append(req.lacking, credential.Given{Withheld: true, Section: proto.Metadata})
	return ""
}

// keepsCookie reports whether a recorded cookie is a placeholder. It notes any other that may be a credential.
func (r *request) keepsCookie(cookie string) bool {
	if redact.HasPlaceholder(cookie) {
		return true
	}
	name, value, _ := strings.Cut(strings.TrimSpace(cookie), "=")
	if value != "" && maySignIn(name, secret.LooksRandom(value)) {
		r.lacking = append(r.lacking, credential.Given{Withheld: true, Section: proto.Cookie})
	}
	return false
}

// apparentOrigin returns the origin at which a service takes itself to be called, or "" for the recorded one.
func (w *worker) apparentOrigin(recorded *httpmsg.Request, host string) string {
	if !w.opts.KeepForwarded {
		return "http://" + host
	}
	forwarded := strings.ToLower(recorded.Header.Get("Forwarded"))
	switch {
	case recorded.Header.Has("X-Forwarded-Host"), strings.Contains(forwarded, "host="):
		return ""
	case recorded.Header.Get("X-Forwarded-Proto") == "https", strings.Contains(forwarded, "proto=https"):
		return "https://" + host
	}
	return "http://" + host
}

// withOrigin returns a URL with the origin to, if that is not empty and it has the origin from.
func withOrigin(url, from, to string) string {
	own := (&httpmsg.Request{URL: url}).Origin()
	_, ownHost, _ := strings.Cut(httpmsg.NormalOrigin(own), "://")
	_, host, _ := strings.Cut(httpmsg.NormalOrigin(from), "://")
	// The schemes differ if TLS ended before the point of capture.
	if own == "" || to == "" || ownHost != host {
		return url
	}
	return to + url[len(own):]
}

func keepCookies(header string, keep func(cookie string) bool) string {
	var kept []string
	for cookie := range strings.SplitSeq(header, ";") {
		if keep(cookie) {
			kept = append(kept, strings.TrimSpace(cookie))
		}
	}
	return strings.Join(kept, "; ")
}

// finishCredentials takes a header whose placeholders have been filled. It leaves out what got no value, and encodes
// Basic credentials, which a recording stores decoded.
func finishCredentials(filled, recorded httpmsg.Header) httpmsg.Header {
	_, stored := redact.CutScheme(recorded.Get("Authorization"))
	var header httpmsg.Header
	for _, f := range filled {
		scheme, credential := redact.CutScheme(f.Value)
		switch {
		case f.Is("Cookie"):
			f.Value = keepCookies(f.Value, func(cookie string) bool { return !redact.HasPlaceholder(cookie) })
			if f.Value == "" {
				continue
			}
		case redact.HasPlaceholder(f.Value):
			continue
		case f.Is("Authorization") && redact.IsBasic(scheme) && strings.Contains(stored, ":") && strings.Contains(credential, ":"):
			f.Value = scheme + base64.StdEncoding.EncodeToString([]byte(credential))
		}
		header = append(header, f)
	}
	return header
}

// A headerRole says whether a recorded header is sent.
type headerRole uint8

const (
	copied      headerRole = iota
	forwarding             // it identifies the recorded client, or the proxy in front of the service
	neverCopied            // it belongs to the recorded connection, or is a credential
)

// roleOf takes a header's name. Some servers read an underscore as a hyphen, so this does too.
func roleOf(name string) headerRole {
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
		"authorization", "proxy-authorization", "proxy-authenticate", "cookie":
		return neverCopied
	case "forwarded", "x-real-ip":
		return forwarding
	}
	if strings.HasPrefix(string(folded), "x-forwarded-") {
		return forwarding
	}
	return copied
}
