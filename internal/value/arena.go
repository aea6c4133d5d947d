package value

// An Arena allocates the memory of lists and records from large chunks, and can
// reuse it all at once. The zero Arena is ready to use.
type Arena struct {
	chunk []Value
	used  int
}

// maxChunk bounds the memory that an idle Arena retains: 384 KiB.
const maxChunk = 1 << 14

// Values returns room for n values. The caller must set every one.
func (a *Arena) Values(n int) []Value {
	if n > len(a.chunk)-a.used {
		return a.grow(n)
	}
	a.used += n
	return a.chunk[a.used-n : a.used : a.used]
}

func (a *Arena) grow(n int) []Value {
	if n > maxChunk/4 {
		return make([]Value, n)
	}
	a.chunk = make([]Value, min(maxChunk, max(2*len(a.chunk), 2*n, 8)))
	a.used = n
	return a.chunk[:n:n]
}

// Record returns a record of the given shape and its values, which the caller
// must set, every one, before the record is used.
func (a *Arena) Record(s *Shape) (Value, []Value) {
	cells := a.Values(len(s.keys) + 1)
	return recordOf(s, cells), cells[1:]
}

// Reset reuses the arena's memory. Values made from it must not be used again.
func (a *Arena) Reset() { a.used = 0 }

// Push is like append, but doubles a full slice. append grows a large slice in smaller steps, so building a list of
// millions would leave garbage of four times its size.
func Push[T any](list []T, x T) []T {
	if len(list) == cap(list) {
		list = append(make([]T, 0, 2*len(list)+8), list...)
	}
	return append(list, x)
}
