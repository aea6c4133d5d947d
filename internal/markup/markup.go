// Package markup reads HTML and XML as values that paths can name. Start with [HTML] or [XML].
//
// A document or an element is a record. It has "@name" for each attribute, each child element under its tag, and
// the keys below. A key holds one value if there is one such child, and a list if there are several. An element
// that has no attribute and no child but text is just that text.
//
// Spellings that make no difference to a browser or a parser, such as quotes, escapes and the order of attributes,
// make none to the value. Whatever cannot be shown without loss is refused.
package markup

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/reprise/reprise/internal/value"
)

// The keys that are not tags. No tag starts with "@" or "#".
const (
	// AttributePrefix comes before an attribute's name.
	AttributePrefix = "@"
	// TextKey has an element's own text, in several pieces if other children lie between them.
	TextKey = "#text"
	// CommentKey has the text of comments.
	CommentKey = "#comment"
	// DoctypeKey has what follows "<!DOCTYPE".
	DoctypeKey = "#doctype"
	// InstructionKey has processing instructions, each as its target, a space and its text.
	InstructionKey = "#instruction"
	// NamespaceKey has an XML element's namespace, if that differs from its parent's.
	NamespaceKey = "#namespace"
	// OrderKey has the key of each child in document order, separated by spaces, unless all have the same key.
	OrderKey = "#order"
	// EncodingKey says how a document was decoded, unless it is UTF-8 with no byte order mark.
	EncodingKey = "#encoding"
)

// maxDepth is the deepest nesting of elements that is read. The HTML parser has the same limit.
const maxDepth = 512

// whiteSpace is the same in XML and in CSS's layout of text.
const whiteSpace = " \t\r\n"

// An element collects the parts of a document or an element.
type element struct {
	// fields are the members that are not children.
	fields   []value.Field
	children []value.Field
}

func (e *element) set(key, text string) {
	e.fields = append(e.fields, value.Field{Key: key, Value: value.Text(text)})
}

func (e *element) add(key string, child value.Value) {
	e.children = append(e.children, value.Field{Key: key, Value: child})
}

// value may be called only once.
func (e *element) value() value.Value {
	switch {
	case len(e.fields) == 0 && len(e.children) == 0:
		return value.Text("")
	case len(e.fields) == 0 && len(e.children) == 1 && e.children[0].Key == TextKey:
		return e.children[0].Value
	case len(e.children) <= 1:
		return value.Record(append(e.fields, e.children...)...)
	}
	byKey := map[string][]value.Value{}
	order := make([]string, len(e.children))
	for i, child := range e.children {
		byKey[child.Key] = append(byKey[child.Key], child.Value)
		order[i] = child.Key
	}
	if len(byKey) > 1 {
		e.set(OrderKey, strings.Join(order, " "))
	}
	for key, children := range byKey {
		field := value.Field{Key: key, Value: children[0]}
		if len(children) > 1 {
			field.Value = value.List(children)
		}
		e.fields = append(e.fields, field)
	}
	return value.Record(e.fields...)
}

const latin1 = "ISO-8859-1"

// decode returns text in UTF-8, and what to put under EncodingKey. Text in an unknown encoding is read as Latin-1,
// which gives each byte its own character.
func decode(text []byte) (decoded, encoding string, ok bool) {
	switch {
	case bytes.HasPrefix(text, []byte("\xff\xfe")):
		decoded, ok = fromUTF16(text[2:], unicode.LittleEndian)
		return decoded, "UTF-16LE", ok
	case bytes.HasPrefix(text, []byte("\xfe\xff")):
		decoded, ok = fromUTF16(text[2:], unicode.BigEndian)
		return decoded, "UTF-16BE", ok
	case !utf8.Valid(text):
		return fromLatin1(text), latin1, true
	case bytes.HasPrefix(text, []byte("\xef\xbb\xbf")):
		return string(text[3:]), "UTF-8 with a byte order mark", true
	}
	return string(text), "", true
}

func fromLatin1(text []byte) string {
	decoded, _ := charmap.ISO8859_1.NewDecoder().Bytes(text) // every byte is valid
	return string(decoded)
}

func fromUTF16(text []byte, order unicode.Endianness) (string, bool) {
	utf16 := unicode.UTF16(order, unicode.IgnoreBOM)
	decoded, err := utf16.NewDecoder().Bytes(text)
	if err != nil {
		return "", false
	}
	// The decoder replaces what is invalid, so only a round trip shows that nothing was lost.
	again, err := utf16.NewEncoder().Bytes(decoded)
	return string(decoded), err == nil && bytes.Equal(again, text)
}
