package ui

import (
	"strings"

	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/value"
)

// listing is a value laid out as JSON, for the template "listing".
type listing struct {
	Tokens []token
	Cut    bool
	Size   int // of the whole value, in bytes

	room int // bytes that may still be added
}

// token is a run of text. In a listing its class is "key", "text", "atom" or, for punctuation, none.
type token struct{ Class, Text string }

const (
	maxListed = 32 << 10 // bytes of one value on a page
	maxParsed = 4 << 20
)

// listJSON lays out the start of JSON text. Text that is too long to parse, or is not JSON, is shown as it is.
func listJSON(text []byte, room int) *listing {
	if len(text) <= maxParsed {
		if v, err := value.Parse(text); err == nil {
			l := listValue(v, room)
			l.Size = len(text)
			return l
		}
	}
	l := &listing{Size: len(text), room: room}
	l.add("", string(text[:min(len(text), room+1)]))
	return l
}

func listValue(v value.Value, room int) *listing {
	l := &listing{room: room}
	l.value(v, "\n")
	return l
}

func (l *listing) add(class, s string) {
	if l.Cut {
		return
	}
	l.Cut = len(s) > l.room
	if l.Cut {
		s = text.Shorten(s, l.room)
	}
	l.room = max(l.room-len(s), 0)
	l.Tokens = append(l.Tokens, token{class, s})
}

func (l *listing) quote(class, s string) {
	l.add(class, string(value.AppendString(nil, text.Shorten(s, l.room))))
}

// value adds v, keeping a short list or record on one line. newline ends with the current indentation.
func (l *listing) value(v value.Value, newline string) {
	brackets := "[]"
	parts := v.Items()
	switch v.Kind() {
	case value.KindText:
		l.quote("text", v.Text())
		return
	case value.KindRecord:
		brackets = "{}"
		parts = v.Values()
	case value.KindList:
	default:
		l.add("atom", v.String())
		return
	}
	const short = 48
	inner := newline + "  "
	comma := ","
	brief := string(value.AppendBrief(nil, v, short))
	if len(parts) == 0 || newline != "\n" && !strings.HasSuffix(brief, "...") {
		inner = ""
		newline = ""
		comma = ", "
	}
	l.add("", brackets[:1]+inner)
	for i := 0; i < len(parts) && !l.Cut; i++ {
		if i > 0 {
			l.add("", comma+inner)
		}
		if v.Kind() == value.KindRecord {
			l.quote("key", v.Keys()[i])
			l.add("", ": ")
		}
		l.value(parts[i], inner)
	}
	l.add("", newline+brackets[1:])
}
