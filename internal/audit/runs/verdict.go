package runs

import (
	"github.com/reprise/reprise/internal/outcome"
)

// Verdict returns Inconclusive if a Where may have missed runs that match it, and otherwise Passed.
// An erased run is not a miss, since its values are gone.
func (l Listing) Verdict() outcome.Outcome {
	if l.UnseenPaths != nil || l.Unjournaled > 0 {
		return outcome.Inconclusive
	}
	return outcome.Passed
}
