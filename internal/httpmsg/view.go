package httpmsg

import (
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/value"
)

// The values of a view's body_type.
const (
	TypeNone      = "none"
	TypeJSON      = "json"
	TypeForm      = "form"
	TypeMultipart = "multipart"
	TypeBytes     = "bytes"   // the body is a string, or {"base64":...}
	TypeOmitted   = "omitted" // the body is {"omitted","size"} and perhaps "sha256"
)

// View returns the request as the value that paths address and diffs compare:
// {method, url, query, header, body, body_type}. url has no query. A name that
// repeats in query, header or a form holds a list. Placeholders have no labels.
func (r *Request) View(limits Limits) value.Value { return r.view(r.Header, limits) }

// Meaning returns the request's View with only the named headers. Two requests are equivalent when their meanings are
// equal: the formatting of JSON, the order of distinct names in a query or form, multipart boundaries and content
// codings make no difference. Redact both first.
//
// exact is false when all that is known of the body is its size, so that equal meanings do not prove equal requests.
func (r *Request) Meaning(headers []string, limits Limits) (meaning value.Value, exact bool) {
	var named Header
	for _, f := range r.Header {
		if slices.ContainsFunc(headers, f.Is) {
			named = append(named, f)
		}
	}
	return r.view(named, limits), r.Body.Omitted == "" || r.Body.SHA256 != ""
}

func (r *Request) view(h Header, limits Limits) value.Value {
	body, bodyType := r.BodyView(limits)
	return value.Record(
		value.Field{Key: "body", Value: body},
		value.Field{Key: "body_type", Value: value.Text(bodyType)},
		value.Field{Key: "header", Value: h.View()},
		value.Field{Key: "method", Value: textValue(r.Method)},
		value.Field{Key: "query", Value: QueryView(redact.Unlabel(r.Query()))},
		value.Field{Key: "url", Value: textValue(redact.Unlabel(NormalOrigin(r.Origin())) + r.ComparablePath())},
	)
}

// QueryView returns a query's parameters as a record, or its text if an escape is broken.
func QueryView(query string) value.Value {
	if v, ok := pairsView(query); ok {
		return v
	}
	return textValue(query)
}

// NormalOrigin lowercases an origin and drops its scheme's default port.
func NormalOrigin(origin string) string {
	origin = strings.ToLower(origin)
	if strings.HasPrefix(origin, "https:") {
		return strings.TrimSuffix(origin, ":443")
	}
	return strings.TrimSuffix(origin, ":80")
}

// View is [Request.View] for a response: {status, header, body, body_type}.
func (r *Response) View(limits Limits) value.Value {
	body, bodyType := r.BodyView(limits)
	return value.Record(
		value.Field{Key: "body", Value: body},
		value.Field{Key: "body_type", Value: value.Text(bodyType)},
		value.Field{Key: "header", Value: r.Header.View()},
		value.Field{Key: "status", Value: value.Int(int64(r.Status))},
	)
}

// View returns the header as a record with lowercase names.
func (h Header) View() value.Value {
	g := groups{}
	for _, f := range h {
		g.add(strings.ToLower(strings.ToValidUTF8(f.Name, "?")), textValue(redact.Unlabel(f.Value)))
	}
	return g.value()
}

// BodyView returns the decoded body as a value, and which of the Type constants
// it is. A body that does not parse as its type, or only with a loss such as a
// repeated JSON key, is given as bytes.
func (m *Message) BodyView(limits Limits) (body value.Value, bodyType string) {
	if m.Body.Omitted != "" {
		return m.Body.omittedValue(), TypeOmitted
	}
	plain, err := m.Decoded(limits)
	if err != nil {
		return textValue(string(m.Body.Data)), TypeBytes
	}
	return contentView(redact.Unlabel(string(plain)), m.Header.Get("Content-Type"), 0)
}

// ContentView is [Message.BodyView] for a decoded body. Its placeholders keep their labels.
func ContentView(text, contentType string) (body value.Value, bodyType string) {
	return contentView(text, contentType, 0)
}

func contentView(text, contentType string, depth int) (value.Value, string) {
	if text == "" {
		return value.Value{}, TypeNone
	}
	declared := document.SyntaxOf(contentType)
	if declared == document.JSON || document.StartsJSON(asBytes(text)) {
		if v, err := value.Parse(document.TrimByteOrderMark(asBytes(text))); err == nil {
			return v, TypeJSON
		}
	}
	switch {
	case declared == document.Form:
		if v, ok := pairsView(text); ok {
			return v, TypeForm
		}
	case declared == document.Multipart && depth < document.MaxNesting:
		if v, ok := partsView(text, contentType, depth); ok {
			return v, TypeMultipart
		}
	}
	return textValue(text), TypeBytes
}

func pairsView(text string) (value.Value, bool) {
	g := groups{}
	for p := range document.Pairs(text) {
		name, nameErr := url.QueryUnescape(p.Name)
		text, err := url.QueryUnescape(p.Value)
		if nameErr != nil || err != nil || !utf8.ValidString(name) {
			return value.Value{}, false
		}
		if p.Bare {
			g.add(name, value.Value{})
		} else {
			g.add(name, textValue(text))
		}
	}
	return g.value(), true
}

// partsView shows a plain field as its text, and any other part as a record.
func partsView(text, contentType string, depth int) (value.Value, bool) {
	parts, _, ok := SplitParts(asBytes(text), contentType)
	g := groups{}
	for _, p := range parts {
		if !utf8.ValidString(p.Name) {
			return value.Value{}, false
		}
		content := text[p.Start:p.End]
		partType := p.Header.Get("Content-Type")
		header := p.Header.Without("Content-Disposition", "Content-Length")
		if len(header) == 0 && p.Filename == "" {
			g.add(p.Name, textValue(content))
			continue
		}
		// An uploaded file is compared as bytes, whatever its format.
		body := textValue(content)
		bodyType := TypeBytes
		if p.Filename == "" {
			body, bodyType = contentView(content, partType, depth+1)
		}
		if bodyType == TypeMultipart {
			header = append(header.Without("Content-Type"), Field{"Content-Type", document.MediaType(partType)})
		}
		g.add(p.Name, value.Record(
			value.Field{Key: "body", Value: body},
			value.Field{Key: "filename", Value: textValue(p.Filename)},
			value.Field{Key: "header", Value: header.View()},
		))
	}
	return g.value(), ok
}

// groups gathers values by name, in order within a name.
type groups map[string][]value.Value

func (g groups) add(name string, v value.Value) { g[name] = append(g[name], v) }

func (g groups) value() value.Value {
	fields := make([]value.Field, 0, len(g))
	for name, values := range g {
		v := values[0]
		if len(values) > 1 {
			v = value.List(values)
		}
		fields = append(fields, value.Field{Key: name, Value: v})
	}
	return value.Record(fields...)
}
