package syntax

import "testing"

func TestEveryBuiltInHasTheOperandsOfItsOp(t *testing.T) {
	for _, candidates := range formsByWord {
		for _, f := range candidates {
			// An op's first operand is its result.
			if !f.op.IsFunction() || len(f.operands) != len(f.op.Operands())-1 {
				t.Errorf("%q does not fit the op %v, whose operands are %q", f.wording, f.op, f.op.Operands())
			}
		}
	}
}
