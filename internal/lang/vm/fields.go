package vm

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/internal/lang/ucd"
	"github.com/reprise/reprise/internal/value"
)

// A fieldSite is an instruction that reads a field.
type fieldSite struct {
	key    string
	origin origin // of the nil that it gives for a field that is missing
}

// fieldCache remembers where a site last found its key, or -1.
type fieldCache struct {
	shape    *value.Shape
	index    int
	missedIn *value.Shape // the last shape that lacked the key, for a message
}

// field runs Field, FieldIfAny or Part.
func (m *Machine) field(op bytecode.Op, record value.Value, number uint32) value.Value {
	shape := record.Shape()
	if shape == nil {
		return m.fieldOfOther(op, record, number)
	}
	cache := &m.fields[number]
	if shape != cache.shape {
		cache.shape = shape
		cache.index = shape.Index(m.fieldSites[number].key)
	}
	if cache.index >= 0 {
		return record.At(cache.index)
	}
	return m.absentField(shape, number)
}

// fieldOfOther is field for a value that is not a record.
func (m *Machine) fieldOfOther(op bytecode.Op, v value.Value, number uint32) value.Value {
	key := m.fieldSites[number].key
	switch {
	case op == bytecode.Part:
		return m.part(v, key)
	case op == bytecode.FieldIfAny || !m.strict:
		return value.Value{}
	case !v.IsNil():
		slip("%s has no field %s: only a record has fields, and no built-in has that name", m.subject(v), key)
	case isMissing(v):
		return v // the first thing that was missing is the one to name
	}
	return m.absentField(nil, number)
}

// absentField returns the nil for a field that a shape lacks. The shape may be nil.
func (m *Machine) absentField(shape *value.Shape, number uint32) value.Value {
	if !m.strict {
		return value.Value{}
	}
	m.fields[number].missedIn = shape
	return value.MarkedNil(&m.fieldSites[number].origin)
}

// part computes one of [bytecode.Parts] of a date or a number.
func (m *Machine) part(v value.Value, name string) value.Value {
	switch name {
	case "floor":
		return m.round(v, value.Int(0), value.Int(int64(value.Floor)))
	case "ceiling":
		return m.round(v, value.Int(0), value.Int(int64(value.Ceiling)))
	}
	m.raiseIfNil(v, "a date or a record")
	t := m.date(v)
	switch name {
	case "year":
		return value.Int(int64(t.Year()))
	case "month":
		return value.Int(int64(t.Month()))
	case "day":
		return value.Int(int64(t.Day()))
	default:
		return value.Text(t.Weekday().String())
	}
}

// get reads the field whose key is a value. Unless the field is required, it gives nil if there is none.
func (m *Machine) get(key, record, required value.Value) value.Value {
	m.charge(costOfKey)
	m.refuseNil(key, "a key")
	if key.Kind() != value.KindText && key.Kind() != value.KindNumber {
		raise("%s cannot be used as a key: a key is text or a number", m.subject(key))
	}
	m.needRecord(record)
	text := m.text(key)
	v := record.Field(text)
	if !v.IsNil() {
		return v
	}
	// A default must not hide that a record's keys are written in another case, as those of a literal are.
	for _, other := range []string{ucd.Lower(text), ucd.Upper(text)} {
		if _, has := record.Get(m.reading(other)); has && other != text {
			slip("There is no key %s, but there is %s: write them alike, with quotes around a key in a record",
				describe(key), describe(value.Text(other)))
		}
	}
	if !required.Truthy() {
		return v
	}
	remedy := `add it, or give a default with "otherwise"`
	if like := m.closestKey(text, record.Shape()); like != "" && like != text {
		remedy = "the closest is " + describe(value.Text(like))
	}
	raise("There is no value for the key %s: %s", describe(key), remedy)
	return v
}

// needRecord stops the run unless v is a record, or a name that has no value yet.
func (m *Machine) needRecord(v value.Value) {
	if v.Kind() != value.KindRecord && !isUnassigned(v) {
		m.refuseNil(v, "a record")
		slip("Expected a record, but found %s", describe(v))
	}
}

// closestKey returns the key of a shape that key most likely misspells, or "". The shape may be nil.
func (m *Machine) closestKey(key string, shape *value.Shape) string {
	const considered = 256
	if shape == nil {
		return ""
	}
	keys := shape.Keys()[:min(len(shape.Keys()), considered)]
	m.charge(int64(len(keys)) * 16)
	return near.Closest(key, keys)
}
