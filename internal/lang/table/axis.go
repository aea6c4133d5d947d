package table

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// An axis is one column of tests, with the keys that it accepts cut into atoms.
//
// It first cuts all values of the column's kind into slots. For an ordered kind these are the slots of a ruler that
// has a mark for each value that a test or a type names. For any other kind each named value has a slot, and one more
// stands for the rest. The last slot is nil's. The atoms are the slots that hold a key of the column's type, so a
// stretch such as (24..25) is no atom of a column of whole numbers, and two tests cannot overlap there.
type axis struct {
	Column
	kind   types.Kind
	whole  bool // keys are whole numbers
	digits bool // a key may be the text of a whole number

	ruler       ruler
	named       []value.Value     // by slot, for a kind that has no order
	textSlots   map[string]int32  // of the named texts
	foldedTexts map[string]string // the named texts, by what [fold] makes of them
	nilSlot     int32

	atomsBefore []int32 // for each slot and the end, how many earlier slots are atoms
	slots       []int32 // of each atom

	tests []Test // each distinct test once
	cells []set  // the atoms that each row matches
}

// newAxis compiles column c of t, with the rows in the given order. If domain is not nil, it must be of the column's
// kind, and only keys that fit it as well count.
func newAxis(t *Table, c int, order []int32, domain *types.Type) *axis {
	a := &axis{Column: t.By[c], kind: t.By[c].Type.Kind}
	testOf := make([]int32, len(order))
	seen := map[string]int32{}
	for i, row := range order {
		spelling := t.Rows[row].Tests[c]
		n, ok := seen[spelling]
		if !ok {
			n = int32(len(a.tests))
			seen[spelling] = n
			test, _ := parseTest(spelling, a.kind)
			a.tests = append(a.tests, test)
		}
		testOf[i] = n
	}
	a.digits = a.Inferred && a.kind == types.Number && namesOnlyWholeNumbers(a.tests)

	limits := limitsOf(a.Type)
	a.whole = a.Type.Whole
	if domain != nil {
		limits = append(limits, limitsOf(domain)...)
		a.whole = a.whole || domain.Whole
	}
	a.makeSlots(slices.Concat(a.tests, limits))
	a.makeAtoms(limits, a.Type.Optional && (domain == nil || domain.Optional))

	matched := make([]set, len(a.tests))
	for i, test := range a.tests {
		matched[i] = a.atomsOf(test)
	}
	a.cells = make([]set, len(order))
	for i, n := range testOf {
		a.cells[i] = matched[n]
	}
	return a
}

func namesOnlyWholeNumbers(tests []Test) bool {
	for _, test := range tests {
		if slices.ContainsFunc(test.Terms, func(t Term) bool { return t.isRange() || !t.Low.IsWhole() }) {
			return false
		}
	}
	return true
}

// limitsOf returns the tests that a value of t passes, beyond being of its kind.
func limitsOf(t *types.Type) (limits []Test) {
	choices := t.Choices
	if t.Kind == types.Boolean {
		choices = []value.Value{value.Bool(false), value.Bool(true)}
	}
	if choices != nil {
		var oneOf Test
		for _, choice := range choices {
			oneOf.Terms = append(oneOf.Terms, Exactly(choice))
		}
		return []Test{oneOf}
	}
	if t.Low != nil {
		limits = append(limits, Test{Terms: []Term{{Low: t.Low.Value, LowOpen: t.Low.Exclusive}}})
	}
	if t.High != nil {
		limits = append(limits, Test{Terms: []Term{{High: t.High.Value, HighOpen: t.High.Exclusive}}})
	}
	return limits
}

func (a *axis) makeSlots(tests []Test) {
	switch {
	case isOrdered(a.kind):
		a.ruler = newRuler(marksOf(a.kind, tests))
		a.nilSlot = a.ruler.slots()
		return
	case a.kind == types.Boolean:
		a.named = []value.Value{value.Bool(false), value.Bool(true)}
	case a.kind == types.Text:
		a.nameTexts(tests)
	}
	a.nilSlot = int32(len(a.named)) + 1
}

func marksOf(kind types.Kind, tests []Test) []value.Value {
	marks := make([]value.Value, 0, 2*len(tests))
	for _, test := range tests {
		for _, term := range test.Terms {
			for _, end := range [...]value.Value{term.Low, term.High} {
				mark, ok := ordinal(kind, end)
				// Bands in order share their ends. Without the repeats, their marks are already sorted.
				if ok && (len(marks) == 0 || !value.Equal(mark, marks[len(marks)-1])) {
					marks = append(marks, mark)
				}
			}
		}
	}
	return marks
}

// nameTexts numbers texts in the order of first use, which tends to make a list one span.
func (a *axis) nameTexts(tests []Test) {
	a.textSlots = make(map[string]int32, len(tests))
	for _, test := range tests {
		for _, term := range test.Terms {
			if _, seen := a.textSlots[term.Low.Text()]; !seen {
				a.textSlots[term.Low.Text()] = int32(len(a.named))
				a.named = append(a.named, term.Low)
			}
		}
	}
}

func (a *axis) makeAtoms(limits []Test, acceptsNil bool) {
	allowed := set{{0, a.nilSlot}}
	for _, limit := range limits {
		allowed = allowed.appendCommon(nil, a.slotsOf(limit.Terms))
	}
	a.atomsBefore = make([]int32, a.nilSlot+2)
	a.slots = make([]int32, 0, a.nilSlot+1)
	for slot := range a.nilSlot + 1 {
		if slot == a.nilSlot && acceptsNil || allowed.has(slot) && a.holdsKey(slot) {
			a.slots = append(a.slots, slot)
		}
		a.atomsBefore[slot+1] = int32(len(a.slots))
	}
}

func (a *axis) atoms() int32 { return int32(len(a.slots)) }

// slotOf returns the slot of a value that a test or a type names.
func (a *axis) slotOf(v value.Value) int32 {
	switch a.kind {
	case types.Text:
		return a.textSlots[v.Text()]
	case types.Boolean:
		return int32(oneIf(v.Bool()))
	}
	n, _ := ordinal(a.kind, v)
	return a.ruler.slot(&n)
}

func (a *axis) slotsOf(terms []Term) set {
	spans := make([]span, len(terms))
	for i, term := range terms {
		spans[i] = span{0, a.nilSlot}
		if !term.Low.IsNil() {
			spans[i].low = a.slotOf(term.Low) + int32(oneIf(term.LowOpen))
		}
		if !term.High.IsNil() {
			spans[i].high = a.slotOf(term.High) + int32(oneIf(!term.HighOpen))
		}
	}
	return setOf(spans)
}

// atomsOf returns the atoms that a test matches.
func (a *axis) atomsOf(test Test) set {
	slots := a.slotsOf(test.Terms)
	if test.Not {
		slots = slots.complement(a.nilSlot)
	}
	if test.matchesNil() {
		slots = slots.extend(span{a.nilSlot, a.nilSlot + 1})
	}
	atoms := slots[:0]
	for _, part := range slots {
		atoms = atoms.extend(span{a.atomsBefore[part.low], a.atomsBefore[part.high]})
	}
	return atoms
}

// A grid is all the columns of tests of a table. Its rows are numbered by their place in order.
type grid struct {
	*Table
	order []int32 // indexes of Rows
	axes  []*axis
}

// A region is a set of atoms for each column.
type region []set

// newGrid compiles t. domains is nil, or has a domain or nil for each column.
func newGrid(t *Table, order []int32, domains []*types.Type) *grid {
	if domains == nil {
		domains = make([]*types.Type, len(t.By))
	}
	g := &grid{Table: t, order: order}
	for c := range t.By {
		g.axes = append(g.axes, newAxis(t, c, order, domains[c]))
	}
	return g
}

func (g *grid) line(row int32) int { return g.Rows[g.order[row]].Line }

// regionOf returns the keys that a row matches, in the memory of dst.
func (g *grid) regionOf(dst region, row int32) region {
	dst = dst[:0]
	for _, a := range g.axes {
		dst = append(dst, a.cells[row])
	}
	return dst
}

func (r region) isEmpty() bool {
	return slices.ContainsFunc(r, func(s set) bool { return len(s) == 0 })
}

// meets reports whether a row matches some point of r.
func (g *grid) meets(row int32, r region) bool {
	for c, a := range g.axes {
		if _, ok := a.cells[row].firstCommon(r[c]); !ok {
			return false
		}
	}
	return true
}

// liveRows returns the rows that match any key at all.
func (g *grid) liveRows() []int32 {
	return slices.DeleteFunc(countTo(len(g.order)), func(row int32) bool {
		return slices.ContainsFunc(g.axes, func(a *axis) bool { return len(a.cells[row]) == 0 })
	})
}
