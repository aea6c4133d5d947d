// Package syntax parses the rule language into a header and a tree of statements. Start at [Parse]. The wording of
// the language is in tables: builtins.go, condition.go, checks.go, effects.go and statement.go each have one.
//
// A name can have several words, and most keywords may be among them. A name therefore extends to the first word
// that must end it. Where two readings remain, the parser prefers the one that uses names that the program binds or
// declares. So it reads every statement twice: first to collect those names, and then to build the tree. It
// backtracks within a statement, with a budget that keeps the total time linear in the size of the rule.
package syntax

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// Program is a rule with its imports spliced in.
type Program struct {
	Header bytecode.Header
	Inputs []*Name
	// InputType is a record of the inputs that have a type. It has no fields if none does.
	InputType *types.Type
	Tables    []*Table
	Functions []*Function
	Body      []Stmt
	*Sources
}

// Table declares a decision table.
type Table struct {
	Pos
	Name      *Name
	File      string
	By        []*Name
	Policy    string // the words after "hit policy", such as "collect sum"; empty for the default
	Aggregate *Name  // the column in "collect sum of NAME", or nil
	Layout    types.Layout
}

// Function defines a named function.
type Function struct {
	Pos
	Name       *Name
	Parameters []*Name
	Body       []Stmt
}

// Pos is a place in the source. Column counts characters from 1.
type Pos struct {
	Line   bytecode.Line
	Column int32
}

// Position returns p. Every node embeds a Pos, and so has this method.
func (p Pos) Position() Pos { return p }

// Expr is an expression or a condition.
type Expr interface{ Position() Pos }

// The expressions.
type (
	// Literal is a constant.
	Literal struct {
		Pos
		Value value.Value
	}
	// Name is a variable, or in some forms a field.
	Name struct {
		Pos
		Key   string
		Words []string // in lower case, without articles
	}
	// Paren is an expression in parentheses. They are kept because a name inside them is not treated as a bare name.
	Paren struct {
		Pos
		X Expr
	}
	// Field is "Key of X" or "X.Key".
	Field struct {
		Pos
		X     Expr
		Key   string
		Words []string // of a Key that was written as a name before "of"
	}
	// Call is a built-in, a test or an effect that compiles to one op.
	Call struct {
		Pos
		Op     bytecode.Op
		Args   []Expr
		Layout types.Layout // of a Read CSV
	}
	// Chain is a sequence of arithmetic operators of equal precedence, applied from left to right.
	Chain struct {
		Pos
		First Expr
		Rest  []Step
	}
	// Round is "round" or "format".
	Round struct {
		Pos
		Op       bytecode.Op
		X        Expr
		Places   Expr // nil for a whole number
		Mode     value.Rounding
		Explicit bool // the source names the mode
	}
	// List is "list of".
	List struct {
		Pos
		Items []Expr
	}
	// Record is "record with".
	Record struct {
		Pos
		Keys   []string
		Values []Expr
	}
	// Each is a form that evaluates Body for the elements of List.
	Each struct {
		Pos
		Form       EachForm
		List       Expr
		Body       Expr // nil where the element itself is meant
		Descending bool // of a Sort
	}
	// Reduce is a left fold.
	Reduce struct {
		Pos
		List, Start    Expr
		Total, Element *Name
		Body           Expr
	}
	// Invoke is a call of a named function.
	Invoke struct {
		Pos
		Function *Name
		Args     []Expr
	}
	// LookUp is "look up Table for Keys otherwise Default".
	LookUp struct {
		Pos
		Table   *Name
		Keys    []Expr
		Default Expr // nil if no match is an error
	}
	// Get is "look up Key in Record otherwise Default".
	Get struct {
		Pos
		Key, Record Expr
		Default     Expr // nil if a missing key is an error
	}
	// Compare is a test of equality or order. Op is the jump that is taken when the test is true.
	Compare struct {
		Pos
		Op   bytecode.Op
		A, B Expr
	}
	// Between is "X is between Low and High".
	Between struct {
		Pos
		X, Low, High Expr
	}
	// Present tests that X is not nil or, given Keys, that none of those fields of X is.
	Present struct {
		Pos
		X    Expr
		Keys []string
	}
	// Not negates a condition.
	Not struct {
		Pos
		X Expr
	}
	// Logic is conditions joined by "and" or by "or".
	Logic struct {
		Pos
		And      bool
		Operands []Expr
	}
)

// Step is an operator of a [Chain] and its right side.
type Step struct {
	Op bytecode.Op
	X  Expr
}

// EachForm is the keyword of an [Each].
type EachForm string

// The forms that walk a list.
const (
	Map       EachForm = "map"
	Filter    EachForm = "filter"
	Reject    EachForm = "reject"
	Find      EachForm = "find"
	Any       EachForm = "any of"
	All       EachForm = "all of"
	Partition EachForm = "partition"
	Sort      EachForm = "sort"
)

// Stmt is a statement.
type Stmt interface {
	Position() Pos
	// Binds returns the names that the statement itself gives a value.
	Binds() []*Name
}

type bindsNothing struct{ Pos }

func (bindsNothing) Binds() []*Name { return nil }

// The statements.
type (
	// Assign is "equals", "Set", or an effect with a result.
	Assign struct {
		Pos
		Target *Name
		Path   []string // of fields under Target
		Value  Expr
	}
	// Append adds to a list.
	Append struct {
		Pos
		Target *Name
		Value  Expr
	}
	// Pop takes from a list.
	Pop struct {
		Pos
		From, Target *Name
	}
	// Ask requires an input.
	Ask struct {
		Pos
		Target *Name
	}
	// Do is Respond, Fail or Print.
	Do struct {
		bindsNothing
		Op bytecode.Op
		X  Expr
	}
	// Return ends a function with a value.
	Return struct {
		bindsNothing
		X Expr
	}
	// Effect is an effect without a result.
	Effect struct {
		bindsNothing
		Call *Call
	}
	// Guarded is a statement with a trailing "if".
	Guarded struct {
		Stmt
		Condition Expr
	}
	// Choice is If or Case. With a Subject, each arm's Test is a value to compare it with.
	Choice struct {
		bindsNothing
		Subject   Expr
		Arms      []Arm
		Otherwise []Stmt
	}
	// ForEach walks a list.
	ForEach struct {
		Pos
		Target *Name
		List   Expr
		Body   []Stmt
	}
	// While is While, or Until.
	While struct {
		bindsNothing
		Condition Expr
		Until     bool
		Body      []Stmt
	}
	// Leave is Break or Continue.
	Leave struct {
		bindsNothing
		Continue bool
	}
	// Try catches the errors of Body.
	Try struct {
		bindsNothing
		Body, Otherwise []Stmt
	}
	// Require fails with Message unless Condition holds.
	Require struct {
		bindsNothing
		Condition, Message Expr
	}
	// Check is a validation, or an Expect. Test is given Subject and Other.
	Check struct {
		bindsNothing
		Subject, Other Expr // Other may be nil
		Test           func(subject, other Expr) Expr
		Label          string // the validation as written, or the id
		Fatal          bool
	}
	// Checkpoint pauses the run.
	Checkpoint struct {
		Pos
		Prompt  Expr
		Asking  []*Name
		Showing []*Name
		Context string
	}
)

// Arm is one branch of a [Choice].
type Arm struct {
	Pos
	Test Expr
	Body []Stmt
}

// Binds implements [Stmt].
func (s *Assign) Binds() []*Name { return []*Name{s.Target} }

// Binds implements [Stmt].
func (s *Append) Binds() []*Name { return []*Name{s.Target} }

// Binds implements [Stmt].
func (s *Pop) Binds() []*Name { return []*Name{s.Target} }

// Binds implements [Stmt].
func (s *Ask) Binds() []*Name { return []*Name{s.Target} }

// Binds implements [Stmt].
func (s *ForEach) Binds() []*Name { return []*Name{s.Target} }

// Binds implements [Stmt].
func (s *Checkpoint) Binds() []*Name { return s.Asking }

// Children returns the expressions directly inside e.
func Children(e Expr) []Expr {
	switch e := e.(type) {
	case *Paren:
		return []Expr{e.X}
	case *Field:
		return []Expr{e.X}
	case *Not:
		return []Expr{e.X}
	case *Present:
		return []Expr{e.X}
	case *Call:
		return e.Args
	case *Invoke:
		return e.Args
	case *Get:
		return append([]Expr{e.Key}, optional(e.Record, e.Default)...)
	case *LookUp:
		if e.Default == nil {
			return e.Keys
		}
		return append(slices.Clip(e.Keys), e.Default)
	case *List:
		return e.Items
	case *Record:
		return e.Values
	case *Logic:
		return e.Operands
	case *Compare:
		return []Expr{e.A, e.B}
	case *Between:
		return []Expr{e.X, e.Low, e.High}
	case *Reduce:
		return []Expr{e.List, e.Start, e.Body}
	case *Round:
		return optional(e.X, e.Places)
	case *Each:
		return optional(e.List, e.Body)
	case *Chain:
		children := []Expr{e.First}
		for _, step := range e.Rest {
			children = append(children, step.X)
		}
		return children
	}
	return nil
}

// WithoutParens returns what is inside the parentheses around e, if there are any.
func WithoutParens(e Expr) Expr {
	for group, ok := e.(*Paren); ok; group, ok = e.(*Paren) {
		e = group.X
	}
	return e
}

func optional(always, maybe Expr) []Expr {
	if maybe == nil {
		return []Expr{always}
	}
	return []Expr{always, maybe}
}

// Walk calls visit with each statement of body and of the blocks inside it, in order. It gives a statement with a
// trailing "if" without that.
func Walk(body []Stmt, visit func(Stmt)) {
	for _, s := range body {
		if guarded, ok := s.(*Guarded); ok {
			s = guarded.Stmt
		}
		visit(s)
		switch s := s.(type) {
		case *Choice:
			for _, arm := range s.Arms {
				Walk(arm.Body, visit)
			}
			Walk(s.Otherwise, visit)
		case *Try:
			Walk(s.Body, visit)
			Walk(s.Otherwise, visit)
		case *ForEach:
			Walk(s.Body, visit)
		case *While:
			Walk(s.Body, visit)
		}
	}
}
