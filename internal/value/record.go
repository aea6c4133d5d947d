package value

import (
	"slices"
	"strings"
	"unsafe"
)

// Shape is the sorted keys of a record. Records with the same keys can share
// one, so that finding a field is a pointer comparison and an index.
type Shape struct {
	keys []string
	// prefixes holds what canonical JSON writes before each value, such as
	// `,"price":`. It is nil for a shape that is used once.
	prefixes []string
}

// NewShape returns a shape for many records. keys must be sorted by bytes and distinct.
func NewShape(keys []string) *Shape {
	s := &Shape{keys: keys, prefixes: make([]string, len(keys))}
	var buf []byte
	for i, key := range keys {
		buf = appendKey(buf[:0], i, key)
		s.prefixes[i] = string(buf)
	}
	return s
}

// Keys returns the keys in order. The caller must not change them.
func (s *Shape) Keys() []string { return s.keys }

// Index returns the position of key, or -1.
func (s *Shape) Index(key string) int {
	// Most keys differ in length, which makes a test for equality much cheaper than one for order.
	const few = 16
	if len(s.keys) <= few {
		return slices.Index(s.keys, key)
	}
	if i, ok := slices.BinarySearch(s.keys, key); ok {
		return i
	}
	return -1
}

// recordOf makes a record of cells, whose first element is reserved for the shape.
func recordOf(s *Shape, cells []Value) Value {
	cells[0] = Value{p: unsafe.Pointer(s)}
	return Value{p: unsafe.Pointer(&cells[0]), n: int64(len(s.keys)), tag: uint32(KindRecord)}
}

// Record returns a record of this shape and its values, which the caller must
// set before the record is used.
func (s *Shape) Record() (Value, []Value) {
	cells := make([]Value, len(s.keys)+1)
	return recordOf(s, cells), cells[1:]
}

// Field is one member of a record.
type Field struct {
	Key   string
	Value Value
}

// Record returns a record of fields, which it sorts in place. If a key repeats, the last one wins.
func Record(fields ...Field) Value {
	slices.SortStableFunc(fields, func(a, b Field) int { return strings.Compare(a.Key, b.Key) })
	keys := make([]string, 0, len(fields))
	cells := make([]Value, 1, len(fields)+1)
	for i, f := range fields {
		if i+1 < len(fields) && fields[i+1].Key == f.Key {
			continue
		}
		keys = append(keys, f.Key)
		cells = append(cells, f.Value)
	}
	return recordOf(&Shape{keys: keys}, cells)
}

// Shape returns the shape of a record, or nil.
func (v Value) Shape() *Shape {
	if v.tag != uint32(KindRecord) {
		return nil
	}
	return (*Shape)((*Value)(v.p).p)
}

// Keys returns the sorted keys of a record, or nil. The caller must not change them.
func (v Value) Keys() []string {
	if s := v.Shape(); s != nil {
		return s.keys
	}
	return nil
}

// Values returns the values of a record in key order, or nil. The caller must not change them.
func (v Value) Values() []Value {
	if v.tag != uint32(KindRecord) {
		return nil
	}
	return unsafe.Slice((*Value)(v.p), v.n+1)[1:]
}

// At returns the value at position i of v's shape. v must be a record and i in range.
func (v Value) At(i int) Value {
	return *(*Value)(unsafe.Add(v.p, uintptr(i+1)*unsafe.Sizeof(v)))
}

// Get returns a record's field and whether it is there.
func (v Value) Get(key string) (Value, bool) {
	if s := v.Shape(); s != nil {
		if i := s.Index(key); i >= 0 {
			return v.At(i), true
		}
	}
	return Value{}, false
}

// Field returns a record's field, or null.
func (v Value) Field(key string) Value {
	field, _ := v.Get(key)
	return field
}

// With returns a copy of the record v in which key holds x. Any other v counts as an empty record.
func (v Value) With(key string, x Value) Value {
	old := v.Values()
	i, found := slices.BinarySearch(v.Keys(), key)
	cells := append(make([]Value, 1, len(old)+2), old...)
	if found {
		cells[i+1] = x
		return recordOf(v.Shape(), cells)
	}
	keys := slices.Insert(slices.Clone(v.Keys()), i, key)
	return recordOf(&Shape{keys: keys}, slices.Insert(cells, i+1, x))
}

// WithFields is [Value.With] for several fields, which must be in the order of their keys. It copies the record once.
func (v Value) WithFields(fields ...Field) Value {
	oldKeys := v.Keys()
	old := v.Values()
	keys := make([]string, 0, len(old)+len(fields))
	cells := make([]Value, 1, 1+len(old)+len(fields))
	copied := 0
	for _, f := range fields {
		i, found := slices.BinarySearch(oldKeys, f.Key)
		keys = append(append(keys, oldKeys[copied:i]...), f.Key)
		cells = append(append(cells, old[copied:i]...), f.Value)
		copied = i
		if found {
			copied++
		}
	}
	return recordOf(&Shape{keys: append(keys, oldKeys[copied:]...)}, append(cells, old[copied:]...))
}
