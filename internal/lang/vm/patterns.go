package vm

import (
	"io"
	"iter"
	"math/bits"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

type pattern struct {
	source string
	re     *regexp.Regexp
	// onward is re after any one character. Started one character early, it goes
	// on from the middle of a text with ^ and \b still right.
	onward  *regexp.Regexp
	size    bytecode.PatternSize
	lastRun uint64
}

const (
	// costOfPattern and patternBytes are for each unit of a pattern's size, when a run first uses it.
	costOfPattern = 32
	patternBytes  = 256
	// groupBytes is for each group at each unit of weight: a search may keep that many bounds.
	groupBytes = 32
	// unitsKept bounds the patterns that are kept for later runs.
	unitsKept = 1 << 16
	// weightPerStep is how much weight times bytes of text one instruction buys.
	weightPerStep = 4
	// lookAhead is how far past a match a search may read before that is charged too.
	lookAhead = 16
)

func units(source string, size bytecode.PatternSize) int64 {
	return int64(len(source)) + size.Weight + size.Classes
}

// product multiplies two counts, and gives more than any limit if they overflow.
func product(a, b int64) int64 {
	const most = 1 << 61
	if hi, lo := bits.Mul64(uint64(a), uint64(b)); hi == 0 && lo < most {
		return int64(lo)
	}
	return most
}

// passing returns the cost of searching so many bytes.
func (p *pattern) passing(bytes int) int64 {
	return product(int64(bytes), product(p.size.Weight, 1+p.size.Groups/16)/weightPerStep+1)
}

func (m *Machine) pattern(v value.Value) *pattern {
	source := m.strictText(v)
	p := m.patterns[source]
	if p != nil && p.lastRun == m.runs {
		return p
	}
	// The charge does not depend on what earlier runs left in the table.
	var size bytecode.PatternSize
	if m.charge(int64(len(source)) * costOfPattern); p != nil {
		size = p.size
	} else {
		size = bytecode.MeasurePattern(source)
	}
	m.charge((size.Weight + size.Classes) * costOfPattern)
	m.retain(units(source, size)*patternBytes + product(size.Weight*groupBytes, size.Groups))
	if p == nil {
		p = &pattern{source: strings.Clone(source), size: size} // it outlives the input that it may come from
		p.re = p.compile(p.source)
		m.remember(p)
	}
	p.lastRun = m.runs
	return p
}

func (m *Machine) remember(p *pattern) {
	if m.patterns == nil {
		m.patterns = map[string]*pattern{}
	}
	m.patterns[p.source] = p
	m.patternsSize += units(p.source, p.size)
}

// compile compiles the first of some spellings that is valid.
func (p *pattern) compile(spellings ...string) *regexp.Regexp {
	for _, source := range spellings {
		if re, err := regexp.Compile(source); err == nil {
			return re
		}
	}
	raise("Bad pattern %s: it is not valid RE2", describe(value.Text(p.source)))
	return nil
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
	m.charge(p.passing(len(s) + 1))
	return s
}

// find returns the bounds of the first match at or after from, and of its groups.
func (p *pattern) find(s string, from int) (bounds []int, read int) {
	if from == 0 {
		in := characters{text: s, classes: p.size.Classes > 0}
		return p.re.FindReaderSubmatchIndex(&in), in.read
	}
	if p.onward == nil {
		const skip = `(?s:.)(`
		p.onward = p.compile(skip+p.source+`)`, skip+p.source+`\E)`) // a \Q may be left open
	}
	_, size := utf8.DecodeLastRuneInString(s[:from])
	from -= size
	in := characters{text: s[from:], classes: p.size.Classes > 0}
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
			overrun := (read - bounds[1]) / lookAhead * lookAhead
			m.charge(costOfKey + int64(len(bounds)) + p.passing(2+overrun))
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
	if p.size.Classes > 0 {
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
	parts, out, start := m.template(p, m.text(with)), m.newBuilder(), 0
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

// reference returns what follows a "$" if that is "$", digits or {name}, and its length.
func reference(s string) (name string, length int) {
	if strings.HasPrefix(s, "$") {
		return "$", 1
	}
	inside, braced := strings.CutPrefix(s, "{")
	n := 0
	for n < len(inside) && (inside[n]-'0' < 10 || braced && (inside[n] == '_' || (inside[n]|0x20)-'a' < 26)) {
		n++
	}
	switch {
	case !braced:
		return inside[:n], n
	case n > 0 && strings.HasPrefix(inside[n:], "}"):
		return inside[:n], n + 2
	}
	return "", 0
}

func (m *Machine) template(p *pattern, s string) []templatePart {
	dollars := int64(strings.Count(m.eachCharacter(s), "$"))
	m.charge(dollars * (1 + p.size.Groups/16))
	m.allocate(dollars * cellBytes)
	parts, start := make([]templatePart, 0, dollars+1), 0
	for i := 0; i < len(s); i++ {
		if s[i] != '$' {
			continue
		}
		name, length := reference(s[i+1:])
		if length == 0 {
			continue
		}
		part := templatePart{s[start:i], -1}
		if name == "$" {
			part.text = s[start : i+1]
		} else if n, err := strconv.Atoi(name); err == nil && n <= p.re.NumSubexp() {
			part.group = n
		} else if part.group = p.re.SubexpIndex(name); part.group < 0 {
			raise("The pattern has no group %s; write $$ for a dollar sign", describe(value.Text(name)))
		}
		i += length
		parts, start = append(parts, part), i+1
	}
	return append(parts, templatePart{s[start:], -1})
}
