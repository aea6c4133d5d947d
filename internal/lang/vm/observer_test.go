package vm

import (
	"fmt"
	"slices"
	"testing"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/compile"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/value"
)

// eventLog writes down what an observer or a trace is told, in one form.
type eventLog struct {
	artifact *bytecode.Artifact
	events   []string
}

func (l *eventLog) trace(e Event) {
	switch e.Kind {
	case bytecode.ProbeCondition:
		l.events = append(l.events, fmt.Sprintf("%d:%t", e.Line, e.Result))
	case bytecode.ProbeAssignment:
		l.events = append(l.events, fmt.Sprintf("%d:%s=%v", e.Line, e.Name, e.Value))
	}
}

func (l *eventLog) Observe(probe int, result bool, v *value.Value) bool {
	p := l.artifact.Probes[probe]
	if p.Kind != bytecode.ProbeAssignment {
		l.trace(Event{Kind: bytecode.ProbeCondition, Line: p.Line, Result: result})
	}
	if p.Kind != bytecode.ProbeCondition && result {
		l.trace(Event{Kind: bytecode.ProbeAssignment, Line: p.Line, Name: l.artifact.Variables[p.Variable].Name(), Value: *v})
	}
	return true
}

// A call opens a probe inside another, and may leave it by a Return in a loop or by an error.
func TestAnObserverSeesWhatATraceSeesInNestedCalls(t *testing.T) {
	const functions = `Function inverse(n):
  result equals 1 / n
  Return result
Function first over(least, xs):
  For each x in xs:
    Return x if inverse(x) < inverse(least)
  Return 0
`
	for body, want := range map[string]string{
		"y equals inverse(inverse(4))": "[2:result=0.25 2:result=4 8:y=4]",
		"If first over(2, (list of 1, 4, 5)) > 3:\n  y equals 1": "[5:true 5:x=1 2:result=1 2:result=0.5 6:false " +
			"5:true 5:x=4 2:result=0.25 2:result=0.5 6:true 8:true 9:y=1]",
		"y equals 7 if first over(1, empty list) > 0": "[5:false 8:false]",
		"For each k in (list of inverse(2)):\n  Append inverse(k) to ys": "[2:result=0.5 8:true 8:k=0.5 2:result=2 " +
			"9:ys=[2] 8:false]",
		"Try:\n  y equals 1 if first over(1, (list of 0)) > 0\nz equals inverse(1)": "[5:true 5:x=0 " +
			`8:last_error={"message":"Division by zero"} 2:result=1 10:z=1]`,
	} {
		parsed := syntax.Parse(syntax.Source{Text: functions + body}, nil, 200)
		a := compile.Program(parsed, nil)
		if a == nil {
			t.Fatalf("%s: %s", body, parsed.Errors[0].Message)
		}
		events := func(attach func(*Machine, *eventLog)) []string {
			log := &eventLog{artifact: a}
			m := Load(a).NewMachine()
			m.Limits = Limits{Instructions: 10_000, Memory: 1 << 20, Nesting: 10}
			attach(m, log)
			if result, err := m.Run(t.Context(), value.Record()); err != nil || result.Status != Finished {
				t.Fatalf("%s: %+v, %v", body, result, err)
			}
			return log.events
		}
		traced := events(func(m *Machine, log *eventLog) { m.Trace = log.trace })
		observed := events(func(m *Machine, log *eventLog) { m.Observer = log })
		if fmt.Sprint(traced) != want || !slices.Equal(observed, traced) {
			t.Errorf("%s\ntraced   %v\nobserved %v\nwant     %s", body, traced, observed, want)
		}
	}
}
