package htmlreport

import (
	"fmt"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render/layout"
)

// toneOf returns the tone in which an outcome is shown.
func toneOf(o outcome.Outcome) layout.Tone {
	switch o {
	case outcome.Passed:
		return layout.Good
	case outcome.Failed:
		return layout.Bad
	case outcome.Inconclusive:
		return layout.Doubt
	}
	return layout.Plain
}

func replayTally(n outcome.Counts) tally {
	return tallyOf(
		share("Passed", layout.Good, n.Passed),
		share("Failed", layout.Bad, n.Failed),
		share("Inconclusive", layout.Doubt, n.Inconclusive),
		share("Skipped", layout.Plain, n.Skipped),
		share("Unsupported", layout.Plain, n.Unsupported),
	)
}

// replayVerdict describes a replay's exit code. It does not decide whether the replay passed. noun names what n counts.
func replayVerdict(exit outcome.ExitCode, n outcome.Counts, noun string) verdict {
	var unchecked string
	if left := n.Inconclusive + n.Skipped + n.Unsupported; left > 0 {
		unchecked = fmt.Sprintf(" Not checked: %s.", layout.Count(left, noun))
	}
	switch {
	case exit == outcome.ExitOK:
		return verdict{layout.Good, "Passed", layout.Count(n.Passed, noun) + " matched what was recorded." + unchecked}
	case exit == outcome.ExitVerifyFailed && n.Failed == 0:
		return verdict{layout.Bad, "Failed", "What was recorded does not verify."}
	case exit == outcome.ExitVerifyFailed:
		return verdict{layout.Bad, "Failed", layout.Count(n.Failed, "failure") + ", for the causes below." + unchecked}
	case exit != outcome.ExitInconclusive:
		return verdict{layout.Bad, "Not finished", "The replay stopped early, so the counts below are incomplete."}
	case n.Passed == 0:
		return verdict{layout.Doubt, "Inconclusive", "Nothing was checked."}
	}
	return verdict{layout.Doubt, "Inconclusive", "Nothing failed, but that is not enough for a pass." + unchecked}
}
