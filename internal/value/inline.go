package value

import (
	"unsafe"
)

// This file has the common cases of arithmetic and comparison, small enough for the Go compiler to inline into the
// VM's fast path. The tests take values of any kind. Where one fails, the general function gives the answer.
// Their parts are joined with | and not ||, so that each compiles to a single branch.

// SameScale reports whether a and b are small numbers with the same scale. Their coefficients then compare as they do.
func SameScale(a, b *Value) bool { return scaleMismatch(a, b) == 0 }

func scaleMismatch(a, b *Value) uint64 { return uint64((a.tag ^ b.tag) | (a.tag&^scaleMask ^ tagInt)) }

// Coefficient returns the n of a small number n / 10^scale.
func (v *Value) Coefficient() int64 { return v.n }

// Whole returns v if it is held as a plain integer.
func (v *Value) Whole() (int64, bool) { return v.n, v.tag == tagInt }

// SetWhole makes v the integer n, which must not be MinInt64.
func (v *Value) SetWhole(n int64) { v.n, v.tag = n, tagInt }

// CanAdd reports whether a and b have the same scale, and coefficients too small for a sum to overflow.
func CanAdd(a, b *Value) bool {
	const limit = 1 << 61
	return scaleMismatch(a, b)|uint64((a.n+limit)|(b.n+limit))>>62 == 0
}

// SetSum sets v to a + b, which must pass [CanAdd].
func (v *Value) SetSum(a, b *Value) { v.n, v.tag = a.n+b.n, a.tag }

// SetDifference sets v to a - b, which must pass [CanAdd].
func (v *Value) SetDifference(a, b *Value) { v.n, v.tag = a.n-b.n, a.tag }

// CanMultiply reports whether a and b are numbers with coefficients from 0 to below 2^31 and scales below 8.
func CanMultiply(a, b *Value) bool {
	const lowScales = 7 << scaleShift
	return uint64(((a.tag^tagInt)|(b.tag^tagInt))&^lowScales)|uint64(a.n|b.n)>>31 == 0
}

// SetProduct sets v to a × b, which must pass [CanMultiply].
func (v *Value) SetProduct(a, b *Value) { v.n, v.tag = a.n*b.n, a.tag+b.tag-tagInt }

// CanModulo reports whether a and b are integers from 0 to below 2^32, and b is not 0.
func CanModulo(a, b *Value) bool {
	return uint64((a.tag^tagInt)|(b.tag^tagInt))|uint64(a.n|b.n|(b.n-1))>>32 == 0
}

// SetRemainder sets v to a modulo b, which must pass [CanModulo].
func (v *Value) SetRemainder(a, b *Value) { v.SetWhole(int64(uint32(a.n) % uint32(b.n))) }

// QuickEqual reports whether a equals b, if that shows without reading through a
// pointer: for nil, booleans, numbers with the [SameScale], and text of unequal length.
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
