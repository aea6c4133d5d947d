package tape

import (
	"fmt"
	"reflect"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/internal/value/canonical"
)

// A Value is an effect's arguments or its result. It is either JSON, held as
// canonical text that nothing can change, or an opaque Go value, held by reference.
// The zero Value is JSON null.
//
// The values of a tape read by [ParseAudit] are neither: they have only their text.
type Value struct {
	text string // canonical JSON or a rendering; empty for null
	ref  any    // nil for JSON; otherwise an opaque or a rendering
}

type (
	opaque    struct{ v any }
	rendering struct{}
)

// JSON returns the value that text denotes. Numbers keep every digit. Text that is
// not one JSON value, repeats a key or is not UTF-8 is an error. JSON does not
// retain text.
func JSON(text []byte) (Value, error) { return JSONString(string(text)) }

// JSONString is [JSON] for a string. If that is canonical already, it is not copied.
func JSONString(text string) (Value, error) {
	if canonical.Valid(value.AsBytes(text)) {
		return fromCanonical(text), nil
	}
	rewritten, err := value.Canonical(value.AsBytes(text))
	if err != nil {
		return Value{}, fmt.Errorf("tape: %w", err)
	}
	return fromCanonical(string(rewritten)), nil
}

func fromCanonical(text string) Value {
	if text == "null" {
		return Value{}
	}
	return Value{text: text}
}

// Opaque returns a value that refers to v: a connection, a channel, anything that has
// no JSON form. It replays in the process that recorded it and cannot be saved.
// Two opaque values match when [reflect.DeepEqual] says so at the time of comparing.
func Opaque(v any) Value { return Value{ref: opaque{v}} }

// IsJSON reports whether v is JSON, in which case [Value.String] is its canonical text:
// compact, with keys sorted and numbers in plain digits without trailing zeros.
func (v Value) IsJSON() bool { return v.ref == nil }

// String renders v. For JSON it is the canonical text, at no cost. For an opaque
// value it is a best effort in angle brackets, with the type and what it exports.
func (v Value) String() string {
	if o, ok := v.ref.(opaque); ok {
		return renderOpaque(o.v)
	}
	if v.text == "" && v.ref == nil {
		return "null"
	}
	return v.text
}

// Equal reports whether v and w are the same JSON value, or deeply equal opaque ones.
// If either has only its text, their texts are compared.
func (v Value) Equal(w Value) bool {
	switch {
	case v.ref == nil && w.ref == nil:
		return v.text == w.text
	case v.isRendering() || w.isRendering():
		return v.String() == w.String()
	}
	return reflect.DeepEqual(v.ref, w.ref)
}

func (v Value) isRendering() bool {
	_, ok := v.ref.(rendering)
	return ok
}

func (v Value) isNull() bool { return v.ref == nil && v.text == "" }

// tree parses v. A rendering counts if it reads as JSON.
func (v Value) tree() (value.Value, bool) {
	if _, ok := v.ref.(opaque); ok {
		return value.Value{}, false
	}
	tree, err := value.ParseString(v.String())
	return tree, err == nil
}
