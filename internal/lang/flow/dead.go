package flow

import (
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/value"
)

// How the warnings start.
const (
	deadBranch = "this branch can never run"
	deadLine   = "this line can never run"
)

func (p *pass) warn(at syntax.Pos, what string, why reason) {
	p.program.Warn(syntax.Errorf(at, "%s: %s", what, why.text).Hintf("%s", why.hint))
}

// lineName names a line in a message about another place.
func (p *pass) lineName(line bytecode.Line, from syntax.Pos) string {
	file, number := p.program.Locate(line)
	if file == p.program.FileOf(from.Line) {
		return fmt.Sprintf("line %d", number)
	}
	return fmt.Sprintf("line %d of %s", number, p.program.Paths[file])
}

// isAlways reports whether a condition has the given result whatever its names hold. Only warnings need that.
func (p *pass) isAlways(condition syntax.Expr, result bool) bool {
	if p.goal != findDead {
		return false
	}
	alone := newPass(p.program, p.survey, ruleOut, p.budget)
	alone.open = true
	yes, no := alone.split(start(), condition)
	return !choose(result, no, yes).reached()
}

// warnOfBranch warns of a branch that would run if a condition had the given result, which no box of s allowed.
func (p *pass) warnOfBranch(at syntax.Pos, condition syntax.Expr, result bool, s state) {
	if p.goal == findDead {
		p.warn(at, deadBranch, p.explain(at, condition, result, s))
	}
}

func (p *pass) warnOfEmptyLoop(f *syntax.ForEach) {
	if p.goal != findDead {
		return
	}
	why := reason{subjectName(f.List) + " is always empty here", "fill the list before the loop, or remove the loop"}
	p.warn(f.Pos, deadBranch, why)
}

// whens has the line of each literal that the arms of a Case have tested so far.
type whens map[string]bytecode.Line

// warnOfRepeat reports whether arm is a When with the same literal as an earlier one, and warns of it. That takes no
// budget, so it works in a Case of any size.
func (p *pass) warnOfRepeat(c *syntax.Choice, arm syntax.Arm, seen whens) bool {
	literal, ok := arm.Test.(*syntax.Literal)
	if !ok || c.Subject == nil {
		return false
	}
	key := literal.Value.String()
	first, repeated := seen[key]
	if !repeated {
		seen[key] = arm.Line
	} else if p.goal == findDead {
		p.warn(arm.Pos, deadBranch, reason{
			fmt.Sprintf("the When on %s has the same value", p.lineName(first, arm.Pos)),
			"correct the value, or merge the two blocks",
		})
	}
	return repeated
}

// warnOfLateArm warns of the first of the arms that follow the last one that can run. entry is the state before c.
func (p *pass) warnOfLateArm(c *syntax.Choice, i int, entry state) {
	if p.goal != findDead {
		return
	}
	arm := c.Arms[i]
	if taken, _ := p.split(entry, armTest(c, arm)); !taken.reached() { // it could not run even as the first arm
		p.warnOfBranch(arm.Pos, armTest(c, arm), true, taken)
		return
	}
	p.warn(arm.Pos, deadBranch, reason{
		fmt.Sprintf("the tests up to %s leave no case for it", p.lineName(c.Arms[i-1].Line, arm.Pos)),
		"put the narrower test first, or remove this branch",
	})
}

func (p *pass) alwaysHolds(line bytecode.Line, from syntax.Pos) reason {
	return reason{
		fmt.Sprintf("the condition on %s always holds", p.lineName(line, from)),
		`correct that condition; to exclude several values, join the "is not" tests with "and"`,
	}
}

func (p *pass) warnOfOtherwise(body []syntax.Stmt, always bytecode.Line) {
	at := body[0].Position()
	p.warn(at, deadLine, p.alwaysHolds(always, at))
}

// warnOfRest warns of the statements of a block that follow the last one that can run, whose result is s.
func (p *pass) warnOfRest(last syntax.Stmt, rest []syntax.Stmt, s state) {
	if p.goal != findDead {
		return
	}
	at := rest[0].Position()
	line := p.lineName(last.Position().Line, at)
	why := reason{hint: "move it before " + line + ", or remove it"}
	switch last := last.(type) {
	case *syntax.Do:
		why.text = line + choose(last.Op == bytecode.Respond, " always responds", " always fails")
	case *syntax.Return:
		why.text = line + " always returns"
	case *syntax.Leave:
		why.text = line + choose(last.Continue, " always starts the next iteration", " always leaves the loop")
	case *syntax.Require, *syntax.Check:
		why = p.explain(last.Position(), partsOf(last).conditions[0], true, s)
		why.text = fmt.Sprintf("%s always fails, since %s", line, why.text)
	default:
		switch {
		case s.always != 0:
			why = p.alwaysHolds(s.always, at)
		case isDefault(rest):
			return
		default:
			why.text = "no path gets past the statement on " + line
		}
	}
	p.warn(at, deadLine, why)
}

// isDefault reports whether statements give an answer without testing anything. An author who closes with those
// after tests that cover every case is only being careful.
func isDefault(rest []syntax.Stmt) bool {
	if slices.ContainsFunc(rest, func(s syntax.Stmt) bool { return blocksOf(s) != nil }) {
		return false
	}
	switch last := rest[len(rest)-1].(type) {
	case *syntax.Do:
		return last.Op != bytecode.Print
	case *syntax.Require:
		literal, ok := last.Condition.(*syntax.Literal)
		return ok && literal.Value.Equal(value.Bool(false))
	case *syntax.Return:
		return true
	}
	return false
}
