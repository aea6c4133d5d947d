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

// String formats p so that [ParsePath] reads it back. The whole value is ".".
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
				b = fmt.Appendf(b, "[%q]", word)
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
	if rest, dot := strings.CutPrefix(s, "."); dot && (rest == "" || strings.IndexByte(stops, rest[0]) >= 0) {
		return Path{}, rest, nil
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
	// This is the usual glob algorithm. On a mismatch it is enough to backtrack to the latest ** and let that take
	// one more step of q.
	i, j := 0, 0    // the positions in p and q
	afterDeep := -1 // the position in p after the latest **
	taken := 0      // the position in q after the steps that it has taken
	for {
		switch {
		case i == len(p) && (prefix || j == len(q)):
			return true
		case i < len(p) && p[i].Kind == StepAnyDepth:
			i++
			afterDeep = i
			taken = j
		case i < len(p) && j < len(q) && p[i].matches(q[j]):
			i++
			j++
		case afterDeep >= 0 && taken < len(q):
			taken++
			i = afterDeep
			j = taken
		default:
			return false
		}
	}
}

// Select returns the parts of v that p names, each once, in key and index order.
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
	v, _ = p.replace(v, nil, p.reach(make([]int, 0, 16), 0), with)
	return v
}

// reach adds position i of p to a sorted list of positions. Since ** may match no step, it adds the position after a
// ** too.
func (p Path) reach(positions []int, i int) []int {
	for ; ; i++ {
		if len(positions) == 0 || positions[len(positions)-1] < i {
			positions = append(positions, i)
		}
		if i == len(p) || p[i].Kind != StepAnyDepth {
			return positions
		}
	}
}

// replace walks v and runs p as a nondeterministic automaton. positions lists every position in p that the path at
// can lead to, and v is named if the last of them is the end of p. The walk leaves out members that lead to no
// position, and copies only the lists and records in which something was replaced.
func (p Path) replace(v Value, at Path, positions []int, with func(Path, Value) Value) (_ Value, hit bool) {
	hit = positions[len(positions)-1] == len(p)
	if hit {
		v = with(at, v)
		positions = positions[:len(positions)-1]
		if len(positions) == 0 || p[len(p)-1].Kind == StepAnyDepth {
			return v, true
		}
	}
	members := v.members()
	keys := v.Keys()
	var cells []Value // a copy of members, after a cell for the shape
	for i, member := range members {
		step := Step{Kind: StepIndex, Index: i}
		if v.Kind() == KindRecord {
			step = Step{Key: keys[i]}
		}
		next := positions[len(positions):]
		for _, position := range positions {
			if p[position].Kind == StepAnyDepth {
				next = p.reach(next, position)
			} else if p[position].matches(step) {
				next = p.reach(next, position+1)
			}
		}
		if len(next) == 0 {
			continue
		}
		if member, changed := p.replace(member, append(at, step), next, with); changed {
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
