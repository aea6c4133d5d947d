package http1

import (
	"bytes"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/value"
)

// The roots of paths into a message.
var (
	bodyPath   = value.Path{{Key: "body"}}
	headerPath = value.Path{{Key: "header"}}
	queryPath  = value.Path{{Key: "query"}}
	urlPath    = value.Path{{Key: "path"}}
)

// WalkRequest visits the URL's segments and parameters, the headers and the body.
func (x *Exchange) WalkRequest(v proto.Visitor) proto.Replayable {
	w := newWalker(&x.Request, v)
	req := x.Request
	req.URL = w.url(req.URL, req.Origin())
	if changed := w.message(&req.Message); !changed && req.URL == x.Request.URL {
		return x
	}
	return &Exchange{Request: req, Response: x.Response}
}

// WalkResponse visits the headers and the body.
func (x *Exchange) WalkResponse(v proto.Visitor) proto.Replayable {
	if x.Response == nil {
		return x
	}
	w := newWalker(&x.Request, v)
	message := x.Response.Message
	if !w.message(&message) {
		return x
	}
	resp := *x.Response
	resp.Message = message
	return &Exchange{Request: x.Request, Response: &resp}
}

// A walker shows a visitor the values of one message, and substitutes what the visitor returns. All other bytes stay
// as they were, so the message can still be compared exactly afterwards.
type walker struct {
	proto.Visitor
	common proto.Site // the fields that are the same for all values in the current section
}

func newWalker(req *httpmsg.Request, v proto.Visitor) walker {
	p := req.Path()
	return walker{Visitor: v, common: proto.Site{
		Subject:  route.Subject(p),
		AboutOne: req.Method != http.MethodGet || route.LooksLikeID(path.Base(p)),
	}}
}

func (w *walker) site(at value.Path) proto.Site {
	s := w.common
	s.Path = at
	return s
}

// url walks what follows the origin in a request's URL.
func (w *walker) url(whole, origin string) string {
	oldPath, oldQuery, hasQuery := strings.Cut(whole[len(origin):], "?")
	newPath := w.links(urlPath, oldPath)
	newQuery := oldQuery
	if hasQuery {
		newQuery = w.pairs(queryPath, oldQuery)
	}
	switch {
	case newPath == oldPath && newQuery == oldQuery:
		return whole
	case hasQuery:
		return origin + newPath + "?" + newQuery
	}
	return origin + newPath
}

// message walks m and reports whether it changed. It replaces m's slices and does not write to them.
func (w *walker) message(m *httpmsg.Message) (changed bool) {
	changed = w.header(m)
	plain, err := m.Decoded(httpmsg.Limits(w.Limits))
	if err != nil || len(plain) == 0 {
		return changed
	}
	w.common.Section = proto.Content
	body := w.body(plain, m.MediaType())
	if !bytes.Equal(body, plain) && m.SetDecoded(body) == nil {
		return true
	}
	return changed
}

// skippedHeaders never hold an id.
var skippedHeaders = []string{
	"Accept", "Accept-Encoding", "Authorization", "Connection", "Content-Encoding", "Content-Length", "Content-Type",
	"Date", "Host", "Server", "Transfer-Encoding", "User-Agent",
}

func (w *walker) header(m *httpmsg.Message) (changed bool) {
	for i, f := range m.Header {
		if slices.ContainsFunc(skippedHeaders, f.Is) {
			continue
		}
		w.common.Section = proto.Metadata
		if f.Is("Location") {
			w.common.Section = proto.Location
		}
		text := w.value(w.site(headerPath.Key(strings.ToLower(f.Name))), f.Value)
		if text == f.Value {
			continue
		}
		if !changed {
			m.Header = slices.Clone(m.Header)
			changed = true
		}
		m.Header[i].Value = text
	}
	return changed
}

func (w *walker) body(plain []byte, mediaType string) []byte {
	if out, ok := w.json(plain); ok {
		return out
	}
	switch {
	case mediaType == "application/x-www-form-urlencoded":
		return []byte(w.pairs(bodyPath, string(plain)))
	case strings.HasPrefix(mediaType, "multipart/"):
		return w.multipart(plain)
	case mediaType == "text/event-stream":
		return w.events(plain)
	case strings.HasPrefix(mediaType, "text/"), strings.HasSuffix(mediaType, "xml"), mediaType == "":
		return []byte(w.value(w.site(bodyPath), string(plain)))
	}
	return plain
}

var multipartField = regexp.MustCompile(`; name="([^"]*)"\r\n\r\n([^\r\n]*)\r\n--`)

// multipart walks the fields of a form that are one line of text.
func (w *walker) multipart(plain []byte) []byte {
	return multipartField.ReplaceAllFunc(plain, func(field []byte) []byte {
		match := multipartField.FindSubmatchIndex(field)
		name := string(field[match[2]:match[3]])
		start, end := match[4], match[5]
		text := w.value(w.site(bodyPath.Key(name)), string(field[start:end]))
		return slices.Concat(field[:start], []byte(text), field[end:])
	})
}

// events walks the JSON in each data line of an event stream.
func (w *walker) events(plain []byte) []byte {
	const prefix = "data:"
	var out []byte
	for line := range bytes.Lines(plain) {
		if data, isData := bytes.CutPrefix(line, []byte(prefix)); isData {
			if walked, isJSON := w.json(data); isJSON {
				line = append([]byte(prefix), walked...)
			}
		}
		out = append(out, line...)
	}
	return out
}

// value visits text as a whole. If that changes nothing, it visits the URLs in it.
func (w *walker) value(s proto.Site, text string) string {
	if changed := w.Visit(s, text); changed != text || s.Key {
		return changed
	}
	return w.links(s.Path, text)
}

// urlEnds are the characters that end a path segment or a parameter in running text.
const urlEnds = "/?#&;,\"'<>() \t\r\n\\"

// links visits the segment after each slash in text, and the query parameters that follow those segments.
func (w *walker) links(at value.Path, text string) string {
	var (
		out      strings.Builder
		copied   int    // how much of text is in out
		previous string // the segment before this one
		subject  string // the last segment that was not an id
	)
	for i := strings.IndexByte(text, '/'); i >= 0 && i < len(text); {
		start := i + 1
		end := len(text)
		if n := strings.IndexAny(text[start:], urlEnds); n >= 0 {
			end = start + n
		}
		s := w.site(at)
		if text[i] == '/' {
			s.Segment = true
			s.LastSegment = end+1 >= len(text) || text[end] != '/'
			s.Subject = previous
			previous = text[start:end]
			if !route.LooksLikeID(previous) {
				subject = previous
			}
		} else if name, _, ok := strings.Cut(text[start:end], "="); ok && name != "" {
			s.Parameter = name
			s.Subject = subject
			start += len(name) + 1
		}
		if escaped, changed := w.urlPart(s, text[start:end]); changed {
			out.WriteString(text[copied:start])
			out.WriteString(escaped)
			copied = end
		}
		i = end
		if i < len(text) && strings.IndexByte("/?&", text[i]) < 0 {
			// This URL has ended. Look for the next.
			n := strings.IndexByte(text[i:], '/')
			if n < 0 {
				break
			}
			i += n
			previous = ""
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// urlPart visits one escaped segment or parameter. If the visitor changes it, urlPart returns the new text, escaped.
func (w *walker) urlPart(s proto.Site, escaped string) (_ string, changed bool) {
	unescape, escape := url.QueryUnescape, url.QueryEscape
	if s.Segment {
		unescape, escape = url.PathUnescape, url.PathEscape
	}
	plain, err := unescape(escaped)
	if err != nil || plain == "" || !s.InURL() {
		return "", false
	}
	text := w.Visit(s, plain)
	if text == plain {
		return "", false
	}
	return escape(text), true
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
