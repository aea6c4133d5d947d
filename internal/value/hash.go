package value

import (
	"hash/maphash"
	"math/bits"
)

var hashSeed = maphash.MakeSeed()

// Hash returns a hash that [Equal] values share, within one process. It subtracts one from *work
// for each member and each 32 bytes of text. If *work goes below zero it stops, and the result is meaningless.
// A list's hash is [HashAppend] over its elements' hashes.
func Hash(v *Value, work *int) uint64 {
	*work -= 1 + v.Len()/32
	if *work < 0 {
		return 0
	}
	h := uint64(v.Kind())
	switch v.Kind() {
	case KindBool:
		return HashAppend(h, uint64(v.n))
	case KindNumber:
		if !v.isSmall() {
			return maphash.String(hashSeed, v.String())
		}
		n, scale := v.n, v.scale()
		for ; scale > 0 && n%10 == 0; scale-- {
			n /= 10
		}
		return HashAppend(HashAppend(h, uint64(scale)), uint64(n))
	case KindText:
		return HashAppend(h, maphash.String(hashSeed, v.Text()))
	case KindList:
		items := v.Items()
		for i := 0; i < len(items) && *work >= 0; i++ {
			h = HashAppend(h, Hash(&items[i], work))
		}
	case KindRecord:
		keys, values := v.Keys(), v.Values()
		for i := 0; i < len(keys) && *work >= 0; i++ {
			*work -= len(keys[i]) / 32
			h = HashAppend(h, maphash.String(hashSeed, keys[i]))
			h = HashAppend(h, Hash(&values[i], work))
		}
	}
	return h
}

// HashAppend returns the hash of a list that has one more element.
func HashAppend(list, element uint64) uint64 {
	mix := func(x uint64) uint64 {
		hi, lo := bits.Mul64(x^0x9e3779b97f4a7c15, 0xd1342543de82ef95)
		return hi ^ lo
	}
	return mix(mix(list) + element)
}
