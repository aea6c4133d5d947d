package vm

import (
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/spelled"
	"github.com/reprise/reprise/internal/value"
)

func arithmetic(op func(a, b value.Value) (value.Value, error), cost int64) function {
	return func(m *Machine, a, b, _ value.Value) value.Value {
		m.charge(cost)
		return m.calculate(op, a, b)
	}
}

func (m *Machine) calculate(op func(a, b value.Value) (value.Value, error), a, b value.Value) value.Value {
	a, b = m.number(a), m.number(b)
	return m.calculated(must(op(a, b)), a.IsLong() || b.IsLong())
}

// calculated charges for arithmetic that had a long operand or a long result, and returns the result.
func (m *Machine) calculated(result value.Value, fromLong bool) value.Value {
	if fromLong || result.IsLong() {
		m.charge(costOfLong)
		m.allocate(longBytes)
	}
	return result
}

func signed(op func(value.Value) value.Value) function {
	return one(func(m *Machine, v value.Value) value.Value { return m.calculated(op(m.number(v)), false) })
}

func (m *Machine) add(a, b value.Value) value.Value {
	if a.Kind() != value.KindText && b.Kind() != value.KindText {
		return m.calculate(value.Add, a, b)
	}
	x, y := m.text(a), m.text(b)
	m.raiseIfNil(a, "a number or text")
	m.raiseIfNil(b, "a number or text")
	if a.IsNil() || b.IsNil() || m.looksNumeric(a) && m.looksNumeric(b) {
		raise(`Cannot tell what %s plus %s means: write "numeric value of" to add, or "join" to join text`,
			describe(a), describe(b))
	}
	if m.strict && m.looksLikeAmount(a) && m.looksLikeAmount(b) && !m.continuesJoin(a) {
		slip(`Cannot tell what %s plus %s means: give the input the type number, or write "join" to join text`,
			m.subject(a), m.subject(b))
	}
	m.charge(costOfText)
	m.allocate(int64(len(x) + len(y)))
	return value.Text(x + y)
}

func (m *Machine) looksNumeric(v value.Value) bool {
	return v.Kind() == value.KindNumber || value.SpellsNumber(m.trimmed(v.Text()))
}

// looksLikeAmount is like looksNumeric, but also true of "1,200" and "$5".
func (m *Machine) looksLikeAmount(v value.Value) bool {
	return m.looksNumeric(v) || spelled.IsNumber(v.Text())
}

// What a power costs: a whole exponent for each of its digits, or a fractional one.
const (
	costOfExponentDigit = 200
	costOfRoot          = 5000
)

func (m *Machine) power(a, b value.Value) value.Value {
	a, b = m.number(a), m.number(b)
	if b.IsWhole() {
		m.charge(costOfExponentDigit * int64(len(value.Abs(b).String())))
	} else {
		m.charge(costOfRoot)
	}
	return m.calculate(value.Pow, a, b)
}

// lesserOrGreater makes an op that returns the lesser of two values if sign is -1, and the greater if it is 1.
// Of two equal values it returns the first.
func lesserOrGreater(sign int) function {
	return func(m *Machine, a, b, _ value.Value) value.Value {
		if m.order(a, b) == -sign {
			return b
		}
		return a
	}
}

func (m *Machine) rounding(places, mode value.Value) (int, value.Rounding) {
	n := m.whole(places)
	if n < 0 || n > bytecode.MaxPlaces {
		raise("The number of decimal places must be from 0 to %d, not %s", bytecode.MaxPlaces, describe(places))
	}
	return int(n), value.Rounding(m.whole(mode))
}

func (m *Machine) round(v, places, mode value.Value) value.Value {
	v = m.number(v)
	n, rounding := m.rounding(places, mode)
	return m.calculated(value.Round(v, n, rounding), v.IsLong())
}

func (m *Machine) format(v, places, mode value.Value) value.Value {
	v = m.number(v)
	n, rounding := m.rounding(places, mode)
	return m.calculated(m.fromScratch(value.AppendFixed(m.scratch[:0], v, n, rounding)), v.IsLong())
}

func (m *Machine) sum(list value.Value) value.Value {
	total := value.Int(0)
	items := m.walkedList(list)
	for i := range items {
		if value.CanAdd(&total, &items[i]) {
			total.SetSum(&total, &items[i])
		} else {
			total = m.calculate(value.Add, total, items[i])
		}
	}
	return total
}

func (m *Machine) average(list value.Value) value.Value {
	total := m.sum(list)
	if list.Len() == 0 {
		return value.Value{}
	}
	m.charge(costOfDivision)
	return m.calculate(value.Div, total, value.Int(int64(list.Len())))
}

// minOrMax makes an op that returns a list's first least element if sign is -1, and its first greatest if it is 1.
func minOrMax(sign int) function {
	return func(m *Machine, list, _, _ value.Value) value.Value {
		items := m.walkedList(list)
		best := elementAt(items, 0)
		for _, item := range items {
			if m.order(item, best) == sign {
				best = item
			}
		}
		return best
	}
}

func (m *Machine) rangeOf(from, to value.Value) value.Value {
	first, last := m.whole(from), m.whole(to)
	if max(first, last, -first, -last) >= 1e15 {
		raise("The ends of a range can have at most 15 digits")
	}
	count := max(last-first+1, 0)
	m.charge(count)
	cells := m.cells(int(count))
	for i := range cells {
		cells[i] = value.Int(first + int64(i))
	}
	return value.List(cells)
}
