package flow

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
)

// armTest returns the condition under which an arm of c runs.
func armTest(c *syntax.Choice, arm syntax.Arm) syntax.Expr {
	if c.Subject == nil {
		return arm.Test
	}
	return &syntax.Compare{Op: bytecode.JumpEqual, A: c.Subject, B: arm.Test}
}

func (p *pass) choice(c *syntax.Choice, s state) state {
	var after state
	var always bytecode.Line
	seen := whens{}
	entry := s
	for i, arm := range c.Arms {
		p.at = arm.Pos
		repeated := p.warnOfRepeat(c, arm, seen)
		if !s.reached() {
			if !repeated {
				p.warnOfLateArm(c, i, entry)
			}
			return choose(after.reached(), after, state{})
		}
		if repeated {
			continue
		}
		var taken state
		taken, s = p.split(s, armTest(c, arm))
		if !taken.reached() {
			p.warnOfBranch(arm.Pos, armTest(c, arm), true, taken)
		}
		if !s.reached() && p.isAlways(armTest(c, arm), true) {
			always = arm.Line
		}
		after = p.either(after, p.block(arm.Body, taken))
	}
	if always != 0 && c.Otherwise != nil {
		p.warnOfOtherwise(c.Otherwise, always)
		always = 0
	}
	after = p.either(after, p.block(c.Otherwise, s))
	return choose(after.reached(), after, state{always: always})
}
