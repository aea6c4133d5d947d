package httpmsg

import (
	"bytes"
	"iter"
	"mime"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// syntax is the structure that a body is declared, or seen, to have.
type syntax uint8

const (
	opaqueSyntax syntax = iota
	jsonSyntax
	jsonLinesSyntax
	eventSyntax
	formSyntax
	multipartSyntax
	xmlSyntax
)

func declaredSyntax(contentType string) syntax {
	switch media := mediaType(contentType); {
	case media == "application/json", media == "text/json", strings.HasSuffix(media, "+json"):
		return jsonSyntax
	case strings.HasSuffix(media, "ndjson"), strings.HasSuffix(media, "jsonl"), strings.HasSuffix(media, "jsonlines"):
		return jsonLinesSyntax
	case media == "text/event-stream":
		return eventSyntax
	case media == "application/x-www-form-urlencoded":
		return formSyntax
	case strings.HasPrefix(media, "multipart/"):
		return multipartSyntax
	case strings.HasSuffix(media, "/xml"), strings.HasSuffix(media, "+xml"):
		return xmlSyntax
	}
	return opaqueSyntax
}

var byteOrderMark = []byte("\xef\xbb\xbf")

// lenient accepts what real servers send and real parsers read.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

func validJSON(text []byte) bool {
	return jsontext.Value(bytes.TrimPrefix(text, byteOrderMark)).IsValid(lenient...)
}

// opensJSON reports whether text starts as an object or an array does. Clients
// send JSON under any type: curl -d calls it a form.
func opensJSON(text []byte) bool {
	text = bytes.TrimLeft(bytes.TrimPrefix(text, byteOrderMark), " \t\r\n")
	return len(text) > 0 && (text[0] == '{' || text[0] == '[')
}

// pair is one name=value of a query or a form, still escaped.
type pair struct {
	name, value string
	bare        bool // it has no "="
	at          int  // where value starts
}

func pairs(text string) iter.Seq[pair] {
	return func(yield func(pair) bool) {
		at := 0
		for item := range strings.SplitSeq(text, "&") {
			name, value, found := strings.Cut(item, "=")
			if item != "" && !yield(pair{name, value, !found, at + len(item) - len(value)}) {
				return
			}
			at += len(item) + 1
		}
	}
}

// part is one part of a multipart body.
type part struct {
	name, filename string
	header         Header
	start, end     int // of its content
}

// splitParts finds the parts in place, which mime/multipart cannot, and also
// returns whatever text surrounds them.
func splitParts(text []byte, contentType string) (parts []part, outside string, ok bool) {
	_, params, err := mime.ParseMediaType(contentType)
	if err != nil || params["boundary"] == "" {
		return nil, "", false
	}
	delimiter := []byte("\n--" + params["boundary"])
	// next finds a delimiter that fills its line, and returns where it and that line end.
	next := func(from int) (before, after int, last bool) {
		for {
			if from == 0 && bytes.HasPrefix(text, delimiter[1:]) {
				before, after = 0, len(delimiter)-1
			} else if i := bytes.Index(text[from:], delimiter); i >= 0 {
				before, after = from+i, from+i+len(delimiter)
			} else {
				return -1, 0, false
			}
			line, _, ended := bytes.Cut(text[after:], []byte("\n"))
			if tail := string(bytes.TrimRight(line, " \t\r")); tail == "--" || tail == "" && ended {
				return before, min(after+len(line)+1, len(text)), tail == "--"
			}
			from = after
		}
	}
	before, at, last := next(0)
	if before < 0 {
		return nil, "", false
	}
	preamble := text[:before]
	for !last {
		var after int
		before, after, last = next(at)
		if before < 0 {
			return nil, "", false
		}
		p, ok := parsePart(text[:before+1], at)
		if !ok {
			return nil, "", false
		}
		parts, at = append(parts, p), after
	}
	return parts, strings.TrimSpace(string(preamble) + string(text[at:])), true
}

// parsePart reads the part that starts at the given offset and ends with text's last line break.
func parsePart(text []byte, at int) (p part, ok bool) {
	p.start = at
	for blank := false; !blank && p.start < len(text); {
		line, _, _ := bytes.Cut(text[p.start:], []byte("\n"))
		p.start += len(line) + 1
		blank = len(line) == 0 || string(line) == "\r"
	}
	p.end = max(p.start, len(bytes.TrimSuffix(text[:len(text)-1], []byte("\r"))))
	var err error
	if p.header, err = parseFields(string(text[at:p.start])); err != nil {
		return p, false
	}
	if disposition := p.header.Get("Content-Disposition"); disposition != "" {
		_, params, err := mime.ParseMediaType(disposition)
		if err != nil {
			return p, false
		}
		p.name, p.filename = params["name"], params["filename"]
	}
	return p, true
}
