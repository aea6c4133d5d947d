package compat

import (
	"bytes"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

// upgrade edits what would keep every run of a stored source from starting. The first five slips do not compile; hiding
// the type of n leaves its slips to the run. Every input has a key that looks like a slip for "rates". The files that the runs
// read are on their tapes.
var upgrade = strings.NewReplacer(
	"t is t and t is not u and rows is rows", "t is (t plus \"\") and t is not u and rows is (take 3 of rows)",
	`x equals "1" plus 1`, `x equals (trim "1") plus 1`,
	"r.k, r.absent", "r.k, r.other",
	"\nn equals 7\n", "\nn equals first of (list of 7, \"\")\n",
	"(x is x)", "(x is first of (list of x))",
	"inputs:\n  absent\n", "inputs:\n  absent\n  rate\n",
	"  Filesystem operations\n", "  Filesystem operations\n  Read changing files\n",
)

// runSlips gives, by the "which" of its input, each stored run that now stops, and how its message starts.
var runSlips = map[string]string{
	"3":   "n (7) is not true or false",
	"9":   "n (7) is not true or false",
	"13":  "n (7) has no field k",
	"38":  "The input absent is missing, so it cannot be used as text or a list",
	"65":  "3 is not true or false",
	"66":  "3 is not true or false",
	"121": "Missing input for rates",
	"129": "The input absent is missing, so it cannot be used as a number or a date",
}

// A better compiler may change the count, and so where a limit stops a run. It may stop at a slip that is listed
// above. It may never give another answer.
func TestTheSourcesStillMeanTheSame(t *testing.T) {
	compiled := map[*rule.Program]*rule.Program{}
	stopped := map[string]bool{}
	for _, r := range pastRuns(t) {
		if r.program.Header().ID == "instructions.keys" || bytes.Contains(r.Output, []byte("limit reached")) {
			continue // the first was not made by a compiler
		}
		if compiled[r.program] == nil {
			source := upgrade.Replace(r.program.Sources()[0].Text)
			compiled[r.program] = must(rule.Compile("rule", []byte(source), rule.Limits{}))
		}
		got := r.on(t, compiled[r.program], rule.Limits{})
		which := must(value.Parse(r.Input)).Field("which").String()
		if slip, listed := runSlips[which]; listed {
			stopped[which] = true
			if got.Status != rule.Failed || !strings.HasPrefix(got.Error, slip) {
				t.Errorf("line %d, on %s, gives %s; want it to stop with %q", r.line, r.Input, got.Output, slip)
			}
		} else if !bytes.Equal(got.Output, r.program.ForCaller(r.Output)) {
			t.Errorf("line %d, on %s, gives %s; it gave %s", r.line, r.Input, got.Output, r.Output)
		}
	}
	if len(stopped) != len(runSlips) {
		t.Errorf("of the listed slips, only %v are in a stored run", stopped)
	}
}
