package htmlreport

import (
	"fmt"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render/layout"
)

// toneOf takes an outcome of either kind of replay.
func toneOf(outcome string) layout.Tone {
	switch reprise.Outcome(outcome) {
	case reprise.Passed:
		return layout.Good
	case reprise.Failed:
		return layout.Bad
	case reprise.Inconclusive:
		return layout.Doubt
	}
	return layout.Plain
}

func replayTally(n outcome.Counts) tally {
	return tallyOf(share("Passed", layout.Good, n.Passed), share("Failed", layout.Bad, n.Failed), share("Inconclusive", layout.Doubt, n.Inconclusive),
		share("Skipped", layout.Plain, n.Skipped), share("Unsupported", layout.Plain, n.Unsupported))
}

// replayVerdict words an exit code. noun is what was counted.
func replayVerdict(exit outcome.ExitCode, n outcome.Counts, noun string) verdict {
	var untried string
	if left := n.Inconclusive + n.Skipped + n.Unsupported; left > 0 {
		untried = fmt.Sprintf(" Not checked: %s.", layout.Count(left, noun))
	}
	switch {
	case exit == outcome.ExitOK:
		return verdict{layout.Good, "Passed", fmt.Sprintf("%s gave what was recorded.%s", layout.Count(n.Passed, noun), untried)}
	case exit == outcome.ExitVerifyFailed && n.Failed == 0:
		return verdict{layout.Bad, "Failed", "What was recorded does not verify."}
	case exit == outcome.ExitVerifyFailed:
		return verdict{layout.Bad, "Failed", fmt.Sprintf("%s, for the causes below.%s", layout.Count(n.Failed, "failure"), untried)}
	case exit != outcome.ExitInconclusive:
		return verdict{layout.Bad, "Not finished", "The replay could not go on, so the counts below are no verdict."}
	case n.Passed == 0:
		return verdict{layout.Doubt, "Inconclusive", "Nothing was checked."}
	}
	return verdict{layout.Doubt, "Inconclusive", "Nothing failed, but that is not enough for a pass." + untried}
}
