package vm

import (
	"testing"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/compile"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/value"
)

func TestEveryFunctionIsImplemented(t *testing.T) {
	for op := range bytecode.NumOps {
		if op.IsFunction() != (builtins[op] != nil) {
			t.Errorf("%v: every function, and no other op, needs an entry in builtins", op)
		}
	}
}

// With a probe on every instruction, the fast path runs none of them.
func TestALimitStopsBothPathsAtTheSameInstruction(t *testing.T) {
	const source = `i equals 0
While i < 12:
  i equals i + 1
  Try:
    Append 6 / (i modulo 3) to quotients
  For each q in quotients:
    last equals q * 2 - i if q > 3
Respond with last`
	a := compile.Program(syntax.Parse(syntax.Source{Text: source}, nil, 200), nil)
	a.Probes = nil
	for pc := range a.Code {
		a.Probes = append(a.Probes, bytecode.Probe{Kind: bytecode.ProbeStatement, Start: int32(pc)})
	}
	fast, slow := Load(a).NewMachine(), Load(a).NewMachine()
	slow.Trace = func(Event) {}
	run := func(m *Machine, limit int64) *Result {
		m.Limits = Limits{Instructions: limit, Memory: 1 << 20, Nesting: 10}
		result, err := m.Run(t.Context(), value.Record())
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	needed := run(slow, 1<<20).Instructions
	for limit := int64(1); limit < 2*needed; limit++ {
		got, want := run(fast, limit), run(slow, limit)
		if got.Status != want.Status || got.Instructions != want.Instructions || fast.next != slow.next {
			t.Fatalf("limit %d: the fast path gives %+v, and step gives %+v", limit, got, want)
		}
		if (got.Status == Responded) != (limit >= needed) {
			t.Fatalf("limit %d, with %d needed: %+v", limit, needed, got)
		}
	}
}
