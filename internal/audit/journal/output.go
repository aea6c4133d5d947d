package journal

import (
	"bytes"

	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/rule"
)

// StatusOf tells how a run ended from the first key of its output, whose keys are sorted.
func StatusOf(output []byte) rule.Status {
	starts := func(prefix string) bool { return bytes.HasPrefix(output, []byte(prefix)) }
	switch {
	case starts(vm.BeforeResponse):
		return rule.Responded
	case starts(`{"error":`), starts(`{"success":false`):
		return rule.Failed
	case starts(`{"asking":`), starts(`{"paused":`):
		return rule.Paused
	}
	return rule.Finished
}

// EndingOf returns the ending that the record of a run with this output must have.
func EndingOf(output []byte) record.Ending {
	switch StatusOf(output) {
	case rule.Failed:
		return record.EndedInFailure
	case rule.Paused:
		return record.EndedInPause
	default:
		return record.EndedInSuccess
	}
}
