package flow

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/types"
)

// variable is what the text of a rule says of one name.
type variable struct {
	id       int
	key      string
	declared bool        // under "inputs:", or by Ask
	typed    *types.Type // or nil
	bound    bool        // the rule assigns it, so it is an input only if it is declared
	writes   int         // the number of statements that change it
	// topLevel is set if an assignment to it is outside any block and has no condition.
	topLevel bool
	// tracked is set if a test depends on it. Boxes know nothing of other variables.
	tracked bool
	sources []syntax.Expr // assigned to it
}

// isSetting reports whether v, if it holds a constant, is configuration: someone edits that one line to change what
// the rule does.
func (v *variable) isSetting() bool { return v.topLevel && v.writes == 1 && !v.declared }

// summary says how a statement, with those inside it, can affect the path that a run takes.
type summary struct {
	exits  bool // it may not go on to the next statement, even if no value is of the wrong kind
	writes bool // to a tracked variable
}

// survey is what can be learnt of a rule or a function without following its paths.
type survey struct {
	variables map[string]*variable
	summaries map[syntax.Stmt]summary // of the statements that have blocks or a trailing "if"
	responds  bool
	// callsExit is set if a function may end the run, and so restrict the inputs that get past a call.
	callsExit bool
}

func surveyRule(p *syntax.Program) *survey {
	s := surveyBody(p.Body)
	for _, n := range p.Inputs {
		s.variable(n.Key).declared = true
	}
	if p.InputType != nil {
		for _, f := range p.InputType.Fields {
			v := s.variable(f.Key)
			v.declared = true
			v.typed = f.Type
		}
	}
	for _, f := range p.Functions {
		walk(f.Body, func(inner syntax.Stmt) {
			s.callsExit = s.callsExit || mayEndRun(inner)
		})
	}
	return s
}

func surveyBody(body []syntax.Stmt) *survey {
	s := &survey{variables: map[string]*variable{}, summaries: map[syntax.Stmt]summary{}}
	var tested []syntax.Expr
	walk(body, func(statement syntax.Stmt) {
		s.note(statement)
		p := partsOf(statement)
		tested = append(append(tested, p.conditions...), p.examined...)
	})
	s.track(tested)
	for _, statement := range body {
		s.summarize(statement)
		if assign, ok := statement.(*syntax.Assign); ok {
			s.variable(assign.Target.Key).topLevel = true
		}
	}
	return s
}

func (s *survey) variable(key string) *variable {
	v := s.variables[key]
	if v == nil {
		v = &variable{id: len(s.variables), key: key, bound: key == bytecode.LastError}
		s.variables[key] = v
	}
	return v
}

func (s *survey) note(statement syntax.Stmt) {
	for _, key := range written(statement) {
		s.variable(key).writes++
	}
	switch statement := statement.(type) {
	case *syntax.Guarded: // the statement inside it comes next
		return
	case *syntax.Ask:
		s.variable(statement.Target.Key).declared = true
		return
	case *syntax.Assign:
		v := s.variable(statement.Target.Key)
		v.sources = append(v.sources, statement.Value)
	case *syntax.Do:
		s.responds = s.responds || statement.Op == bytecode.Respond
	}
	for _, n := range statement.Binds() {
		s.variable(n.Key).bound = true
	}
}

// track marks the variables that the expressions read, and those that their values come from.
func (s *survey) track(pending []syntax.Expr) {
	for len(pending) > 0 {
		e := pending[len(pending)-1]
		pending = append(pending[:len(pending)-1], syntax.Children(e)...)
		if n, ok := e.(*syntax.Name); ok && !s.variable(n.Key).tracked {
			v := s.variable(n.Key)
			v.tracked = true
			pending = append(pending, v.sources...)
		}
	}
}

func (s *survey) summarize(statement syntax.Stmt) summary {
	sum := summary{
		exits:  mayEndRun(statement),
		writes: slices.ContainsFunc(written(statement), func(key string) bool { return s.variable(key).tracked }),
	}
	switch statement.(type) {
	case *syntax.Leave, *syntax.Return, *syntax.While:
		sum.exits = true
	}
	blocks := blocksOf(statement)
	for _, block := range blocks {
		for _, inner := range block {
			part := s.summarize(inner)
			sum.exits = sum.exits || part.exits
			sum.writes = sum.writes || part.writes
		}
	}
	if blocks != nil {
		s.summaries[statement] = sum
	}
	return sum
}

// mayEndRun reports whether ending the run is a purpose of the statement.
func mayEndRun(s syntax.Stmt) bool {
	switch s := s.(type) {
	case *syntax.Do:
		return s.Op != bytecode.Print
	case *syntax.Check:
		return s.Fatal
	case *syntax.Require:
		return true
	}
	return false
}

// walk visits each statement of a body, and those inside it. Unlike [syntax.Walk] it also visits a trailing "if",
// whose condition is a test like any other.
func walk(body []syntax.Stmt, visit func(syntax.Stmt)) {
	for _, s := range body {
		visit(s)
		for _, block := range blocksOf(s) {
			walk(block, visit)
		}
	}
}

func blocksOf(s syntax.Stmt) [][]syntax.Stmt {
	switch s := s.(type) {
	case *syntax.Guarded:
		return [][]syntax.Stmt{{s.Stmt}}
	case *syntax.Choice:
		var blocks [][]syntax.Stmt
		for _, arm := range s.Arms {
			blocks = append(blocks, arm.Body)
		}
		return append(blocks, s.Otherwise)
	case *syntax.ForEach:
		return [][]syntax.Stmt{s.Body}
	case *syntax.While:
		return [][]syntax.Stmt{s.Body}
	case *syntax.Try:
		return [][]syntax.Stmt{s.Body, s.Otherwise}
	}
	return nil
}

// written returns the variables that s itself changes.
func written(s syntax.Stmt) (keys []string) {
	switch s := s.(type) {
	case *syntax.Ask, *syntax.Guarded: // an input has its value before Ask checks that it is there
		return nil
	case *syntax.Try:
		keys = append(keys, bytecode.LastError)
	case *syntax.Pop:
		keys = append(keys, s.From.Key)
	}
	for _, n := range s.Binds() {
		keys = append(keys, n.Key)
	}
	return keys
}

// parts are the expressions that a statement itself evaluates.
type parts struct {
	conditions []syntax.Expr
	examined   []syntax.Expr // values that decide the path, as the subject of a Case does
	values     []syntax.Expr // the rest
}

func partsOf(s syntax.Stmt) (p parts) {
	switch s := s.(type) {
	case *syntax.Guarded:
		p.conditions = []syntax.Expr{s.Condition}
	case *syntax.While:
		p.conditions = []syntax.Expr{s.Condition}
	case *syntax.Require:
		p.conditions = []syntax.Expr{s.Condition}
	case *syntax.Check:
		if s.Fatal {
			p.conditions = []syntax.Expr{s.Test(s.Subject, s.Other)}
		}
	case *syntax.Choice:
		for _, arm := range s.Arms {
			p.conditions = append(p.conditions, arm.Test)
		}
		if s.Subject != nil {
			return parts{examined: append(p.conditions, s.Subject)}
		}
	case *syntax.ForEach:
		p.examined = []syntax.Expr{s.List}
	case *syntax.Assign:
		p.values = []syntax.Expr{s.Value}
	case *syntax.Append:
		p.values = []syntax.Expr{s.Value}
	case *syntax.Do:
		p.values = []syntax.Expr{s.X}
	case *syntax.Effect:
		p.values = []syntax.Expr{s.Call}
	case *syntax.Checkpoint:
		p.values = []syntax.Expr{s.Prompt}
	}
	return p
}
