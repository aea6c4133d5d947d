package rule

import (
	"bytes"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/heap"
	"github.com/reprise/reprise/internal/lang/vm"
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

// Result is how a run ended and what it produced.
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

// Check is the result of an Expect or a validation.
type Check struct {
	Label      string // an Expect's id, or the validation as written
	At         Position
	Passed     bool
	Validation bool
}

// Clone returns a copy that shares nothing with a [Runner]. An Output of a megabyte
// or more is not copied, since no runner uses its memory again.
func (r *Result) Clone() *Result {
	c := *r
	if len(r.Output) < heap.Large {
		c.Output = bytes.Clone(r.Output)
		if r.Response != nil {
			c.Response = c.Output[len(vm.BeforeResponse):][:len(r.Response)]
		}
	}
	c.Checks = slices.Clone(r.Checks)
	return &c
}

// fill sets r from the VM's result. inputBytes is the length of the run's input, which o's text may point into.
func (r *Result) fill(p *Program, o *vm.Result, inputBytes int) {
	out := r.Output[:0]
	checks := slices.Grow(r.Checks[:0], len(o.Checks))
	if cap(out) >= heap.Large {
		out = nil
	}
	if room := o.OutputRoom(); room > 0 {
		const envelope = 256
		out = heap.Grow(out, room+envelope)
	}
	*r = Result{Instructions: o.Instructions, Prints: o.Prints}
	if o.Line != 0 {
		r.At = p.position(o.Line)
	}
	for _, c := range o.Checks {
		checks = append(checks, Check{Label: c.Label, At: p.position(c.Line), Passed: c.Passed, Validation: c.Validation})
	}
	r.Checks = checks
	r.Output = o.AppendOutput(out)
	switch o.Status {
	case vm.Responded:
		end := len(r.Output) - len(vm.AfterResponse)
		r.Status = Responded
		r.Response = r.Output[len(vm.BeforeResponse):end:end]
	case vm.Failed:
		r.Status = Failed
		r.Error = o.Message
		if len(o.Message) <= inputBytes {
			r.Error = strings.Clone(o.Message)
		}
	case vm.Paused:
		r.Status = Paused
		r.Prompt = strings.Clone(o.Message)
		for _, key := range o.Asking.Items() {
			r.Asking = append(r.Asking, key.Text())
		}
	case vm.Finished:
		r.Status = Finished
		if len(r.Output) >= heap.Large {
			r.sharePrints()
		}
	}
}

// sharePrints points a finished run's prints into its output, which contains them all, so that they are stored once.
func (r *Result) sharePrints() {
	// Only assertions come earlier in the output. Quotes in their ids are escaped, so the first match is the key.
	_, rest, _ := bytes.Cut(r.Output, []byte(`"outputs":[`))
	for i, text := range r.Prints {
		r.Prints[i] = rest[:len(text):len(text)]
		rest = rest[len(text)+len(","):]
	}
}
