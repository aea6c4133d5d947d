package har

import (
	"net/http"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
)

// A browser lists everything that a page asked for, and much of that never reaches a server. HAR has no member that
// says so. Each browser shows it in its own way, which this file follows from their developer tools' exporters.

// The names that browsers give as log.creator.name. Edge and the other Chromium browsers use Chrome's.
const (
	chrome  = "WebInspector"
	firefox = "Firefox"
)

// Why an entry is set aside. These are the keys of [Report.SetAside].
const (
	fromCache        = "cache"
	fromWorker       = "service-worker"
	internalRedirect = "internal-redirect"
	overridden       = "override"
	blocked          = "blocked"
	notHTTP          = "not-http"
)

// browserMade says why no server gave an entry's response, or returns "" if one may have.
func browserMade(e *entry, creator string) string {
	resp := &e.Response
	scheme, _, absolute := strings.Cut(strings.ToLower(e.Request.URL), ":")
	switch {
	case e.Reprise != nil:
		return ""
	case absolute && isLocalScheme(scheme):
		return notHTTP
	case resp.ViaWorker == "true", e.FetchType == "Service Worker":
		return fromWorker
	case e.FromCache == "memory", e.FromCache == "disk", e.FetchType == "Memory Cache", e.FetchType == "Disk Cache":
		return fromCache
	case e.FetchType == "Inspector Override":
		return overridden
	case int(resp.Status)/100 == 3 && resp.has("Non-Authoritative-Reason"):
		return internalRedirect // Chrome's, for HSTS or an extension
	case resp.Status <= 0 && resp.Error != nil && wasBlocked(string(*resp.Error), creator):
		return blocked
	case creator == firefox && resp.Status > 0 && e.ServerAddress == "" && e.Time == 0:
		// Firefox marks nothing, but these have no timings and no peer. Its cache answers only reads.
		if isRead(e.Request.Method) {
			return fromCache
		}
		return fromWorker
	}
	return ""
}

// isLocalScheme reports whether a browser serves URLs of a scheme by itself.
func isLocalScheme(scheme string) bool {
	return strings.HasSuffix(scheme, "-extension") || slices.Contains([]string{
		"data", "blob", "about", "file", "filesystem", "chrome", "chrome-untrusted", "devtools", "edge", "resource",
	}, scheme)
}

// wasBlocked reports whether an error means that the request was never sent. Chrome gives an empty one for a request
// that a content security policy or the developer tools stopped, and null for one that is still waiting.
func wasBlocked(why, creator string) bool {
	return why == "" && creator == chrome || why == "net::ERR_BLOCKED_BY_CLIENT" ||
		why == "net::ERR_BLOCKED_BY_ADMINISTRATOR"
}

// mayHideWrite reports whether an entry that a service worker answered may be the only trace of a write to the service.
// Chrome lists a worker's own requests as entries too.
func mayHideWrite(e *entry, creator string) bool {
	return creator != chrome && !isRead(e.Request.Method)
}

func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

func (m *message) has(name string) bool {
	return slices.ContainsFunc(m.Headers, func(h pair) bool { return strings.EqualFold(h.Name, name) })
}

// credentialEvidence tells whether Chrome removed Authorization, Cookie and Set-Cookie from a file, as it does by
// default. The file does not say so. But headersSize, which Chrome knows for HTTP/1, still counts what was removed.
type credentialEvidence struct {
	present bool // some entry has one of those headers
	shorter int  // requests whose headers are shorter than their headersSize
	unsized int  // requests with no headersSize
}

func (c *credentialEvidence) add(e *entry, sent *httpmsg.Request) {
	req := &e.Request
	c.present = c.present || req.has("Authorization") || req.has("Cookie") || e.Response.has("Set-Cookie")
	listed := len(sent.Method) + len(" ") + len(sent.Target()) + len(" HTTP/1.1\r\n")
	for _, h := range req.Headers {
		listed += len(h.Name) + len(": ") + len(h.Value) + len("\r\n")
	}
	switch {
	case req.HeadersSize <= 0:
		c.unsized++
	case int(req.HeadersSize) >= listed+len("Cookie: a\r\n"):
		c.shorter++
	}
}

// stripped reports whether credentials were removed, or may have been.
func (c *credentialEvidence) stripped() bool { return !c.present && c.shorter+c.unsized > 0 }
