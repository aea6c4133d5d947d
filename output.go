package reprise

import (
	"bytes"
	"fmt"

	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

// statusOf tells how a run ended from the first key of its output, whose keys are sorted.
func statusOf(output []byte) rule.Status {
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

// resultOf returns as much of a run's result as its output tells.
func resultOf(output []byte) rule.Result {
	result := rule.Result{Status: statusOf(output), Output: output}
	switch result.Status {
	case rule.Responded:
		result.Response = bytes.TrimSuffix(output[len(vm.BeforeResponse):], []byte(vm.AfterResponse))
	case rule.Failed, rule.Paused:
		members, _ := value.Parse(output) // it has the hash of what a run gave
		result.Error, result.Prompt = members.Field("error").Text(), members.Field("prompt").Text()
		for _, key := range members.Field("asking").Items() {
			result.Asking = append(result.Asking, key.Text())
		}
	case rule.Finished:
	}
	return result
}

// lostOutput stands for the output of a run of which only the record is left.
func lostOutput(run *Record, why string) []byte {
	if run.Paused {
		return fmt.Appendf(nil, `{"paused":true,"success":true,"unavailable":%q}`, why)
	}
	return fmt.Appendf(nil, `{"success":%t,"unavailable":%q}`, run.Success, why)
}
