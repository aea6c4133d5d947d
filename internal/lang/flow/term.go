package flow

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// term stands for one value in a run. The same operation on the same terms gives the same term, so what a test shows
// of it holds wherever it is computed again, and an assignment has no facts to undo.
type term struct {
	id     int
	domain set // the values that it may have before any test

	constant        *value.Value // if it is one
	members, others set          // the values that are in a constant list and those that are not, once that is needed
	setting         bool         // it comes from a variable that is configuration

	// controlled is set if the caller, or something outside that the rule asks, can give it any value in its domain.
	controlled bool
	key        string      // of the variable or the field
	typed      *types.Type // or nil
	parent     *term       // of a field, which is nil unless the parent is a record that has it
	measured   *term       // of a count or a length

	// formula is set if the term can be worked out from operands that are each controlled or constant.
	formula  formula
	operands []*term
}

// formula computes a term from one or two operands. It returns false if the run would fail, or if it cannot tell.
type formula func(a, b value.Value) (value.Value, bool)

// isRequired reports whether t is declared, and may not be left out.
func (t *term) isRequired() bool { return t.typed != nil && !t.typed.Optional }

// isProvable reports whether an example can be found that gives t a chosen value.
func (t *term) isProvable() bool { return t.controlled || t.formula != nil }

// name returns t as a rule would write it. t must be a variable or a field.
func (t *term) name() string {
	if t.parent != nil {
		return brief(t.key + " of " + t.parent.name())
	}
	return brief(t.key)
}

var zero = setOf(value.Int(0))

// implies returns another term that is narrowed when t is, and the values that it is then left with.
func (t *term) implies(values set) (*term, set) {
	switch {
	case t.parent != nil && !values.overlaps(onlyNil):
		return t.parent, only(filledRecord)
	case t.parent != nil && t.isRequired() && values.equal(onlyNil):
		return t.parent, records.complement()
	case t.measured != nil && !values.overlaps(zero):
		return t.measured, emptyValues.complement()
	case t.measured != nil && values.equal(zero):
		return t.measured, emptyValues
	}
	return nil, nil
}

// form is a way of making a term from others.
type form uint8

const (
	literalForm form = iota
	settingForm
	variableForm
	fieldForm
	partForm // "year of" and its like
	callForm
	relationForm
	localForm // the element of a list form
	otherForm
	operandsForm // a list of operands, as all but the last and then the last
)

// recipe identifies a term by how it is made.
type recipe struct {
	form form
	op   bytecode.Op
	text string
	a, b *term
}

// terms holds the terms of one pass.
type terms struct {
	count    int
	byRecipe map[recipe]*term
	domains  map[*types.Type]set
	locals   []local // the names that the enclosing list forms bind, innermost last
}

type local struct {
	key  string
	term *term
}

func newTerms() terms { return terms{byRecipe: map[recipe]*term{}, domains: map[*types.Type]set{}} }

// unknown returns a term that is like no other.
func (p *pass) unknown(domain set) *term {
	p.spend(4)
	p.count++
	return &term{id: p.count, domain: domain}
}

// made returns the term with a recipe. If that is new, it calls describe, which may fill it in.
func (p *pass) made(r recipe, describe func(*term)) *term {
	p.spend(1 + len(r.text)/16)
	t := p.byRecipe[r]
	if t == nil {
		t = p.unknown(anything)
		p.byRecipe[r] = t
		describe(t)
	}
	return t
}

func (p *pass) constant(v value.Value, setting bool) *term {
	return p.made(recipe{form: choose(setting, settingForm, literalForm), text: v.String()}, func(t *term) {
		t.constant = &v
		t.domain = setOf(v)
		t.setting = setting
	})
}

// initial returns the term that v holds before any assignment.
func (p *pass) initial(v *variable) *term {
	if !p.open && !v.declared && v.bound {
		return p.constant(value.Value{}, false)
	}
	return p.made(recipe{form: variableForm, text: v.key}, func(t *term) {
		t.key = v.key
		if !p.open {
			t.controlled = true
			p.declare(t, v.typed)
		}
	})
}

// declare gives t a type, which may be nil.
func (p *pass) declare(t *term, typed *types.Type) {
	if typed == nil {
		return
	}
	if _, known := p.domains[typed]; !known {
		p.domains[typed] = typeSet(typed)
	}
	t.typed = typed
	t.domain = p.domains[typed]
}

func (p *pass) field(parent *term, key string) *term {
	return p.made(recipe{form: fieldForm, text: key, a: parent}, func(t *term) {
		t.key = key
		t.parent = parent
		t.controlled = parent.controlled
		if parent.typed != nil && parent.typed.Fields != nil {
			p.spend(len(parent.typed.Fields) / copiesPerUnit)
			p.declare(t, parent.typed.Field(key))
			t.controlled = t.controlled && t.typed != nil
		}
		if !parent.domain.within(records) {
			t.domain = p.union(t.domain, onlyNil) // pass.values takes that out again where the parent is present
		}
	})
}

// computedBy records that f gives t from operands, if an example can choose them all.
func (t *term) computedBy(f formula, operands ...*term) {
	for _, operand := range operands {
		if !operand.controlled && operand.constant == nil {
			return
		}
	}
	t.formula = f
	t.operands = operands
}
