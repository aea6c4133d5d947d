package inputs

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

// Use is what a rule does with a name that has no declared type.
type Use struct {
	ComparedWithBoolean bool
	ComparedWithText    bool
}

// UsesOf has an entry for every key that a rule can take from its input.
func UsesOf(a *bytecode.Artifact) map[string]Use {
	uses := map[string]Use{}
	for _, v := range a.Variables {
		if v.IsInput() {
			uses[v.Key] = Use{}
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
