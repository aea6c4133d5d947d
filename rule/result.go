package rule

import (
	"bytes"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
)

// Status is how a run ended.
type Status string

// The four ways in which a run ends.
const (
	Responded Status = "responded"
	Failed    Status = "failed"   // an error was not caught, or a limit was reached
	Paused    Status = "paused"   // at a checkpoint
	Finished  Status = "finished" // it ran off the end
)

// Result is what a run gave.
type Result struct {
	Status Status

	// Output is the canonical JSON that an audit record's output hash covers, such as
	// {"responded":true,"response":V,"success":true} or {"error":MESSAGE,"success":false}.
	Output []byte
	// Response is the V of a run that responded. It is part of Output.
	Response []byte

	Error  string   // of a failed run
	Prompt string   // of a paused run
	Asking []string // the keys that a paused run's answer must have

	At           Position // where the run ended, unless it finished
	Instructions int64
	Prints       [][]byte // each as canonical JSON
	Checks       []Check
}

// Check is the outcome of an Expect, or of a validation.
type Check struct {
	Label      string // an Expect's id, or the validation as written
	At         Position
	Passed     bool
	Validation bool
}

// Clone returns a copy that shares nothing with a [Runner].
func (r *Result) Clone() *Result {
	c := *r
	c.Output = bytes.Clone(r.Output)
	if r.Response != nil {
		c.Response = c.Output[len(vm.BeforeResponse):][:len(r.Response)]
	}
	c.Checks = slices.Clone(r.Checks)
	return &c
}

func (r *Result) fill(p *Program, o *vm.Outcome) {
	out, checks := r.Output[:0], slices.Grow(r.Checks[:0], len(o.Checks))
	if o.Room > 0 {
		const envelope = 128
		out = slices.Grow(out, o.Room+envelope)
	}
	*r = Result{Instructions: o.Instructions}
	if o.Line != 0 {
		r.At = p.position(o.Line)
	}
	for _, v := range o.Prints {
		r.Prints = append(r.Prints, value.AppendJSON(nil, v))
	}
	for _, c := range o.Checks {
		checks = append(checks, Check{c.Label, p.position(c.Line), c.Passed, c.Validation})
	}
	r.Checks, r.Output = checks, o.AppendOutput(out)
	switch o.Status {
	case vm.Responded:
		end := len(r.Output) - len(vm.AfterResponse)
		r.Status, r.Response = Responded, r.Output[len(vm.BeforeResponse):end:end]
	case vm.Failed:
		r.Status, r.Error = Failed, strings.Clone(o.Message)
	case vm.Paused:
		r.Status, r.Prompt = Paused, strings.Clone(o.Message)
		for _, key := range o.Asking.Items() {
			r.Asking = append(r.Asking, key.Text())
		}
	case vm.Finished:
		r.Status = Finished
	}
}
