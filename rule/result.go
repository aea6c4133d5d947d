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
		c.Response = c.Output[len(responsePrefix):][:len(r.Response)]
	}
	c.Checks = slices.Clone(r.Checks)
	return &c
}

const responsePrefix = `{"responded":true,"response":`

func (r *Result) fill(p *Program, o *vm.Outcome) {
	out, checks := r.Output[:0], r.Checks[:0]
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
	r.Checks = checks
	switch o.Status {
	case vm.Responded:
		out = value.AppendJSON(append(out, responsePrefix...), o.Response)
		end := len(out)
		r.Status, r.Output = Responded, append(out, `,"success":true}`...)
		r.Response = r.Output[len(responsePrefix):end:end]
	case vm.Failed:
		r.Status, r.Error = Failed, strings.Clone(o.Message)
		r.Output = append(value.AppendString(append(out, `{"error":`...), o.Message), `,"success":false}`...)
	case vm.Paused:
		r.Status, r.Prompt = Paused, strings.Clone(o.Message)
		for _, key := range o.Asking.Items() {
			r.Asking = append(r.Asking, key.Text())
		}
		r.Output = unanswered(out, o,
			value.Field{Key: "paused", Value: value.Bool(true)},
			value.Field{Key: "prompt", Value: value.Text(o.Message)},
			value.Field{Key: "asking", Value: o.Asking},
			value.Field{Key: "context", Value: value.Record(value.Field{Key: o.Context, Value: o.Variables})})
	case vm.Finished:
		r.Status, r.Output = Finished, unanswered(out, o, value.Field{Key: "variables", Value: o.Variables})
	}
}

// unanswered appends the output of a run that neither responded nor failed.
func unanswered(dst []byte, o *vm.Outcome, fields ...value.Field) []byte {
	var assertions, validations []value.Value
	for _, c := range o.Checks {
		passed := value.Field{Key: "passed", Value: value.Bool(c.Passed)}
		if c.Validation {
			validations = append(validations, value.Record(value.Field{Key: "validation", Value: value.Text(c.Label)}, passed))
		} else {
			assertions = append(assertions, value.Record(value.Field{Key: "id", Value: value.Text(c.Label)}, passed))
		}
	}
	if assertions != nil {
		fields = append(fields, value.Field{Key: "assertions", Value: value.List(assertions)})
	}
	if validations != nil {
		fields = append(fields, value.Field{Key: "validations", Value: value.List(validations)})
	}
	return value.AppendJSON(dst, value.Record(append(fields,
		value.Field{Key: "outputs", Value: value.List(o.Prints)},
		value.Field{Key: "responded", Value: value.Bool(false)},
		value.Field{Key: "success", Value: value.Bool(true)})...))
}
