package value

import "unsafe"

// Two bytes of JSON can decode to a value of 24. So when a large document is decoded only to be encoded
// again, its parts are packed: held as their canonical JSON, in a value of a seventh kind.
// A packed value can be put in a list or a record and written by [AppendJSON], and nothing else.
const kindPacked = KindRecord + 1

// packBytes is how much of a document is decoded before it is packed.
const packBytes = 64 << 10

// Pack returns a packed value for one or more adjacent elements of a list, or for the value of one field.
func Pack(values ...Value) Value {
	list := Marshal(List(values))
	return Packed(list[1 : len(list)-1])
}

// Packed returns a packed value that has this canonical JSON, which must not change afterwards.
func Packed(text []byte) Value {
	return Value{p: unsafe.Pointer(unsafe.SliceData(text)), n: int64(len(text)), tag: uint32(kindPacked)}
}

func (v Value) packedText() []byte { return unsafe.Slice((*byte)(v.p), v.n) }

// ParsePacked is [ParseString] for a value that will only be written. The parts of a large one are
// packed, each after going through change, if that is not nil.
func ParsePacked(text string, change func(Value) Value) (Value, error) {
	d := decoders.Get().(*Decoder)
	defer decoders.Put(d)
	d.beforePacking = change
	if change == nil {
		d.beforePacking = func(v Value) Value { return v }
	}
	defer func() { d.beforePacking = nil }()
	return d.DecodeString(text, new(Arena))
}

// pack replaces the members on the stack from an index on with one packed value.
func (d *Decoder) pack(from int) {
	if members := d.stack[from:]; len(members) > 0 {
		for i, member := range members {
			members[i] = d.beforePacking(member)
		}
		packed := Pack(members...)
		clear(members)
		d.stack = append(d.stack[:from], packed)
	}
}
