package types

import "github.com/reprise/reprise/internal/value"

// Untyped is the type of a value about which a rule declares nothing. It must not be changed.
var Untyped = &Type{Kind: Any, Optional: true}

// Dialect is a version of JSON Schema. The two spell null and exclusive bounds differently.
type Dialect int

// The dialects.
const (
	JSONSchema2020 Dialect = iota // JSON Schema 2020-12
	OpenAPI30                     // the Schema Object of OpenAPI 3.0
)

// Schema returns t as JSON Schema. A schema cannot state the range of a date or a time, which is therefore only in
// its description, nor that a key must not be a misspelling of an absent one.
func (t *Type) Schema(d Dialect) value.Value {
	if t.Kind == Any {
		return t.anySchema(d)
	}
	s := value.Record()
	name := value.Text(t.schemaType())
	switch {
	case !t.Optional:
		s = s.With("type", name)
	case d == OpenAPI30:
		s = s.With("type", name).With("nullable", value.Bool(true))
	default:
		s = s.With("type", value.List([]value.Value{name, value.Text("null")}))
	}
	switch t.Kind {
	case Date:
		return t.withRangeInWords(s.With("format", value.Text("date")))
	case Time:
		return t.withRangeInWords(s.With("format", value.Text("date-time")))
	case List:
		return s.With("items", t.element().Schema(d))
	case Record:
		return t.withFields(s, d)
	}
	s = t.Low.addTo(s, d, "minimum", "exclusiveMinimum")
	s = t.High.addTo(s, d, "maximum", "exclusiveMaximum")
	return t.withChoices(s)
}

// element returns the type of the elements of a list.
func (t *Type) element() *Type {
	if t.Element == nil {
		return Untyped
	}
	return t.Element
}

func (t *Type) anySchema(d Dialect) value.Value {
	switch {
	case !t.Optional:
		onlyNull := value.Record().With("enum", value.List([]value.Value{{}}))
		return value.Record().With("not", onlyNull)
	case d == OpenAPI30:
		// OpenAPI 3.0.3 allows null where there is no type, but many tools follow 3.0.2, which does not say so.
		return value.Record().With("nullable", value.Bool(true))
	}
	return value.Record()
}

func (t *Type) schemaType() string {
	switch {
	case t.Whole:
		return "integer"
	case t.Kind == List:
		return "array"
	case t.Kind == Record:
		return "object"
	case t.Kind == Number, t.Kind == Boolean:
		return string(t.Kind)
	}
	return "string"
}

func (t *Type) withRangeInWords(s value.Value) value.Value {
	if t.Low == nil && t.High == nil {
		return s
	}
	return s.With("description", value.Text("A "+t.required()+"."))
}

func (t *Type) withChoices(s value.Value) value.Value {
	if t.Choices == nil {
		return s
	}
	choices := append([]value.Value{}, t.Choices...)
	if t.Optional { // in both dialects, an enum refuses null unless it lists it
		choices = append(choices, value.Value{})
	}
	return s.With("enum", value.List(choices))
}

func (t *Type) withFields(s value.Value, d Dialect) value.Value {
	var properties []value.Field
	var required []value.Value
	for _, f := range t.Fields {
		properties = append(properties, value.Field{Key: f.Key, Value: f.Type.Schema(d)})
		if !f.Type.Optional {
			required = append(required, value.Text(f.Key))
		}
	}
	if properties != nil {
		s = s.With("properties", value.Record(properties...))
	}
	if required != nil { // OpenAPI 3.0 does not allow an empty list
		s = s.With("required", value.List(required))
	}
	return s
}

// addTo adds b, which may be nil, to a schema under one of two keywords.
func (b *Bound) addTo(s value.Value, d Dialect, inclusive, exclusive string) value.Value {
	switch {
	case b == nil:
		return s
	case !b.Exclusive:
		return s.With(inclusive, b.Value)
	case d == OpenAPI30:
		return s.With(inclusive, b.Value).With(exclusive, value.Bool(true))
	}
	return s.With(exclusive, b.Value)
}
