package redis

import (
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/tinylib/msgp/msgp"

	"github.com/reprise/reprise/internal/value"
)

// Job queues and caches often store MessagePack, in which a timestamp is a binary number and each text has its length
// before it. So a string that is wholly a MessagePack array or map is compared and edited by its parts, as JSON is.

// msgpackMember is the one member of the record that stands for such a string.
const msgpackMember = "msgpack"

const maxMsgpackDepth = 100

// A packed is a MessagePack array or map, with the places of its texts and numbers.
type packed struct {
	raw    string
	value  value.Value
	leaves []leaf
}

type leaf struct {
	path       value.Path
	start, end int
	text       string
	isNumber   bool
}

// unpack reads raw if it is MessagePack whose maps have distinct texts as their keys.
func unpack(raw string) (_ *packed, ok bool) {
	if raw == "" || !startsMsgpack(raw[0]) || utf8.ValidString(raw) {
		return nil, false
	}
	u := unpacker{packed: &packed{raw: raw}, rest: value.AsBytes(raw)}
	v, ok := u.read(value.Path{{Key: msgpackMember}})
	if !ok || len(u.rest) > 0 {
		return nil, false
	}
	u.value = value.Record(value.Field{Key: msgpackMember, Value: v})
	return u.packed, true
}

// startsMsgpack reports whether c starts an array or a map: a short one, or one with a count of 16 or 32 bits.
func startsMsgpack(c byte) bool { return 0x80 <= c && c <= 0x9f || 0xdc <= c && c <= 0xdf }

type unpacker struct {
	*packed
	rest  []byte
	count int
}

func (u *unpacker) offset() int { return len(u.raw) - len(u.rest) }

func (u *unpacker) read(at value.Path) (_ value.Value, ok bool) {
	u.count += len(at)
	if len(at) > maxMsgpackDepth || u.count > maxValues {
		return value.Value{}, false
	}
	start := u.offset()
	var text string
	var err error
	kind := msgp.NextType(u.rest)
	switch kind {
	case msgp.ArrayType:
		return u.readArray(at)
	case msgp.MapType:
		return u.readMap(at)
	case msgp.NilType:
		u.rest = u.rest[1:]
		return value.Value{}, true
	case msgp.BoolType:
		var truth bool
		truth, u.rest, err = msgp.ReadBoolBytes(u.rest)
		return value.Bool(truth), err == nil
	case msgp.StrType:
		text, ok = u.readText()
		u.leaves = append(u.leaves, leaf{path: at, start: start, end: u.offset(), text: text})
		return value.Text(textForm(text)), ok
	case msgp.IntType, msgp.UintType, msgp.Float32Type, msgp.Float64Type:
		text, ok = u.readNumber(kind)
		number, err := value.ParseString(text)
		u.leaves = append(u.leaves, leaf{path: at, start: start, end: u.offset(), text: text, isNumber: true})
		return number, ok && err == nil
	}
	// Bytes and extensions are taken as they are, with their headers.
	u.rest, err = msgp.Skip(u.rest)
	if err != nil {
		return value.Value{}, false
	}
	return value.Record(value.Field{Key: msgpackMember, Value: value.Text(textForm(u.raw[start:u.offset()]))}), true
}

func (u *unpacker) readText() (_ string, ok bool) {
	text, rest, err := msgp.ReadStringZC(u.rest)
	u.rest = rest
	return value.AsString(text), err == nil
}

func (u *unpacker) readNumber(kind msgp.Type) (text string, ok bool) {
	switch kind {
	case msgp.IntType:
		n, rest, err := msgp.ReadInt64Bytes(u.rest)
		u.rest = rest
		return strconv.FormatInt(n, 10), err == nil
	case msgp.UintType:
		n, rest, err := msgp.ReadUint64Bytes(u.rest)
		u.rest = rest
		return strconv.FormatUint(n, 10), err == nil
	}
	n, rest, err := msgp.ReadFloat64Bytes(u.rest)
	u.rest = rest
	return strconv.FormatFloat(n, 'f', -1, 64), err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}

func (u *unpacker) readArray(at value.Path) (_ value.Value, ok bool) {
	count, rest, err := msgp.ReadArrayHeaderBytes(u.rest)
	u.rest = rest
	var items []value.Value
	for i := range int(count) {
		item, ok := u.read(at.Index(i))
		if !ok {
			return value.Value{}, false
		}
		items = append(items, item)
	}
	return value.List(items), err == nil
}

func (u *unpacker) readMap(at value.Path) (_ value.Value, ok bool) {
	count, rest, err := msgp.ReadMapHeaderBytes(u.rest)
	u.rest = rest
	var fields []value.Field
	for range count {
		start := u.offset()
		key, ok := u.readText()
		if !ok {
			return value.Value{}, false
		}
		u.leaves = append(u.leaves, leaf{start: start, end: u.offset(), text: key})
		member, ok := u.read(at.Key(textForm(key)))
		if !ok {
			return value.Value{}, false
		}
		fields = append(fields, value.Field{Key: textForm(key), Value: member})
	}
	record := value.Record(fields...)
	return record, err == nil && record.Len() == len(fields)
}

// edit returns the string with each text and number replaced by what change returns. The key of a map has no path. What
// does not change keeps its bytes.
func (p *packed) edit(change func(leaf) string) string {
	var out []byte
	copied := 0
	for _, l := range p.leaves {
		if text := change(l); text != l.text {
			out = p.appendLeaf(append(out, p.raw[copied:l.start]...), l, text)
			copied = l.end
		}
	}
	if out == nil {
		return p.raw
	}
	return string(append(out, p.raw[copied:]...))
}

// appendLeaf appends text in the place of l, as a number of the same type if it is one.
func (p *packed) appendLeaf(dst []byte, l leaf, text string) []byte {
	kind := msgp.NextType(value.AsBytes(p.raw[l.start:]))
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && (kind == msgp.IntType || kind == msgp.UintType) {
		return msgp.AppendInt64(dst, n)
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && l.isNumber {
		return msgp.AppendFloat64(dst, n)
	}
	return msgp.AppendString(dst, text)
}
