package types

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// Problem is one place at which a value does not fit its type.
type Problem struct {
	Path    string `json:"path"`    // such as items[2].price, with positions from 0
	Message string `json:"message"` // it continues a sentence that starts with the path
}

// Misfit is the error for a value that does not fit its type.
type Misfit struct {
	Problems []Problem
	More     int // problems beyond MaxProblems
}

// MaxProblems is how many problems a [Misfit] lists.
const MaxProblems = 100

func (e *Misfit) Error() string {
	parts := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		parts[i] = strings.TrimSpace(p.Path + " " + p.Message)
	}
	if e.More > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", e.More))
	}
	return strings.Join(parts, "; ")
}

// Problems returns every place at which v does not fit t, or nil if it fits.
func (t *Type) Problems(v value.Value) *Misfit {
	found := new(Misfit)
	found.walk(t, v, nil)
	if found.Problems == nil {
		return nil
	}
	return found
}

func (e *Misfit) add(at value.Path, message func() string) {
	if len(e.Problems) == MaxProblems {
		e.More++
		return
	}
	e.Problems = append(e.Problems, Problem{at.String(), message()})
}

func (e *Misfit) walk(t *Type, v value.Value, at value.Path) {
	switch {
	case v.IsNil() && t.Optional:
	case v.IsNil() || !t.allows(v):
		e.add(at, func() string { return "must be " + t.Noun() + ", but is " + describe(v) })
	case t.Element != nil:
		for i, item := range v.Items() {
			e.walk(t.Element, item, at.Index(i))
		}
	case t.Fields != nil:
		misspellings := t.misspellings(v.Shape())
		for _, f := range t.Fields {
			e.CheckField(v, at, f, misspellings[f.Key])
		}
	}
}

// CheckField adds the problems of one field of the record at a path. A field with no type may be anything, or absent.
// given is the key of the record that is a slip for the field's, or "".
func (e *Misfit) CheckField(record value.Value, at value.Path, f Field, given string) {
	at = at.Key(f.Key)
	if v, present := record.Get(f.Key); present {
		if f.Type != nil {
			e.walk(f.Type, v, at)
		}
	} else if given != "" {
		const message = "is missing, but there is a key %q: correct that key or, if it is something else, declare it too"
		e.add(at, func() string { return fmt.Sprintf(message, given) })
	} else if f.Type != nil && !f.Type.Optional {
		e.add(at, func() string { return "is missing, and must be " + f.Type.Noun() })
	}
}

// Noun returns t as a phrase for a message, such as "a whole number from 1 to 9".
func (t *Type) Noun() string {
	const mostChoices = 12
	switch {
	case len(t.Choices) > mostChoices:
		first := Type{Choices: slices.Clip(t.Choices[:mostChoices])}
		return fmt.Sprintf("%s or %d others", first.required(), len(t.Choices)-mostChoices)
	case t.Choices != nil:
		return t.required()
	case t.Whole:
		return "a whole number" + t.bounds()
	case t.Low != nil || t.High != nil:
		return "a " + t.required() + t.Kind.spelling()
	}
	return t.Kind.noun()
}

func (k Kind) noun() string {
	switch k {
	case Any:
		return "a value"
	case Text:
		return "text"
	case Boolean:
		return "true or false"
	}
	return "a " + string(k) + k.spelling()
}

func (k Kind) spelling() string {
	switch k {
	case Date:
		return " written YYYY-MM-DD"
	case Time:
		return " written like 2027-03-04T09:30:00Z"
	}
	return ""
}

func describe(v value.Value) string {
	const shown = 60
	switch v.Kind() {
	case value.KindList, value.KindRecord:
		return "a " + v.Kind().String()
	case value.KindText:
		return "the text " + string(value.AppendBrief(nil, v, shown))
	case value.KindNumber:
		return "the number " + v.String()
	}
	return v.String()
}
