package value

import (
	"fmt"
	"sort"

	"github.com/reprise/reprise/internal/heap"
)

// The members of a list or record wait on the decoder's stack until it is closed, and are then copied.
// For millions of them that takes three times their memory. So once there are manyMembers, the decoder
// counts the rest, and reads them straight into place.
const manyMembers = 4096

// scansAllowed bounds counting, in passes over the whole text. Long lists inside each other would make it quadratic.
const scansAllowed = 8

// countRest returns how many members the open list or record has after the comma at i, up to what MaxMembers
// still allows. It returns 0 once scansAllowed is used up.
func (d *Decoder) countRest(i int) int {
	if d.scanned > scansAllowed*len(d.src) {
		return 0
	}
	count := 0
	start := i
	for depth := 0; i < len(d.src) && depth >= 0; i++ {
		switch d.src[i] {
		case '"':
			i = closingQuote(d.src, i)
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		case ',':
			if depth == 0 {
				count++
			}
		}
	}
	d.scanned += i - start
	return int(min(int64(count), d.membersLeft))
}

// longList reads the rest of a list from the comma at i. Its first elements are on the stack from base.
func (d *Decoder) longList(i, base int, under *keyNode) (Value, int) {
	items := append(heap.Grow([]Value(nil), manyMembers+d.countRest(i)), d.stack[base:]...)
	d.stack = d.stack[:base]
	for s := d.src; i < len(s) && s[i] == ','; i = skipSpace(s, i) {
		var item Value
		item, i = d.value(i+1, under)
		if i < 0 {
			return Value{}, failed
		}
		d.membersLeft--
		if d.membersLeft < 0 {
			return d.fail(i, ErrTooMany)
		}
		items = append(items, item)
	}
	return d.closeList(i, items)
}

// packedList is list for a decoder that packs. It packs each run of elements that reaches packBytes. An element that
// is that large by itself has already had its own parts packed, and is left as it is.
func (d *Decoder) packedList(i int, under *keyNode) (Value, int) {
	s := d.src
	base := len(d.stack)
	// The elements that are not yet packed begin here on the stack, and here in the text.
	unpacked := base
	unpackedAt := i
	for ; ; i++ {
		start := i
		var item Value
		item, i = d.value(i, under)
		if i < 0 {
			return Value{}, failed
		}
		if i-start > packBytes {
			d.pack(unpacked)
		}
		d.stack = Push(d.stack, item)
		if i-unpackedAt > packBytes {
			if i-start <= packBytes {
				d.pack(unpacked)
			}
			unpacked = len(d.stack)
			unpackedAt = i
		}
		i = skipSpace(s, i)
		if i >= len(s) || s[i] != ',' {
			break
		}
	}
	items := d.arena.Values(len(d.stack) - base)
	copy(items, d.stack[base:])
	d.stack = d.stack[:base]
	return d.closeList(i, items)
}

func (d *Decoder) closeList(i int, items []Value) (Value, int) {
	if i >= len(d.src) || d.src[i] != ']' {
		return d.unexpected(i, "',' or ']'")
	}
	d.levelsLeft++
	return List(items), i + 1
}

// longRecord reads the rest of a record from the comma at i. The record starts at offset open, and its first values
// are on the stack from base.
func (d *Decoder) longRecord(open, i, base int, firstKeys []string) (Value, int) {
	count := manyMembers + d.countRest(i)
	keys := append(heap.Grow([]string(nil), count), firstKeys...)
	cells := append(heap.Grow([]Value(nil), 1+count)[:1], d.stack[base:]...)
	d.stack = d.stack[:base]
	for s := d.src; i < len(s) && s[i] == ','; i = skipSpace(s, i) {
		_, keys, i = d.key(skipSpace(s, i+1), &overflow, keys)
		if i < 0 {
			return Value{}, failed
		}
		start := i
		var member Value
		member, i = d.value(i, &overflow)
		if i < 0 {
			return Value{}, failed
		}
		d.membersLeft--
		if d.membersLeft < 0 {
			return d.fail(i, ErrTooMany)
		}
		if d.beforePacking != nil && member.Kind() >= KindList && i-start <= packBytes {
			member = Pack(d.beforePacking(member))
		}
		cells = append(cells, member)
	}
	if i >= len(d.src) || d.src[i] != '}' {
		return d.unexpected(i, "',' or '}'")
	}
	d.levelsLeft++
	sort.Sort(byKey{keys, cells[1:]})
	for j := 1; j < len(keys); j++ {
		if keys[j] == keys[j-1] {
			return d.fail(open, repeatedKey(keys[j]))
		}
	}
	return recordOf(&Shape{keys: keys}, cells), i + 1
}

func repeatedKey(key string) error {
	return fmt.Errorf("the key %.60q appears twice in this object", key)
}

// byKey sorts a record's keys and values together, in place.
type byKey struct {
	keys   []string
	values []Value
}

func (r byKey) Len() int           { return len(r.keys) }
func (r byKey) Less(i, j int) bool { return r.keys[i] < r.keys[j] }
func (r byKey) Swap(i, j int) {
	r.keys[i], r.keys[j] = r.keys[j], r.keys[i]
	r.values[i], r.values[j] = r.values[j], r.values[i]
}
