package http1

import (
	"bytes"
	"net/url"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/proto"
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
	w := walker{Visitor: v, common: proto.SiteOf(x.Target())}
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
	w := walker{Visitor: v, common: proto.SiteOf(x.Target())}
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

func (w *walker) site(at value.Path) proto.Site {
	s := w.common
	s.Path = at
	return s
}

// url walks what follows the origin in a request's URL.
func (w *walker) url(whole, origin string) string {
	oldPath, oldQuery, hasQuery := strings.Cut(whole[len(origin):], "?")
	newPath := w.segments(oldPath)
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
	body := w.body(plain, m)
	if !bytes.Equal(body, plain) && m.SetDecoded(body) == nil {
		return true
	}
	return changed
}

// skippedHeaders never hold a fresh value or a secret. The validators in conditions are replaced by [Validators].
var skippedHeaders = append([]string{
	"Accept", "Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Content-Type",
	"Date", "Host", "Server", "Transfer-Encoding", "User-Agent",
}, conditionalHeaders...)

func (w *walker) header(m *httpmsg.Message) (changed bool) {
	for i, f := range m.Header {
		if slices.ContainsFunc(skippedHeaders, f.Is) {
			continue
		}
		w.common.Section = SectionOf(f)
		text := w.Visit(w.site(headerPath.Key(strings.ToLower(f.Name))), f.Value)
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

// SectionOf says what a header is for.
func SectionOf(f httpmsg.Field) proto.Section {
	switch {
	case f.Is("Location"):
		return proto.Location
	case f.Is("Cookie"), f.Is("Set-Cookie"):
		return proto.Cookie
	}
	return proto.Metadata
}

func (w *walker) body(plain []byte, m *httpmsg.Message) []byte {
	if w.Document != nil {
		if out, replaced := w.Document(plain); replaced {
			return out
		}
	}
	return w.content(bodyPath, plain, m.Header.Get("Content-Type"))
}

// content walks a body, or a part of one, whose path is root.
func (w *walker) content(root value.Path, plain []byte, contentType string) []byte {
	if out, ok := w.WalkJSON(w.site(root), plain); ok {
		return out
	}
	syntax := document.SyntaxOf(contentType)
	switch {
	case syntax == document.Form:
		return []byte(w.pairs(root, string(plain)))
	case syntax == document.Multipart && len(root) <= document.MaxNesting:
		return w.multipart(root, plain, contentType)
	case syntax == document.Events:
		return w.events(root, plain)
	case !isText(plain):
		return plain
	}
	s := w.site(root)
	s.Markup = syntax == document.XML || isHTML(contentType)
	return []byte(w.Visit(s, string(plain)))
}

func (w *walker) multipart(root value.Path, plain []byte, contentType string) []byte {
	parts, _, _ := httpmsg.SplitParts(plain, contentType) // a body that cannot be split has no parts
	var out []byte
	copied := 0
	for _, p := range parts {
		out = append(out, plain[copied:p.Start]...)
		out = append(out, w.content(root.Key(p.Name), plain[p.Start:p.End], p.Header.Get("Content-Type"))...)
		copied = p.End
	}
	return append(out, plain[copied:]...)
}

// events walks each line of an event stream, as JSON if it is that.
func (w *walker) events(root value.Path, plain []byte) []byte {
	const prefix = "data:"
	var out []byte
	for line := range bytes.Lines(plain) {
		data, isData := bytes.CutPrefix(line, []byte(prefix))
		if isData {
			out = append(out, prefix...)
		}
		out = append(out, w.content(root, data, "")...)
	}
	return out
}

// segments visits each segment of a request's path, unescaped.
func (w *walker) segments(path string) string {
	s := w.site(urlPath)
	s.Segment = true
	s.Subject = ""
	var out []byte
	copied := 0
	end := -1
	for escaped := range strings.SplitSeq(path, "/") {
		start := end + 1
		end = start + len(escaped)
		plain, err := url.PathUnescape(escaped)
		if err != nil || plain == "" {
			continue
		}
		s.LastSegment = end+1 >= len(path)
		if text := w.Visit(s, plain); text != plain {
			out = append(out, path[copied:start]...)
			// A servlet's ";jsessionid=" is a part of the segment, and means nothing once it is escaped.
			out = append(out, strings.ReplaceAll(url.PathEscape(text), "%3B", ";")...)
			copied = end
		}
		s.Subject = plain
	}
	if out == nil {
		return path
	}
	return string(out) + path[copied:]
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
		if changed := w.Visit(w.site(root.Key(name)), plain); changed != plain {
			items[i] = escapedName + "=" + url.QueryEscape(changed)
		}
	}
	return strings.Join(items, "&")
}
