package value

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Path names a part of a value, as in body.items[0].price. With wildcards it is
// a pattern: * is any key, [*] any index and ** any run of steps. A key that is
// not plain is quoted, as in body["a.b"]. The empty Path is the whole value.
type Path []Step

// Step is one step of a Path.
type Step struct {
	Kind  StepKind
	Key   string // for StepKey
	Index int    // for StepIndex, from 0
}

// StepKind says what a Step selects.
type StepKind uint8

// The kinds of step.
const (
	StepKey StepKind = iota
	StepIndex
	StepAnyKey
	StepAnyIndex
	StepAnyDepth
)

// Key returns p followed by a key. It does not change p.
func (p Path) Key(key string) Path { return append(slices.Clip(p), Step{Key: key}) }

// Index returns p followed by an index. It does not change p.
func (p Path) Index(i int) Path { return append(slices.Clip(p), Step{Kind: StepIndex, Index: i}) }

// AnyIndex returns p with every index made [*], which groups the elements of a list.
func (p Path) AnyIndex() Path {
	q := slices.Clone(p)
	for i := range q {
		if q[i].Kind == StepIndex {
			q[i] = Step{Kind: StepAnyIndex}
		}
	}
	return q
}

// String spells p so that [ParsePath] reads it back. The whole value is ".".
func (p Path) String() string {
	if len(p) == 0 {
		return "."
	}
	var b []byte
	for _, step := range p {
		word := step.Key
		switch step.Kind {
		case StepIndex:
			b = fmt.Appendf(b, "[%d]", step.Index)
			continue
		case StepAnyIndex:
			b = append(b, "[*]"...)
			continue
		case StepAnyKey:
			word = "*"
		case StepAnyDepth:
			word = "**"
		case StepKey:
			if word == "" || strings.ContainsFunc(word, notPlainInKey) {
				b = append(strconv.AppendQuote(append(b, '['), word), ']')
				continue
			}
		}
		if len(b) > 0 {
			b = append(b, '.')
		}
		b = append(b, word...)
	}
	return string(b)
}

func notPlainInKey(r rune) bool {
	return r != '_' && r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

// ParsePath reads a path or a pattern.
func ParsePath(s string) (Path, error) {
	p, rest, err := CutPath(s, "")
	if err == nil && rest != "" {
		err = fmt.Errorf("path %q: cannot read %q; write it like body.items[*].price", s, rest)
	}
	return p, err
}

// CutPath reads the path at the start of s, up to any unquoted byte of stops, and returns what follows.
func CutPath(s, stops string) (p Path, rest string, err error) {
	if s == "." {
		return Path{}, "", nil
	}
	for rest = s; len(p) == 0 || strings.HasPrefix(rest, ".") || strings.HasPrefix(rest, "["); {
		var step Step
		if strings.HasPrefix(rest, "[") {
			step, rest, err = cutBracket(rest[1:])
		} else {
			step, rest, err = cutWord(strings.TrimPrefix(rest, "."), stops)
		}
		if err != nil {
			return nil, "", fmt.Errorf("path %q: %w; write it like body.items[*].price", s, err)
		}
		p = append(p, step)
	}
	return p, rest, nil
}

func cutWord(s, stops string) (Step, string, error) {
	end := strings.IndexAny(s, `.[]"`+stops)
	if end < 0 {
		end = len(s)
	}
	switch word := s[:end]; {
	case word == "":
		return Step{}, "", fmt.Errorf("a key is missing")
	case word == "*":
		return Step{Kind: StepAnyKey}, s[end:], nil
	case word == "**":
		return Step{Kind: StepAnyDepth}, s[end:], nil
	case strings.Contains(word, "*"):
		return Step{}, "", fmt.Errorf("* stands for a whole key, not a part of one")
	default:
		return Step{Key: word}, s[end:], nil
	}
}

func cutBracket(s string) (Step, string, error) {
	if quoted, err := strconv.QuotedPrefix(s); err == nil && s[0] == '"' {
		key, _ := strconv.Unquote(quoted)
		if rest, ok := strings.CutPrefix(s[len(quoted):], "]"); ok {
			return Step{Key: key}, rest, nil
		}
	}
	inside, rest, closed := strings.Cut(s, "]")
	if closed && inside == "*" {
		return Step{Kind: StepAnyIndex}, rest, nil
	}
	if i, err := strconv.Atoi(inside); closed && err == nil && allDigits(inside) {
		return Step{Kind: StepIndex, Index: i}, rest, nil
	}
	return Step{}, "", fmt.Errorf("brackets hold an index from 0, * or a quoted key")
}

func (s Step) matches(concrete Step) bool {
	return s == concrete ||
		s.Kind == StepAnyKey && concrete.Kind == StepKey ||
		s.Kind == StepAnyIndex && concrete.Kind == StepIndex
}

// Matches reports whether the pattern p names exactly the part q.
func (p Path) Matches(q Path) bool { return p.match(q, false) }

// Covers reports whether the pattern p names q or something that holds q.
func (p Path) Covers(q Path) bool { return p.match(q, true) }

func (p Path) match(q Path, prefix bool) bool {
	for ; len(p) > 0; p, q = p[1:], q[1:] {
		if p[0].Kind == StepAnyDepth {
			for skip := range len(q) + 1 {
				if p[1:].match(q[skip:], prefix) {
					return true
				}
			}
			return false
		}
		if len(q) == 0 || !p[0].matches(q[0]) {
			return false
		}
	}
	return prefix || len(q) == 0
}

// Select returns the parts of v that p names.
func (p Path) Select(v Value) []Value {
	var found []Value
	p.Replace(v, func(_ Path, part Value) Value {
		found = append(found, part)
		return part
	})
	return found
}

// Replace returns v with each part that p names replaced by what with returns.
// with is given the part's own path, which it must copy to keep.
func (p Path) Replace(v Value, with func(at Path, part Value) Value) Value {
	v, _ = p.replace(v, nil, with)
	return v
}

func (p Path) replace(v Value, at Path, with func(Path, Value) Value) (_ Value, hit bool) {
	if len(p) == 0 {
		return with(at, v), true
	}
	deep, rest := p[0].Kind == StepAnyDepth, p[1:]
	if deep {
		if v, hit = rest.replace(v, at, with); hit && len(rest) == 0 {
			return v, true
		}
		rest = p
	}
	members, keys := v.Items(), v.Keys()
	if v.Kind() == KindRecord {
		members = v.Values()
	}
	var cells []Value // a copy of members, after a cell for the shape
	for i, member := range members {
		step := Step{Kind: StepIndex, Index: i}
		if v.Kind() == KindRecord {
			step = Step{Key: keys[i]}
		}
		if !deep && !p[0].matches(step) {
			continue
		}
		if member, changed := rest.replace(member, append(at, step), with); changed {
			if cells == nil {
				cells = append(make([]Value, 1, len(members)+1), members...)
			}
			cells[i+1] = member
		}
	}
	switch {
	case cells == nil:
		return v, hit
	case v.Kind() == KindRecord:
		return recordOf(v.Shape(), cells), true
	default:
		return List(cells[1:]), true
	}
}
