package flow

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// block returns the runs of s that reach the end of body.
func (p *pass) block(body []syntax.Stmt, s state) state {
	for i, statement := range body {
		if !s.reached() {
			if i > 0 {
				p.warnOfRest(body[i-1], body[i:], s)
			}
			break
		}
		s = p.statement(statement, s)
	}
	return s
}

// statement keeps the boxes few by not letting a statement split them if no later test could tell the parts apart.
func (p *pass) statement(statement syntax.Stmt, s state) state {
	sum, compound := p.summaries[statement]
	if !compound || sum.exits {
		return p.follow(statement, s)
	}
	if p.goal == prove {
		return p.proveThrough(statement, sum, s)
	}
	if sum.writes {
		return p.follow(statement, s)
	}
	if p.goal == findDead {
		p.follow(statement, s)
	}
	return s
}

// proveThrough handles a statement that always goes on to the next. A proof need not know which way its tests went,
// so long as it forgets what the statement assigns.
func (p *pass) proveThrough(statement syntax.Stmt, sum summary, s state) state {
	skip := func() state {
		after := s
		walk([]syntax.Stmt{statement}, func(inner syntax.Stmt) { after = p.assumeParts(after, inner) })
		return p.forget(after, []syntax.Stmt{statement})
	}
	if !sum.writes {
		skipped := skip()
		if len(skipped.boxes) == len(s.boxes) {
			return skipped
		}
		return p.either(skipped, p.follow(statement, s))
	}
	if after := p.follow(statement, s); after.reached() {
		return after
	}
	return skip()
}

func (p *pass) follow(statement syntax.Stmt, s state) state {
	p.at = statement.Position()
	switch statement := statement.(type) {
	case *syntax.Guarded:
		return p.choice(&syntax.Choice{Arms: []syntax.Arm{
			{Pos: p.at, Test: statement.Condition, Body: []syntax.Stmt{statement.Stmt}},
		}}, s)
	case *syntax.Choice:
		return p.choice(statement, s)
	case *syntax.ForEach:
		return p.forEach(statement, s)
	case *syntax.While:
		return p.while(statement, s)
	case *syntax.Try:
		return p.try(statement, s)
	case *syntax.Leave:
		p.leave(statement, s)
		return state{}
	case *syntax.Return:
		return state{}
	case *syntax.Require:
		return p.require(statement.Condition, s)
	case *syntax.Check:
		if statement.Fatal {
			return p.require(statement.Test(statement.Subject, statement.Other), s)
		}
	case *syntax.Do:
		if statement.Op == bytecode.Fail {
			p.fail(s)
		}
		if statement.Op != bytecode.Print {
			return state{}
		}
	case *syntax.Assign:
		if statement.Path == nil && p.variable(statement.Target.Key).tracked {
			return p.assign(statement, s)
		}
	case *syntax.Checkpoint:
		return p.checkpoint(statement, s)
	}
	s = p.assumeParts(s, statement)
	for _, key := range written(statement) {
		s = p.set(s, key, func(*box) *term { return p.unknown(writtenValues(statement)) })
	}
	return s
}

// set gives a variable, if it is tracked, the term that valueIn returns for each box.
func (p *pass) set(s state, key string, valueIn func(*box) *term) state {
	v := p.variable(key)
	if !v.tracked {
		return s
	}
	return p.each(s, func(b *box) *box { return p.bind(b, v, valueIn(b)) })
}

func (p *pass) assign(a *syntax.Assign, s state) state {
	key := a.Target.Key
	setting := p.variable(key).isSetting() && !hasName(a.Value)
	if isCondition(a.Value) {
		yes, no := p.split(s, a.Value)
		yes = p.set(yes, key, func(*box) *term { return p.constant(value.Bool(true), false) })
		no = p.set(no, key, func(*box) *term { return p.constant(value.Bool(false), false) })
		if p.goal != prove || yes.reached() || no.reached() {
			return p.either(yes, no)
		}
	}
	return p.set(p.assume(s, a.Value), key, func(b *box) *term {
		t := p.term(b, a.Value)
		if setting && t.constant != nil {
			return p.constant(*t.constant, true)
		}
		if call, ok := a.Value.(*syntax.Call); ok && p.goal == prove && answerTypes[call.Op] != nil {
			return p.answer(key, answerTypes[call.Op])
		}
		return t
	})
}

// isCondition reports whether e is a test that split knows more about than term does.
func isCondition(e syntax.Expr) bool {
	switch e := e.(type) {
	case *syntax.Paren:
		return isCondition(e.X)
	case *syntax.Compare, *syntax.Between, *syntax.Present, *syntax.Not, *syntax.Logic:
		return true
	case *syntax.Call:
		return propertySets[e.Op] != nil || e.Op == bytecode.IsIn || e.Op == bytecode.HasShape
	}
	return false
}

var (
	anyAnswer  = &types.Type{Kind: types.Any, Optional: true}
	httpAnswer = &types.Type{Kind: types.Record, Fields: []types.Field{
		{Key: "body", Type: anyAnswer},
		{Key: "status", Type: &types.Type{
			Kind: types.Number, Whole: true,
			Low: &types.Bound{Value: value.Int(200)}, High: &types.Bound{Value: value.Int(203)},
		}},
	}}
)

// answerTypes gives results that an effect can surely have. Files are left out, since the rule may own them.
var answerTypes = map[bytecode.Op]*types.Type{
	bytecode.CallService: anyAnswer, bytecode.AskModel: {Kind: types.Text},
	bytecode.HTTPGet: httpAnswer, bytecode.HTTPPost: httpAnswer, bytecode.HTTPPut: httpAnswer,
	bytecode.HTTPPatch: httpAnswer, bytecode.HTTPDelete: httpAnswer,
}

// answer returns a term for a value that comes from outside the rule.
func (p *pass) answer(key string, typed *types.Type) *term {
	t := p.unknown(anything)
	t.key = key
	t.controlled = true
	p.declare(t, typed)
	return t
}

func (p *pass) checkpoint(c *syntax.Checkpoint, s state) state {
	s = p.assume(s, c.Prompt)
	for _, n := range c.Asking {
		s = p.set(s, n.Key, func(*box) *term { return p.answer(n.Key, nil) })
	}
	return s
}

func (p *pass) require(condition syntax.Expr, s state) state {
	met, unmet := p.split(s, condition)
	p.fail(unmet)
	return met
}

// fail notes that the runs of s raise an error. Only a proof needs that: the other goals take any line to be able to.
func (p *pass) fail(s state) {
	if p.catch != nil && p.goal == prove {
		*p.catch = p.either(*p.catch, s)
	}
}

func (p *pass) try(t *syntax.Try, s state) state {
	outer := p.catch
	var caught state
	p.catch = &caught
	done := p.block(t.Body, s)
	p.catch = outer
	if p.goal != prove {
		caught = p.forget(s, t.Body)
	}
	caught = p.set(caught, bytecode.LastError, func(*box) *term { return p.unknown(records) })
	return p.either(done, p.block(t.Otherwise, caught))
}
