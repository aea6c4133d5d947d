package vm

import (
	"strings"

	"github.com/reprise/reprise/internal/lang/ucd"
	"github.com/reprise/reprise/internal/value"
)

func isEmpty(_ *Machine, v value.Value) value.Value {
	return value.Bool(v.IsNil() || v.Kind() >= value.KindText && v.Len() == 0)
}

func isBlank(m *Machine, v value.Value) value.Value {
	return value.Bool(v.IsNil() || v.Kind() == value.KindText && m.trimmed(v.Text()) == "")
}

func isGiven(_ *Machine, v value.Value) value.Value {
	return value.Bool(!v.IsNil() && (v.Kind() != value.KindText || v.Len() > 0))
}

func (m *Machine) atMost(a, b value.Value) bool {
	order, ok := m.ordered(a, b)
	return ok && order <= 0
}

func (m *Machine) has(items []value.Value, x value.Value) bool {
	spelling := -1
	for i, item := range items {
		m.charge(1)
		if m.equal(item, x) {
			return true
		}
		if spelling < 0 && item.Kind() != x.Kind() && m.spellEachOther(item, x) {
			spelling = i
		}
	}
	if spelling >= 0 {
		m.refuseNumberAndText(x, items[spelling])
	}
	return false
}

func (m *Machine) isIn(x, list value.Value) bool { return m.has(m.list(list), x) }

func (m *Machine) contains(whole, part value.Value) bool {
	if !isUnassigned(whole) {
		m.refuseNil(whole, "text or a list")
	}
	switch whole.Kind() {
	case value.KindNil, value.KindList:
		return m.has(whole.Items(), part)
	case value.KindText:
		return strings.Contains(m.strictText(whole), m.strictText(part))
	}
	raise("Expected text or a list, but found %s", describe(whole))
	return false
}

func affix(has func(s, affix string) bool) function {
	return test(func(m *Machine, whole, part value.Value) bool {
		m.refuseMisspelt(whole, "text")
		return !whole.IsNil() && has(m.strictText(whole), m.strictText(part))
	})
}

func (m *Machine) includes(whole, part value.Value) bool {
	if whole.Kind() == value.KindList {
		return m.has(whole.Items(), part)
	}
	return strings.Contains(m.text(whole), m.text(part))
}

// fits reports whether subject matches a wildcard, in which * stands for any text.
func (m *Machine) fits(subject, wildcard value.Value) bool {
	s, pattern := m.text(subject), m.text(wildcard)
	head, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return s == head
	}
	m.charge(int64(strings.Count(pattern, "*")))
	s, ok := strings.CutPrefix(s, head)
	for ok {
		var part string
		part, pattern, wild = strings.Cut(pattern, "*")
		if !wild {
			return strings.HasSuffix(s, part)
		}
		_, s, ok = strings.Cut(s, part)
	}
	return false
}

// anyKind stands for the type words "any" and "value".
const anyKind = value.KindRecord + 1

var typeWords = map[string]value.Kind{
	"text": value.KindText, "string": value.KindText, "number": value.KindNumber, "numeric": value.KindNumber,
	"boolean": value.KindBool, "bool": value.KindBool, "list": value.KindList, "array": value.KindList,
	"record": value.KindRecord, "object": value.KindRecord, "any": anyKind, "value": anyKind,
	"missing": value.KindNil, "nil": value.KindNil, "null": value.KindNil,
}

func typeOf(word value.Value) (value.Kind, bool) {
	if word.Len() > len("boolean") || !ucd.IsASCII(word.Text()) {
		return 0, false
	}
	kind, ok := typeWords[strings.ToLower(word.Text())]
	return kind, ok
}

func (m *Machine) hasShape(v, shape value.Value) bool {
	m.weigh(shape)
	checkShape(shape)
	return m.fitsShape(v, shape)
}

// checkShape raises an error for an unknown type word, even one that no value would be tested against.
func checkShape(shape value.Value) {
	switch shape.Kind() {
	case value.KindRecord:
		for _, field := range shape.Values() {
			checkShape(field)
		}
	case value.KindList:
		if shape.Len() > 0 {
			checkShape(shape.Items()[0])
		}
	default:
		if _, ok := typeOf(shape); !ok {
			raise("A shape cannot hold %s: the type words are text, number, boolean, list, record, any and missing",
				describe(shape))
		}
	}
}

func (m *Machine) fitsShape(v, shape value.Value) bool {
	m.charge(2)
	if shape.Kind() == value.KindText {
		kind, _ := typeOf(shape)
		return v.Kind() == kind || kind == anyKind && !v.IsNil()
	}
	if v.Kind() != shape.Kind() {
		return false
	}
	for i, key := range shape.Keys() {
		if field := v.Field(m.reading(key)); field.IsNil() || !m.fitsShape(field, shape.At(i)) {
			return false
		}
	}
	for _, item := range v.Items() {
		if shape.Len() == 0 {
			break
		}
		if !m.fitsShape(item, shape.Items()[0]) {
			return false
		}
	}
	return true
}

// inside is "contains A in T". People also write it for a list, so it refuses a T that is missing.
func inside(m *Machine, part, whole, _ value.Value) value.Value {
	if isMissing(whole) {
		m.refuseNil(whole, "text or a list")
	}
	return textContains(m, part, whole, value.Value{})
}

var textContains = textTest(strings.Contains)
