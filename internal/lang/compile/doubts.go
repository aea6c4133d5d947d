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

// Any run of words is a name or a field, so wording that the language lacks still
// compiles: "amount exceeds limit of account" is a field, and nil. The checks here
// come last, when it is known which names the rule binds or declares.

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

// notBuiltins gives what to write for the fields that people take for built-ins. One that
// is a usual field too is doubted only where its operand does not look like a record.
var notBuiltins = map[string]struct {
	instead string
	usual   bool
}{
	"abs": {`write "absolute value of"`, false}, "sqrt": {`write "E ^ 0.5"`, false}, "square_root": {`write "E ^ 0.5"`, false},
	"ceil": {writeRound, false}, "ceiling": {writeRound, true}, "floor": {writeRound, true},
	"len": {`write "length of"`, false}, "size": {`write "count of" or "length of"`, true}, "number": {`write "count of"`, true},
	"total": {`write "sum of"`, true}, "mean": {`write "average of"`, true}, "median": {"sort the list and take its middle item", true},
}

var plural = regexp.MustCompile(`[^sui]s$`)

// builtinMeant says what to write if f looks like a built-in, and is otherwise empty.
func builtinMeant(f *syntax.Field) string {
	like, suspect := notBuiltins[f.Key]
	operand, manyThings := f.X, false
	for group, ok := operand.(*syntax.Paren); ok; group, ok = operand.(*syntax.Paren) {
		operand = group.X
	}
	switch x := operand.(type) {
	case *syntax.Literal, *syntax.List, *syntax.Chain, *syntax.Round:
		return cmp.Or(like.instead, "only a record has fields, so this is nil")
	case *syntax.Name:
		manyThings = plural.MatchString(x.Key)
	case *syntax.Field:
		manyThings = plural.MatchString(x.Key)
	case *syntax.Each:
		manyThings = x.Form != syntax.Find
	}
	if suspect && (!like.usual || manyThings) {
		return like.instead
	}
	return ""
}

// maxWords is how far into a name a doubtful word is looked for.
const maxWords = 16

func (r *resolver) isKnown(key string) bool {
	i, ok := r.registers[key]
	return ok && (r.variables[i].Bound || r.variables[i].Declared)
}

// advice says what to write if words look like an expression, and is otherwise empty.
func (r *resolver) advice(words []string, followsIs bool) string {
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

func (r *resolver) checkWords(e syntax.Expr, words []string, what, otherwise string) (sound bool) {
	if d := syntax.Misread(e.Position(), words); d != nil {
		d.Hint += "; " + otherwise
		r.Report(d)
		return false
	}
	instead := r.advice(words, r.followsIs[e])
	if instead != "" {
		r.Warn(syntax.Errorf(e.Position(), "%.60q is read as one %s", strings.Join(words, " "), what).Hintf("%s; %s", instead, otherwise))
	}
	return instead == ""
}

func (r *resolver) checkDoubts() {
	for _, e := range r.doubtful {
		switch e := e.(type) {
		case *syntax.Field:
			if instead := builtinMeant(e); instead != "" {
				r.Warn(syntax.Errorf(e.Pos, `"%.60s of" is no built-in, so it reads a field`, strings.Join(e.Words, " ")).
					Hintf("%s; if it is a field, put it in double quotes", instead))
			} else {
				r.checkWords(e, e.Words, "field", "if it is a field, write it with underscores")
			}
		case *syntax.Call:
			if n := e.Args[0].(*syntax.Name); !r.isKnown(n.Key) {
				r.Warn(syntax.Errorf(n.Pos, `this is the form "%v N of L", and %.60s is never bound or declared`, e.Op, n.Key).
					Hintf(`for a field, write "%v_%.60s" of R; for an input, list it under inputs:`, e.Op, n.Key))
			}
		}
	}
	var known []string
	for _, v := range r.variables {
		if r.isKnown(v.Key) {
			known = append(known, v.Key)
		}
	}
	const worthComparing = 1 << 16
	for _, v := range r.variables {
		n := r.firstRead[v.Key]
		if r.isKnown(v.Key) || !r.checkWords(n, n.Words, "name", "if it is the name of an input, list it under inputs:") ||
			len(v.Key) <= 4 || len(known)*(len(r.variables)-len(known)) > worthComparing {
			continue
		}
		if meant := near.Closest(v.Key, known); meant != "" && !sameStem(meant, v.Key) {
			r.Warn(syntax.Errorf(n.Pos, "%s is never bound or declared, so the input must have it; closest is %s", v.Key, meant).
				Hintf("correct the name, or list it under inputs:"))
		}
	}
}

// noteDoubts keeps e for checkDoubts, if it could be meant otherwise.
func (r *resolver) noteDoubts(e syntax.Expr) {
	switch e := e.(type) {
	case *syntax.Compare:
		if e.Op == bytecode.JumpEqual || e.Op == bytecode.JumpUnequal {
			r.followsIs[e.B] = true
		}
	case *syntax.Logic:
		for _, operand := range e.Operands[:len(e.Operands)-1] {
			if c, ok := operand.(*syntax.Call); ok && e.And && (c.Op == bytecode.Minimum || c.Op == bytecode.Maximum) {
				r.Warn(syntax.Errorf(c.Pos, `this takes one list, so the "and" after it is the logical word`).
					Hintf(`for two values, write "%v of A and B" in full`, c.Op))
			}
		}
	case *syntax.Field:
		if e.Words != nil {
			r.doubtful = append(r.doubtful, e)
		}
	case *syntax.Call:
		if e.Op != bytecode.Item && e.Op != bytecode.Take && e.Op != bytecode.Drop {
			return
		}
		if n, ok := e.Args[0].(*syntax.Name); ok && !slices.ContainsFunc(r.private, func(p privateName) bool { return p.key == n.Key }) {
			r.doubtful = append(r.doubtful, e)
		}
	}
}

var suffix = regexp.MustCompile(`(e?s|_?\d+)$`)

// sameStem tells "items" beside "item", or "rate_2" beside "rate_1", from a slip.
func sameStem(a, b string) bool {
	return strings.TrimSuffix(suffix.ReplaceAllString(a, ""), "e") == strings.TrimSuffix(suffix.ReplaceAllString(b, ""), "e")
}
