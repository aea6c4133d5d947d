package vm

import (
	"github.com/reprise/reprise/internal/heap"
	"github.com/reprise/reprise/internal/value"
)

// The output of a run that responded is the response between these.
const (
	BeforeResponse = `{"responded":true,"response":`
	AfterResponse  = `,"success":true}`
)

// AppendOutput appends the canonical JSON that an audit record's output hash covers.
func (o *Result) AppendOutput(dst []byte) []byte {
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

// OutputRoom returns the length of the output's JSON, apart from its fixed words. If that is short, it may give less.
func (o *Result) OutputRoom() int {
	const checkWords = len(`{"passed":false,"validation":},`)
	room := o.Room
	if o.Message != "" {
		room += int(value.JSONLength(value.Text(o.Message)))
	}
	if o.withNotes {
		for _, text := range o.Prints {
			room += len(text) + 1
		}
		for _, c := range o.Checks {
			room += int(value.JSONLength(value.Text(c.Label))) + checkWords
		}
	}
	if o.Status == Paused {
		room += int(value.JSONLength(o.Asking)) + len(o.Context)
	}
	// Short variables would be enough to make a long output outgrow its buffer, and be copied.
	if o.Room == 0 && room >= heap.Large {
		room += int(value.JSONLength(o.Variables))
	}
	return room
}

var assertionShape, validationShape = value.NewShape([]string{"id", "passed"}), value.NewShape([]string{"passed", "validation"})

// unanswered appends the output of a run that neither responded nor failed.
func unanswered(dst []byte, o *Result, fields ...value.Field) []byte {
	prints, checks := o.Prints, o.Checks
	if !o.withNotes {
		prints, checks = nil, nil
	}
	outputs := make([]value.Value, len(prints))
	for i, text := range prints {
		outputs[i] = value.Packed(text)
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
		value.Field{Key: "outputs", Value: value.List(outputs)},
		value.Field{Key: "responded", Value: value.Bool(false)},
		value.Field{Key: "success", Value: value.Bool(true)})...))
}
