package vm

import (
	"iter"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/pattern"
	"github.com/reprise/reprise/internal/value"
)

// compiledPattern is an entry in a machine's cache of patterns.
type compiledPattern struct {
	program *pattern.Program
	weight  int64
	groups  int
	names   map[string]int
	lastRun uint64
}

const (
	// costOfPattern and patternBytes are charged when a run first uses a pattern, for each byte and each unit of weight.
	costOfPattern = 32
	patternBytes  = 128
	// maxCachedPatternSize bounds the total size of the patterns that are cached for later runs.
	maxCachedPatternSize = 1 << 16
	// weightPerStep is how many units of weight one instruction pays for, at each byte of text.
	weightPerStep = 4
)

// searchCost returns the cost of searching text of that length. If that overflows, it returns more than any limit.
func (p *compiledPattern) searchCost(bytes int) int64 {
	const most = 1 << 61
	if hi, lo := bits.Mul64(uint64(bytes), uint64(p.weight/weightPerStep+1)); hi == 0 && lo < most {
		return int64(lo)
	}
	return most
}

// pattern returns the program of a pattern. The charge does not depend on what earlier runs left in the table.
func (m *Machine) pattern(v value.Value) *compiledPattern {
	source := m.strictText(v)
	p := m.patterns[source]
	if p != nil && p.lastRun == m.runs {
		return p
	}
	m.chargeForPattern(int64(len(source)))
	if p != nil {
		m.chargeForPattern(p.weight)
	} else {
		p = m.compile(strings.Clone(source)) // it outlives the input that it may come from
	}
	p.lastRun = m.runs
	return p
}

func (m *Machine) chargeForPattern(units int64) {
	m.charge(units * costOfPattern)
	m.retain(units * patternBytes)
}

func (m *Machine) compile(source string) *compiledPattern {
	parsed, err := pattern.Parse(source)
	if err != nil {
		raise("Bad pattern %s: it is not valid RE2", describe(value.Text(source)))
	}
	m.chargeForPattern(parsed.Weight())
	p := &compiledPattern{
		program: parsed.Compile(),
		weight:  parsed.Weight(),
		groups:  parsed.Groups(),
		names:   parsed.Names(),
	}
	if m.patterns == nil {
		m.patterns = map[string]*compiledPattern{}
	}
	m.patterns[source] = p
	m.patternsSize += int64(len(source)) + p.weight
	return p
}

// searching returns the text to search, and charges for one pass over it.
func (m *Machine) searching(p *compiledPattern, v value.Value) string {
	s := m.text(v)
	m.charge(p.searchCost(len(s)+1) + int64(p.groups)/copiesPerStep)
	return s
}

// findAll yields the bounds of each successive match and its groups. It charges for continuing after a match.
func (m *Machine) findAll(p *compiledPattern, s string) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		defer m.search.Release()
		err := m.search.Start(p.program, s, m.Limits.Memory)
		for err == nil {
			var bounds []int
			bounds, err = m.search.Next()
			if bounds == nil || !yield(bounds) {
				break
			}
			m.charge(costOfKey + int64(len(bounds)) + p.searchCost(2))
		}
		if err != nil {
			m.outOfMemory()
		}
	}
}

func (m *Machine) ignoreCase(source value.Value) value.Value {
	return m.made(bytecode.IgnoreCaseFlag + m.strictText(source))
}

func (m *Machine) matches(source, in value.Value) bool {
	p := m.pattern(source)
	for range m.findAll(p, m.searching(p, in)) {
		return true
	}
	return false
}

func (m *Machine) firstMatch(source, in value.Value) value.Value {
	p := m.pattern(source)
	s := m.searching(p, in)
	for bounds := range m.findAll(p, s) {
		return m.match(p, s, bounds)
	}
	return value.Value{}
}

var matchShape = value.NewShape([]string{"end", "groups", "named", "start", "text"})

func (m *Machine) match(p *compiledPattern, s string, bounds []int) value.Value {
	m.charge(int64(len(bounds) + costOfKey*len(p.names)))
	size := tally{m: m}
	groups := make([]value.Value, len(bounds)/2)
	for i := range groups {
		size.add(2*cellBytes + int64(bounds[2*i+1]-bounds[2*i]))
		if bounds[2*i] >= 0 {
			groups[i] = value.Text(strings.Clone(m.reading(s[bounds[2*i]:bounds[2*i+1]])))
		}
	}
	size.keep()
	var named []value.Field
	for name, group := range p.names {
		named = append(named, value.Field{Key: name, Value: groups[group]})
	}
	position := func(offset int) value.Value { return value.Int(int64(utf8.RuneCountInString(s[:offset]))) }
	start, end := position(bounds[0]), position(bounds[1])
	return m.recordOf(matchShape, end, value.List(groups[1:]), value.Record(named...), start, groups[0])
}

func (m *Machine) allMatches(source, in value.Value) value.Value {
	p := m.pattern(source)
	s := m.searching(p, in)
	return m.pieces(func(yield func(string) bool) {
		for bounds := range m.findAll(p, s) {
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
		for bounds := range m.findAll(p, s) {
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
	parts := m.template(p, m.text(with))
	out := m.newBuilder()
	start := 0
	for bounds := range m.findAll(p, s) {
		out.write(s[start:bounds[0]])
		m.charge(int64(len(parts)))
		for _, part := range parts {
			out.write(part.text)
			if part.group >= 0 && bounds[2*part.group] >= 0 {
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

// template splits the replacement text s at its references to groups.
func (m *Machine) template(p *compiledPattern, s string) []templatePart {
	dollars := int64(strings.Count(m.eachCharacter(s), "$"))
	m.charge(dollars)
	m.allocate(dollars * cellBytes)
	parts := make([]templatePart, 0, dollars+1)
	start := 0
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
		} else if n, err := strconv.Atoi(name); err == nil && n <= p.groups {
			part.group = n
		} else if n, ok := p.names[name]; ok {
			part.group = n
		} else {
			raise("The pattern has no group %s; write $$ for a dollar sign", describe(value.Text(name)))
		}
		i += length
		parts = append(parts, part)
		start = i + 1
	}
	return append(parts, templatePart{s[start:], -1})
}
