package http1

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/markup"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// This file turns the parts of a message into the values that a replay compares. Placeholders keep their labels.

// The body types that [BodyValue] adds to those of package httpmsg and package proto.
const (
	TypeLines  = "lines"  // a list with the JSON value on each line, or else the line's text
	TypeLatin1 = "latin1" // text that is not UTF-8, with a character for each byte
)

// BodyValue returns a decoded body as a value, and its type. It is httpmsg's view, except that markup is a tree, and a
// stream of JSON values is a list, so that a path can name a part of either.
func BodyValue(plain []byte, contentType string) (_ value.Value, bodyType string) {
	v, bodyType := httpmsg.ContentView(string(plain), contentType)
	if bodyType != httpmsg.TypeBytes || !isText(plain) {
		return v, bodyType
	}
	syntax := document.SyntaxOf(contentType)
	switch {
	case isHTML(contentType):
		if tree, ok := markup.HTML(plain); ok {
			return tree, proto.TypeHTML
		}
	case syntax == document.XML:
		if tree, ok := markup.XML(plain); ok {
			return tree, proto.TypeXML
		}
	}
	if v.Kind() != value.KindText {
		return latin1(string(plain)), TypeLatin1
	}
	isJSON := strings.Contains(document.MediaType(contentType), "json")
	if syntax == document.Events || isJSON && strings.Contains(strings.TrimSpace(v.Text()), "\n") {
		return parseLines(v.Text(), syntax == document.Events), TypeLines
	}
	return v, bodyType
}

func isHTML(contentType string) bool { return document.MediaType(contentType) == "text/html" }

// isText distinguishes text in any ASCII-based encoding from an image or an archive.
func isText(plain []byte) bool { return bytes.IndexByte(plain, 0) < 0 }

// latin1 reads each byte as one character, so that no two texts become the same.
func latin1(text string) value.Value {
	decoded, _ := charmap.ISO8859_1.NewDecoder().String(text) // every byte is a character
	return value.Text(decoded)
}

func parseLines(text string, isEventStream bool) value.Value {
	var lines []value.Value
	for line := range strings.Lines(text) {
		data, isData := strings.CutPrefix(line, "data:")
		item, err := value.ParseString(data)
		if err != nil || isData != isEventStream {
			item = value.Text(line)
		}
		lines = append(lines, item)
	}
	return value.List(lines)
}

// HeaderValue returns a header as a record with names in lower case. A name that repeats holds a list.
func HeaderValue(h httpmsg.Header) value.Value {
	var g Groups
	for _, f := range h {
		g.Add(strings.ToLower(f.Name), FieldText(f.Value))
	}
	return g.Value()
}

// FieldText returns a header's name or value, which need not be UTF-8, as a text.
func FieldText(text string) value.Value {
	if utf8.ValidString(text) {
		return value.Text(text)
	}
	return latin1(text)
}

// Groups gathers values by name, in order within a name. The zero value is empty.
type Groups struct {
	byName map[string][]value.Value
}

// Add adds v under name.
func (g *Groups) Add(name string, v value.Value) {
	if g.byName == nil {
		g.byName = map[string][]value.Value{}
	}
	name = FieldText(name).Text()
	g.byName[name] = append(g.byName[name], v)
}

// Value returns a record, in which a name that has several values holds a list.
func (g *Groups) Value() value.Value {
	fields := make([]value.Field, 0, len(g.byName))
	for name, values := range g.byName {
		v := values[0]
		if len(values) > 1 {
			v = value.List(values)
		}
		fields = append(fields, value.Field{Key: name, Value: v})
	}
	return value.Record(fields...)
}
