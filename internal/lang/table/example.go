package table

import (
	"strconv"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// holdsKey reports whether any key falls in a slot other than nil's. None lies between two days in a row.
func (a *axis) holdsKey(slot int32) bool {
	marks := a.ruler.marks
	switch {
	case !isOrdered(a.kind):
		return true
	case slot%2 == 1:
		return !a.whole || marks[slot/2].IsWhole()
	case slot == 0 || slot == a.nilSlot-1:
		_, ok := fromOrdinal(a.kind, a.ordinalIn(slot))
		return ok
	case a.whole || a.kind == types.Date:
		return value.Compare(nextAfter(marks[slot/2-1], 0), marks[slot/2]) < 0
	case a.kind == types.Time:
		return value.Compare(nextAfter(marks[slot/2-1], timePlaces), marks[slot/2]) < 0
	}
	return true
}

// nextAfter returns the least number above n that has no more than the given decimal places.
func nextAfter(n value.Value, places int) value.Value {
	return value.AddExactly(value.Round(n, places, value.Floor), value.Scaled(1, places))
}

// ordinalIn returns an ordinal in a slot that holds a key. It is whole if it can be.
func (a *axis) ordinalIn(slot int32) value.Value {
	marks := a.ruler.marks
	switch {
	case len(marks) == 0:
		return value.Int(0)
	case slot%2 == 1:
		return marks[slot/2]
	case slot == 0:
		return value.Neg(nextAfter(value.Neg(marks[0]), 0))
	}
	low := marks[slot/2-1]
	next := nextAfter(low, 0)
	if slot == a.nilSlot-1 || value.Compare(next, marks[slot/2]) < 0 {
		return next
	}
	// Halving fails only beside the least magnitude that a number can have, and 0 is then the best example.
	middle, _ := value.Div(value.AddExactly(low, marks[slot/2]), value.Int(2))
	if middle.IsNil() {
		return value.Int(0)
	}
	if a.kind == types.Time {
		return value.Round(middle, timePlaces, value.Floor)
	}
	return middle
}

// example returns a key in an atom.
func (a *axis) example(atom int32) value.Value {
	slot := a.slots[atom]
	switch {
	case slot == a.nilSlot:
		return value.Value{}
	case isOrdered(a.kind):
		key, _ := fromOrdinal(a.kind, a.ordinalIn(slot))
		return key
	case int(slot) < len(a.named):
		return a.named[slot]
	}
	a.foldTexts()
	other := "other"
	for n := 2; a.foldedTexts[other] != ""; n++ {
		other = "other " + strconv.Itoa(n)
	}
	return value.Text(other)
}

// example returns keys in the atoms of a point.
func (g *grid) example(point []int32) []value.Value {
	keys := make([]value.Value, len(g.axes))
	for c, a := range g.axes {
		keys[c] = a.example(point[c])
	}
	return keys
}
