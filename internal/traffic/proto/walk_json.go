package proto

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/value"
)

// WalkJSON walks text if it is one or more JSON objects or arrays, and returns it with the visitor's changes. whole is
// the site of all of text.
//
// The scanner is written by hand because it runs on the body of each replayed write, and the same walk on a
// jsontext.Decoder takes nearly twice as long. It only finds where values start and end, and need not validate them.
func (v Visitor) WalkJSON(whole Site, text []byte) (_ []byte, ok bool) {
	if start := bytes.TrimLeft(text, " \t\r\n"); len(start) == 0 || start[0] != '{' && start[0] != '[' {
		return nil, false
	}
	j := jsonWalk{Visitor: v, common: whole, text: string(text), at: append(make(value.Path, 0, 8), whole.Path...)}
	for j.skipSpace(); j.next < len(text); j.skipSpace() {
		if !j.walk() {
			return nil, false
		}
	}
	if j.out == nil {
		return text, true
	}
	return append(j.out, text[j.copied:]...), true
}

// A jsonWalk is the state of a walk over one body.
type jsonWalk struct {
	Visitor
	common Site
	text   string
	next   int // the offset in text
	at     value.Path
	out    []byte // nil until a value changes
	copied int    // how much of text is in out
}

const maxJSONDepth = 10_000

func (j *jsonWalk) site() Site {
	s := j.common
	s.Path = j.at
	return s
}

func (j *jsonWalk) skipSpace() {
	for j.next < len(j.text) && j.text[j.next] <= ' ' {
		j.next++
	}
}

// take consumes c if that comes next.
func (j *jsonWalk) take(c byte) bool {
	j.skipSpace()
	if j.next == len(j.text) || j.text[j.next] != c {
		return false
	}
	j.next++
	return true
}

// walk reads one value.
func (j *jsonWalk) walk() bool {
	switch {
	case j.take('{'):
		return j.members('}')
	case j.take('['):
		return j.members(']')
	}
	raw, escaped := j.scalar()
	switch {
	case raw == "":
		return false
	case raw[0] == '"':
		j.visitString(j.site(), raw, escaped)
	case raw != "null":
		j.visitLiteral(raw)
	}
	return true
}

// members reads the rest of an object or an array, up to the byte that ends it.
func (j *jsonWalk) members(end byte) bool {
	if j.take(end) {
		return true
	}
	depth := len(j.at)
	for i := 0; depth < maxJSONDepth; i++ {
		step := value.Step{Kind: value.StepIndex, Index: i}
		if end == '}' {
			raw, escaped := j.scalar()
			if raw == "" || raw[0] != '"' {
				return false
			}
			step = value.Step{Key: unquote(raw, escaped)}
			s := j.site()
			s.Key = true
			j.visitString(s, raw, escaped)
			if !j.take(':') {
				return false
			}
		}
		j.at = append(j.at, step)
		ok := j.walk()
		j.at = j.at[:depth]
		if !ok || !j.take(',') {
			return ok && j.take(end)
		}
	}
	return false
}

// scalar consumes a string, a number or a literal, and returns its raw text, or "" if none comes next.
func (j *jsonWalk) scalar() (raw string, escaped bool) {
	j.skipSpace()
	rest := j.text[j.next:]
	n := 0
	if !strings.HasPrefix(rest, `"`) {
		for n < len(rest) && inLiteral(rest[n]) {
			n++
		}
	} else {
		for n = 1; n < len(rest) && rest[n] != '"'; n++ {
			if rest[n] == '\\' {
				escaped = true
				n++
			}
		}
		n++
		if n > len(rest) {
			return "", false
		}
	}
	j.next += n
	return rest[:n], escaped
}

// inLiteral reports whether c can be part of a number, or of true, false or null.
func inLiteral(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' || c == '-' || c == '.' || c == '+'
}

func unquote(raw string, escaped bool) string {
	if !escaped {
		return raw[1 : len(raw)-1]
	}
	text, err := jsontext.AppendUnquote(nil, raw)
	if err != nil {
		return "" // no visitor changes an empty value, so the bytes stay
	}
	return string(text)
}

func (j *jsonWalk) visitString(s Site, raw string, escaped bool) {
	text := unquote(raw, escaped)
	changed := j.Visit(s, text)
	if changed == text {
		return
	}
	spelled := string(value.AppendString(nil, changed))
	// If the service escaped these characters when it was recorded, it escapes them now too.
	for escape, plain := range map[string]string{`\/`: "/", `\u0026`: "&", `\u003c`: "<", `\u003e`: ">"} {
		if strings.Contains(raw, escape) {
			spelled = strings.ReplaceAll(spelled, plain, escape)
		}
	}
	j.replace(raw, spelled)
}

func (j *jsonWalk) visitLiteral(raw string) {
	s := j.site()
	s.Literal = true
	changed := j.Visit(s, raw)
	if changed == raw {
		return
	}
	if !value.SpellsNumber(changed) && changed != "true" && changed != "false" {
		changed = string(value.AppendString(nil, changed))
	}
	j.replace(raw, changed)
}

// replace substitutes spelled for raw, which has just been read.
func (j *jsonWalk) replace(raw, spelled string) {
	j.out = append(j.out, j.text[j.copied:j.next-len(raw)]...)
	j.out = append(j.out, spelled...)
	j.copied = j.next
}
