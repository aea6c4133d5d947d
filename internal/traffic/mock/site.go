package mock

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// maxEntries bounds each of a Site's maps.
const maxEntries = 100_000

// A Site knows the origins of a recorded service, and turns links to them into links to the mock and back.
// It is safe for concurrent use.
type Site struct {
	limits httpmsg.Limits
	// service has the origins by which the service was known, and dependencies those that it called.
	service, dependencies map[string]bool
	// sent has the origin of each link that a recorded request carried. Several origins become the mock's one,
	// so the way back depends on where a link is sent and where it leads.
	sent map[sentLink]string
	// heads has each URL that was asked for with HEAD, and whether its body has links to rewrite.
	heads map[string]bool
}

// A sentLink with no tail stands for all the links that are sent to a route.
type sentLink struct{ route, tail string }

// NewSite reads the complete operations of rec that include accepts.
func NewSite(ctx context.Context, rec *recording.Recording, include func(*recording.Operation) bool) (*Site, error) {
	s := &Site{
		limits:       httpmsg.Limits(rec.Limits()),
		service:      map[string]bool{},
		dependencies: map[string]bool{},
		sent:         map[sentLink]string{},
		heads:        map[string]bool{},
	}
	each := func(learn func(*recording.Operation, *http1.Exchange)) error {
		_, err := rec.Visit(ctx, func(op *recording.Operation, _ recording.Line) error {
			if x := http1.Of(op); op.State == recording.Complete && x.Response != nil && include(op) {
				learn(op, x)
			}
			return nil
		})
		return err
	}
	if err := each(s.learnOrigins); err != nil {
		return nil, err
	}
	if err := each(s.learnLinks); err != nil {
		return nil, err
	}
	return s, nil
}

// putNew keeps the first value for a key. Clone any text that would hold a whole operation in memory.
func putNew[K comparable, V any](m map[K]V, key K, v V) {
	if _, ok := m[key]; !ok && len(m) < maxEntries {
		m[key] = v
	}
}

func (s *Site) learnOrigins(op *recording.Operation, x *http1.Exchange) {
	req := &x.Request
	if req.Method == http.MethodHead {
		putNew(s.heads, strings.Clone(req.URL), false)
	}
	if op.Direction == recording.Out {
		putNew(s.dependencies, strings.Clone(x.Target().Origin), true)
		return
	}
	origins := []string{op.Destination, req.Origin()}
	for _, host := range req.Header.Tokens("X-Forwarded-Host") {
		origins = append(origins, "http://"+host)
	}
	for _, origin := range origins {
		u, err := url.Parse(httpmsg.NormalOrigin(origin))
		if err != nil || u.Host == "" {
			continue
		}
		hosts := []string{u.Host}
		if httpmsg.IsLoopbackHost(u.Host) && u.Port() != "" {
			hosts = append(hosts, "localhost:"+u.Port(), "127.0.0.1:"+u.Port())
		}
		// A service behind a proxy that ends TLS gets requests in one scheme and writes links in the other.
		for _, host := range hosts {
			putNew(s.service, httpmsg.NormalOrigin("http://"+host), true)
			putNew(s.service, httpmsg.NormalOrigin("https://"+host), true)
		}
	}
}

func (s *Site) learnLinks(_ *recording.Operation, x *http1.Exchange) {
	to := routeOf(&x.Request)
	s.rewriteRequest(x.Request, func(text string, l link) string {
		if l.isTo(func(origin string) bool { return s.service[origin] || s.dependencies[origin] }) {
			origin := cmp.Or(l.scheme, "http") + "://" + l.host
			putNew(s.sent, sentLink{to, strings.Clone(tailOf(text, l))}, origin)
			putNew(s.sent, sentLink{route: to}, origin)
		}
		return ""
	})
	if _, ok := s.heads[x.Request.URL]; !ok || x.Request.Method != http.MethodGet || !hasWholeText(x.Response) {
		return
	}
	if resp := *x.Response; s.rewriteBody(&resp.Message, s.linksTo("http://mock.invalid", x)) {
		s.heads[strings.Clone(x.Request.URL)] = true
	}
}

// routeOf leaves out any link in the path, since that differs between a live request and the recorded one.
func routeOf(req *httpmsg.Request) string {
	path := req.ComparablePath()
	for l := range linksIn(path) {
		path = path[:l.start]
		break
	}
	return req.Method + " " + route.Of(path)
}

// tailOf returns the start of what follows a link's origin.
func tailOf(text string, l link) string {
	tail := text[l.end:min(l.end+100, len(text))]
	if end := strings.IndexAny(tail, "\"'<>&, \r\n"); end >= 0 {
		return tail[:end]
	}
	return tail
}

// toRecorded returns a live request with the recorded origins in its links to the mock.
func (s *Site) toRecorded(live httpmsg.Request) httpmsg.Request {
	own := httpmsg.NormalOrigin(live.Origin())
	to := routeOf(&live)
	return s.rewriteRequest(live, func(text string, l link) string {
		if !l.isTo(func(origin string) bool { return origin == own }) {
			return ""
		}
		return cmp.Or(s.sent[sentLink{to, tailOf(text, l)}], s.sent[sentLink{route: to}])
	})
}

func (s *Site) rewriteRequest(req httpmsg.Request, to func(string, link) string) httpmsg.Request {
	origin := req.Origin()
	req.URL = origin + rewrite(req.URL[len(origin):], to)
	s.rewriteBody(&req.Message, to)
	req.Header = rewriteHeader(req.Header, to)
	return req
}

// linksTo leads the links of a recorded response to the mock. A dependency's links to itself go there too.
func (s *Site) linksTo(mock string, recorded *http1.Exchange) func(string, link) string {
	own := recorded.Target().Origin
	return func(_ string, l link) string {
		if l.isTo(func(origin string) bool { return origin == own || s.service[origin] }) {
			return mock
		}
		return ""
	}
}

// bodyHeaders describe a body's exact bytes. ETag and Last-Modified are not among them: one URL of the mock always
// gives the same bytes for the same validator, and a conditional request must still match the recorded one.
var bodyHeaders = []string{
	"Accept-Ranges", "Content-Digest", "Content-MD5", "Digest", "Repr-Digest", "X-Amz-Crc32", "X-Amz-Checksum-Crc32",
	"X-Amz-Checksum-Crc32c", "X-Amz-Checksum-Crc64nvme", "X-Amz-Checksum-Sha1", "X-Amz-Checksum-Sha256", "X-Goog-Hash",
}

// toClient returns a recorded response with links and cookies for the origin that live was sent to.
func (s *Site) toClient(recorded *http1.Exchange, live *httpmsg.Request) httpmsg.Response {
	resp := *recorded.Response
	if strings.HasSuffix(live.Origin(), "://") {
		return resp // HTTP/1.0 needs no Host
	}
	to := s.linksTo(live.Origin(), recorded)
	resp.Header = rewriteHeader(resp.Header, to)
	resp.Trailer = rewriteHeader(resp.Trailer, to)
	for i, f := range resp.Header {
		if f.Is("Set-Cookie") {
			resp.Header[i].Value = cookieFor(live, f.Value, resp.Header.Get("Date"))
		}
	}
	switch {
	case live.Method == http.MethodHead && s.heads[recorded.Request.URL]:
		resp.Header = resp.Header.Without(bodyHeaders...).Without("Content-Length")
	case hasWholeText(&resp) && s.rewriteBody(&resp.Message, to):
		resp.Header = resp.Header.Without(bodyHeaders...)
		resp.Trailer = resp.Trailer.Without(bodyHeaders...)
	}
	return resp
}

// hasWholeText reports whether a body's length can change without breaking it.
func hasWholeText(resp *httpmsg.Response) bool {
	media := resp.MediaType()
	subtype := media[strings.LastIndexAny(media, "/+-")+1:]
	switch subtype {
	case "json", "jsonl", "ndjson", "xml", "javascript", "ecmascript", "yaml", "urlencoded", "mpegurl":
		media = "text/"
	}
	return strings.HasPrefix(media, "text/") && resp.Status != http.StatusPartialContent
}

// rewriteHeader returns a copy.
func rewriteHeader(h httpmsg.Header, to func(string, link) string) httpmsg.Header {
	var rewritten httpmsg.Header
	for _, f := range h {
		f.Value = rewrite(f.Value, to)
		rewritten = append(rewritten, f)
	}
	return rewritten
}

// rewriteBody reports whether it changed m. It writes to none of m's slices.
func (s *Site) rewriteBody(m *httpmsg.Message, to func(string, link) string) bool {
	plain, err := m.Decoded(s.limits)
	if err != nil {
		return false
	}
	text := value.AsString(plain)
	rewritten := rewrite(text, to)
	return rewritten != text && m.SetDecoded([]byte(rewritten)) == nil
}

// hasHost reports whether the service or a dependency was known by a name, on any port.
func (s *Site) hasHost(name string) bool {
	for _, origins := range []map[string]bool{s.service, s.dependencies} {
		for origin := range origins {
			if u, err := url.Parse(origin); err == nil && u.Hostname() == name {
				return true
			}
		}
	}
	return false
}
