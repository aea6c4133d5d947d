package rule

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
)

// EventKind is the kind of an [Event].
type EventKind string

// The kinds of event.
const (
	Statement  EventKind = "statement"  // a statement begins
	Condition  EventKind = "condition"  // a condition was evaluated; for For each, whether an element is left
	Assignment EventKind = "assignment" // a variable has a new value
	LookUp     EventKind = "look_up"    // a table was searched
)

// Event is one thing that a traced run did.
type Event struct {
	Kind   EventKind
	At     Position
	Result bool    // of a Condition
	Name   string  // the key of an Assignment's variable, or of a LookUp's table
	Rows   []int32 // that a LookUp matched, as indexes in its table; valid until the trace function returns

	value value.Value
}

// AppendValue appends the value assigned, as canonical JSON. Past about limit bytes it
// stops and appends "...". It can be used only until the trace function returns.
func (e Event) AppendValue(dst []byte, limit int) []byte {
	return value.AppendBrief(dst, e.value, limit)
}

func (p *Program) tracer(trace func(Event)) func(vm.Event) {
	return func(e vm.Event) {
		trace(Event{Kind: EventKind(e.Kind), At: p.position(e.Line), Result: e.Result, Name: e.Name, Rows: e.Rows, value: e.Value})
	}
}

// Sites returns every place at which a Statement or a Condition event can happen.
// With the events of some runs, it gives their line and branch coverage.
func (p *Program) Sites() (statements, conditions []Position) {
	for _, probe := range p.artifact.Probes {
		switch probe.Kind {
		case bytecode.ProbeStatement:
			statements = append(statements, p.position(probe.Line))
		case bytecode.ProbeCondition, bytecode.ProbeLoop:
			conditions = append(conditions, p.position(probe.Line))
		}
	}
	return statements, conditions
}
