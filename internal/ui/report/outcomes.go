package report

import (
	"fmt"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/ui/frame"
)

// toneOf takes an outcome of either kind of replay.
func toneOf(outcome string) frame.Tone {
	switch reprise.Outcome(outcome) {
	case reprise.Passed:
		return frame.Good
	case reprise.Failed:
		return frame.Bad
	case reprise.Inconclusive:
		return frame.Doubt
	}
	return frame.Plain
}

func replayTally(n reprise.ReplayCounts) tally {
	return tallyOf(share("Passed", frame.Good, n.Passed), share("Failed", frame.Bad, n.Failed), share("Inconclusive", frame.Doubt, n.Inconclusive),
		share("Skipped", frame.Plain, n.Skipped), share("Unsupported", frame.Plain, n.Unsupported))
}

// replayVerdict words an exit code. noun is what was counted.
func replayVerdict(exit int, n reprise.ReplayCounts, noun string) verdict {
	var untried string
	if left := n.Inconclusive + n.Skipped + n.Unsupported; left > 0 {
		untried = fmt.Sprintf(" Not checked: %s.", frame.Count(left, noun))
	}
	switch {
	case exit == exitOK:
		return verdict{frame.Good, "Passed", fmt.Sprintf("%s gave what was recorded.%s", frame.Count(n.Passed, noun), untried)}
	case exit == exitFailed && n.Failed == 0:
		return verdict{frame.Bad, "Failed", "What was recorded does not verify."}
	case exit == exitFailed:
		return verdict{frame.Bad, "Failed", fmt.Sprintf("%s, for the causes below.%s", frame.Count(n.Failed, "failure"), untried)}
	case exit != exitInconclusive:
		return verdict{frame.Bad, "Not finished", "The replay could not go on, so the counts below are no verdict."}
	case n.Passed == 0:
		return verdict{frame.Doubt, "Inconclusive", "Nothing was checked."}
	}
	return verdict{frame.Doubt, "Inconclusive", "Nothing failed, but that is not enough for a pass." + untried}
}
