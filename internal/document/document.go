// Package document recognises the text formats that messages carry, such as JSON, forms and URLs, and finds their
// parts without rewriting them. Redaction and the views of HTTP messages share it, so that both read a body in the
// same way. Start with [SyntaxOf].
package document

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Syntax is the format of a document.
type Syntax uint8

// The formats.
const (
	Opaque Syntax = iota // none that this package knows
	JSON
	JSONLines
	Events // server-sent events
	Form
	Multipart
	XML
)

// MaxNesting bounds documents inside documents, such as JSON in a form in a part of a multipart body.
const MaxNesting = 4

// MediaType returns a content type in lowercase and without its parameters.
func MediaType(contentType string) string {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

// SyntaxOf returns the format that a content type declares.
func SyntaxOf(contentType string) Syntax {
	switch media := MediaType(contentType); {
	case media == "application/json", media == "text/json", strings.HasSuffix(media, "+json"):
		return JSON
	case strings.HasSuffix(media, "ndjson"), strings.HasSuffix(media, "jsonl"), strings.HasSuffix(media, "jsonlines"):
		return JSONLines
	case media == "text/event-stream":
		return Events
	case media == "application/x-www-form-urlencoded":
		return Form
	case strings.HasPrefix(media, "multipart/"):
		return Multipart
	case strings.HasSuffix(media, "/xml"), strings.HasSuffix(media, "+xml"):
		return XML
	}
	return Opaque
}

// TrimByteOrderMark returns body without a leading UTF-8 byte-order mark, which some servers put before JSON.
//
// Files go through package textfile instead. A body cannot, because redaction edits it in place: every other byte
// must stay as it was sent, and at the same offset.
func TrimByteOrderMark(body []byte) []byte { return bytes.TrimPrefix(body, []byte("\ufeff")) }

// Lenient holds the options that accept duplicate names and invalid UTF-8, which real servers send and real parsers
// accept.
var Lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// ValidJSON reports whether body is one JSON value under [Lenient].
func ValidJSON(body []byte) bool {
	return jsontext.Value(TrimByteOrderMark(body)).IsValid(Lenient...)
}

// StartsJSON reports whether body starts like a JSON object or array. Clients send JSON under any content type:
// curl -d declares it a form.
func StartsJSON(body []byte) bool {
	body = bytes.TrimLeft(TrimByteOrderMark(body), " \t\r\n")
	return len(body) > 0 && (body[0] == '{' || body[0] == '[')
}
