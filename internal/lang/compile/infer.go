package compile

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// typeChecker works out the types that the source shows, so that it can report a slip before any run. A nil
// type is an unknown one, and leaves the check to the VM. Any value may also be nil.
//
// It makes one pass, in the order of the source, and checks a function afresh at each call. A variable's type covers
// all its assignments so far. Inside a loop, a later assignment can come first, so a variable that the loop assigns is
// unknown until the last such assignment has been seen.
type typeChecker struct {
	*resolver
	variableTypes map[string]*types.Type // of the assignments so far
	checkedFrame
	checked map[*function]bool

	members  map[*types.Type]*types.Type // of the records that index and group give: the type of any field
	inferred map[*types.Type]bool        // the records whose fields come from literals, not from a declaration
	open     map[*types.Type]bool        // those whose fields come from a file, which may leave some out
	work     int                         // left for searching choices, and for joining types, which can be exponentially large
}

// checkedFrame is where the checker is in the rule, or in the function that it is checking.
type checkedFrame struct {
	unseen   map[string]int // the assignments still to come in the outermost loop
	inLoop   bool
	elements []element   // the names that the enclosing loops and list forms bind, innermost last
	returned *types.Type // by the function
}

type element struct {
	key string
	typ *types.Type
}

var (
	nilType     = &types.Type{Kind: types.Any, Optional: true} // of nil itself, which adds nothing to a join
	textType    = &types.Type{Kind: types.Text}
	numberType  = &types.Type{Kind: types.Number}
	wholeType   = &types.Type{Kind: types.Number, Whole: true}
	booleanType = &types.Type{Kind: types.Boolean}
	dateType    = &types.Type{Kind: types.Date}
	recordType  = &types.Type{Kind: types.Record}
)

// mostFields is the size above which a record's fields are not tracked.
const mostFields = 256

func listOf(t *types.Type) *types.Type { return &types.Type{Kind: types.List, Element: t} }

func elementOf(t *types.Type) *types.Type {
	if t == nil {
		return nil
	}
	return known(t.Element)
}

// known returns t, or nil if it says nothing.
func known(t *types.Type) *types.Type {
	if t == nil || t.Kind == types.Any {
		return nil
	}
	return t
}

func (r *resolver) checkTypes() {
	c := &typeChecker{
		resolver: r, variableTypes: map[string]*types.Type{}, members: map[*types.Type]*types.Type{},
		checked: map[*function]bool{}, inferred: map[*types.Type]bool{}, open: map[*types.Type]bool{},
		work: 1 << 22,
	}
	for _, v := range r.variables {
		c.variableTypes[v.Key] = nilType
		if v.IsInput() || v.Answer || v.Key == bytecode.LastError {
			c.variableTypes[v.Key] = known(v.Type)
		}
	}
	c.block(r.Body)
	for _, definition := range r.Functions {
		if f := r.functions[definition.Name.Key]; !c.checked[f] {
			c.resultOf(f, nil)
		}
	}
}

// resultOf checks a function with the types of its arguments, if any, and returns the type of its result.
func (c *typeChecker) resultOf(f *function, args []*types.Type) *types.Type {
	c.work -= f.size
	if c.work < 0 && c.checked[f] {
		return nil
	}
	c.checked[f] = true
	for i, n := range f.Parameters {
		c.variableTypes[n.Key] = nil
		// A function that tests shapes may have branches that are meant for other callers.
		if args != nil && !f.testsShapes {
			c.variableTypes[n.Key] = args[i]
		}
	}
	for _, n := range f.assigned {
		c.variableTypes[n.Key] = nilType
	}
	outer := c.checkedFrame
	c.checkedFrame = checkedFrame{unseen: outer.unseen, returned: nilType}
	c.block(f.Body)
	result := known(c.returned)
	c.checkedFrame = outer
	return result
}

func (c *typeChecker) assigned(n *syntax.Name, t *types.Type) {
	c.variableTypes[n.Key] = c.join(c.variableTypes[n.Key], t)
	if c.unseen[n.Key] > 0 {
		c.unseen[n.Key]--
	}
}

// loop checks a loop's condition, if it has one, and its body.
func (c *typeChecker) loop(condition syntax.Expr, body []syntax.Stmt) {
	if !c.inLoop {
		if c.unseen == nil {
			c.unseen = map[string]int{}
		}
		forEachAssigned(body, func(key string) { c.unseen[key]++ })
		c.inLoop = true
		defer func() { c.inLoop = false }()
	}
	if condition != nil {
		c.condition(condition)
	}
	c.block(body)
}

func forEachAssigned(body []syntax.Stmt, visit func(key string)) {
	syntax.Walk(body, func(s syntax.Stmt) {
		switch s.(type) {
		case *syntax.Ask, *syntax.Checkpoint: // they leave the type as it was at the start
		default:
			for _, n := range s.Binds() {
				visit(n.Key)
			}
		}
	})
}

func (c *typeChecker) forEach(s *syntax.ForEach) {
	item := elementOf(c.list(s.List))
	c.assigned(s.Target, item)
	replaced := false
	syntax.Walk(s.Body, func(inner syntax.Stmt) {
		if !slices.ContainsFunc(inner.Binds(), func(n *syntax.Name) bool { return n.Key == s.Target.Key }) {
			return
		}
		// Setting one of the element's own fields changes only the type of that field.
		if set, ok := inner.(*syntax.Assign); ok && set.Path != nil && item != nil && item.Fields != nil {
			item = c.join(item, c.record(set.Path[:1], []*types.Type{nil}))
		} else {
			replaced = true
		}
	})
	outer := c.elements
	if !replaced {
		c.elements = append(c.elements, element{s.Target.Key, item})
	}
	c.loop(nil, s.Body)
	c.elements = outer
}

func (c *typeChecker) block(body []syntax.Stmt) {
	for _, s := range body {
		c.statement(s)
	}
}

func (c *typeChecker) statement(s syntax.Stmt) {
	switch s := s.(type) {
	case *syntax.Guarded:
		c.condition(s.Condition)
		c.statement(s.Stmt)
	case *syntax.Assign:
		t := c.typeOrNil(s.Value)
		for _, key := range slices.Backward(s.Path) {
			t = c.record([]string{key}, []*types.Type{t})
		}
		c.assigned(s.Target, t)
	case *syntax.Append:
		c.assigned(s.Target, listOf(c.typeOrNil(s.Value)))
	case *syntax.Pop:
		c.assigned(s.Target, elementOf(c.list(s.From)))
	case *syntax.ForEach:
		c.forEach(s)
	case *syntax.Do:
		c.typeOf(s.X)
	case *syntax.Return:
		t := c.typeOrNil(s.X)
		c.returned = c.join(c.returned, t)
	case *syntax.Effect:
		c.typeOf(s.Call)
	case *syntax.Require:
		c.condition(s.Condition)
		c.typeOf(s.Message)
	case *syntax.Check:
		c.condition(s.Test(s.Subject, s.Other))
	case *syntax.Checkpoint:
		c.typeOf(s.Prompt)
	case *syntax.Choice:
		c.choice(s)
	case *syntax.Try:
		c.block(s.Body)
		c.block(s.Otherwise)
	case *syntax.While:
		c.loop(s.Condition, s.Body)
	}
}

func (c *typeChecker) choice(s *syntax.Choice) {
	subject := c.operand(s.Subject)
	for _, arm := range s.Arms {
		if s.Subject == nil {
			c.condition(arm.Test)
		} else {
			c.checkEquality(subject, c.operand(arm.Test))
		}
		c.block(arm.Body)
	}
	c.block(s.Otherwise)
}

// typeOrNil is like typeOf, but gives nilType for the literal nil.
func (c *typeChecker) typeOrNil(e syntax.Expr) *types.Type {
	if v, constant := c.constantOf(e); constant && v.IsNil() {
		return nilType
	}
	return c.typeOf(e)
}

// typeOf checks e and returns its type.
func (c *typeChecker) typeOf(e syntax.Expr) *types.Type {
	switch e := e.(type) {
	case *syntax.Literal:
		return typeOfLiteral(e.Value)
	case *syntax.Name:
		return c.typeOfName(e)
	case *syntax.Paren:
		return c.typeOf(e.X)
	case *syntax.Field:
		return c.field(e, false)
	case *syntax.Call:
		return c.call(e)
	case *syntax.Chain:
		return c.chain(e)
	case *syntax.Round:
		c.number(c.operand(e.X))
		c.typeOf(e.Places)
		if e.Op == bytecode.Format {
			return textType
		} else if e.Places == nil {
			return wholeType
		}
		return numberType
	case *syntax.List:
		t := nilType
		for _, item := range e.Items {
			t = c.join(t, c.typeOrNil(item))
		}
		return listOf(t)
	case *syntax.Record:
		fields := make([]*types.Type, len(e.Values))
		for i, v := range e.Values {
			fields[i] = c.typeOrNil(v)
		}
		return c.record(e.Keys, fields)
	case *syntax.Each:
		return c.each(e)
	case *syntax.Reduce:
		item := elementOf(c.list(e.List))
		c.typeOf(e.Start)
		c.elements = append(c.elements, element{e.Total.Key, nil}, element{e.Element.Key, item})
		c.typeOf(e.Body)
		c.elements = c.elements[:len(c.elements)-2]
	case *syntax.Invoke:
		args := make([]*types.Type, len(e.Args))
		for i, arg := range e.Args {
			args[i] = c.typeOf(arg)
		}
		return c.resultOf(c.functions[e.Function.Key], args)
	case *syntax.LookUp:
		return known(c.checkLookUp(e))
	case *syntax.Get:
		return c.get(e)
	case *syntax.Compare, *syntax.Between, *syntax.Present, *syntax.Not, *syntax.Logic:
		c.test(e)
		return booleanType
	}
	return nil
}

// get returns a type for any field of the record that is looked in.
func (c *typeChecker) get(e *syntax.Get) *types.Type {
	c.typeOf(e.Key)
	record := c.typeOf(e.Record)
	t := c.members[record]
	if record != nil && c.inferred[record] {
		t = nilType
		for _, f := range record.Fields {
			t = c.join(t, f.Type)
		}
	}
	if e.Default != nil {
		t = c.join(t, c.typeOrNil(e.Default))
	}
	return known(t)
}

func typeOfLiteral(v value.Value) *types.Type {
	switch v.Kind() {
	case value.KindBool:
		return booleanType
	case value.KindNumber:
		if v.IsWhole() {
			return wholeType
		}
		return numberType
	case value.KindText:
		return textType
	case value.KindList:
		return listOf(nilType) // only the empty list is a literal
	case value.KindRecord:
		return recordType
	}
	return nil
}

func (c *typeChecker) typeOfName(n *syntax.Name) *types.Type {
	for _, e := range slices.Backward(c.elements) {
		if e.key == n.Key {
			return e.typ
		}
	}
	if c.unseen[n.Key] > 0 {
		return nil
	}
	return known(c.variableTypes[n.Key])
}

func (c *typeChecker) record(keys []string, fieldTypes []*types.Type) *types.Type {
	if len(keys) > mostFields {
		return recordType
	}
	t := &types.Type{Kind: types.Record}
	for i, key := range slices.Backward(keys) { // the last of a repeated key wins
		if !hasField(t, key) {
			t.Fields = append(t.Fields, types.Field{Key: key, Type: fieldTypes[i]})
		}
	}
	slices.Reverse(t.Fields)
	c.inferred[t] = true
	return t
}

func hasField(t *types.Type, key string) bool {
	return slices.ContainsFunc(t.Fields, func(f types.Field) bool { return f.Key == key })
}

func (c *typeChecker) each(e *syntax.Each) *types.Type {
	item := elementOf(c.list(e.List))
	var body *types.Type
	c.elements = append(c.elements, element{elementKey, item})
	switch {
	case e.Form == syntax.Map || e.Form == syntax.Sort:
		body = c.typeOf(e.Body)
	case e.Body != nil:
		c.condition(e.Body)
	default:
		c.condition(&syntax.Name{Pos: e.Pos, Key: elementKey})
	}
	c.elements = c.elements[:len(c.elements)-1]
	switch e.Form {
	case syntax.Map:
		return listOf(body)
	case syntax.Find:
		return item
	case syntax.Any, syntax.All:
		return booleanType
	case syntax.Partition:
		return c.record([]string{"matched", "rejected"}, []*types.Type{listOf(item), listOf(item)})
	}
	return listOf(item)
}
