package compile

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/value"
)

// elementKey is the name by which a list form's body sees each element.
const elementKey = "item"

// resolver gives each variable its register and decides which names are fields.
// It rewrites the short forms in the tree into their long forms.
type resolver struct {
	*syntax.Program
	variables []bytecode.Variable
	registers map[string]register
	firstRead map[string]*syntax.Name
	popped    map[string]bool // the variables that Pop takes from

	locals []localName // the names that the enclosing list forms bind, innermost last
	loops  int

	functions    map[string]*function
	function     *function        // whose body is being resolved
	calls        []*syntax.Invoke // in that body, or in the rule's
	size         int              // of that body so far
	tables       map[string]*declaredTable
	zones        map[string]*calendar.Zone
	computedZone syntax.Expr // a zone that is not a constant, or nil

	data      []bytecode.DataFile
	written   []bytecode.PathPattern
	ownValues map[*syntax.Call]value.Value // of the reads that always give one own file

	suspects   []syntax.Expr
	followsIs  map[syntax.Expr]bool
	realFields map[*syntax.Field]bool       // the fields that their records are known to have
	realLists  map[*syntax.Call]bool        // the built-ins whose list is known to be one
	permitted  map[bytecode.Permission]bool // by kind, and for a service by name
	folded     map[syntax.Expr]*value.Value // the list and record literals seen; nil if not constant
}

type localName struct {
	key  string
	used bool
}

func resolve(p *syntax.Program, files Files) *resolver {
	r := &resolver{
		Program:    p,
		registers:  map[string]register{},
		firstRead:  map[string]*syntax.Name{},
		popped:     map[string]bool{},
		followsIs:  map[syntax.Expr]bool{},
		realFields: map[*syntax.Field]bool{},
		realLists:  map[*syntax.Call]bool{},
		functions:  map[string]*function{},
		tables:     map[string]*declaredTable{},
		zones:      map[string]*calendar.Zone{},
		ownValues:  map[*syntax.Call]value.Value{},
		permitted:  permitted(p.Header),
		folded:     map[syntax.Expr]*value.Value{},
	}
	r.variable(&syntax.Name{Key: bytecode.LastError}).Bound = true
	for _, n := range p.Inputs {
		r.variable(n).Declared = true
	}
	for _, f := range p.InputType.Fields {
		r.variables[r.registers[f.Key]].Type = f.Type
	}
	r.readTables(files)
	r.declareFunctions()
	r.block(p.Body)
	r.resolveFunctions()
	if len(p.Errors) == 0 {
		r.readData(files)
	}
	if len(p.Errors) == 0 {
		r.checkTypes()
	}
	r.checkSuspects()
	return r
}

func (r *resolver) variable(n *syntax.Name) *bytecode.Variable {
	i, ok := r.registers[n.Key]
	if !ok {
		i = register(len(r.variables))
		r.registers[n.Key] = i
		r.variables = append(r.variables, bytecode.Variable{Key: n.Key, Line: n.Line})
	}
	return &r.variables[i]
}

func (r *resolver) bind(n *syntax.Name, s syntax.Stmt) {
	r.localize(n)
	v := r.variable(n)
	if !v.Bound {
		v.Bound = true
		v.Line = n.Line
	} else if file, line := r.Locate(v.Line); v.Line != 0 && file != r.FileOf(n.Line) {
		r.Report(syntax.Errorf(n.Pos, "%s is bound by both this file and %s, at line %d", n.Key, r.Paths[file], line).
			Hintf("rename it in one of them"))
	}
	switch s.(type) {
	case *syntax.Ask:
		v.Declared = true
	case *syntax.Checkpoint:
		v.Answer = true
	}
	if v.Declared && v.Answer {
		r.Report(syntax.Errorf(n.Pos, "%s is both an input and the answer to a checkpoint", n.Key).
			Hintf("a run's input may not supply its own answer; remove the Ask or the entry under inputs:"))
	}
}

func (r *resolver) block(body []syntax.Stmt) {
	for _, s := range body {
		r.statement(s)
	}
}

func (r *resolver) loop(body []syntax.Stmt) {
	r.loops++
	r.block(body)
	r.loops--
}

func (r *resolver) statement(s syntax.Stmt) {
	r.size++
	if guarded, ok := s.(*syntax.Guarded); ok {
		r.expressions(guarded.Condition)
		s = guarded.Stmt
	}
	for _, n := range s.Binds() {
		r.bind(n, s)
	}
	switch s := s.(type) {
	case *syntax.Assign:
		r.expressions(s.Value)
	case *syntax.Append:
		r.expressions(s.Value)
	case *syntax.Pop:
		r.expressions(s.From)
		r.popped[s.From.Key] = true
		if r.function != nil && !r.variable(s.From).Local {
			r.reportShadow(s.From)
		}
	case *syntax.Do:
		r.expressions(s.X)
	case *syntax.Return:
		r.expressions(s.X)
	case *syntax.Effect:
		r.expressions(s.Call)
	case *syntax.Require:
		r.expressions(s.Condition, s.Message)
	case *syntax.Check:
		r.expressions(s.Subject, s.Other)
	case *syntax.Checkpoint:
		r.expressions(s.Prompt)
		for _, n := range s.Showing {
			r.expressions(n)
		}
	case *syntax.Choice:
		r.expressions(s.Subject)
		for _, arm := range s.Arms {
			r.expressions(arm.Test)
			r.block(arm.Body)
		}
		r.block(s.Otherwise)
	case *syntax.Try:
		r.block(s.Body)
		r.block(s.Otherwise)
	case *syntax.ForEach:
		r.expressions(s.List)
		r.loop(s.Body)
	case *syntax.While:
		r.expressions(s.Condition)
		r.loop(s.Body)
	case *syntax.Leave:
		if r.loops == 0 {
			r.Report(syntax.Errorf(s.Pos, "Break and Continue can only be used inside a loop").
				Hintf("to end the run, write Respond with E"))
		}
	}
}

func (r *resolver) expressions(list ...syntax.Expr) {
	for _, e := range list {
		r.size++
		r.review(e)
		r.noteSuspect(e)
		switch e := e.(type) {
		case nil:
		case *syntax.Name:
			r.read(e)
		case *syntax.Each:
			r.each(e)
		case *syntax.Invoke:
			r.invoke(e)
		case *syntax.LookUp:
			r.lookUpTable(e)
		case *syntax.Reduce:
			r.expressions(e.List, e.Start)
			r.withLocals(e.Body, e.Total.Key, e.Element.Key)
		default:
			r.expressions(syntax.Children(e)...)
		}
	}
}

func (r *resolver) read(n *syntax.Name) {
	for i, p := range slices.Backward(r.locals) {
		if p.key == n.Key {
			r.locals[i].used = true
			return
		}
	}
	if !r.localize(n) && r.function != nil && !r.isKnown(n.Key) {
		r.Report(syntax.Errorf(n.Pos, "%.60s is not a parameter, and neither the function nor the rule gives it a value", n.Key).
			Hintf("correct the name, or pass the value to the function"))
	}
	r.variable(n)
	if r.firstRead[n.Key] == nil {
		r.firstRead[n.Key] = n
	}
}

// withLocals resolves body with keys as local names, and reports whether body used the first of them.
func (r *resolver) withLocals(body syntax.Expr, keys ...string) bool {
	outer := len(r.locals)
	for _, key := range keys {
		r.locals = append(r.locals, localName{key: key})
	}
	r.expressions(body)
	used := r.locals[outer].used
	r.locals = r.locals[:outer]
	return used
}

// each resolves a list form, in whose body a bare name can mean a field of the element.
func (r *resolver) each(e *syntax.Each) {
	r.expressions(e.List)
	name, bare := e.Body.(*syntax.Name)
	switch {
	case e.Body == nil:
	case e.Form == syntax.Map || e.Form == syntax.Sort:
		if bare && (e.Form == syntax.Sort || len(name.Words) == 1) {
			e.Body = fieldOfElement(name.Pos, name.Key)
		} else if quoted, ok := e.Body.(*syntax.Literal); ok && e.Form == syntax.Sort && quoted.Value.Len() > 0 {
			e.Body = &syntax.Field{Pos: quoted.Pos, X: fieldOfElement(quoted.Pos, elementKey), Key: quoted.Value.Text()}
		}
		if !r.withLocals(e.Body, elementKey) && e.Form == syntax.Sort {
			r.Report(syntax.Errorf(e.Body.Position(), "this key never mentions item, so it is the same for every element").
				Hintf("write %.60s of item for a field of the element", firstName(e.Body)))
		}
	case !expandShortForm(e.Body) && e.Form == syntax.Partition:
		r.Report(syntax.Errorf(e.Body.Position(), "partition takes only the short form: a field, one test and a value").
			Hintf("write it like: partition vans where payload >= 900; for more, use filter and reject"))
	case !r.withLocals(e.Body, elementKey):
		r.Report(syntax.Errorf(e.Body.Position(),
			`this is the long form of "where", in which bare names are variables, but it never mentions item`).
			Hintf("write %.60s of item for a field of the element", firstName(e.Body)))
	}
}

func fieldOfElement(at syntax.Pos, key string) syntax.Expr {
	item := &syntax.Name{Pos: at, Key: elementKey}
	if key == elementKey {
		return item
	}
	return &syntax.Field{Pos: at, X: item, Key: key}
}

// expandShortForm rewrites "payload >= 900" as "payload of item >= 900", and
// reports whether the condition was such a short form.
func expandShortForm(condition syntax.Expr) bool {
	var subject *syntax.Expr
	switch c := condition.(type) {
	case *syntax.Compare:
		subject = &c.A
	case *syntax.Call:
		if c.Op != bytecode.Contains {
			return false
		}
		subject = &c.Args[0]
	default:
		return false
	}
	name, bare := (*subject).(*syntax.Name)
	if !bare || readsFieldOfElement(condition) {
		return false
	}
	*subject = fieldOfElement(name.Pos, name.Key)
	if name.Key == "value" {
		*subject = &syntax.Call{Pos: name.Pos, Op: bytecode.ValueOf, Args: []syntax.Expr{fieldOfElement(name.Pos, elementKey)}}
	}
	return true
}

func readsFieldOfElement(e syntax.Expr) bool {
	switch e := e.(type) {
	case *syntax.Field:
		if n, ok := e.X.(*syntax.Name); ok {
			return n.Key == elementKey
		}
	case *syntax.Each: // its body has an element of its own
		return readsFieldOfElement(e.List)
	}
	return slices.ContainsFunc(syntax.Children(e), readsFieldOfElement)
}

func firstName(e syntax.Expr) string {
	for {
		if n, ok := e.(*syntax.Name); ok {
			return sourceKey(n.Key)
		}
		children := syntax.Children(e)
		if len(children) == 0 {
			return "payload"
		}
		e = children[0]
	}
}
