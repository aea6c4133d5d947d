package syntax

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// parser reads one statement from its tokens.
type parser struct {
	tokens []token
	state
	scope

	afterLast   token
	groups      map[int]*Paren    // parentheses already read, by their first token
	invocations map[int]*Invoke   // likewise, calls
	lastTwo     map[string][2]int // each word's last positions, counted from 1
	abandoned   string            // the usage of the last form that was tried and then read as a name, for hints
	gathering   bool              // this is the first pass, which only collects the names that are bound
}

// scope is what the statements of one rule share.
type scope struct {
	known      *knownNames
	maxDepth   int
	inFunction bool // "Return" is a keyword
	work       *int // the budget that is left, which keeps backtracking linear in the size of the rule
}

// The budget is counted in phrases tried. Each parse of a statement gets workPerToken for each of its tokens,
// and can also use a reserve that all statements share.
const (
	workPerToken = 200
	spareWork    = 4 << 20
)

// overBudget is the panic value when the budget runs out. It unwinds to [Parse], and no other reading is tried.
type overBudget Pos

func (s scope) parser(tokens []token) *parser {
	*s.work = min(*s.work, spareWork) + workPerToken*len(tokens)
	return s.parserOfPart(tokens)
}

// parserOfPart returns a parser of tokens whose budget has already been granted.
func (s scope) parserOfPart(tokens []token) *parser {
	return &parser{tokens: tokens, scope: s, state: state{end: len(tokens)}}
}

// withoutNames returns s with no known names.
func (s scope) withoutNames() scope {
	s.known = &noNames
	return s
}

var noNames knownNames

func (p *parser) charge(work int) {
	*p.work -= work
	if *p.work < 0 {
		panic(overBudget(p.tokens[0].Pos))
	}
}

// state is the part of a parser that backtracking restores.
type state struct {
	i, end int // the tokens still to read
	depth  int
	names  []*Name // read so far outside parentheses
	mode
}

// mode says how the enclosing forms change the meaning of the next words.
type mode struct {
	stops       *stop
	inCondition bool // "and" is the logical word
	inLiteral   bool // separators belong to an outer literal
	inOperand   bool // directly inside an operand of a built-in
	noBareMath  bool // inside an open-ended form that is itself an operand
	binding     bool // possessives are allowed
}

// A stop is a phrase that an enclosing form expects next, such as the "by" of "group L by F". It ends a name.
type stop struct {
	phrase   string
	optional bool
	outer    *stop
}

func (p *parser) peekAt(i int) *token {
	if i < p.end {
		return &p.tokens[i]
	}
	if p.end < len(p.tokens) {
		return &token{Pos: p.tokens[p.end].Pos}
	}
	if p.afterLast.Line == 0 {
		last := p.tokens[len(p.tokens)-1]
		p.afterLast.Pos = Pos{last.Line, last.Column + int32(utf8.RuneCountInString(last.raw))}
	}
	return &p.afterLast
}

func (p *parser) peek() *token { return p.peekAt(p.i) }
func (p *parser) pos() Pos     { return p.peek().Pos }
func (p *parser) done() bool   { return p.i >= p.end }

// match returns the index after phrase if the tokens from i spell it, and
// otherwise -1. In a phrase, "a|b" is either word and "[a]" is optional.
func (p *parser) match(i int, phrase string) int {
	p.charge(1)
	for phrase != "" {
		word := ""
		if i < p.end {
			word = p.tokens[i].word
		}
		optional := phrase[0] == '['
		if !optional && word == "" {
			return -1
		}
		var part string
		part, phrase = cutAt(phrase, ' ')
		if optional {
			part = part[1 : len(part)-1]
		}
		if oneOf(word, part) {
			i++
		} else if !optional {
			return -1
		}
	}
	return i
}

func oneOf(word, choices string) bool {
	for len(choices) >= len(word) && choices != "" {
		var choice string
		choice, choices = cutAt(choices, '|')
		if choice == word {
			return true
		}
	}
	return false
}

// cutAt is strings.Cut for the few bytes of a phrase, where a call costs more than the search.
func cutAt(s string, separator byte) (before, after string) {
	for i := range len(s) {
		if s[i] == separator {
			return s[:i], s[i+1:]
		}
	}
	return s, ""
}

// firstWords returns every word that one of the phrases can start with.
func firstWords[T any](list []T, phrase func(T) string) map[string]bool {
	words := map[string]bool{}
	for _, entry := range list {
		for part := range strings.SplitSeq(phrase(entry), " ") {
			for word := range strings.SplitSeq(strings.Trim(part, "[]"), "|") {
				words[word] = true
			}
			if part[0] != '[' {
				break
			}
		}
	}
	return words
}

// usualSpelling returns a phrase without its optional words and alternatives, for a message.
func usualSpelling(phrase string) string {
	var words []string
	for part := range strings.SplitSeq(phrase, " ") {
		if part[0] != '[' {
			word, _, _ := strings.Cut(part, "|")
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

func (p *parser) at(phrase string) bool { return p.match(p.i, phrase) >= 0 }

func (p *parser) accept(phrase string) bool {
	next := p.match(p.i, phrase)
	if next >= 0 {
		p.i = next
	}
	return next >= 0
}

func (p *parser) expect(phrase string) {
	if !p.accept(phrase) {
		panic(p.expected(`"` + usualSpelling(phrase) + `"`))
	}
}

func (p *parser) expected(what string) *Diagnostic {
	if p.i >= len(p.tokens) {
		return Errorf(p.pos(), "the line ends where %s should be", what)
	}
	return Errorf(p.pos(), "found %s where %s should be", p.tokens[p.i].quoted(), what)
}

func (t *token) quoted() string {
	if t.kind == tokenText {
		return "the text " + brief(t.raw)
	}
	return fmt.Sprintf("%q", brief(t.raw))
}

// finish fails if any tokens are left.
func (p *parser) finish() {
	if !p.done() {
		panic(p.leftover())
	}
}

// leftover returns the error for a token that follows a complete statement or expression.
func (p *parser) leftover() *Diagnostic {
	t := p.peek()
	d := Errorf(t.Pos, "%s is not expected here", t.quoted())
	switch {
	case t.word == "." && p.i == len(p.tokens)-1:
		return Errorf(t.Pos, "a statement has no closing full stop").Hintf("remove it")
	case t.word == "=":
		return d.Hintf(`write "is" or "==" to compare, and "equals" to assign`)
	case t.word == ":":
		return d.Hintf("a block starts on the next line, indented")
	case t.word == "(":
		return d.Hintf(`no Function has that name; built-ins are written like "sum of prices"`)
	case t.word == "as":
		return d.Hintf(`a literal inside another has one member; put it in parentheses to give it more`)
	case t.word == "half" || t.word == "up" || t.word == "down":
		return d.Hintf(`a mode is written like "rounding half up"`)
	case p.abandoned != "":
		return d.Hintf("the form is %q, and arithmetic in its operands needs parentheses", p.abandoned)
	case t.word == "," || t.word == "and" && p.i > 0 && p.tokens[p.i-1].word == ",":
		return d.Hintf(`a list is written "list of 1, 2"`)
	case p.atTest() || p.at("and|or|not"):
		return d.Hintf("to use a condition as a value, or a list form in a condition, put it in parentheses")
	}
	return d.Hintf("an operator or a comma may be missing before it")
}

// find returns the positions of a phrase among the tokens left, outside parentheses.
func (p *parser) find(phrase string) []int {
	var found []int
	for i := p.i; i < p.end; i++ {
		if p.match(i, phrase) >= 0 && !p.isDotted(i) {
			found = append(found, i)
		} else if p.tokens[i].word == "(" {
			i = int(p.tokens[i].closer)
		}
	}
	return found
}

// isDotted reports whether token i is a field after a dot, and so no keyword.
func (p *parser) isDotted(i int) bool {
	return i > 0 && p.tokens[i].kind == tokenWord && !p.tokens[i].spaced && p.tokens[i-1].word == "."
}

// upTo reads all the tokens before end with read.
func upTo[T any](p *parser, end int, read func() T) T {
	outer := p.end
	p.end = end
	result := read()
	p.finish()
	p.end = outer
	return result
}

// withMode calls read with p's mode changed.
func withMode[T any](p *parser, change func(*mode), read func() T) T {
	outer := p.mode
	change(&p.mode)
	result := read()
	p.mode = outer
	return result
}

// until changes the mode for an operand that phrase must follow.
func until(phrase string) func(*mode) {
	return func(m *mode) { m.stops = &stop{phrase: phrase, outer: m.stops} }
}

// attempt runs read, and undoes it if it fails.
func (p *parser) attempt(read func()) *Diagnostic {
	before := p.state
	d := catch(read)
	if d != nil {
		p.charge(50)
		p.state = before
	}
	return d
}

// canFollow reports whether the first word of phrase occurs from position i on. If an enclosing form expects the
// same phrase, it must occur twice.
func (p *parser) canFollow(phrase string, i int) bool {
	nth := 0
	for s := p.stops; s != nil; s = s.outer {
		p.charge(1)
		if s.phrase == phrase && !s.optional {
			nth = 1
		}
	}
	return p.occurs(phrase, i, nth)
}

// occurs reports whether the first word of phrase is at i or later, more than nth times.
func (p *parser) occurs(phrase string, i, nth int) bool {
	if p.lastTwo == nil {
		p.lastTwo = map[string][2]int{}
		for at, t := range p.tokens {
			p.lastTwo[t.word] = [2]int{at + 1, p.lastTwo[t.word][0]}
		}
	}
	first, _, _ := strings.Cut(phrase, " ")
	for word := range strings.SplitSeq(first, "|") {
		if p.lastTwo[word][nth] > i {
			return true
		}
	}
	return false
}

// descend enters a level of nesting. The caller restores p.depth.
func (p *parser) descend() {
	p.depth++
	if p.depth > p.maxDepth {
		panic(tooDeep(p.pos(), p.maxDepth))
	}
	p.charge(4)
}

func tooDeep(at Pos, limit int) *Diagnostic {
	return Errorf(at, "this is nested more than %d levels deep", limit).
		Hintf("give its parts names, or raise limits.nesting")
}

// sourceOf returns the source text of tokens, on one line.
func sourceOf(tokens []token) string {
	var b strings.Builder
	for i, t := range tokens {
		if i > 0 && t.spaced {
			b.WriteByte(' ')
		}
		b.WriteString(t.raw)
	}
	return b.String()
}
