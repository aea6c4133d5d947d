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
		dst = append(dst, BeforeResponse...)
		dst = value.AppendJSON(dst, o.Response)
		return append(dst, AfterResponse...)
	case Failed:
		dst = append(dst, `{"error":`...)
		dst = value.AppendString(dst, o.Message)
		return append(dst, `,"success":false}`...)
	case Paused:
		return appendWithoutResponse(dst, o,
			field("paused", value.Bool(true)),
			field("prompt", value.Text(o.Message)),
			field("asking", o.Asking),
			field("context", value.Record(field(o.Context, o.Variables))))
	}
	return appendWithoutResponse(dst, o, field("variables", o.Variables))
}

// OutputRoom returns the length of the output's JSON without its fixed parts. For a short output it may return less.
func (o *Result) OutputRoom() int {
	const checkWords = len(`{"passed":false,"validation":},`)
	room := o.Room
	if o.Message != "" {
		room += int(value.JSONLength(value.Text(o.Message)))
	}
	if o.withPrintsAndChecks {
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
	// In a long output, even short variables would overflow the buffer and force a copy.
	if o.Room == 0 && room >= heap.Large {
		room += int(value.JSONLength(o.Variables))
	}
	return room
}

var (
	assertionShape  = value.NewShape([]string{"id", "passed"})
	validationShape = value.NewShape([]string{"passed", "validation"})
)

// appendWithoutResponse appends the output of a run that neither responded nor failed.
func appendWithoutResponse(dst []byte, o *Result, fields ...value.Field) []byte {
	prints := o.Prints
	checks := o.Checks
	if !o.withPrintsAndChecks {
		prints = nil
		checks = nil
	}
	outputs := make([]value.Value, len(prints))
	for i, text := range prints {
		outputs[i] = value.Packed(text)
	}
	var assertions, validations []value.Value
	for _, c := range checks {
		if c.Validation {
			record, fields := validationShape.Record()
			fields[0] = value.Bool(c.Passed)
			fields[1] = value.Text(c.Label)
			validations = value.Push(validations, record)
		} else {
			record, fields := assertionShape.Record()
			fields[0] = value.Text(c.Label)
			fields[1] = value.Bool(c.Passed)
			assertions = value.Push(assertions, record)
		}
	}
	if assertions != nil {
		fields = append(fields, field("assertions", value.List(assertions)))
	}
	if validations != nil {
		fields = append(fields, field("validations", value.List(validations)))
	}
	fields = append(fields,
		field("outputs", value.List(outputs)),
		field("responded", value.Bool(false)),
		field("success", value.Bool(true)))
	return value.AppendJSON(dst, value.Record(fields...))
}
