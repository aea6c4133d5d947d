// Package outcome says how a check or a command came out: the outcome of each thing that was checked, the rule
// by which those add up to a verdict, and the exit code. Start at [Counts.Verdict] and [ExitCode].
package outcome

import "fmt"

// Outcome is what became of one run, operation or call that was to be checked.
type Outcome string

// The outcomes. The first three are also the verdicts on a whole check.
const (
	Passed       Outcome = "passed"       // attempted, and the same
	Failed       Outcome = "failed"       // attempted, and different
	Inconclusive Outcome = "inconclusive" // it should have been judged, and could not be
	Skipped      Outcome = "skipped"      // not attempted: it was erased, filtered out or denied
	Unsupported  Outcome = "unsupported"  // not attempted: this version of reprise cannot replay its kind
)

// Counts is how many things had each outcome.
type Counts struct {
	Passed       int64 `json:"passed"`
	Failed       int64 `json:"failed"`
	Inconclusive int64 `json:"inconclusive"`
	Skipped      int64 `json:"skipped"`
	Unsupported  int64 `json:"unsupported"`
}

// Add counts n more with an outcome.
func (c *Counts) Add(o Outcome, n int64) {
	switch o {
	case Passed:
		c.Passed += n
	case Failed:
		c.Failed += n
	case Inconclusive:
		c.Inconclusive += n
	case Skipped:
		c.Skipped += n
	case Unsupported:
		c.Unsupported += n
	}
}

// Verdict is the pass rule. One failure fails the check. Otherwise it passes only if something passed and nothing
// was inconclusive, because what was not checked never counts as passed. With strict, nothing may have been left
// unattempted either. The result is Passed, Failed or Inconclusive.
func (c Counts) Verdict(strict bool) Outcome {
	switch {
	case c.Failed > 0:
		return Failed
	case c.Passed == 0, c.Inconclusive > 0:
		return Inconclusive
	case strict && c.Skipped+c.Unsupported > 0:
		return Inconclusive
	}
	return Passed
}

// OK reports whether something passed and nothing failed or was inconclusive.
func (c Counts) OK() bool { return c.Verdict(false) == Passed }

func (c Counts) String() string {
	return fmt.Sprintf("%d passed, %d failed, %d inconclusive, %d skipped, %d unsupported",
		c.Passed, c.Failed, c.Inconclusive, c.Skipped, c.Unsupported)
}
