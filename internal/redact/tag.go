package redact

import (
	"iter"
	"strings"
)

// A tag is a start or an end tag of HTML or XML. Markup is scanned and not parsed, because every offset must be known
// and a document need not be well formed.
type tag struct {
	name           string
	start, end     int // of all of it
	attributesFrom int
	closes, empty  bool // </a> and <a/>
}

func (t tag) is(name string) bool { return strings.EqualFold(t.name, name) }

const blanks = " \t\r\n\f"

// nextTag returns the first tag at or after an offset. Comments are searched like the rest, since a form that was
// commented out still holds its token.
func nextTag(text string, at int) (t tag, ok bool) {
	for {
		i := strings.IndexByte(text[at:], '<')
		if i < 0 {
			return tag{}, false
		}
		t = tag{start: at + i}
		at += i + 1
		if strings.HasPrefix(text[at:], "/") {
			t.closes = true
			at++
		}
		if at == len(text) || foldName(text[at]) <= '9' && text[at] != '_' && text[at] <= '~' {
			continue
		}
		t.attributesFrom = indexAnyFrom(text, at, "<>/"+blanks)
		t.name = text[at:t.attributesFrom]
		t.end = tagEnd(text, t.attributesFrom)
		t.empty = strings.HasSuffix(text[:t.end], "/>")
		return t, true
	}
}

// indexAnyFrom returns the offset of the first of the characters at or after at, or the length of text.
func indexAnyFrom(text string, at int, characters string) int {
	if i := strings.IndexAny(text[at:], characters); i >= 0 {
		return at + i
	}
	return len(text)
}

// tagEnd returns the offset after the > that is not inside a value. A tag that lacks it ends at the next <.
func tagEnd(text string, at int) int {
	for ; at < len(text) && text[at] != '<'; at++ {
		switch text[at] {
		case '>':
			return at + 1
		case '=':
			value := strings.TrimLeft(text[at+1:], blanks)
			if value == "" || value[0] != '"' && value[0] != '\'' {
				continue
			}
			if n := strings.IndexByte(value[1:], value[0]); n >= 0 {
				at = len(text) - len(value) + 1 + n
			}
		}
	}
	return at
}

// An attribute has a name, and a value between two offsets of the document.
type attribute struct {
	name       string
	start, end int
}

// attributes yields those attributes of a tag that have a value.
func (t tag) attributes(text string) iter.Seq[attribute] {
	return func(yield func(attribute) bool) {
		text = text[:t.end]
		for at := t.attributesFrom; ; {
			name, value, found := strings.Cut(text[at:], "=")
			value = strings.TrimLeft(value, blanks)
			if !found || value == "" {
				return
			}
			name = strings.TrimRight(name, blanks)
			a := attribute{name: name[strings.LastIndexAny(name, blanks+`"'/`)+1:], start: len(text) - len(value)}
			if value[0] == '"' || value[0] == '\'' {
				a.start++
				a.end = indexAnyFrom(text, a.start, value[:1])
			} else {
				a.end = indexAnyFrom(text, a.start, ">"+blanks)
			}
			if !yield(a) {
				return
			}
			at = a.end
		}
	}
}

// attribute returns the first attribute by a name. One that is missing has an empty range.
func (t tag) attribute(text, name string) attribute {
	for a := range t.attributes(text) {
		if strings.EqualFold(a.name, name) {
			return a
		}
	}
	return attribute{}
}

// value returns the attribute's value without its escapes.
func (a attribute) value(text string) string { return undoEscapes(text[a.start:a.end], entities) }

// rawTextEnd returns where the end tag of an element such as script starts, or the length of text.
func rawTextEnd(text string, t tag) int {
	for at := t.end; ; at += len("</") {
		i := strings.Index(text[at:], "</")
		if i < 0 {
			return len(text)
		}
		at += i
		if rest := text[at+len("</"):]; t.is(rest[:min(len(rest), len(t.name))]) {
			return at
		}
	}
}
