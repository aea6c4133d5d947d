package syntax

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

// A form is the wording of a built-in, and the op that it compiles to.
//
// In the wording, "a|b" is either word, "[a]" is optional, and a single capital is an operand. The operands are
// passed to the op in the order written, except that a pattern goes first. Three capitals are special: F is the name
// of a field, P is a pattern, and I is an operand that "of" follows, and so cannot itself contain "of".
type form struct {
	wording string
	op      bytecode.Op
}

// forms lists the built-ins. Where two start with the same words, the longer must come first.
var forms = []form{
	{"numeric value of E", bytecode.Number},
	{"decimal of E", bytecode.Number},
	{"absolute value of E", bytecode.Absolute},
	{"minimum of A and B", bytecode.Lesser},
	{"maximum of A and B", bytecode.Greater},

	{"count of L", bytecode.Count},
	{"first of L", bytecode.First},
	{"last of L", bytecode.Last},
	{"item I of L", bytecode.Item},
	{"slice L from A to B", bytecode.Slice},
	{"take I of L", bytecode.Take},
	{"drop I of L", bytecode.Drop},
	{"sum of L", bytecode.Sum},
	{"average|avg of L", bytecode.Average},
	{"minimum|min of L", bytecode.Minimum},
	{"maximum|max of L", bytecode.Maximum},
	{"reverse [of] L", bytecode.Reverse},
	{"unique of L", bytecode.Unique},
	{"flatten L", bytecode.Flatten},
	{"union of A and B", bytecode.Union},
	{"intersection of A and B", bytecode.Intersection},
	{"difference of A and B", bytecode.Difference},
	{"zip A with B", bytecode.Zip},
	{"chunk L by N", bytecode.Chunk},
	{"group L by F", bytecode.Group},
	{"index L by F", bytecode.Index},
	{"range from A to B", bytecode.Range},
	{"keys of R", bytecode.Keys},
	{"values of R", bytecode.Values},
	{"entries of R", bytecode.Entries},

	{"first match of P in T", bytecode.FirstMatch},
	{"all matches of P in T", bytecode.AllMatches},
	{"replace matches of P in T with A", bytecode.ReplaceMatches},
	{"split T by pattern P", bytecode.SplitMatches},

	{"uppercase [of] T", bytecode.Uppercase},
	{"lowercase [of] T", bytecode.Lowercase},
	{"trim [of] T", bytecode.Trim},
	{"normalize whitespace [of] T", bytecode.Normalize},
	{"title case [of] T", bytecode.TitleCase},
	{"sentence case [of] T", bytecode.SentenceCase},
	{"url encode T", bytecode.URLEncode},
	{"slugify T", bytecode.Slugify},
	{"words|tokens of T", bytecode.Words},
	{"length of E", bytecode.Length},
	{"replace A in T with B", bytecode.Replace},
	{"split T by A", bytecode.Split},
	{"join L with T", bytecode.Join},
	{"contains A in T", bytecode.Inside},
	{"starts with A in T", bytecode.Prefix},
	{"ends with A in T", bytecode.Suffix},

	{"date from T in zone Z", bytecode.DateInZone},
	{"date from T", bytecode.Date},
	{"start of [the] month of T", bytecode.MonthStart},
	{"end of [the] month of T", bytecode.MonthEnd},
	{"last day of [the] month of T", bytecode.MonthEnd},
	{"add N business days|day to T skipping L", bytecode.AddBusinessDays},
	{"add N business days|day to T", bytecode.AddBusinessDays},
	{"add N days|day to T", bytecode.AddDays},
	{"add N months|month to T", bytecode.AddMonths},
	{"add N years|year to T", bytecode.AddYears},
	{"days between A and B", bytecode.DaysBetween},
	{"months between A and B", bytecode.MonthsBetween},
	{"years between A and B", bytecode.YearsBetween},
	{"business days between A and B skipping L", bytecode.BusinessDaysSkipping},
	{"business days between A and B", bytecode.BusinessDays},
}

// parsedForm is a form split into phrases, each followed by one operand.
type parsedForm struct {
	form
	phrases  []string
	operands []byte
}

var formsByWord = func() map[string][]parsedForm {
	byWord := map[string][]parsedForm{}
	for _, f := range forms {
		parsed := parsedForm{form: f}
		var phrase []string
		for word := range strings.SplitSeq(f.wording, " ") {
			if len(word) > 1 {
				phrase = append(phrase, word)
				continue
			}
			parsed.phrases = append(parsed.phrases, strings.Join(phrase, " "))
			parsed.operands = append(parsed.operands, word[0])
			phrase = nil
		}
		first, _, _ := strings.Cut(f.wording, " ")
		for word := range strings.SplitSeq(first, "|") {
			byWord[word] = append(byWord[word], parsed)
		}
	}
	return byWord
}()

func (f form) usage() string { return strings.Replace(usualSpelling(f.wording), " I ", " N ", 1) }

// formStart returns where a form's keyword would stand, which is after any
// article, or -1 if a known name starts here instead, as "zip code" may.
func (p *parser) formStart() int {
	if p.invocationEnd() >= 0 {
		return -1
	}
	start := p.i
	if isArticle(p.peek().raw) {
		start++
	}
	end := p.knownEnd()
	if end > start && p.match(end, "of") < 0 && (end > start+1 || p.match(end, "-") >= 0) && !p.continuesName(end) {
		return -1
	}
	return start
}

// builtin reads one of forms, or round or format. It returns nil if the words turn out to be a name, as
// "group size" does when no "by" follows.
func (p *parser) builtin() Expr {
	word := p.peek().word
	if isArticle(p.peek().raw) {
		word = p.peekAt(p.i + 1).word
	}
	candidates := formsByWord[word]
	if candidates == nil && word != "round" && word != "format" {
		return nil
	}
	start := p.formStart()
	before := p.state
	if start < 0 {
		return nil
	}
	if candidates == nil {
		return p.rounding(start)
	}
	var certain *Diagnostic
	for _, f := range candidates {
		p.i = start
		if !p.accept(f.phrases[0]) {
			continue
		}
		opening := p.i
		e, missing := p.formOperands(f, before.i)
		if e != nil {
			return e
		}
		// A name cannot contain "of", quotes or a reserved word, so in these cases the form was meant.
		if p.tokens[opening-1].word == "of" || reserved[word] || p.peekAt(opening).kind == tokenText ||
			missing != "" && p.i > opening && strings.HasSuffix(f.phrases[0], "between") {
			if certain == nil {
				certain = p.incomplete(f, missing)
			}
		} else if missing != "" {
			p.abandoned = f.usage()
		}
		p.state = before
	}
	p.state = before
	if certain != nil {
		panic(certain)
	}
	return nil
}

func (p *parser) incomplete(f parsedForm, missing string) *Diagnostic {
	if missing == "" {
		return p.expected("a value").Hintf("the form is %q", f.usage())
	}
	d := Errorf(p.pos(), "%q needs %q", usualSpelling(f.phrases[0]), usualSpelling(missing)).
		Hintf("the form is %q, and arithmetic in its operands needs parentheses", f.usage())
	if field, ok := strings.CutSuffix(f.phrases[0], " of"); ok {
		d.Hint += `; a field of that name is read as "` + field + `" of R`
	}
	return d
}

// formOperands reads what follows a form's first phrase. If the form does not fit, it returns nil and the phrase
// that is missing, or "" if an operand is missing.
func (p *parser) formOperands(f parsedForm, first int) (_ Expr, missing string) {
	at := p.tokens[first].Pos
	if !p.startsOperand(p.i) && !p.startsTextTest() && p.tokens[p.i-1].word != "of" {
		return nil, ""
	}
	for _, phrase := range f.phrases[1:] {
		if !p.canFollow(phrase, p.i) {
			return nil, phrase
		}
	}
	hasPattern := slices.Contains(f.operands, 'P')
	args := make([]Expr, len(f.operands))
	for n, letter := range f.operands {
		if n > 0 && (!p.accept(f.phrases[n]) || letter == 'P' && !p.startsOperand(p.i)) {
			return nil, f.phrases[n]
		}
		follows := func(*mode) {}
		if n+1 < len(f.phrases) {
			follows = until(f.phrases[n+1])
		} else if hasPattern {
			follows = optionally("ignoring case")
		}
		switch letter {
		case 'F':
			args[n] = &Literal{p.pos(), value.Text(p.fieldName(true))}
		case 'I':
			if p.at("-") && p.peekAt(p.i+1).kind == tokenNumber {
				args[n] = p.negation(p.number)
			} else if p.at("-") {
				return nil, ""
			} else {
				args[n] = p.atom()
			}
		default:
			args[n] = withMode(p, follows, p.operand)
		}
	}
	if hasPattern {
		n := slices.Index(f.operands, 'P')
		args[0], args[n] = args[n], args[0]
		args[0] = p.withCase(args[0])
	}
	if f.op == bytecode.AddBusinessDays && len(args) == 2 {
		args = append(args, &Literal{at, value.List(nil)})
	}
	return call(at, f.op, args...), ""
}

// startsTextTest reports whether a built-in such as "contains A in T" starts here. Its first words are also a test.
func (p *parser) startsTextTest() bool {
	return (p.at("contains") || p.at("starts|ends with")) && p.tokens[p.i-1].word != "item" && p.canFollow("in", p.i)
}

// optionally changes the mode for an operand that phrase may follow.
func optionally(phrase string) func(*mode) {
	return func(m *mode) { m.stops = &stop{phrase: phrase, optional: true, outer: m.stops} }
}

// withCase applies a trailing "ignoring case" to a pattern.
func (p *parser) withCase(pattern Expr) Expr {
	if p.accept("ignoring case") {
		return call(pattern.Position(), bytecode.IgnoreCase, pattern)
	}
	return pattern
}

var roundings = []struct {
	phrase string
	mode   value.Rounding
}{
	{"half even", value.HalfEven},
	{"bankers", value.HalfEven},
	{"half up", value.HalfUp},
	{"half down", value.HalfDown},
	{"up", value.Up},
	{"down|truncate", value.Down},
	{"ceiling", value.Ceiling},
	{"floor", value.Floor},
}

// rounding reads "round" or "format", whose keyword is at start.
func (p *parser) rounding(start int) Expr {
	before := p.state
	r := &Round{Pos: p.pos(), Op: bytecode.Round}
	p.i = start + 1
	if p.tokens[start].word == "format" {
		r.Op = bytecode.Format
	} else {
		p.accept("of")
	}
	if !p.startsOperand(p.i) {
		p.state = before
		return nil
	}
	operand := p.state
	if p.canFollow("place|places", p.i) {
		beforePlaces := func(m *mode) {
			until(placesStop)(m)
			m.noBareMath = m.noBareMath || m.inOperand
		}
		r.X = withMode(p, beforePlaces, p.expression)
		if p.at("to") && p.lastToBeforePlaces(p.i) {
			p.i++
			r.Places = withMode(p, until("decimal place|places"), p.operand)
			p.expect("decimal places|place")
			p.roundingMode(r)
			return r
		}
	}
	p.abandoned = p.tokens[start].word + " E to N decimal places"
	if r.Op == bytecode.Format {
		p.state = before
		return nil
	}
	p.state = operand
	r.X = p.operand()
	r.Mode = value.HalfUp
	return r
}

func (p *parser) roundingMode(r *Round) {
	r.Explicit = p.accept("rounding")
	if !r.Explicit {
		return
	}
	for _, m := range roundings {
		if p.accept(m.phrase) {
			r.Mode = m.mode
			return
		}
	}
	panic(p.expected("a rounding mode").
		Hintf("the modes are half even, bankers, half up, half down, up, down, truncate, ceiling and floor"))
}
