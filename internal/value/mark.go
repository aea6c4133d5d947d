package value

import "unsafe"

// Mark is a note on a nil, by which the VM remembers where it came from. Its meaning is the VM's.
type Mark struct {
	Kind  uint8
	Index int32
}

// MarkedNil returns a nil that carries a mark, which must not change afterwards.
// Only [Value.Mark] can tell it from any other nil.
func MarkedNil(m *Mark) Value { return Value{p: unsafe.Pointer(m)} }

// Mark returns the mark on a nil, or the zero Mark.
func (v Value) Mark() Mark {
	if !v.IsNil() || v.p == nil {
		return Mark{}
	}
	return *(*Mark)(v.p)
}
