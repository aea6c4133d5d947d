package pattern

import (
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/lang/ucd"
)

// A class is a set of characters. Its parts are tested one by one and never merged, so that parsing \pL takes time
// in proportion to its three bytes and not to the size of the category.
type class struct {
	listed     ucd.Set
	named      []namedSet
	ignoreCase bool
	negated    bool
	ascii      [2]uint64 // a bitmap of the result of has for each ASCII character; set by [Pattern.Compile]
}

type namedSet struct {
	set     ucd.Set
	negated bool
}

func (c *class) has(r rune) bool {
	found := c.in(c.listed, r)
	for i := 0; !found && i < len(c.named); i++ {
		found = c.in(c.named[i].set, r) != c.named[i].negated
	}
	return found != c.negated
}

func (c *class) in(set ucd.Set, r rune) bool {
	found := set.Has(r)
	if c.ignoreCase && len(set) > 0 {
		for other := ucd.Fold(r); !found && other != r; other = ucd.Fold(other) {
			found = set.Has(other)
		}
	}
	return found
}

func (c *class) tabulate() {
	for r := range rune(utf8.RuneSelf) {
		if c.has(r) {
			c.ascii[r/64] |= 1 << (r % 64)
		}
	}
}

// ascii returns a set of ranges. Each pair of bytes in ends is the first and last character of a range.
func ascii(ends string) (set ucd.Set) {
	for i := 0; i < len(ends); i += 2 {
		set = append(set, ucd.Range{Lo: rune(ends[i]), Hi: rune(ends[i+1])})
	}
	return set
}

var (
	wordCharacters = ascii("09AZ__az")
	escapedSets    = map[byte]ucd.Set{'d': ascii("09"), 's': ascii("\t\n\f\r  "), 'w': wordCharacters}
	posixSets      = map[string]ucd.Set{
		"alnum": ascii("09AZaz"), "alpha": ascii("AZaz"), "ascii": ascii("\x00\x7f"), "blank": ascii("\t\t  "),
		"cntrl": ascii("\x00\x1f\x7f\x7f"), "digit": ascii("09"), "graph": ascii("!~"), "lower": ascii("az"),
		"print": ascii(" ~"), "punct": ascii("!/:@[`{~"), "space": ascii("\t\r  "), "upper": ascii("AZ"),
		"word": wordCharacters, "xdigit": ascii("09AFaf"),
	}
)

func (p *parser) classNode(c *class) *node {
	c.ignoreCase = p.mode&ignoreCase != 0
	n := single(step{op: opClass, class: c})
	n.weight += int64(len(c.named))
	return n
}

// escapedSet reads \d, \s, \w, \pL or \p{Name}, or one of their opposites, if that comes next.
func (p *parser) escapedSet() (namedSet, bool) {
	at := p.rest
	if len(at) < 2 || at[0] != '\\' {
		return namedSet{}, false
	}
	letter := at[1] | 0x20
	negated := at[1]&0x20 == 0
	set, ok := escapedSets[letter]
	if !ok && letter != 'p' {
		return namedSet{}, false
	}
	p.rest = at[2:]
	if ok {
		return namedSet{set, negated}, true
	}
	name := string(p.character())
	if name == "{" {
		if inside, after, closed := strings.Cut(p.rest, "}"); closed {
			name = inside
			p.rest = after
		}
	}
	name, opposite := strings.CutPrefix(name, "^")
	if set, ok = ucd.Named(name); !ok {
		refuse("Unicode 15.0 has no such category or script", at)
	}
	return namedSet{set, negated != opposite}, true
}

// posixSet reads [:name:] or [:^name:], if that comes next.
func (p *parser) posixSet() (namedSet, bool) {
	inside, opened := strings.CutPrefix(p.rest, "[:")
	if !opened {
		return namedSet{}, false
	}
	inside, negated := strings.CutPrefix(inside, "^")
	after := strings.TrimLeftFunc(inside, wordCharacters.Has)
	if !strings.HasPrefix(after, ":]") {
		return namedSet{}, false
	}
	set, ok := posixSets[inside[:len(inside)-len(after)]]
	if !ok {
		refuse("there is no such class", p.rest)
	}
	p.rest = after[len(":]"):]
	return namedSet{set, negated}, true
}

func (p *parser) bracketed() *class {
	at := p.rest
	p.take("[")
	c := &class{negated: p.take("^")}
	var listed []ucd.Range
	for first := true; first || !p.take("]"); first = false {
		if p.rest == "" {
			refuse("a [ is not closed", at)
		}
		named, ok := p.posixSet()
		if !ok {
			named, ok = p.escapedSet()
		}
		if ok {
			c.named = append(c.named, named)
			continue
		}
		from := p.rest
		lo := p.literalCharacter()
		hi := lo
		if len(p.rest) > 1 && p.rest[1] != ']' && p.take("-") {
			hi = p.literalCharacter()
			if hi < lo {
				refuse("a range must rise", from)
			}
		}
		listed = append(listed, ucd.Range{Lo: lo, Hi: hi})
	}
	c.listed = ucd.NewSet(listed)
	return c
}
