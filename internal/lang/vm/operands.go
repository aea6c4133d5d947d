package vm

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unsafe"

	"github.com/reprise/reprise/internal/heap"
	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/value"
)

// describe shows a value in a message, briefly.
func describe(v value.Value) string {
	const shown = 60
	switch v.Kind() {
	case value.KindNil:
		return "nil"
	case value.KindList, value.KindRecord:
		return "a " + v.Kind().String()
	case value.KindText:
		if s := v.Text(); len(s) > shown {
			return fmt.Sprintf("%v...", value.Text(text.Truncate(s, shown)))
		}
	}
	return v.String()
}

// must gives the result of arithmetic, or raises its error.
func must(v value.Value, err error) value.Value {
	if err != nil {
		message := err.Error()
		panic(raised{message: strings.ToUpper(message[:1]) + message[1:]})
	}
	return v
}

// numeric returns the number that v is, or that it spells.
func (m *Machine) numeric(v value.Value) (value.Value, bool) {
	if v.Kind() != value.KindText {
		return v, v.Kind() == value.KindNumber
	}
	n, err := value.ParseNumber(m.trimmed(m.reading(v.Text())))
	if errors.Is(err, value.ErrNotNumber) {
		return v, false
	}
	return m.calculated(must(n, err), false), true
}

func (m *Machine) number(v value.Value) value.Value {
	if v.Kind() == value.KindNumber {
		return v
	}
	n, ok := m.numeric(v)
	if !ok {
		m.raiseIfNil(v, "a number")
		raise("Expected a number, but found %s", describe(v))
	}
	return n
}

// whole returns v as an integer. It clamps it to a range that exceeds any real count and whose sums cannot overflow.
func (m *Machine) whole(v value.Value) int64 {
	const far = math.MaxInt64 / 1024
	v = m.number(v)
	if !v.IsWhole() {
		raise("Expected a whole number, but found %s", describe(v))
	}
	if n, ok := v.Int64(); ok {
		return max(-far, min(n, far))
	}
	return int64(v.Sign()) * far
}

func (m *Machine) list(v value.Value) []value.Value {
	if v.Kind() != value.KindList && !isUnassigned(v) {
		m.refuseNil(v, "a list")
		if !v.IsNil() {
			raise("Expected a list, but found %s", describe(v))
		}
	}
	return v.Items()
}

// walkedList is like list, and also charges for visiting every element.
func (m *Machine) walkedList(v value.Value) []value.Value {
	items := m.list(v)
	m.charge(int64(len(items)))
	return items
}

func (m *Machine) strictText(v value.Value) string {
	if v.Kind() != value.KindText {
		raise("Expected text, but found %s", describe(v))
	}
	return m.reading(v.Text())
}

// text returns the text form of v, and charges for reading it.
func (m *Machine) text(v value.Value) string {
	switch v.Kind() {
	case value.KindNil:
		m.refuseMisspelt(v, "text")
		return ""
	case value.KindText:
		return m.reading(v.Text())
	}
	return m.json(v)
}

func (m *Machine) json(v value.Value) string {
	return m.fromScratch(value.AppendJSON(m.scratchOf(m.jsonRoom(v, m.weigh(v))), v)).Text()
}

// scratchOf returns an empty buffer with the given capacity, which is m.scratch if that is large enough.
func (m *Machine) scratchOf(bytes int) []byte {
	m.reserveExtra(int64(bytes))
	return heap.Grow(m.scratch[:0], bytes)
}

// fromScratch makes text of b, a buffer that started as m.scratch or came from scratchOf.
func (m *Machine) fromScratch(b []byte) value.Value {
	if cap(b) > arenaBytes {
		return m.made(unsafe.String(unsafe.SliceData(b), len(b)))
	}
	m.scratch = b
	return m.made(string(b))
}

func (m *Machine) equal(a, b value.Value) bool {
	if a.Kind() != b.Kind() || a.Len() != b.Len() {
		return false
	}
	m.weigh(a)
	return value.Equal(a, b)
}

func (m *Machine) compare(a, b value.Value) int {
	if a.IsLong() || b.IsLong() {
		m.charge(longBytes / bytesPerStep)
	}
	return value.Compare(a, b)
}

// ordered compares numbers, text that spells them, dates or, in a strict run, times.
func (m *Machine) ordered(a, b value.Value) (int, bool) {
	if x, ok := m.numeric(a); ok {
		if y, ok := m.numeric(b); ok {
			return m.compare(x, y), true
		}
		return 0, false
	}
	m.charge(costOfDate)
	first, second := m.trimmed(a.Text()), m.trimmed(m.reading(b.Text()))
	parse := calendar.ParseDate
	if m.strict && len(first) > len(time.DateOnly) {
		m.charge(3 * costOfDate)
		parse = calendar.ParseTime
	}
	x, okX := parse(first)
	y, okY := parse(second)
	return x.Compare(y), okX && okY
}

func (m *Machine) order(a, b value.Value) int {
	if a.Kind() == value.KindNumber && b.Kind() == value.KindNumber {
		return m.compare(a, b)
	}
	order, ok := m.ordered(a, b)
	if !ok && m.strict {
		m.raiseIfNil(a, "a number or a date")
		m.raiseIfNil(b, "a number or a date")
		raise("Cannot order %s and %s: both must be numbers, dates written YYYY-MM-DD, or times with an offset",
			m.subject(a), m.subject(b))
	} else if !ok {
		raise("Cannot order %s and %s: only numbers, and dates written YYYY-MM-DD, have an order", describe(a), describe(b))
	}
	return order
}
