// Package types defines the types that a rule declares for its inputs and for the columns of its sheets. Start at
// [Type]. A [Checker] tests values against one, and [Type.Schema] gives it as JSON Schema.
package types

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// Kind is the first word of a type.
type Kind string

// The kinds.
const (
	Any     Kind = "any"
	Text    Kind = "text"
	Number  Kind = "number"
	Boolean Kind = "boolean"
	Date    Kind = "date" // text written YYYY-MM-DD
	Time    Kind = "time" // text in RFC 3339
	List    Kind = "list"
	Record  Kind = "record"
)

// Type is a set of values. Its JSON is its form in an artifact.
type Type struct {
	Kind     Kind `json:"kind"`
	Optional bool `json:"optional,omitzero"` // it may be nil or absent
	Whole    bool `json:"whole,omitzero"`    // of a Number

	// Choices are the values of "one of", in the order written. They are all Text or all Number.
	Choices []value.Value `json:"choices,omitzero"`
	// Low and High limit a Number, a Date or a Time.
	Low  *Bound `json:"low,omitzero"`
	High *Bound `json:"high,omitzero"`

	Element *Type   `json:"element,omitzero"` // of a List; nil allows any element
	Fields  []Field `json:"fields,omitzero"`  // of a Record, in the order written; none allows any record
}

// The most fields that a record may declare, and the most values of a "one of".
const (
	MaxFields  = 1000
	MaxChoices = 10_000
)

// Bound is one end of a range.
type Bound struct {
	Value     value.Value `json:"value"`
	Exclusive bool        `json:"exclusive,omitzero"`
}

// Field is a member of a record.
type Field struct {
	Key  string `json:"key"`
	Type *Type  `json:"type"`
}

// Field returns the type of a record's field, or nil if t declares none with that key.
func (t *Type) Field(key string) *Type {
	if i := slices.IndexFunc(t.Fields, func(f Field) bool { return f.Key == key }); i >= 0 {
		return t.Fields[i].Type
	}
	return nil
}

// Keys returns the keys of a record's fields.
func (t *Type) Keys() []string {
	keys := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		keys[i] = f.Key
	}
	return keys
}

// ValueKind returns the kind of JSON value that holds a k. It returns KindNil for Any.
func (k Kind) ValueKind() value.Kind {
	switch k {
	case Text, Date, Time:
		return value.KindText
	case Number:
		return value.KindNumber
	case Boolean:
		return value.KindBool
	case List:
		return value.KindList
	case Record:
		return value.KindRecord
	}
	return value.KindNil
}

// String returns t as a rule writes it, without the fields of a record.
func (t *Type) String() string {
	if t.Optional {
		return "optional " + t.required()
	}
	return t.required()
}

func (t *Type) required() string {
	switch {
	case t.Choices != nil:
		choices := make([]string, len(t.Choices))
		for i, choice := range t.Choices {
			choices[i] = choice.String()
		}
		return "one of " + strings.Join(choices, ", ")
	case t.Element != nil:
		return "list of " + t.Element.String()
	case t.Whole:
		return "whole number" + t.bounds()
	}
	return string(t.Kind) + t.bounds()
}

func (t *Type) bounds() string {
	if t.Low != nil && t.High != nil && !t.Low.Exclusive && !t.High.Exclusive {
		return fmt.Sprintf(" from %v to %v", t.Low.Value, t.High.Value)
	}
	var parts []string
	if t.Low != nil {
		parts = append(parts, t.Low.describe(" at least ", " greater than "))
	}
	if t.High != nil {
		parts = append(parts, t.High.describe(" at most ", " less than "))
	}
	return strings.Join(parts, " and")
}

func (b *Bound) describe(inclusive, exclusive string) string {
	if b.Exclusive {
		return exclusive + b.Value.String()
	}
	return inclusive + b.Value.String()
}

// Validate reports what is wrong with a type that was parsed or loaded. The other methods assume that it passed.
func (t *Type) Validate() error {
	switch {
	case t == nil || t.Kind != Any && t.Kind.ValueKind() == value.KindNil:
		return errors.New("there is no such type")
	case t.Whole && t.Kind != Number, t.Element != nil && t.Kind != List, t.Fields != nil && t.Kind != Record:
		return fmt.Errorf("%s has a part that belongs to another type", t.Kind)
	case len(t.Choices) > MaxChoices:
		return fmt.Errorf(`"one of" can list at most %d values`, MaxChoices)
	case t.Element != nil:
		if err := t.Element.Validate(); err != nil {
			return err
		}
	}
	seen := map[string]bool{}
	for _, f := range t.Fields {
		if seen[f.Key] {
			return fmt.Errorf("%s is declared twice", f.Key)
		}
		seen[f.Key] = true
		if err := f.Type.Validate(); err != nil {
			return err
		}
	}
	if err := t.validateChoices(); err != nil {
		return err
	}
	return t.validateBounds()
}

func (t *Type) validateChoices() error {
	seen := map[string]bool{}
	for _, choice := range t.Choices {
		if t.Kind != Text && t.Kind != Number || choice.Kind() != t.Kind.ValueKind() {
			return errors.New(`the values of "one of" are all text or all numbers`)
		}
		if seen[choice.String()] {
			return fmt.Errorf("%v is listed twice", choice)
		}
		seen[choice.String()] = true
	}
	return nil
}

func (t *Type) validateBounds() error {
	for _, b := range []*Bound{t.Low, t.High} {
		switch {
		case b == nil:
		case t.Kind != Number && t.Kind != Date && t.Kind != Time:
			return errors.New("only a number, a date or a time can have a range")
		case !t.Kind.holds(b.Value):
			return fmt.Errorf("%v is not %s", b.Value, t.Kind.noun())
		}
	}
	if t.Low != nil && t.High != nil {
		order := t.Kind.compare(t.Low.Value, t.High.Value)
		if order > 0 || order == 0 && (t.Low.Exclusive || t.High.Exclusive) {
			return errors.New("this range is empty")
		}
	}
	return nil
}
