package rule

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// InputType returns a record of the inputs that have a type. The caller must not change it.
func (p *Program) InputType() *types.Type { return p.artifact.InputType() }

// InputUse says what a rule compares an input with. A reader of untyped cells needs it, because "Yes" is not true.
type InputUse struct {
	ComparedWithBoolean bool
	ComparedWithText    bool
}

// InputUses has an entry for every key that p can take from its input.
func (p *Program) InputUses() map[string]InputUse {
	a := p.artifact
	uses := map[string]InputUse{}
	for _, v := range a.Variables {
		if v.IsInput() {
			uses[v.Key] = InputUse{}
		}
	}
	note := func(variable, constant int32) {
		if int(variable) >= len(a.Variables) || !a.Variables[variable].IsInput() || int(constant) < a.FirstConstant() {
			return
		}
		others := a.Constant(constant).Items()
		if others == nil {
			others = []value.Value{a.Constant(constant)}
		}
		use := uses[a.Variables[variable].Key]
		for _, other := range others {
			use.ComparedWithBoolean = use.ComparedWithBoolean || other.Kind() == value.KindBool
			use.ComparedWithText = use.ComparedWithText || other.Kind() == value.KindText
		}
		uses[a.Variables[variable].Key] = use
	}
	for _, in := range a.Code {
		switch in.Op {
		case bytecode.JumpEqual, bytecode.JumpUnequal:
			note(in.Operands[0], in.Operands[1])
			note(in.Operands[1], in.Operands[0])
		case bytecode.IsIn:
			note(in.Operands[1], in.Operands[2])
		}
	}
	return uses
}
