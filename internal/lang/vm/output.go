package vm

import "github.com/reprise/reprise/internal/value"

// The output of a run that responded is the response between these.
const (
	BeforeResponse = `{"responded":true,"response":`
	AfterResponse  = `,"success":true}`
)

// AppendOutput appends the canonical JSON that an audit record's output hash covers.
func (o *Outcome) AppendOutput(dst []byte) []byte {
	switch o.Status {
	case Responded:
		return append(value.AppendJSON(append(dst, BeforeResponse...), o.Response), AfterResponse...)
	case Failed:
		return append(value.AppendString(append(dst, `{"error":`...), o.Message), `,"success":false}`...)
	case Paused:
		return unanswered(dst, o,
			value.Field{Key: "paused", Value: value.Bool(true)},
			value.Field{Key: "prompt", Value: value.Text(o.Message)},
			value.Field{Key: "asking", Value: o.Asking},
			value.Field{Key: "context", Value: value.Record(value.Field{Key: o.Context, Value: o.Variables})})
	}
	return unanswered(dst, o, value.Field{Key: "variables", Value: o.Variables})
}

var assertionShape, validationShape = value.NewShape([]string{"id", "passed"}), value.NewShape([]string{"passed", "validation"})

// unanswered appends the output of a run that neither responded nor failed.
func unanswered(dst []byte, o *Outcome, fields ...value.Field) []byte {
	prints, checks := o.Prints, o.Checks
	if !o.withNotes {
		prints, checks = nil, nil
	}
	var assertions, validations []value.Value
	for _, c := range checks {
		if c.Validation {
			record, fields := validationShape.Record()
			fields[0], fields[1] = value.Bool(c.Passed), value.Text(c.Label)
			validations = value.Push(validations, record)
		} else {
			record, fields := assertionShape.Record()
			fields[0], fields[1] = value.Text(c.Label), value.Bool(c.Passed)
			assertions = value.Push(assertions, record)
		}
	}
	if assertions != nil {
		fields = append(fields, value.Field{Key: "assertions", Value: value.List(assertions)})
	}
	if validations != nil {
		fields = append(fields, value.Field{Key: "validations", Value: value.List(validations)})
	}
	return value.AppendJSON(dst, value.Record(append(fields,
		value.Field{Key: "outputs", Value: value.List(prints)},
		value.Field{Key: "responded", Value: value.Bool(false)},
		value.Field{Key: "success", Value: value.Bool(true)})...))
}
