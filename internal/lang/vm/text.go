package vm

import (
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/heap"
	"github.com/reprise/reprise/internal/lang/ucd"
	"github.com/reprise/reprise/internal/value"
)

// slowText is the cost of processing text character by character, as a multiple of the cost of reading it.
const slowText = 8

func (m *Machine) eachCharacter(s string) string {
	m.charge(int64(len(s)) * slowText / bytesPerStep)
	return s
}

// trimmed returns s without white space at its ends, and charges for what it passed over.
func (m *Machine) trimmed(s string) string {
	inside := ucd.Trim(s)
	m.eachCharacter(s[len(inside):])
	return inside
}

// mapText makes an op of f, whose result must be at most a few times as long as its argument.
func mapText(f func(string) string) function {
	return one(func(m *Machine, v value.Value) value.Value {
		s := m.eachCharacter(m.text(v))
		if !ucd.IsASCII(s) {
			m.charge(costOfKey + int64(len(s)))
		}
		m.reserveExtra(int64(len(s)))
		heap.Prepare(int64(len(s)))
		return m.made(f(s))
	})
}

func textTest(has func(s, part string) bool) function {
	return test(func(m *Machine, part, whole value.Value) bool { return has(m.text(whole), m.text(part)) })
}

func joinWords(s string, each func(string) string) string {
	var b strings.Builder
	b.Grow(len(s))
	for word := range strings.FieldsFuncSeq(s, ucd.IsSpace) {
		if b.Len() > 0 {
			b.WriteByte(' ')
		}
		b.WriteString(each(word))
	}
	return shrinkToFit(b.String(), b.Cap())
}

// shrinkToFit returns s, or a copy if the buffer that s was built in has much unused capacity.
func shrinkToFit(s string, capacity int) string {
	if len(s) < capacity-capacity/4 {
		return strings.Clone(s)
	}
	return s
}

func normalize(s string) string { return joinWords(s, func(word string) string { return word }) }

func titleCase(s string) string { return joinWords(ucd.Lower(s), ucd.Capitalize) }

func slugify(s string) string {
	slug := make([]byte, 0, len(s))
	gap := false
	for _, c := range []byte(ucd.Lower(s)) {
		if c-'a' >= 26 && c-'0' >= 10 {
			gap = len(slug) > 0
			continue
		}
		if gap {
			slug = append(slug, '-')
		}
		slug = append(slug, c)
		gap = false
	}
	return shrinkToFit(value.AsString(slug), cap(slug))
}

func (m *Machine) urlEncode(v value.Value) value.Value {
	if v.IsNil() {
		raise("Cannot url encode nil")
	}
	s := m.eachCharacter(m.text(v))
	isDotSegment := s == "." || s == ".."
	isUnreserved := func(c byte) bool {
		return (c|0x20)-'a' < 26 || c-'0' < 10 || c == '-' || c == '_' || c == '~' || c == '.' && !isDotSegment
	}
	length := int64(len(s))
	for i := range len(s) {
		if !isUnreserved(s[i]) {
			length += 2
		}
	}
	m.writing(length)
	const hex = "0123456789ABCDEF"
	var encoded strings.Builder
	encoded.Grow(int(length))
	for i := range len(s) {
		if c := s[i]; isUnreserved(c) {
			encoded.WriteByte(c)
		} else {
			encoded.Write([]byte{'%', hex[c>>4], hex[c&0xf]})
		}
	}
	return value.Text(encoded.String())
}

func (m *Machine) words(v value.Value) value.Value {
	return m.pieces(strings.FieldsFuncSeq(m.eachCharacter(m.text(v)), ucd.IsSpace))
}

func (m *Machine) length(v value.Value) value.Value {
	switch v.Kind() {
	case value.KindText:
		return value.Int(int64(utf8.RuneCountInString(m.reading(v.Text()))))
	case value.KindList:
		return value.Int(int64(v.Len()))
	}
	raise("Expected text or a list, but found %s", describe(v))
	return value.Value{}
}

// needle returns the text to search for, which must not be empty. form names the built-in in the error.
func (m *Machine) needle(v value.Value, form string) string {
	s := m.text(v)
	if s == "" {
		raise("Cannot %s empty text", form)
	}
	return s
}

func (m *Machine) replace(old, in, with value.Value) value.Value {
	from := m.needle(old, "replace")
	s := m.text(in)
	to := m.text(with)
	count := int64(strings.Count(s, from))
	m.charge(count)
	m.writing(int64(len(s)) + count*int64(len(to)-len(from)))
	return value.Text(strings.ReplaceAll(s, from, to))
}

// pieces makes a list of texts. Each is copied, so that it does not keep its source alive.
func (m *Machine) pieces(all iter.Seq[string]) value.Value {
	// Growing one slice to millions of elements would copy it repeatedly and hold two copies at once.
	// The pieces are collected in parts instead, and copied once.
	const perPart = 1 << 12
	var parts [][]value.Value
	var items []value.Value
	size := tally{m: m}
	for piece := range all {
		m.charge(2)
		size.add(int64(len(piece)) + cellBytes)
		if len(items) == perPart {
			parts = append(parts, items)
			items = make([]value.Value, 0, perPart)
		}
		items = append(items, value.Text(strings.Clone(piece)))
	}
	size.keep()
	if parts != nil {
		items = slices.Concat(append(parts, items)...)
	}
	return value.List(items)
}

func (m *Machine) split(in, by value.Value) value.Value {
	return m.pieces(strings.SplitSeq(m.text(in), m.needle(by, "split by")))
}

func (m *Machine) join(list, with value.Value) value.Value {
	items := m.walkedList(list)
	separator := m.text(with)
	out := m.newBuilder()
	for i, item := range items {
		if i > 0 {
			out.write(separator)
		}
		out.write(m.text(item))
	}
	return out.text()
}

// builder makes text of unknown length within the memory limit. Long text is gathered in parts, and copied once.
type builder struct {
	tally
	parts []string
	last  strings.Builder
}

func (m *Machine) newBuilder() *builder { return &builder{tally: tally{m: m}} }

func (b *builder) write(s string) {
	b.add(int64(len(s)))
	if b.last.Len()+len(s) < arenaBytes {
		b.last.WriteString(s)
		return
	}
	b.parts = append(b.parts, b.last.String(), s)
	b.last.Reset()
}

func (b *builder) text() value.Value {
	b.m.writing(b.bytes)
	if b.parts == nil {
		return value.Text(b.last.String())
	}
	return value.Text(strings.Join(append(b.parts, b.last.String()), ""))
}
