package compile

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/internal/lang/syntax"
)

// Any sequence of words is a valid name or field, so wording that the language lacks can still compile:
// "amount exceeds limit of account" reads a field, and is nil. This file reports such misreadings.
// Its checks run last, once it is known which names the rule binds or declares.

const (
	writeGreater = `write "is greater than"`
	writeLess    = `write "is less than"`
	writeRound   = `write "round E to N decimal places rounding MODE"`
)

// notOperators gives what to write for the words that people take for operators.
var notOperators = map[string]string{
	"exceeds": writeGreater, "above": writeGreater, "over": writeGreater, "after": writeGreater,
	"below": writeLess, "under": writeLess, "before": writeLess,
	"in": `write "is in"`, "within": `write "is in" or "is between"`, "between": `write "is between"`,
	"includes": `write "contains"`, "has": `write "contains" or "has field"`, "exists": `write "is present"`,
	"matches": `write "matches pattern"`, "like": `write "matches pattern"`, "equal": `write "is equal to"`,
	"mod": `write "modulo"`, "percent": "multiply, and divide by 100", "rounding": writeRound, "rounded": writeRound,
}

// notBuiltins gives what to write for the field names that people mistake for built-ins. A name that is also a
// common field is reported only if its operand does not look like a record.
var notBuiltins = map[string]struct {
	instead     string
	commonField bool
}{
	"abs":         {instead: `write "absolute value of"`},
	"sqrt":        {instead: `write "E ^ 0.5"`},
	"square_root": {instead: `write "E ^ 0.5"`},
	"ceil":        {instead: `write "ceiling of"`},
	"len":         {instead: `write "length of"`},
	"size":        {instead: `write "count of" or "length of"`, commonField: true},
	"number":      {instead: `write "count of"`, commonField: true},
	"total":       {instead: `write "sum of"`, commonField: true},
	"mean":        {instead: `write "average of"`, commonField: true},
	"median":      {instead: "sort the list and take its middle item", commonField: true},
}

var plural = regexp.MustCompile(`[^sui]s$`)

// looksLikeList reports whether e is a plural name or field, or a form that gives a list.
func looksLikeList(e syntax.Expr) bool {
	switch e := syntax.WithoutParens(e).(type) {
	case *syntax.Name:
		return plural.MatchString(e.Key)
	case *syntax.Field:
		return plural.MatchString(e.Key)
	case *syntax.Each:
		return e.Form != syntax.Find
	}
	return false
}

// builtinAdvice returns what to write instead if f looks like a built-in, or else "".
func builtinAdvice(f *syntax.Field) string {
	like, suspect := notBuiltins[f.Key]
	switch syntax.WithoutParens(f.X).(type) {
	case *syntax.Literal, *syntax.List, *syntax.Chain, *syntax.Round:
		return cmp.Or(like.instead, "only a record has fields")
	}
	if suspect && (!like.commonField || looksLikeList(f.X)) {
		return like.instead
	}
	return ""
}

// maxWords is how many of a name's words are searched for an operator.
const maxWords = 16

func (r *resolver) isKnown(key string) bool {
	i, ok := r.registers[key]
	return ok && (r.variables[i].Bound || r.variables[i].Declared)
}

// expressionAdvice returns what to write instead if words look like an expression, or else "".
func (r *resolver) expressionAdvice(words []string, followsIs bool) string {
	for i, word := range words[:min(len(words), maxWords)] {
		instead, suspect := notOperators[word]
		if suspect && (i == 0 && followsIs && len(words) > 1 || r.isKnown(strings.Join(words[:i], "_"))) {
			return instead
		}
	}
	switch last := words[len(words)-1]; {
	case (last == "places" || last == "decimals") && slices.Contains(words, "to"):
		return writeRound
	case len(words) > 3 && slices.Contains([]string{"get", "read", "ask", "draw", "call"}, words[0]):
		return "an effect is a statement: put it on a line of its own"
	}
	return ""
}

// checkWords reports a name or field (what) whose words look like an expression, and returns true if they do not.
// otherwise says what to do if it really is a name or field.
func (r *resolver) checkWords(e syntax.Expr, words []string, what, otherwise string) (ok bool) {
	if d := syntax.UnsupportedWording(e.Position(), words); d != nil {
		d.Hint += "; " + otherwise
		r.Report(d)
		return false
	}
	instead := r.expressionAdvice(words, r.followsIs[e])
	if instead != "" {
		r.Report(syntax.Errorf(e.Position(), "%.60q is read as one %s", strings.Join(words, " "), what).
			Hintf("%s; %s", instead, otherwise))
	}
	return instead == ""
}

// checkSuspects checks the expressions that noteSuspect kept, and the names that are never bound or declared.
func (r *resolver) checkSuspects() {
	for _, e := range r.suspects {
		switch e := e.(type) {
		case *syntax.Field:
			r.checkField(e)
		case *syntax.Call:
			r.checkCountOperand(e)
		}
	}
	r.checkUnknownNames()
	r.checkUnreadNames()
}

func (r *resolver) checkField(f *syntax.Field) {
	if r.realFields[f] || isPart(f) {
		return
	}
	instead := builtinAdvice(f)
	if instead == "" {
		r.checkWords(f, f.Words, "field", "if it is a field, write it with underscores")
		return
	}
	r.Report(syntax.Errorf(f.Pos, `"%.60s of" is no built-in, so it reads a field`, strings.Join(f.Words, " ")).
		Hintf("%s; if it is a field, put it in double quotes", instead))
}

// checkCountOperand reports that "item price of line" is the form "item N of L", with price as N.
func (r *resolver) checkCountOperand(c *syntax.Call) {
	n := c.Args[0].(*syntax.Name)
	if r.isKnown(n.Key) || r.realLists[c] || looksLikeList(c.Args[1]) || len(n.Key) == 1 {
		return
	}
	r.Report(syntax.Errorf(n.Pos, `this is the form "%v N of L", and %.60s is never bound or declared`, c.Op, n.Key).
		Hintf(`for a field, write "%v_%.60s" of R; for an input, list it under inputs:`, c.Op, n.Key))
}

// checkUnknownNames reports a name that is only read if it looks like an expression, and warns of a misspelling.
func (r *resolver) checkUnknownNames() {
	var known []string
	for _, v := range r.variables {
		if r.isKnown(v.Key) && !v.Local {
			known = append(known, v.Key)
		}
	}
	isTyped := r.InputType.Fields != nil
	tooManyNames := len(known)*(len(r.variables)-len(known)) > maxComparisons
	for _, v := range r.variables {
		if r.isKnown(v.Key) {
			continue
		}
		n := r.firstRead[v.Key]
		isName := r.checkWords(n, n.Words, "name", "if it is the name of an input, list it under inputs:")
		meant := ""
		if isName && len(v.Key) > 4 && !tooManyNames {
			meant = near.Closest(v.Key, known)
		}
		resembles := meant != "" && !sameStem(meant, v.Key)
		switch {
		case !isName:
		case resembles && isTyped && near.IsSlip(v.Key, meant):
			r.Report(syntax.Errorf(n.Pos, "%s is never bound or declared; closest is %s", v.Key, meant).Hintf(correctOrDeclare))
		case resembles:
			const message = "%s is never bound or declared, so the input must have it; closest is %s"
			r.Warn(syntax.Errorf(n.Pos, message, v.Key, meant).Hintf(correctOrDeclare))
		case isTyped:
			r.Warn(syntax.Errorf(n.Pos, "%.60s is never bound or declared, so the input must have it", v.Key).
				Hintf(correctOrDeclare))
		}
	}
}

const correctOrDeclare = "correct the name, or list it under inputs:"

// checkUnreadNames warns of an assignment that is never read, to a name that looks like a typo for one that is.
func (r *resolver) checkUnreadNames() {
	var read, unread []string
	for _, v := range r.variables {
		if r.firstRead[v.Key] != nil {
			read = append(read, v.Key)
		} else if v.Bound && !v.Declared && v.Line != 0 {
			unread = append(unread, v.Key)
		}
	}
	if len(read)*len(unread) > maxComparisons {
		return
	}
	slips := near.Slips(read, unread)
	for _, key := range unread {
		if meant := slips[key]; meant != "" && !sameStem(meant, key) {
			at := syntax.Pos{Line: r.variables[r.registers[key]].Line}
			r.Warn(syntax.Errorf(at, "%s is assigned and never read; closest is %s", sourceKey(key), sourceKey(meant)).
				Hintf("correct the name, or remove the assignment"))
		}
	}
}

// maxComparisons bounds the pairs of names that are compared for a warning.
const maxComparisons = 1 << 16

// noteSuspect keeps e for checkSuspects if its author may have meant something else.
func (r *resolver) noteSuspect(e syntax.Expr) {
	switch e := e.(type) {
	case *syntax.Compare:
		if e.Op == bytecode.JumpEqual || e.Op == bytecode.JumpUnequal {
			r.followsIs[e.B] = true
		}
	case *syntax.Logic:
		for _, operand := range e.Operands[:len(e.Operands)-1] {
			if c, ok := operand.(*syntax.Call); ok && e.And && (c.Op == bytecode.Minimum || c.Op == bytecode.Maximum) {
				r.Report(syntax.Errorf(c.Pos, `this takes one list, so the "and" after it is the logical word`).
					Hintf(`for two values, write "%v of A and B" in full`, c.Op))
			}
		}
	case *syntax.Field:
		if e.Words != nil {
			r.suspects = append(r.suspects, e)
		}
	case *syntax.Call:
		if e.Op != bytecode.Item && e.Op != bytecode.Take && e.Op != bytecode.Drop {
			return
		}
		n, ok := e.Args[0].(*syntax.Name)
		if ok && !slices.ContainsFunc(r.locals, func(p localName) bool { return p.key == n.Key }) {
			r.suspects = append(r.suspects, e)
		}
	}
}

var suffix = regexp.MustCompile(`(e?s|_?\d+)$`)

// sameStem reports whether two names differ only in a plural ending or a number, as "item" and "items" or
// "rate_1" and "rate_2" do. Such a pair is not a misspelling.
func sameStem(a, b string) bool { return stem(a) == stem(b) }

func stem(key string) string { return strings.TrimSuffix(suffix.ReplaceAllString(key, ""), "e") }
