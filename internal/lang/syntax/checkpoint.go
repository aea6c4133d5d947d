package syntax

import "slices"

// The clauses of a Checkpoint, which may come in any order.
const (
	askingClause  = "asking for"
	showingClause = "showing"
	savingClause  = "saving context as"
)

func (p *parser) checkpoint(at Pos) Stmt {
	s := &Checkpoint{Pos: at, Prompt: upTo(p, p.nextClause(), p.expression), Context: "checkpoint"}
	for named := false; ; {
		switch {
		case s.Asking == nil && p.accept(askingClause):
			s.Asking = p.distinctNames("asked for", p.boundName)
		case s.Showing == nil && p.accept(showingClause):
			s.Showing = p.distinctNames("shown", p.shownName)
		case !named && p.accept(savingClause):
			s.Context = p.boundName(p.nextClause()).Key
			named = true
		default:
			return s
		}
	}
}

// nextClause returns the index at which the next clause or one of the other phrases starts, or else p.end.
func (p *parser) nextClause(others ...string) int {
	phrases := append(others, askingClause, savingClause)
	for i := p.i; i < p.end; i++ {
		if p.startsShowing(i) || slices.ContainsFunc(phrases, func(phrase string) bool { return p.match(i, phrase) >= 0 }) {
			return i
		}
		i = max(i, int(p.tokens[i].closer))
	}
	return p.end
}

// startsShowing reports whether token i starts the showing clause, and is not part of a name such as "showing date".
func (p *parser) startsShowing(i int) bool {
	if i == p.i || p.match(i, showingClause) < 0 || i+1 == p.end || reserved[p.tokens[i+1].word] ||
		p.match(i+1, ",") >= 0 {
		return false
	}
	afterOperator := reserved[p.tokens[i-1].word] || p.match(i-1, "+|-|*|/|,") >= 0
	return !afterOperator && p.match(i+1, askingClause) < 0 && p.match(i+1, savingClause) < 0
}

func (p *parser) distinctNames(use string, read func(end int) *Name) (names []*Name) {
	seen := map[string]bool{}
	for more := true; more; more = p.separator() {
		n := read(p.nextClause(",|and"))
		if seen[n.Key] {
			panic(Errorf(n.Pos, "%s is %s twice", brief(n.Key), use).Hintf("remove one"))
		}
		names = append(names, n)
		seen[n.Key] = true
	}
	return names
}

func (p *parser) shownName(end int) *Name {
	start := p.peek().Pos
	n, ok := upTo(p, end, p.expression).(*Name)
	if !ok {
		panic(Errorf(start, "only names can be shown").Hintf("give the value a name on an earlier line, and show that"))
	}
	return n
}
