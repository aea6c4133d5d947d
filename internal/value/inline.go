package value

import (
	"math"
	"unsafe"
)

// These are the common cases of arithmetic, small enough for the compiler to
// inline into the VM's loop. Each takes values of any kind and reports whether
// it applied; if it did not, the general function gives the answer.

// Alike returns the coefficients of a and b if they are small numbers of one
// scale, which then order and compare as the numbers do.
func Alike(a, b *Value) (x, y int64, ok bool) {
	return a.n, b.n, a.tag == b.tag && a.tag&^scaleMask == tagInt
}

// Whole returns v if it is held as a plain integer.
func (v *Value) Whole() (int64, bool) { return v.n, v.tag == tagInt }

// SetWhole makes v the integer n, which must not be MinInt64.
func (v *Value) SetWhole(n int64) { v.n, v.tag = n, tagInt }

// TryAdd sets v to a + b.
func (v *Value) TryAdd(a, b *Value) bool {
	s := a.n + b.n
	if a.tag != b.tag || a.tag&^scaleMask != tagInt || (s^a.n)&(s^b.n) < 0 || s == math.MinInt64 {
		return false
	}
	v.n, v.tag = s, a.tag
	return true
}

// TrySub sets v to a - b.
func (v *Value) TrySub(a, b *Value) bool {
	s := a.n - b.n
	if a.tag != b.tag || a.tag&^scaleMask != tagInt || (a.n^b.n)&(s^a.n) < 0 || s == math.MinInt64 {
		return false
	}
	v.n, v.tag = s, a.tag
	return true
}

// TryMul sets v to a × b, for coefficients below 2^31 and scales below 8.
func (v *Value) TryMul(a, b *Value) bool {
	const lowScales = 7 << scaleShift
	if a.tag&^lowScales != tagInt || b.tag&^lowScales != tagInt || uint64(a.n|b.n)>>31 != 0 {
		return false
	}
	v.n, v.tag = a.n*b.n, a.tag+b.tag-tagInt
	return true
}

// TryMod sets v to a modulo b, for integers below 2^32 and a positive b.
func (v *Value) TryMod(a, b *Value) bool {
	if a.tag != tagInt || b.tag != tagInt || uint64(a.n|b.n)>>32 != 0 || b.n == 0 {
		return false
	}
	v.n, v.tag = int64(uint32(a.n)%uint32(b.n)), tagInt
	return true
}

// QuickEqual reports whether a equals b, if that shows without reading through a
// pointer: for nil, booleans, numbers that are [Alike], and text of unequal length.
func QuickEqual(a, b *Value) (equal, ok bool) {
	return a.n == b.n, a.tag == b.tag && (a.tag&^scaleMask <= tagInt || a.tag == uint32(KindText) && a.n != b.n)
}

// ShortTextEqual reports whether a equals b, if both are text of one length below limit.
// It makes no call, so that the loop that it is inlined into keeps its registers.
func ShortTextEqual(a, b *Value, limit int64) (equal, ok bool) {
	if a.tag != uint32(KindText) || b.tag != a.tag || a.n != b.n || a.n >= limit {
		return false, false
	}
	for i := range a.n {
		if *(*byte)(unsafe.Add(a.p, i)) != *(*byte)(unsafe.Add(b.p, i)) {
			return false, true
		}
	}
	return true, true
}

// SameItems reports whether v is a list held in exactly the memory of items.
func (v *Value) SameItems(items []Value) bool {
	return v.p == unsafe.Pointer(unsafe.SliceData(items)) && v.n == int64(len(items)) && v.tag == uint32(KindList)
}
