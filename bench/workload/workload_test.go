package workload

import (
	"testing"

	"github.com/reprise/reprise/rule"
)

func TestRulesRespond(t *testing.T) {
	for _, c := range []struct{ source, input string }{
		{Tier, string(AppendTierInput(nil, 0))},
		{Cart, string(AppendCartInput(nil, 0))},
		{Loop, LoopInput},
	} {
		program, err := rule.Compile("bench.dvl", []byte(c.source), rule.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		result, err := program.Run(t.Context(), []byte(c.input), rule.Options{})
		if err != nil || result.Status != rule.Responded {
			t.Fatalf("%s: %+v, %v", program.Header().ID, result, err)
		}
		t.Logf("%s in %d instructions", result.Response, result.Instructions)
	}
}
