package compat

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// A sweep is an artifact, with a hash of the results that the first release gave for it under many memory limits.
// The rules are random mixes of appends, copies, sets, groups and caught errors, so a memory census happens inside
// every kind of op. Whether a census moved a list shows in the cost of the next append.
// testdata/censuses.jsonl must never be regenerated.
type sweep struct {
	Artifact []byte        `json:"artifact"`
	Results  ledger.Digest `json:"results"`
}

func (s sweep) run(t *testing.T) ledger.Digest {
	const input = `{"n":40,"given":[1,{"a":1,"b":"x"},"k1",1.0,[2],{"a":"1"}]}`
	program := must(rule.Load(s.Artifact))
	var results []byte
	for memory := int64(200); memory < 120_000; memory += memory / 12 {
		r := must(program.Run(t.Context(), []byte(input),
			rule.Options{Limits: rule.Limits{MemoryBytes: memory, Instructions: 100_000}}))
		results = fmt.Appendf(results, "%d %s\n", r.Instructions, r.Output)
	}
	return ledger.Sum(results)
}

func TestMemoryCensusCostsAreUnchanged(t *testing.T) {
	for line := range bytes.Lines(must(os.ReadFile("testdata/censuses.jsonl"))) {
		var s sweep
		check(json.Unmarshal(line, &s))
		if s.run(t) != s.Results {
			t.Errorf("under some limit, this gives another output or count:\n%s",
				must(rule.Load(s.Artifact)).Sources()[0].Text)
		}
	}
}
