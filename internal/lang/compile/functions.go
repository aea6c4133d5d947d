package compile

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
)

// A function is compiled afresh at each call. It cannot call itself, so its parameters and the names that it assigns
// can be variables like any other, under keys that nothing else can spell. An error inside it then reaches the Try
// around the call with no unwinding, and the VM needs no stack.

// function is what the resolver knows of a definition.
type function struct {
	*syntax.Function
	keys        map[string]string // of its own variables, by the key in the source
	assigned    []*syntax.Name    // the first binding of each that is not a parameter
	calls       []*syntax.Invoke
	size        int  // of its body, in statements and expressions
	expanded    int  // likewise, with its calls compiled in; -1 while that is being worked out
	testsShapes bool // it uses "matches shape" or "has field"
	depth       int  // of the calls beneath it
}

// maxExpansion bounds what calls may add to a rule, in statements and expressions.
const maxExpansion = 1 << 20

func (r *resolver) declareFunctions() {
	for _, f := range r.Functions {
		if earlier := r.functions[f.Name.Key]; earlier != nil {
			r.reportTwice(f.Name, "function", earlier.Line)
			continue
		}
		r.functions[f.Name.Key] = &function{Function: f, keys: map[string]string{}}
	}
}

func (r *resolver) reportTwice(n *syntax.Name, what string, earlier bytecode.Line) {
	file, line := r.Locate(earlier)
	r.Report(syntax.Errorf(n.Pos, "there is already a %s %s, in %s at line %d", what, n.Key, r.Paths[file], line).
		Hintf("rename one of them"))
}

// resolveFunctions runs after the rule's own statements, so that it is known which names those bind.
func (r *resolver) resolveFunctions() {
	callsOfRule := r.calls
	for _, definition := range r.Functions {
		if f := r.functions[definition.Name.Key]; f.Function == definition {
			r.resolveFunction(f)
		}
	}
	for _, f := range r.Functions {
		r.expansion(r.functions[f.Name.Key], 0)
	}
	total := 0
	for _, call := range callsOfRule {
		total += r.functions[call.Function.Key].expanded
		if total > maxExpansion {
			r.Report(syntax.Errorf(call.Pos, "the rule is too large once each call is replaced by its function").
				Hintf("call the function from a loop, or assign a result that is used twice to a name"))
			return
		}
	}
}

func (r *resolver) resolveFunction(f *function) {
	own := func(n *syntax.Name) { f.keys[n.Key] = f.Name.Key + "." + n.Key }
	for _, n := range f.Parameters {
		own(n)
	}
	var shadows []*syntax.Name
	syntax.Walk(f.Body, func(s syntax.Stmt) {
		r.checkAllowedInFunction(s)
		for _, n := range s.Binds() {
			if f.keys[n.Key] != "" {
				continue
			}
			if r.isKnown(n.Key) && changesInPlace(s) {
				r.reportShadow(n)
			} else if r.isKnown(n.Key) {
				shadows = append(shadows, n)
			}
			own(n)
			f.assigned = append(f.assigned, n)
		}
	})
	r.function = f
	r.calls = nil
	r.size = 0
	for _, n := range f.Parameters {
		r.bind(n, nil)
	}
	r.block(f.Body)
	f.calls = r.calls
	f.size = r.size + len(f.keys) + 1
	r.function = nil
	for _, n := range shadows {
		if r.firstRead[n.Key] == nil {
			r.reportShadow(n)
		}
	}
	if !alwaysLeaves(f.Body) {
		r.Report(syntax.Errorf(f.Pos, "the function %s can reach its end without a result", f.Name.Key).
			Hintf("end it with a Return or a Fail that has no condition"))
	}
}

// changesInPlace reports whether s builds on the value that its target already has.
func changesInPlace(s syntax.Stmt) bool {
	assign, assigns := s.(*syntax.Assign)
	_, appends := s.(*syntax.Append)
	return appends || assigns && assign.Path != nil
}

func (r *resolver) reportShadow(n *syntax.Name) {
	r.Report(syntax.Errorf(n.Pos, "a function cannot change the rule's %s", sourceKey(n.Key)).
		Hintf("return the value and assign it at the call, or choose another name"))
}

// sourceKey returns the key by which the source knows a variable, which may be a function's.
func sourceKey(key string) string { return bytecode.Variable{Key: key, Local: true}.Name() }

func (r *resolver) checkAllowedInFunction(s syntax.Stmt) {
	what := ""
	switch s := s.(type) {
	case *syntax.Ask, *syntax.Checkpoint, *syntax.Effect:
		what = "have an effect or ask for input"
	case *syntax.Assign:
		if call, ok := s.Value.(*syntax.Call); ok && call.Op.IsEffect() {
			what = "have an effect or ask for input"
		}
	case *syntax.Try:
		what = "have a Try"
	case *syntax.Do:
		if s.Op == bytecode.Respond {
			r.Report(syntax.Errorf(s.Pos, "a function cannot respond").Hintf(`write "Return E"`))
		}
	}
	if what != "" {
		r.Report(syntax.Errorf(s.Position(), "a function cannot %s", what).Hintf("do that where the function is called"))
	}
}

// alwaysLeaves reports whether every way through body ends in Return or Fail.
func alwaysLeaves(body []syntax.Stmt) bool {
	return slices.ContainsFunc(body, func(s syntax.Stmt) bool {
		switch s := s.(type) {
		case *syntax.Return:
			return true
		case *syntax.Do:
			return s.Op != bytecode.Print
		case *syntax.Choice:
			stays := func(arm syntax.Arm) bool { return !alwaysLeaves(arm.Body) }
			return alwaysLeaves(s.Otherwise) && !slices.ContainsFunc(s.Arms, stays)
		}
		return false
	})
}

// localize gives a name inside a function the key of that function's variable, and reports whether it has one.
func (r *resolver) localize(n *syntax.Name) bool {
	if r.function == nil {
		return false
	}
	key, own := r.function.keys[n.Key]
	if own {
		n.Key = key
		r.variable(n).Local = true
	}
	return own
}

func (r *resolver) invoke(e *syntax.Invoke) {
	r.expressions(e.Args...)
	r.calls = append(r.calls, e)
	if f := r.functions[e.Function.Key]; len(e.Args) != len(f.Parameters) {
		r.Report(syntax.Errorf(e.Pos, "%s takes %d values, and is given %d", f.Name.Key, len(f.Parameters), len(e.Args)).
			Hintf("separate them with commas, and put a list or a record in parentheses of its own"))
	}
}

// expansion returns the size of f with its calls compiled in, and reports recursion.
func (r *resolver) expansion(f *function, depth int) int {
	const deepest = 100
	if f.expanded != 0 {
		return f.expanded
	}
	f.expanded = -1
	size := f.size
	for _, call := range f.calls {
		callee := r.functions[call.Function.Key]
		if callee.expanded < 0 {
			r.Report(syntax.Errorf(call.Pos, "%s would call itself, and a function cannot", callee.Name.Key).
				Hintf("use a While or a For each"))
			continue
		}
		if depth < deepest {
			size = min(size+r.expansion(callee, depth+1), maxExpansion+1)
			f.depth = max(f.depth, callee.depth+1)
		}
		if depth == deepest || f.depth > deepest {
			r.Report(syntax.Errorf(call.Pos, "calls are nested more than %d deep", deepest).Hintf("merge some functions"))
		}
	}
	f.expanded = size
	return size
}

// inline emits a call. An instruction of its own comes before the body and another after, so that a probe inside
// never starts or ends at the same place as one around the call.
func (c *compiler) inline(dst register, e *syntax.Invoke) {
	f := c.functions[e.Function.Key]
	// An argument may call the same function, so all are computed before any parameter is set.
	args := c.operands(dst, e.Args)[1:]
	result := c.temporary()
	c.emit(bytecode.Unset, result)
	for i, n := range f.Parameters {
		c.emit(bytecode.Move, c.registers[n.Key], args[i])
	}
	for _, n := range f.assigned {
		c.emit(bytecode.Unset, c.registers[n.Key])
	}
	outer := c.frame
	c.frame = frame{catch: outer.catch, result: result, returned: new(label)}
	c.block(f.Body)
	c.place(c.returned)
	c.frame = outer
	c.emit(bytecode.Move, dst, result)
}
