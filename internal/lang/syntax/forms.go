package syntax

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

// A form is a built-in of level 6. In its wording a capital is an operand: F is a
// field, P a pattern, and I an operand that "of" follows.
type form struct {
	wording string
	op      bytecode.Op
}

// forms lists the longer wording first where two start alike.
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

	{"date from T", bytecode.Date},
	{"add N days|day to T", bytecode.AddDays},
	{"add N months|month to T", bytecode.AddMonths},
	{"add N years|year to T", bytecode.AddYears},
	{"days between A and B", bytecode.DaysBetween},
	{"years between A and B", bytecode.YearsBetween},
	{"business days between A and B", bytecode.BusinessDays},
}

// parsedForm is a form as phrases, each of which an operand follows.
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
			parsed.phrases, parsed.operands = append(parsed.phrases, strings.Join(phrase, " ")), append(parsed.operands, word[0])
			phrase = nil
		}
		first, _, _ := strings.Cut(f.wording, " ")
		for word := range strings.SplitSeq(first, "|") {
			byWord[word] = append(byWord[word], parsed)
		}
	}
	return byWord
}()

func (f form) usage() string { return strings.Replace(plainly(f.wording), " I ", " N ", 1) }

// formStart returns where a form's keyword would stand, which is after any
// article, or -1 if a known name starts here instead, as "zip code" may.
func (p *parser) formStart() int {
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

// builtin reads a form of level 6. It gives nil where the words are a name after
// all, as "group size" is when no "by" follows.
func (p *parser) builtin() Expr {
	word := p.peek().word
	if isArticle(p.peek().raw) {
		word = p.peekAt(p.i + 1).word
	}
	candidates := formsByWord[word]
	if candidates == nil && word != "round" && word != "format" {
		return nil
	}
	start, before := p.formStart(), p.state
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
		// No name can hold "of", quotes or parentheses, so these must be the form.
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
	d := Errorf(p.pos(), "%q needs %q", plainly(f.phrases[0]), plainly(missing)).
		Hintf("the form is %q, and arithmetic in its operands needs parentheses", f.usage())
	if field, ok := strings.CutSuffix(f.phrases[0], " of"); ok {
		d.Hint += `; a field of that name is read as "` + field + `" of R`
	}
	return d
}

// formOperands reads what follows a form's first phrase. If the form does not fit,
// it says which phrase is missing, or nothing if an operand is.
func (p *parser) formOperands(f parsedForm, first int) (_ Expr, missing string) {
	at := p.tokens[first].Pos
	if !p.startsOperand(p.i) && !p.startsTextTest() && p.tokens[p.i-1].word != "of" {
		return nil, ""
	}
	for _, phrase := range f.phrases[1:] {
		if !p.comes(phrase, p.i) {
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
			args[n] = in(p, follows, p.operand)
		}
	}
	if hasPattern {
		n := slices.Index(f.operands, 'P')
		args[0], args[n] = args[n], args[0]
		args[0] = p.withCase(args[0])
	}
	return call(at, f.op, args...), ""
}

// startsTextTest reports whether an operand starts here with words that also follow one.
func (p *parser) startsTextTest() bool {
	return (p.at("contains") || p.at("starts|ends with")) && p.tokens[p.i-1].word != "item" && p.comes("in", p.i)
}

// optionally is the mode of an operand that phrase may follow.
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
	{"half even", value.HalfEven}, {"bankers|banker's", value.HalfEven}, {"half up", value.HalfUp}, {"half down", value.HalfDown},
	{"up", value.Up}, {"down|truncate", value.Down}, {"ceiling", value.Ceiling}, {"floor", value.Floor},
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
	if p.comes("place|places", p.i) {
		r.X = in(p, func(m *mode) { until(placesStop)(m); m.noBareMath = m.noBareMath || m.inOperand }, p.expression)
		if p.at("to") && p.lastToBeforePlaces(p.i) {
			p.i++
			r.Places = in(p, until("decimal place|places"), p.operand)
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
	r.X, r.Mode = p.operand(), value.HalfUp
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
	panic(p.expected("a rounding mode").Hintf("the modes are half even, bankers, half up, half down, up, down, truncate, ceiling and floor"))
}
