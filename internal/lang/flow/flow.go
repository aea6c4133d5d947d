// Package flow follows the paths through a rule. It finds branches that can never run, and a governed rule that can
// reach its end without responding. Start at [Check].
//
// It runs the rule on symbols. A [term] stands for one value, such as an input or the sum of two terms, and never
// changes. A [box] says which term each variable holds on some paths, and which [set] of values each term lies in.
// A test splits each box in two, and a line that no box reaches can never run.
//
// The number of boxes is limited, so the result is approximate, in the direction that its [goal] makes safe. To show
// that a line cannot be reached, surplus boxes are joined into larger ones. To show that one can be, they are
// dropped, as is every box that passes a test whose outcome the caller does not control.
//
// Work is counted against a budget. Once that is spent, every test is taken to go either way.
package flow

import (
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/text"
)

// goal is what one pass over a rule has to show.
type goal uint8

const (
	// findDead warns of what no input reaches. It allows for a rule's settings being changed.
	findDead goal = iota
	// ruleOut keeps every input that reaches a line, and perhaps others.
	ruleOut
	// prove keeps only inputs that reach a line, and perhaps not all of them.
	prove
)

// budget is the work that a pass may still do. A unit is about the cost of one small allocation.
type budget struct{ left int }

func newBudget() *budget { return &budget{left: 1 << 20} }

func (b *budget) spend(units int) { b.left -= units }

func (b *budget) exhausted() bool { return b.left < 0 }

// copiesPerUnit is how many pointers can be copied or compared for one unit of work.
const copiesPerUnit = 8

// pass is one walk over a rule or a function.
type pass struct {
	*budget
	*survey
	terms
	program *syntax.Program
	goal    goal
	width   int // the most boxes that a state may have
	// open is set where nothing is known of a name until it is assigned.
	open bool

	at    syntax.Pos // of the test that is being followed
	loop  *loopExits // of the innermost loop
	catch *state     // gathers what fails inside the innermost Try
}

func newPass(p *syntax.Program, s *survey, g goal, b *budget) *pass {
	return &pass{budget: b, survey: s, terms: newTerms(), program: p, goal: g, width: 16}
}

// start returns the state in which nothing has been assigned or tested.
func start() state { return state{boxes: []*box{{}}} }

// Check adds errors and warnings to p, whose names must have been resolved. It does nothing if p has errors.
func Check(p *syntax.Program) {
	if len(p.Errors) > 0 {
		return
	}
	s := surveyRule(p)
	end := newPass(p, s, findDead, newBudget()).block(p.Body, start())
	if p.Header.ID != "" && s.responds && end.reached() {
		checkEnd(p, s)
	}
	shared := newBudget()
	for _, f := range p.Functions {
		function := newPass(p, surveyBody(f.Body), findDead, shared)
		function.open = true
		function.block(f.Body, start())
	}
}

// checkEnd reports a governed rule that can, or might, reach its end.
func checkEnd(p *syntax.Program, s *survey) {
	if !newPass(p, s, ruleOut, newBudget()).block(p.Body, start()).reached() {
		return
	}
	const hint = `end the rule with a "Respond with" or a "Fail with" that has no condition`
	last := p.Body[len(p.Body)-1].Position()
	if clauses, ok := proveEnd(p, s); ok {
		p.Report(syntax.Errorf(last, "this governed rule reaches its end without responding%s", when(clauses)).Hintf(hint))
		return
	}
	p.Warn(syntax.Errorf(last, "this governed rule may reach its end without responding, and such a run fails").
		Hintf(hint))
}

// proveEnd looks for an input that reaches the end of p. Following a few paths gets through a long rule within the
// budget, and following many finds a narrow gap in a short one.
func proveEnd(p *syntax.Program, s *survey) (clauses []string, ok bool) {
	for _, width := range []int{4, 128} {
		prover := newPass(p, s, prove, newBudget())
		prover.width = width
		for _, b := range prover.block(p.Body, start()).boxes {
			if clauses, ok = prover.example(b); ok {
				return clauses, true
			}
		}
	}
	return nil, false
}

// brief shortens a name for a message.
func brief(key string) string { return text.Shorten(key, 80) }
