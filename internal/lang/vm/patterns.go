package vm

import (
	"io"
	"iter"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/value"
)

type pattern struct {
	re *regexp.Regexp
	// onward is re after any one character. Started one character early, it goes
	// on from the middle of a text with ^ and \b still right.
	onward  *regexp.Regexp
	weight  int64
	classes bool // it may name Unicode classes
	lastRun uint64
}

const (
	// costOfPattern is for each unit of weight, when a run first uses a pattern.
	costOfPattern = 100
	// patternsKept is how many patterns a run remembers. It forgets them all at once.
	patternsKept = 256
	// weightPerStep is how much weight times bytes of text one instruction buys.
	weightPerStep = 8
	// lookAhead is how far past a match a search may read before that is charged too.
	lookAhead = 256
)

// weightOf sizes a pattern by its characters, with counted repeats written out. It
// reads the text itself, since the size of a compiled pattern may change with Go.
func weightOf(source string) int64 {
	const most = 1 << 30
	var outer []int64
	var total, last int64
	for i := 0; i < len(source); i++ {
		size := int64(1)
		switch source[i] {
		case '\\':
			i++
		case '(':
			outer, total, last = append(outer, total), 1, 0
			continue
		case ')':
			if len(outer) > 0 {
				size, total, outer = total+1, outer[len(outer)-1], outer[:len(outer)-1]
			}
		case '[':
			size += int64(classLength(source[i:])) / 16
			i += classLength(source[i:]) - 1
		case '{':
			if inside, _, ok := strings.Cut(source[i+1:min(len(source), i+12)], "}"); ok {
				low, high, _ := strings.Cut(inside, ",")
				from, _ := strconv.ParseInt(low, 10, 16)
				to, _ := strconv.ParseInt(high, 10, 16)
				size += last * max(from, to, 0)
			}
		}
		total, last = min(total+size, most), min(size, most)
	}
	for _, size := range outer {
		total += size
	}
	return total + 1
}

// classLength measures the bracketed class that s starts with.
func classLength(s string) int {
	i := 1
	if strings.HasPrefix(s, "[^") {
		i++
	}
	for first := i; i < len(s) && (s[i] != ']' || i == first); i++ {
		if s[i] == '\\' {
			i++
		}
	}
	return min(i+1, len(s))
}

func (m *Machine) pattern(v value.Value) *pattern {
	source := m.strictText(v)
	p := m.patterns[source]
	if p != nil && p.lastRun == m.patternEpoch {
		return p
	}
	// The charge does not depend on what earlier runs left in the table.
	if m.patternsUsed++; m.patternsUsed > patternsKept {
		m.patternEpoch, m.patternsUsed = m.patternEpoch+1, 1
	}
	weight := weightOf(source)
	m.charge((weight + int64(len(source))) * costOfPattern)
	if p == nil {
		p = compilePattern(source, weight)
		m.remember(source, p)
	}
	p.lastRun = m.patternEpoch
	return p
}

func (m *Machine) remember(source string, p *pattern) {
	if m.patterns == nil {
		m.patterns = map[string]*pattern{}
	}
	if len(m.patterns) >= 2*patternsKept {
		for key, old := range m.patterns {
			if old.lastRun != m.patternEpoch {
				delete(m.patterns, key)
			}
		}
	}
	m.patterns[strings.Clone(source)] = p
}

func compilePattern(source string, weight int64) *pattern {
	source = strings.Clone(source) // the pattern outlives the input that it may come from
	p := &pattern{weight: weight, classes: strings.Contains(source, `\p`) || strings.Contains(source, `\P`)}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err == nil {
		p.re, err = regexp.Compile(source)
	}
	if err == nil {
		p.onward, err = regexp.Compile(`(?s:.)(` + tree.String() + `)`)
	}
	if err != nil {
		raise("Bad pattern %s: it is not valid RE2", describe(value.Text(source)))
	}
	return p
}

// characters feeds a search, and shows how far it read.
type characters struct {
	text    string
	read    int
	classes bool
}

func (c *characters) ReadRune() (rune, int, error) {
	r, size := utf8.DecodeRuneInString(c.text[c.read:])
	if size == 0 {
		return 0, 0, io.EOF
	}
	c.read += size
	if c.classes && !known(r) {
		r = utf8.MaxRune // in no class, as r was in Unicode 15.0
	}
	return r, size, nil
}

// searching returns the text to search, and charges for one pass over it.
func (m *Machine) searching(p *pattern, v value.Value) string {
	s := m.text(v)
	m.charge(int64(len(s)+1) * p.weight / weightPerStep)
	return s
}

// find returns the bounds of the first match at or after from, and of its groups.
func (p *pattern) find(s string, from int) (bounds []int, read int) {
	if from == 0 {
		in := characters{text: s, classes: p.classes}
		return p.re.FindReaderSubmatchIndex(&in), in.read
	}
	_, size := utf8.DecodeLastRuneInString(s[:from])
	from -= size
	in := characters{text: s[from:], classes: p.classes}
	if bounds = p.onward.FindReaderSubmatchIndex(&in); bounds == nil {
		return nil, len(s)
	}
	for i, bound := range bounds {
		if bound >= 0 {
			bounds[i] += from
		}
	}
	return bounds[2:], from + in.read
}

// each yields the matches that do not overlap. An empty match directly after another is not one.
func (m *Machine) each(p *pattern, s string) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		for from, lastEnd := 0, -1; from <= len(s); {
			bounds, read := p.find(s, from)
			if bounds == nil {
				return
			}
			// A pattern such as "a.*b|a" reads to the end for every match.
			overrun := int64(read-bounds[1]) / lookAhead * lookAhead
			m.charge(16 + int64(len(bounds)) + overrun*p.weight/weightPerStep)
			if from = bounds[1]; bounds[0] == from {
				_, size := utf8.DecodeRuneInString(s[from:])
				from += max(size, 1)
			}
			if bounds[1] > lastEnd && !yield(bounds) {
				return
			}
			lastEnd = bounds[1]
		}
	}
}

func (m *Machine) matches(source, in value.Value) bool {
	p := m.pattern(source)
	s := m.searching(p, in)
	if p.classes {
		return p.re.MatchReader(&characters{text: s, classes: true})
	}
	return p.re.MatchString(s)
}

var matchShape = value.NewShape([]string{"end", "groups", "named", "start", "text"})

func (m *Machine) firstMatch(source, in value.Value) value.Value {
	p := m.pattern(source)
	s := m.searching(p, in)
	bounds, _ := p.find(s, 0)
	if bounds == nil {
		return value.Value{}
	}
	m.charge(int64(len(bounds)))
	size, groups := tally{m: m}, make([]value.Value, len(bounds)/2)
	var named []value.Field
	for i, name := range p.re.SubexpNames() {
		if size.add(2*cellBytes + int64(bounds[2*i+1]-bounds[2*i])); bounds[2*i] >= 0 {
			groups[i] = value.Text(strings.Clone(m.reading(s[bounds[2*i]:bounds[2*i+1]])))
		}
		if name != "" {
			named = append(named, value.Field{Key: name, Value: groups[i]})
		}
	}
	size.keep()
	position := func(offset int) value.Value { return value.Int(int64(utf8.RuneCountInString(s[:offset]))) }
	return m.recordOf(matchShape, position(bounds[1]), value.List(groups[1:]), value.Record(named...), position(bounds[0]), groups[0])
}

func (m *Machine) allMatches(source, in value.Value) value.Value {
	p := m.pattern(source)
	s := m.searching(p, in)
	return m.pieces(func(yield func(string) bool) {
		for bounds := range m.each(p, s) {
			if !yield(s[bounds[0]:bounds[1]]) {
				return
			}
		}
	})
}

func (m *Machine) splitMatches(source, in value.Value) value.Value {
	p := m.pattern(source)
	s := m.searching(p, in)
	return m.pieces(func(yield func(string) bool) {
		start := 0
		for bounds := range m.each(p, s) {
			if bounds[1] == 0 || bounds[0] == len(s) {
				continue // an empty match at either end divides nothing
			}
			if !yield(s[start:bounds[0]]) {
				return
			}
			start = bounds[1]
		}
		yield(s[start:])
	})
}

func (m *Machine) replaceMatches(source, in, with value.Value) value.Value {
	p := m.pattern(source)
	s := m.searching(p, in)
	parts, out, start := p.template(m.eachCharacter(m.text(with))), m.newBuilder(), 0
	for bounds := range m.each(p, s) {
		out.write(s[start:bounds[0]])
		m.charge(int64(len(parts)))
		for _, part := range parts {
			if out.write(part.text); part.group >= 0 && bounds[2*part.group] >= 0 {
				out.write(s[bounds[2*part.group]:bounds[2*part.group+1]])
			}
		}
		start = bounds[1]
	}
	out.write(s[start:])
	return out.text()
}

// A templatePart is literal text and then a group, or -1.
type templatePart struct {
	text  string
	group int
}

var groupReference = regexp.MustCompile(`\$(?:\$|\d+|\{\w+\})`)

func (p *pattern) template(s string) []templatePart {
	var parts []templatePart
	for at := groupReference.FindStringIndex(s); at != nil; at = groupReference.FindStringIndex(s) {
		part, name := templatePart{s[:at[0]], -1}, strings.Trim(s[at[0]+1:at[1]], "{}")
		if name == "$" {
			part.text = s[:at[0]+1]
		} else if n, err := strconv.Atoi(name); err == nil && n <= p.re.NumSubexp() {
			part.group = n
		} else if part.group = p.re.SubexpIndex(name); part.group < 0 {
			raise("The pattern has no group %s; write $$ for a dollar sign", describe(value.Text(name)))
		}
		parts, s = append(parts, part), s[at[1]:]
	}
	return append(parts, templatePart{s, -1})
}
