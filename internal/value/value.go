// Package value is exact JSON: immutable values with decimal numbers, their
// canonical form, paths into them and a structural diff.
//
// Start with [Parse] and [AppendJSON]. Hot paths use a [Decoder] and an [Arena].
//
// The decoder and the encoder are written by hand. Every input and output of a rule passes through them, and
// bench/engine and bench/audit depend on their not allocating for documents of a known shape.
package value

import (
	"slices"
	"unsafe"
)

// Kind is one of the six kinds of JSON value.
type Kind uint8

// The kinds.
const (
	KindNil Kind = iota
	KindBool
	KindNumber
	KindText
	KindList
	KindRecord
)

// String returns the rule language's word for k.
func (k Kind) String() string {
	return [...]string{"nil", "boolean", "number", "text", "list", "record"}[k]
}

// Value is an immutable JSON value. The zero Value is null. Booleans and
// numbers of up to 18 digits need no allocation.
type Value struct {
	_ [0]func() // == would compare representations; use Equal

	// p is the bytes of text, the elements of a list, the header and values of
	// a record, or the *apd.Decimal of a big number. For other values it is
	// ignored, which lets arithmetic store a result without a write barrier.
	p unsafe.Pointer
	// n is a length, a small number's coefficient, or 1 for true.
	n int64
	// tag is the Kind in its low byte, then a small number's scale, then tagBig.
	tag uint32
}

const (
	tagInt     = uint32(KindNumber)
	scaleShift = 8
	scaleMask  = 0xff << scaleShift
	tagBig     = 1 << 16
)

// Bool returns b as a Value.
func Bool(b bool) Value {
	v := Value{tag: uint32(KindBool)}
	if b {
		v.n = 1
	}
	return v
}

// Text returns s, which must be valid UTF-8, as a Value.
func Text(s string) Value {
	return Value{p: unsafe.Pointer(unsafe.StringData(s)), n: int64(len(s)), tag: uint32(KindText)}
}

// List returns a list of items, which the caller must not change afterwards.
func List(items []Value) Value {
	return Value{p: unsafe.Pointer(unsafe.SliceData(items)), n: int64(len(items)), tag: uint32(KindList)}
}

// Kind returns the kind of v.
func (v Value) Kind() Kind { return Kind(v.tag) }

// IsNil reports whether v is null.
func (v Value) IsNil() bool { return v.tag == uint32(KindNil) }

// Bool reports whether v is the boolean true.
func (v Value) Bool() bool { return v.tag == uint32(KindBool) && v.n != 0 }

// Truthy reports whether v is anything but null or false.
func (v Value) Truthy() bool {
	return v.tag > uint32(KindBool) || v.tag == uint32(KindBool) && v.n != 0
}

// Text returns the text of v, or "" if v is not text.
func (v Value) Text() string {
	if v.tag != uint32(KindText) {
		return ""
	}
	return unsafe.String((*byte)(v.p), v.n)
}

// Len returns the bytes of text or the members of a list or record, and otherwise 0.
func (v Value) Len() int {
	if v.Kind() < KindText {
		return 0
	}
	return int(v.n)
}

// Items returns the elements of a list, or nil. The caller must not change them.
func (v Value) Items() []Value {
	if v.tag != uint32(KindList) {
		return nil
	}
	return unsafe.Slice((*Value)(v.p), v.n)
}

// members returns the elements of a list or the values of a record, or nil.
func (v Value) members() []Value {
	if v.Kind() == KindRecord {
		return v.Values()
	}
	return v.Items()
}

// String returns v as canonical JSON.
func (v Value) String() string { return string(AppendJSON(nil, v)) }

// Equal is [Equal] as a method, which go-cmp looks for.
func (v Value) Equal(w Value) bool { return Equal(v, w) }

// Equal reports whether a and b are the same value: numbers by quantity, lists
// and records member by member. No kind equals another.
func Equal(a, b Value) bool {
	if a.Kind() != b.Kind() {
		return false
	}
	switch a.Kind() {
	case KindNil:
		return true
	case KindBool:
		return a.n == b.n
	case KindNumber:
		return Compare(a, b) == 0
	case KindText:
		return a.Text() == b.Text()
	case KindList:
		return slices.EqualFunc(a.Items(), b.Items(), Equal)
	default:
		return (a.Shape() == b.Shape() || slices.Equal(a.Keys(), b.Keys())) &&
			slices.EqualFunc(a.Values(), b.Values(), Equal)
	}
}

// Compact returns a copy of v that retains no memory beyond its own contents. A list may be the
// start of a longer one, and a number may still hold the pointer of the value that
// it replaced. Text is not copied.
func Compact(v Value) Value {
	var copied Value
	var from, to []Value
	switch {
	case v.isSmall():
		return Value{n: v.n, tag: v.tag}
	case v.Kind() == KindList:
		from = v.Items()
		to = make([]Value, v.n)
		copied = List(to)
	case v.Kind() == KindRecord:
		from = v.Values()
		copied, to = v.Shape().Record()
	default:
		return v
	}
	for i, member := range from {
		to[i] = Compact(member)
	}
	return copied
}

// MarshalJSON returns v as canonical JSON, so that a stored struct can hold a Value.
func (v Value) MarshalJSON() ([]byte, error) { return AppendJSON(nil, v), nil }

// UnmarshalJSON reads a value whose numbers are within a rule's range. It does not retain data.
func (v *Value) UnmarshalJSON(data []byte) (err error) {
	*v, err = (&Decoder{Bounded: true}).DecodeString(string(data), new(Arena))
	return err
}
