// Package pattern implements the regular expressions of the rule language: RE2's syntax, over Unicode 15.0.
// Package regexp is not used because what it accepts and matches changes between Go releases, and a run must
// replay the same way in every build. docs/formats.md specifies what is frozen here.
//
// Start at [Parse], then [Pattern.Compile] and [Search].
package pattern

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxRepeat = 1000 // of a count, and of the product of counts inside each other
	maxDepth  = 1000
	maxWeight = 1 << 20
)

// Pattern is a parsed pattern. Parsing takes time and memory in proportion to the source.
type Pattern struct {
	root   *node
	groups int
	names  map[string]int
}

// Weight bounds the size of p's program, and the work of a search at each character.
func (p *Pattern) Weight() int64 { return p.root.weight + 1 }

// Groups returns the number of capturing groups.
func (p *Pattern) Groups() int { return p.groups }

// Names returns the number of each named group, from 1. The caller must not change it.
func (p *Pattern) Names() map[string]int { return p.names }

type kind uint8

const (
	leaf kind = iota
	sequence
	choice
	capture
	repeat
)

type node struct {
	kind     kind
	lazy     bool
	step     step // of a leaf
	parts    []*node
	group    int
	min, max int // max is -1 for no bound

	weight   int64
	nonEmpty bool // it cannot match the empty string
	copies   int  // the most times that repetition counts duplicate any one of its parts
}

// A mode is the letters of (?imsU) that are on.
type mode uint8

const modeLetters = "imsU"

const (
	ignoreCase mode = 1 << iota
	multiline
	dotMatchesLF
	ungreedy
)

type parser struct {
	Pattern
	rest string
	mode mode
}

// Error says what is wrong with a pattern.
type Error struct{ What, Near string }

func (e *Error) Error() string { return fmt.Sprintf("%s at %.30q", e.What, e.Near) }

// refuse ends the parse. It is recovered in [Parse].
func refuse(what, near string) { panic(&Error{what, near}) }

// Parse reads source, which must be valid UTF-8. Its error is an [*Error].
func Parse(source string) (_ *Pattern, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *Error:
			err = r
		default:
			panic(r)
		}
	}()
	p := &parser{rest: source, Pattern: Pattern{names: map[string]int{}}}
	p.root = p.choice(0)
	if p.rest != "" {
		refuse("a ) closes nothing", p.rest)
	}
	return &p.Pattern, nil
}

func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) character() rune {
	r, size := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[size:]
	return r
}

// newNode returns a node that consists of parts and adds own steps to theirs.
func (p *parser) newNode(k kind, own int64, parts ...*node) *node {
	n := &node{kind: k, parts: parts, weight: own, copies: 1, nonEmpty: k == choice}
	for _, part := range parts {
		n.weight = n.weight + part.weight
		n.copies = max(n.copies, part.copies)
		if k == choice {
			n.nonEmpty = n.nonEmpty && part.nonEmpty
		} else {
			n.nonEmpty = n.nonEmpty || part.nonEmpty
		}
	}
	if n.weight >= maxWeight {
		refuse("it is too large", p.rest)
	}
	return n
}

func (p *parser) choice(depth int) *node {
	parts := []*node{p.sequence(depth)}
	for p.take("|") {
		parts = append(parts, p.sequence(depth))
	}
	return p.newNode(choice, 2*int64(len(parts)-1), parts...)
}

func (p *parser) sequence(depth int) *node {
	var parts []*node
	for repeated := false; p.rest != "" && p.rest[0] != '|' && p.rest[0] != ')'; {
		at := p.rest
		least, most, repeats := p.count()
		switch {
		case repeats && (repeated || len(parts) == 0):
			refuse("there is nothing to repeat", at)
		case repeats:
			parts[len(parts)-1] = p.repeat(parts[len(parts)-1], least, most, at)
		case p.take(`\Q`):
			var quoted string
			quoted, p.rest, _ = strings.Cut(p.rest, `\E`)
			for _, r := range quoted {
				parts = append(parts, p.literal(r))
			}
		case p.take("("):
			if group := p.group(depth+1, at); group != nil {
				parts = append(parts, group)
			}
		default:
			parts = append(parts, p.atom())
		}
		repeated = repeats
	}
	return p.newNode(sequence, 0, parts...)
}

// count reads *, +, ?, {m}, {m,} or {m,n}. A brace that starts none of them stands for itself.
func (p *parser) count() (least, most int, ok bool) {
	at := p.rest
	switch {
	case p.take("*"):
		return 0, -1, true
	case p.take("+"):
		return 1, -1, true
	case p.take("?"):
		return 0, 1, true
	case !p.take("{"):
		return 0, 0, false
	}
	least = p.number()
	most = least
	if p.take(",") {
		most = p.number()
	}
	if least < 0 || !p.take("}") {
		p.rest = at
		return 0, 0, false
	}
	return least, most, true
}

// number reads digits with no leading zero, or returns -1. For a count that is too large it returns maxRepeat + 1.
func (p *parser) number() int {
	after := strings.TrimLeft(p.rest, "0123456789")
	digits := p.rest[:len(p.rest)-len(after)]
	if digits == "" || len(digits) > 1 && digits[0] == '0' {
		return -1
	}
	p.rest = after
	if n, err := strconv.Atoi(digits); err == nil && n <= maxRepeat {
		return n
	}
	return maxRepeat + 1
}

func (p *parser) repeat(part *node, least, most int, at string) *node {
	copies := most
	forks := most - least
	switch {
	case most < 0 && least == 0:
		copies = 1
		forks = 2
	case most < 0:
		copies = least
		forks = 1
	}
	if forks < 0 || copies*part.copies > maxRepeat {
		refuse("the counts of a repeat must rise, and come to no more than 1000", at)
	}
	n := p.newNode(repeat, int64(copies-1)*part.weight+int64(forks), part)
	n.min = least
	n.max = most
	n.copies = max(copies*part.copies, 1)
	n.nonEmpty = part.nonEmpty && least > 0
	n.lazy = p.take("?") != (p.mode&ungreedy != 0)
	return n
}

// group reads what follows a "(". It gives nil for one that only sets the mode.
func (p *parser) group(depth int, at string) *node {
	outer := p.mode
	number := 0
	switch {
	case depth > maxDepth:
		refuse("its groups are nested too deeply", at)
	case strings.HasPrefix(p.rest, "?<=") || strings.HasPrefix(p.rest, "?<!"):
		refuse("this kind of group is not RE2", at)
	case p.take("?P<") || p.take("?<"):
		name, after, closed := strings.Cut(p.rest, ">")
		if !closed || name == "" || strings.TrimFunc(name, wordCharacters.Has) != "" || p.names[name] != 0 {
			refuse("a group needs a name of its own, in ASCII letters, digits and _", at)
		}
		p.groups++
		p.rest = after
		p.names[name] = p.groups
		number = p.groups
	case p.take("?"):
		p.setMode(at)
		if p.take(")") {
			return nil
		} else if !p.take(":") {
			refuse("this kind of group is not RE2", at)
		}
	default:
		p.groups++
		number = p.groups
	}
	n := p.choice(depth)
	p.mode = outer
	if !p.take(")") {
		refuse("a ( is not closed", at)
	}
	if number > 0 {
		n = p.newNode(capture, 2, n)
		n.group = number
	}
	return n
}

func (p *parser) setMode(at string) {
	letters := func() (m mode) {
		for p.rest != "" && strings.IndexByte(modeLetters, p.rest[0]) >= 0 {
			m |= 1 << strings.IndexRune(modeLetters, p.character())
		}
		return m
	}
	p.mode |= letters()
	if p.take("-") {
		off := letters()
		p.mode &^= off
		if off == 0 {
			refuse("this kind of group is not RE2", at)
		}
	}
}

func single(s step) *node { return &node{step: s, weight: 1, copies: 1, nonEmpty: s.op <= opAnyButLF} }

func (p *parser) literal(r rune) *node {
	if p.mode&ignoreCase != 0 {
		return single(step{op: opAnyCase, arg: r})
	}
	return single(step{op: opCharacter, arg: r})
}

var assertions = map[string]op{`\A`: opTextStart, `\z`: opTextEnd, `\b`: opWordBoundary, `\B`: opNotWordBoundary}

func (p *parser) atom() *node {
	either := func(m mode, on, off op) *node {
		if p.mode&m != 0 {
			return single(step{op: on})
		}
		return single(step{op: off})
	}
	if place, ok := assertions[p.rest[:min(2, len(p.rest))]]; ok {
		p.rest = p.rest[2:]
		return single(step{op: place})
	}
	switch {
	case p.take("^"):
		return either(multiline, opLineStart, opTextStart)
	case p.take("$"):
		return either(multiline, opLineEnd, opTextEnd)
	case p.take("."):
		return either(dotMatchesLF, opAny, opAnyButLF)
	case p.rest[0] == '[':
		return p.classNode(p.bracketed())
	}
	if named, ok := p.escapedSet(); ok {
		return p.classNode(&class{named: []namedSet{named}})
	}
	return p.literal(p.literalCharacter())
}

// literalCharacter reads one character, which may be escaped.
func (p *parser) literalCharacter() rune {
	at := p.rest
	if !p.take(`\`) {
		return p.character()
	}
	digits := ""
	base := 16
	octal := p.rest[:min(3, len(p.rest))]
	octal = octal[:len(octal)-len(strings.TrimLeft(octal, "01234567"))]
	switch {
	case octal == "0" || len(octal) > 1: // one other digit would be a back-reference
		digits = octal
		base = 8
		p.rest = p.rest[len(octal):]
	case p.take("x{"):
		if inside, after, closed := strings.Cut(p.rest, "}"); closed {
			digits = inside
			p.rest = after
		}
	case len(p.rest) >= 3 && p.take("x"):
		digits = p.rest[:2]
		p.rest = p.rest[2:]
	default:
		r := p.character()
		if i := strings.IndexRune("afnrtv", r); i >= 0 {
			return rune("\a\f\n\r\t\v"[i])
		} else if r == '_' || r < utf8.RuneSelf && !wordCharacters.Has(r) {
			return r
		}
	}
	n, err := strconv.ParseUint(digits, base, 32)
	if err != nil || n > utf8.MaxRune {
		refuse("this escape is not RE2", at)
	}
	return rune(n)
}
