package diff

import (
	"github.com/reprise/reprise/internal/outcome"
)

// Verdict returns Failed if the executions differ, Inconclusive if a body could not be compared, and otherwise Passed.
func (r *Report) Verdict() outcome.Outcome {
	switch {
	case len(r.Divergences) > 0:
		return outcome.Failed
	case len(r.Unchecked) > 0:
		return outcome.Inconclusive
	}
	return outcome.Passed
}
