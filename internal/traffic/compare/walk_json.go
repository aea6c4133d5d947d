package compare

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/value"
)

// json walks one or more JSON objects or arrays, and reports whether that is what text is.
//
// Each replayed write has its bodies walked several times, so this only finds where values start and
// end. It need not judge their spelling, since the comparison that follows is exact.
func (w *walker) json(text []byte) (_ []byte, ok bool) {
	if start := bytes.TrimLeft(text, " \t\r\n"); len(start) == 0 || start[0] != '{' && start[0] != '[' {
		return nil, false
	}
	j := jsonWalk{walker: w, text: string(text), at: append(make(value.Path, 0, 8), bodyPath...)}
	for j.skipSpace(); j.next < len(text); j.skipSpace() {
		if !j.walk(false) {
			return nil, false
		}
	}
	if j.out == nil {
		return text, true
	}
	return append(j.out, text[j.copied:]...), true
}

type jsonWalk struct {
	*walker
	text   string
	next   int
	at     value.Path
	out    []byte
	copied int // how much of text is in out
}

const maxJSONDepth = 10_000

func (j *jsonWalk) skipSpace() {
	for j.next < len(j.text) && j.text[j.next] <= ' ' {
		j.next++
	}
}

// take passes over c if that comes next.
func (j *jsonWalk) take(c byte) bool {
	j.skipSpace()
	if j.next == len(j.text) || j.text[j.next] != c {
		return false
	}
	j.next++
	return true
}

// walk reads one value. underID says that the nearest key above it is an id's name.
func (j *jsonWalk) walk(underID bool) bool {
	switch {
	case j.take('{'):
		return j.members('}', underID)
	case j.take('['):
		return j.members(']', underID)
	}
	raw, escaped := j.scalar()
	if raw == "" || j.idsOnly && !underID && !escaped && strings.IndexByte(raw, '/') < 0 {
		return raw != ""
	}
	if raw[0] == '"' {
		j.visitString(j.site(j.at), raw, escaped)
	} else if raw[0] <= '9' {
		j.visitNumber(raw)
	}
	return true
}

func (j *jsonWalk) members(end byte, underID bool) bool {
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
			step = (value.Step{Key: unquote(raw, escaped)})
			if j.idsOnly {
				underID = idLike(step.Key)
			} else {
				s := j.site(j.at)
				s.key = true
				j.visitString(s, raw, escaped)
			}
			if !j.take(':') {
				return false
			}
		}
		j.at = append(j.at, step)
		ok := j.walk(underID)
		j.at = j.at[:depth]
		if !ok || !j.take(',') {
			return ok && j.take(end)
		}
	}
	return false
}

// scalar passes over a string, a number or a word, and returns its spelling, or "" if none comes next.
func (j *jsonWalk) scalar() (raw string, escaped bool) {
	j.skipSpace()
	rest, n := j.text[j.next:], 0
	if !strings.HasPrefix(rest, `"`) {
		for n < len(rest) && (inHost(rest[n]) || rest[n] == '.' || rest[n] == '+') {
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

func unquote(raw string, escaped bool) string {
	if !escaped {
		return raw[1 : len(raw)-1]
	}
	text, err := jsontext.AppendUnquote(nil, raw)
	if err != nil {
		return "" // which holds no id, so the bytes stay
	}
	return string(text)
}

func (j *jsonWalk) visitString(s site, raw string, escaped bool) {
	text := unquote(raw, escaped)
	changed := j.value(s, text)
	if changed == text {
		return
	}
	spelled := string(value.AppendString(nil, changed))
	// An encoder that escapes these will have done so in the live message too.
	for escape, plain := range map[string]string{`\/`: "/", `\u0026`: "&", `\u003c`: "<", `\u003e`: ">"} {
		if strings.Contains(raw, escape) {
			spelled = strings.ReplaceAll(spelled, plain, escape)
		}
	}
	j.replace(raw, spelled)
}

func (j *jsonWalk) visitNumber(raw string) {
	s := j.site(j.at)
	s.number = true
	changed := j.visit(s, raw)
	if changed == raw {
		return
	}
	if !value.SpellsNumber(changed) {
		changed = string(value.AppendString(nil, changed))
	}
	j.replace(raw, changed)
}

// replace puts spelled in the place of raw, which has just been read.
func (j *jsonWalk) replace(raw, spelled string) {
	j.out = append(append(j.out, j.text[j.copied:j.next-len(raw)]...), spelled...)
	j.copied = j.next
}
