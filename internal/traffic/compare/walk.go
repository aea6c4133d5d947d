package compare

import (
	"bytes"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// A walker visits each whole value and path segment of a message, and puts in its place what visit
// returns. All other bytes stay as they were, so a message can still be compared exactly afterwards.
type walker struct {
	limits httpmsg.Limits
	about  site // the fields that the request settles
	visit  func(s site, text string) string
	// idsOnly lets it pass over JSON that neither stands under an id's name nor could hold a URL.
	idsOnly bool
}

func newWalker(req *httpmsg.Request, limits httpmsg.Limits, visit func(site, string) string) *walker {
	p := req.Path()
	ofOne := req.Method != http.MethodGet || route.LooksLikeID(path.Base(p))
	return &walker{limits: limits, about: site{subject: subject(p), ofOne: ofOne}, visit: visit}
}

func (w *walker) site(at value.Path) site {
	s := w.about
	s.at = at
	return s
}

// request changes req, replacing its slices and writing to none.
func (w *walker) request(req *httpmsg.Request) {
	before, query, hasQuery := strings.Cut(req.URL[len(req.Origin()):], "?")
	target := w.links(urlPath, before)
	if hasQuery {
		target += "?" + w.pairs(queryPath, query)
	}
	req.URL = req.Origin() + target
	w.message(&req.Message)
}

// message is request for headers and a body. It reports whether the body changed.
func (w *walker) message(m *httpmsg.Message) bool {
	copied := false
	for i, f := range m.Header {
		if oneOf(plainHeaders, f.Name) {
			continue
		}
		if text := w.value(w.site(headerPath.Key(strings.ToLower(f.Name))), f.Value); text != f.Value {
			if !copied {
				m.Header, copied = slices.Clone(m.Header), true
			}
			m.Header[i].Value = text
		}
	}
	plain, err := m.Decoded(w.limits)
	if err != nil || len(plain) == 0 {
		return false
	}
	changed := w.body(plain, m.MediaType())
	return !bytes.Equal(changed, plain) && m.SetDecoded(changed) == nil
}

// plainHeaders never hold an id.
var plainHeaders = []string{
	"Accept", "Accept-Encoding", "Authorization", "Connection", "Content-Encoding", "Content-Length", "Content-Type",
	"Date", "Host", "Server", "Transfer-Encoding", "User-Agent",
}

var multipartField = regexp.MustCompile(`; name="([^"]*)"\r\n\r\n([^\r\n]*)\r\n--`)

func (w *walker) body(plain []byte, mediaType string) []byte {
	if out, ok := w.json(plain); ok {
		return out
	}
	switch {
	case mediaType == "application/x-www-form-urlencoded":
		return []byte(w.pairs(bodyPath, string(plain)))
	case strings.HasPrefix(mediaType, "multipart/"):
		return multipartField.ReplaceAllFunc(plain, func(field []byte) []byte {
			at := multipartField.FindSubmatchIndex(field)
			text := w.value(w.site(bodyPath.Key(string(field[at[2]:at[3]]))), string(field[at[4]:at[5]]))
			return slices.Concat(field[:at[4]], []byte(text), field[at[5]:])
		})
	case mediaType == eventStream:
		var out []byte
		for line := range bytes.Lines(plain) {
			if data, ok := bytes.CutPrefix(line, []byte(eventData)); ok {
				if data, ok = w.json(data); ok {
					line = append([]byte(eventData), data...)
				}
			}
			out = append(out, line...)
		}
		return out
	case strings.HasPrefix(mediaType, "text/"), strings.HasSuffix(mediaType, "xml"), mediaType == "":
		return []byte(w.value(w.site(bodyPath), string(plain)))
	}
	return plain
}

// value visits text as a whole, and failing that the URLs in it.
func (w *walker) value(s site, text string) string {
	if changed := w.visit(s, text); changed != text || s.key {
		return changed
	}
	return w.links(s.at, text)
}

// urlEnds are the characters that end a path segment or a parameter in running text.
const urlEnds = "/?#&;,\"'<>() \t\r\n\\"

// links visits what follows each slash in text, and the query parameters that follow those.
func (w *walker) links(at value.Path, text string) string {
	var out strings.Builder
	copied, previous, about := 0, "", ""
	for i := strings.IndexByte(text, '/'); i >= 0 && i < len(text); {
		lead, start := text[i], i+1
		end := len(text)
		if n := strings.IndexAny(text[start:], urlEnds); n >= 0 {
			end = start + n
		}
		s := w.site(at)
		unescape, escape := url.PathUnescape, url.PathEscape
		if lead == '/' {
			s.segment, s.subject, s.last = true, previous, end+1 >= len(text) || text[end] != '/'
			previous = text[start:end]
			if !route.LooksLikeID(previous) {
				about = previous
			}
		} else if name, _, ok := strings.Cut(text[start:end], "="); ok && name != "" {
			s.parameter, s.subject, start = name, about, start+len(name)+1
			unescape, escape = url.QueryUnescape, url.QueryEscape
		}
		if plain, err := unescape(text[start:end]); err == nil && plain != "" && s.inURL() {
			if changed := w.visit(s, plain); changed != plain {
				out.WriteString(text[copied:start])
				out.WriteString(escape(changed))
				copied = end
			}
		}
		i = end
		if i < len(text) && strings.IndexByte("/?&", text[i]) < 0 {
			n := strings.IndexByte(text[i:], '/')
			if n < 0 {
				break
			}
			i, previous = i+n, ""
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// pairs visits the values of a query or a form.
func (w *walker) pairs(root value.Path, text string) string {
	items := strings.Split(text, "&")
	for i, item := range items {
		escapedName, escaped, _ := strings.Cut(item, "=")
		name, nameErr := url.QueryUnescape(escapedName)
		plain, err := url.QueryUnescape(escaped)
		if nameErr != nil || err != nil || plain == "" {
			continue
		}
		if changed := w.value(w.site(root.Key(name)), plain); changed != plain {
			items[i] = escapedName + "=" + url.QueryEscape(changed)
		}
	}
	return strings.Join(items, "&")
}
