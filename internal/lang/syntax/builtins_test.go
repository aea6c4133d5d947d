package syntax

import "testing"

func TestEveryBuiltInHasTheOperandsOfItsOp(t *testing.T) {
	for _, candidates := range formsByWord {
		for _, f := range candidates {
			// An op's first operand is its result.
			missing := len(f.op.Operands()) - 1 - len(f.operands)
			if !f.op.IsFunction() || missing != 0 && f.wording != "add N business days|day to T" {
				t.Errorf("%q does not fit the op %v, whose operands are %q", f.wording, f.op, f.op.Operands())
			}
		}
	}
}
