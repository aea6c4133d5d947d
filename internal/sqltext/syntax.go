package sqltext

import "slices"

// maxDepth is the nesting of parentheses that is looked into. It bounds the stack.
const maxDepth = 200

// A run is the tokens from one index up to another.
type run struct{ from, to int }

func (r run) empty() bool { return r.from >= r.to }

// after returns the tokens of r that follow the one at i.
func (r run) after(i int) run { return run{min(i+1, r.to), r.to} }

// before returns the tokens of r that precede the one at i.
func (r run) before(i int) run { return run{r.from, i} }

// syntax finds the parts of a statement. Its methods look only at the top level of a run, and step over what is in
// parentheses or brackets, so that each token is looked at a bounded number of times however deep it is.
type syntax struct {
	tokens []Token
	closer []int32 // for an opening parenthesis or bracket, the index of the one that closes it; otherwise 0
}

func newSyntax(tokens []Token) syntax {
	x := syntax{tokens, make([]int32, len(tokens))}
	open := make([]int, 0, 16)
	for i, t := range tokens {
		switch {
		case t.Kind != Punctuation:
		case t.Value == "(" || t.Value == "[":
			open = append(open, i)
		case (t.Value == ")" || t.Value == "]") && len(open) > 0:
			x.closer[open[len(open)-1]] = int32(i)
			open = open[:len(open)-1]
		}
	}
	return x
}

func (x syntax) whole() run { return run{0, len(x.tokens)} }

// at returns the token at i, or the zero token if that is outside r.
func (x syntax) at(r run, i int) Token {
	if i < r.from || i >= r.to {
		return Token{}
	}
	return x.tokens[i]
}

func (x syntax) first(r run) Token { return x.at(r, r.from) }

// next returns the index after the token at i, or after the group that it opens.
func (x syntax) next(i int) int { return max(i, int(x.closer[i])) + 1 }

// keyword returns the word at i, or "" if there is none or its place makes it a name.
func (x syntax) keyword(r run, i int) string {
	t := x.at(r, i)
	if t.Kind != Word || x.at(r, i-1).Is(".") || x.at(r, i-1).Is("as") {
		return ""
	}
	return t.Value
}

// find returns the index of the first of the keywords, or the end of r.
func (x syntax) find(r run, keywords ...string) int {
	for i := r.from; i < r.to; i = x.next(i) {
		if x.tokens[i].Kind != Word || !slices.Contains(keywords, x.tokens[i].Value) {
			continue
		}
		if word := x.keyword(r, i); word != "" && (word != "from" || !x.isDistinctFrom(r, i)) {
			return i
		}
	}
	return r.to
}

func (x syntax) isDistinctFrom(r run, i int) bool {
	return x.at(r, i-1).Is("distinct") && (x.at(r, i-2).Is("is") || x.at(r, i-2).Is("not"))
}

// accept moves r past the given tokens if it starts with all of them.
func (x syntax) accept(r *run, texts ...string) bool {
	for i, text := range texts {
		if !x.at(*r, r.from+i).Is(text) {
			return false
		}
	}
	r.from += len(texts)
	return true
}

// group moves r past the parentheses that it starts with, and returns what is in them.
func (x syntax) group(r *run) (inside run, ok bool) {
	if !x.first(*r).Is("(") || x.closer[r.from] == 0 || x.next(r.from) > r.to {
		return run{}, false
	}
	inside = run{r.from + 1, int(x.closer[r.from])}
	r.from = inside.to + 1
	return inside, true
}

// enclosed returns what is in the parentheses, if r is nothing else.
func (x syntax) enclosed(r run) (inside run, ok bool) {
	inside, ok = x.group(&r)
	return inside, ok && r.empty()
}

// items splits r at its commas.
func (x syntax) items(r run) []run {
	if r.empty() {
		return nil
	}
	var items []run
	from := r.from
	for i := r.from; i < r.to; i = x.next(i) {
		if x.tokens[i].Is(",") {
			items = append(items, run{from, i})
			from = i + 1
		}
	}
	return append(items, run{from, r.to})
}

// names returns the first name of each item of a list of columns.
func (x syntax) names(r run) []string {
	var names []string
	for _, item := range x.items(r) {
		name := ""
		if t := x.first(item); t.isName() {
			name = t.Value
		}
		names = append(names, name)
	}
	return names
}

func (x syntax) isQuery(r run) bool {
	t := x.first(r)
	return t.Is("select") || t.Is("with") || t.Is("table") || t.Is("values") && x.at(r, r.from+1).Is("(")
}

// A reference is a name with what stands before its last dot.
type reference struct{ qualifier, name string }

// table returns the reference as the name of a table.
func (ref reference) table() string {
	if ref.qualifier == "" || ref.qualifier == "public" {
		return ref.name
	}
	return ref.qualifier + "." + ref.name
}

// reference moves r past a name such as a, t.a or public.t.a.
func (x syntax) reference(r *run) (ref reference, ok bool) {
	t := x.first(*r)
	if !t.isName() || t.Kind == Word && reserved[t.Value] {
		return ref, false
	}
	ref.name = t.Value
	r.from++
	for x.first(*r).Is(".") && x.at(*r, r.from+1).isName() {
		ref = reference{ref.name, x.tokens[r.from+1].Value}
		r.from += 2
	}
	return ref, true
}

// alias moves r past the name that is given to a table, if there is one.
func (x syntax) alias(r *run) string {
	explicit := x.accept(r, "as")
	t := x.first(*r)
	if !t.isName() || !explicit && t.Kind == Word && (reserved[t.Value] || t.Value == "set") {
		return ""
	}
	r.from++
	return t.Value
}

// typeWords continue the name of a type, as in timestamp with time zone.
var typeWords = setOf("with without time zone varying precision")

// typeName moves r past the name of a type.
func (x syntax) typeName(r *run) bool {
	if _, ok := x.reference(r); !ok {
		return false
	}
	for !r.empty() {
		t := x.first(*r)
		if !t.Is("(") && !t.Is("[") && (t.Kind != Word || !typeWords[t.Value]) {
			break
		}
		r.from = min(x.next(r.from), r.to)
	}
	return true
}

// uncast returns the operand and the type of a::b, CAST(a AS b) or b 'a'.
func (x syntax) uncast(r run) (operand, typ run, ok bool) {
	rest := r
	if x.accept(&rest, "cast") {
		inside, ok := x.enclosed(rest)
		as := x.find(inside, "as")
		return inside.before(as), inside.after(as), ok && as < inside.to
	}
	if x.at(r, r.to-1).Kind == String && x.typeName(&rest) && rest.from == r.to-1 {
		return rest, r.before(rest.from), true
	}
	last := -1
	for i := r.from; i < r.to; i = x.next(i) {
		switch t := x.tokens[i]; {
		case t.Is("::"):
			last = i
		case t.Kind == Operator, t.Kind == Word && last < 0 && i > r.from && !x.tokens[i-1].Is("."):
			return run{}, run{}, false // the cast is only of a part
		}
	}
	if last < 0 {
		return run{}, run{}, false
	}
	rest = r.after(last)
	return r.before(last), r.after(last), x.typeName(&rest) && rest.empty()
}

// maxWrappers bounds how many casts, parentheses and calls around a value are looked through.
const maxWrappers = 8

// bare returns r without the parentheses and casts around it.
func (x syntax) bare(r run) run {
	for range maxWrappers {
		if inside, ok := x.enclosed(r); ok && !x.isQuery(inside) && len(x.items(inside)) == 1 {
			r = inside
		} else if operand, _, ok := x.uncast(r); ok {
			r = operand
		} else {
			break
		}
	}
	return r
}

// plainColumn returns the column that r is, if it is nothing else.
func (x syntax) plainColumn(r run) (reference, bool) {
	ref, ok := x.reference(&r)
	return ref, ok && r.empty()
}

// tuple returns the items of (a, b) or ROW(a, b).
func (x syntax) tuple(r run) ([]run, bool) {
	x.accept(&r, "row")
	inside, ok := x.enclosed(r)
	if !ok || x.isQuery(inside) {
		return nil, false
	}
	return x.items(inside), true
}

// labelled splits an item of a select list into its expression and the name that it is given, if any.
func (x syntax) labelled(r run) (expression run, label string) {
	last, before := x.at(r, r.to-1), x.at(r, r.to-2)
	switch {
	case !last.isName():
	case before.Is("as"):
		return r.before(r.to - 2), last.Value
	case last.Kind == Word && (reserved[last.Value] || typeWords[last.Value]):
	case before.Is(")"), before.isValue(), before.Kind == QuotedName,
		before.Kind == Word && (!reserved[before.Value] || x.at(r, r.to-3).Is(".")):
		return r.before(r.to - 1), last.Value
	}
	return r, ""
}

// A comparison is two operands and the operator between them.
type comparison struct {
	left, operator, right run
}

var (
	comparingOperators = setOf("= <> != < > <= >= ~ ~* !~ !~* ~~ ~~* !~~ !~~* @> <@ && @@ := =>")
	comparingWords     = setOf("in like ilike similar between is")
)

// comparison splits r at its first comparing operator.
func (x syntax) comparison(r run) (comparison, bool) {
	for i := r.from + 1; i < r.to; i++ {
		i = x.next(i - 1)
		if i >= r.to {
			break
		}
		t := x.tokens[i]
		if t.Kind == Operator && comparingOperators[t.Value] {
			return comparison{r.before(i), run{i, i + 1}, r.after(i)}, true
		}
		if !comparingWords[x.keyword(r, i)] {
			continue
		}
		start := i
		if x.at(r, i-1).Is("not") {
			start--
		}
		right := r.after(i)
		x.accept(&right, "not")
		x.accept(&right, "distinct", "from")
		x.accept(&right, "to")
		return comparison{r.before(start), run{start, right.from}, right}, true
	}
	return comparison{}, false
}
