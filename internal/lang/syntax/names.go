package syntax

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/ucd"
)

// reserved words end a name wherever they stand.
var reserved = map[string]bool{
	"and": true, "or": true, "not": true, "is": true, "of": true, "if": true, "as": true,
	"equals": true, "contains": true, "plus": true, "minus": true, "times": true, "modulo": true,
}

// operatorPhrases also end a name, although each of their words alone may be part of one.
var operatorPhrases = map[string]string{
	"divided": "divided by", "integer": "integer divided by", "to": "to the power of",
	"squared": "squared", "cubed": "cubed",
	"greater": "greater than", "less": "less than", "at": "at least|most",
	"starts": "starts with", "ends": "ends with", "has": "has field|fields",
	"matches": "matches [the] pattern|shape|schema",
}

// knownNames is the names that a program binds or declares.
type knownNames struct {
	keys    map[string]bool
	longest int // in tokens, articles aside

	functions, tables map[string]bool
	tableNames        []string // in the order of the source
}

func newKnownNames() *knownNames {
	return &knownNames{keys: map[string]bool{}, functions: map[string]bool{}, tables: map[string]bool{}}
}

func (k *knownNames) add(names []*Name) {
	for _, n := range names {
		k.keys[n.Key] = true
		k.longest = min(max(k.longest, strings.Count(n.Key, "_")+1), 16)
	}
}

func isArticle(raw string) bool { return raw == "a" || raw == "an" || raw == "the" }

// Key returns the key of a name written as words.
func Key(words []string) string {
	key, _ := keyOf(words)
	return key
}

func keyOf(written []string) (key string, words []string) {
	words = slices.DeleteFunc(slices.Clone(written), isArticle)
	if len(words) == 0 {
		words = slices.Clone(written)
	}
	for i, word := range words {
		if isPossessive(word) {
			word = word[:len(word)-2]
		}
		word = strings.ReplaceAll(word, "'", "")
		words[i] = ucd.SimpleLower(word)
		if len(words) == 1 && isCamelCase(word) {
			return word, words
		}
	}
	return strings.Trim(strings.Join(words, "_"), "_"), words
}

func isPossessive(word string) bool {
	return strings.HasSuffix(word, "'s") || strings.HasSuffix(word, "'S")
}

func isCamelCase(word string) bool {
	afterLower := false
	for _, r := range word {
		if afterLower && ucd.IsUpper(r) {
			return true
		}
		afterLower = ucd.IsLower(r) || afterLower && ucd.IsDigit(r)
	}
	return false
}

func rawWords(tokens []token) []string {
	words := make([]string, len(tokens))
	for i := range tokens {
		words[i] = tokens[i].raw
	}
	return words
}

// isNameWord reports whether token i can be a word of a name at all.
func (p *parser) isNameWord(i int) bool {
	if i >= p.end {
		return false
	}
	t := &p.tokens[i]
	return t.kind == tokenWord && !reserved[t.word] || t.kind == tokenNumber && !strings.Contains(t.raw, ".")
}

func (p *parser) isOperatorPhrase(i int) bool {
	phrase, ok := operatorPhrases[p.peekAt(i).word]
	return ok && p.match(i, phrase) >= 0
}

// placesStop is the "to" of "round E to N decimal places".
const placesStop = "to|to"

// stopAt returns the stop that starts at token i, if any.
func (p *parser) stopAt(i int) *stop {
	for s := p.stops; s != nil; s = s.outer {
		if p.match(i, s.phrase) >= 0 && (s.phrase != placesStop || p.lastToBeforePlaces(i)) {
			return s
		}
	}
	return nil
}

func (p *parser) lastToBeforePlaces(i int) bool {
	for i++; i < p.end && p.tokens[i].word != "to"; i++ {
		if p.match(i, "decimal place|places") >= 0 {
			return true
		}
		if p.tokens[i].word == "(" {
			i = int(p.tokens[i].closer)
		}
	}
	return false
}

// continuesName reports whether token i can continue a name.
func (p *parser) continuesName(i int) bool {
	p.charge(1)
	return p.isNameWord(i) && !p.isOperatorPhrase(i) && p.stopAt(i) == nil
}

// knownEnd returns the end of the longest known name that starts here, or p.i. A known name may contain a phrase
// that an enclosing form expects, provided that the phrase occurs again after the name.
func (p *parser) knownEnd() int {
	found := p.i
	var held []*stop
	for end, words := p.i, 0; p.isNameWord(end) && words < p.known.longest && end-p.i < 32; {
		if s := p.stopAt(end); s != nil && !s.optional && end > p.i {
			held = append(held, s)
		}
		article := isArticle(p.tokens[end].raw)
		end++
		if article && end > p.i+1 {
			continue
		} else if !article {
			words++
		}
		missed := func(s *stop) bool { return !p.occurs(s.phrase, end, 0) }
		if p.known.keys[p.keyBefore(end)] && !slices.ContainsFunc(held, missed) {
			found = end
		}
	}
	return found
}

// keyBefore returns the key of the words from here to end.
func (p *parser) keyBefore(end int) string {
	p.chargeForWords(end)
	if t := p.peek(); end == p.i+1 && t.word == t.raw && !strings.ContainsAny(t.raw, "_'") {
		return t.raw
	}
	return Key(rawWords(p.tokens[p.i:end]))
}

func (p *parser) chargeForWords(end int) {
	for i := p.i; i < end; i++ {
		p.charge(1 + len(p.tokens[i].raw)/4)
	}
}

// wordsEnd returns the end of the words from i on that could be in a name.
func (p *parser) wordsEnd(i int) int {
	for p.isNameWord(i) {
		i++
	}
	return i
}

// nameEnd returns the end of the name that starts here.
func (p *parser) nameEnd() int {
	end := max(p.knownEnd(), p.i+1)
	for p.continuesName(end) {
		end++
	}
	return end
}

// takeName makes a name of the tokens before end.
func (p *parser) takeName(end int) *Name {
	p.chargeForWords(end)
	tokens := p.tokens[p.i:end]
	n := &Name{Pos: tokens[0].Pos}
	n.Key, n.Words = keyOf(rawWords(tokens))
	for _, t := range tokens {
		if isPossessive(t.raw) && !p.binding {
			const message = "a possessive may appear only where a name is being bound, " +
				"and reading a module's value with one is not supported"
			panic(Errorf(t.Pos, message).
				Hintf(`write %q for the name, or "F of %s" for a field`,
					brief(strings.Join(n.Words, " ")), brief(t.raw[:len(t.raw)-2])))
		}
	}
	if n.Key == "" {
		panic(Errorf(n.Pos, "a name needs a letter or a digit").Hintf("give it one"))
	}
	p.i = end
	return n
}

// fieldName reads a field that follows a keyword: quoted text, or words. If an operator
// may follow, it ends the name.
func (p *parser) fieldName(operatorMayFollow bool) string {
	if t := p.peek(); t.kind == tokenText {
		p.i++
		return t.text
	}
	if !p.isNameWord(p.i) {
		panic(p.expected("the name of a field").Hintf("a field may be put in double quotes"))
	}
	end := p.i + 1
	for p.isNameWord(end) && p.stopAt(end) == nil && (!operatorMayFollow || !p.isOperatorPhrase(end)) {
		end++
	}
	if p.match(end, "of") >= 0 {
		panic(Errorf(p.tokens[end].Pos, `"of" cannot be a separate word of a field's name`).
			Hintf("use underscores, or double quotes"))
	}
	return p.takeName(end).Key
}

// boundName reads all the tokens before end as a name that is being bound.
func (p *parser) boundName(end int) *Name {
	if p.i >= end {
		panic(p.expected("a name"))
	}
	tokens := p.tokens[p.i:end]
	for i := p.i; i < end; i++ {
		switch t := &p.tokens[i]; {
		case reserved[t.word] && len(tokens) > 1:
			panic(Errorf(t.Pos, "%q cannot be a separate word of a name", t.word).
				Hintf("use underscores: write %s", brief(p.keyBefore(end))))
		case t.word == ".":
			panic(Errorf(t.Pos, `"." cannot be part of a name`).Hintf("use a plain name here; only Set can change a field"))
		case !p.isNameWord(i):
			panic(Errorf(t.Pos, "%s cannot be part of a name", t.quoted()).
				Hintf("a name is words made of letters, digits and _"))
		}
	}
	n := withMode(p, func(m *mode) { m.binding = true }, func() *Name { return p.takeName(end) })
	if !p.parsesAsName(tokens, n) {
		d := Errorf(n.Pos, "the name %q could also be read as a form of the language", brief(sourceOf(tokens)))
		if len(n.Words) == 1 {
			panic(d.Hintf("choose another name"))
		}
		panic(d.Hintf("use underscores: write %s", brief(n.Key)))
	}
	p.names = append(p.names, n)
	return n
}

// parsesAsName reports whether tokens, read as an expression, are exactly the name n.
func (p *parser) parsesAsName(tokens []token, n *Name) bool {
	if tokens[0].kind == tokenNumber {
		return slices.ContainsFunc(tokens, func(t token) bool { return t.kind == tokenWord })
	}
	sub := p.withoutNames().parserOfPart(tokens)
	sub.binding = true
	var e Expr
	if catch(func() { e = upTo(sub, len(tokens), sub.expression) }) != nil {
		return false
	}
	read, ok := e.(*Name)
	return ok && read.Key == n.Key
}

// maxSplits is how many places a statement's keyword is tried at, from each end.
const maxSplits = 6

// split reads a statement whose parts are divided by a keyword that names and forms may also contain, as "to" is
// in "Set debt to income to 5". It tries read at each occurrence, and picks the reading with the lowest score.
// A tie is an error.
func (p *parser) split(phrase string, read func(at int) Stmt) Stmt {
	places := p.find(phrase)
	if len(places) == 0 {
		p.i = p.end
		panic(p.expected(`"` + usualSpelling(phrase) + `"`))
	}
	if len(places) > 2*maxSplits {
		places = slices.Delete(places, maxSplits, len(places)-maxSplits)
	}
	var (
		best      Stmt
		bestScore [3]int
		failure   *Diagnostic
		readings  int
		tied      bool
	)
	start := p.state
	for _, at := range places {
		var s Stmt
		p.state = start
		if d := p.attempt(func() { s = read(at); p.finish() }); d != nil {
			if failure == nil || failure.before(d) {
				failure = d
			}
			continue
		}
		score := p.score(s, p.tokens[at].word)
		readings++
		if order := slices.Compare(score[:], bestScore[:]); best == nil || order < 0 {
			best = s
			bestScore = score
			tied = false
		} else if order == 0 {
			tied = true
		}
	}
	switch {
	case best == nil:
		panic(failure)
	case tied, readings > 1 && p.gathering:
		panic(Errorf(p.tokens[places[0]].Pos, "this statement can be divided at more than one %q", usualSpelling(phrase)).
			Hintf("use underscores in the name that holds that word, or put the expression in parentheses"))
	}
	p.i = p.end
	return best
}

// score counts the unknown names in a reading: those that contain the keyword, those that s does not bind, and all
// of them. Scores are compared in that order.
func (p *parser) score(s Stmt, keyword string) (score [3]int) {
	for _, n := range p.names {
		if p.known.keys[n.Key] {
			continue
		}
		if slices.Contains(n.Words, keyword) {
			score[0]++
		}
		if !slices.Contains(s.Binds(), n) {
			score[1]++
		}
		score[2]++
	}
	return score
}

func (d *Diagnostic) before(other *Diagnostic) bool {
	return d.Line < other.Line || d.Line == other.Line && d.Column < other.Column
}
