package workload

import (
	"testing"

	"github.com/reprise/reprise/rule"
)

const examplesDir = "../../examples"

func TestExamplesGiveTheKnownResponses(t *testing.T) {
	if _, err := Examples(examplesDir); err != nil {
		t.Fatal(err)
	}
}

// BenchmarkRun times reprise alone, for work on the VM. It builds none of the peers of bench/engine.
func BenchmarkRun(b *testing.B) {
	workloads, err := Examples(examplesDir)
	if err != nil {
		b.Fatal(err)
	}
	add := func(name, source string, input []byte) {
		program, err := rule.Compile(name, []byte(source), rule.Limits{})
		if err != nil {
			b.Fatal(err)
		}
		workloads = append(workloads, &Example{Name: name, Program: program, Inputs: [][]byte{input}})
	}
	add("tier", Tier, AppendTierInput(nil, 0))
	add("100 items", Cart, AppendCartInput(nil, 0))
	add("loop", Loop, []byte(LoopInput))
	for _, w := range workloads {
		b.Run(w.Name, func(b *testing.B) {
			runner, err := w.Program.NewRunner(w.Options)
			if err != nil {
				b.Fatal(err)
			}
			for i := 0; b.Loop(); i++ {
				if _, err := runner.Run(b.Context(), w.Inputs[i%len(w.Inputs)]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
