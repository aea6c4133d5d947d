package table

import (
	"slices"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// GapSort says what is missing at a gap.
type GapSort string

// The sorts of gap, from the most telling to the least.
const (
	MissingCombination GapSort = "combination" // the table lists each of the keys, but no row has them together
	BetweenBands       GapSort = "between"     // a key lies between the ranges of its column
	MissingChoice      GapSort = "choice"      // no test names one of the few values that a key's type allows, or nil
	BeyondBands        GapSort = "beyond"      // a key is below or above every range of its column
	Unlisted           GapSort = "unlisted"    // a key is a text or a number that its column never names
)

var gapSorts = []GapSort{MissingCombination, BetweenBands, MissingChoice, BeyondBands, Unlisted}

// Telling reports whether such a gap is likely to be a mistake. Nearly every table has the other sorts.
func (s GapSort) Telling() bool { return s != BeyondBands && s != Unlisted }

// Gap is keys that no row matches.
type Gap struct {
	Sort   GapSort
	Column int // the index in By of the key that Sort speaks of; -1 for MissingCombination
	Keys   []value.Value
}

// MaxGaps is how many gaps [Table.Gaps] returns.
const MaxGaps = 6

// Gaps returns a few examples of keys that no row matches, the most telling first. domains has the declared type of
// each key of a look-up, or nil where that is not known; it may itself be nil. Unless complete is false, because the
// search was cut short, a table that has a gap gets at least one, and of the most telling sort that it has.
//
// Keys that a column's own type refuses are errors, not gaps, and are left out. The exception is a value of the
// domain's "one of", which is a MissingChoice.
func (t *Table) Gaps(domains []*types.Type) (gaps []Gap, complete bool) {
	given := make([]*types.Type, len(t.By))
	copy(given, domains)
	usable := make([]*types.Type, len(t.By))
	for c, domain := range given {
		usable[c] = domainFor(t.By[c], domain)
	}
	g := newGrid(t, countTo(len(t.Rows)), usable)
	f := gapFinder{search: newSearch(g), given: given}
	sorted := make([]map[GapSort]set, len(g.axes))
	for c, a := range g.axes {
		sorted[c] = a.sortAtoms(usable[c])
		f.cleared = append(f.cleared, sorted[c][MissingCombination])
	}

	f.look(MissingCombination, -1, nil)
	for _, sort := range gapSorts[1:] {
		for c := range g.axes {
			f.look(sort, c, sorted[c][sort])
			if sort == MissingChoice {
				f.addRefusedChoices(c, usable[c])
			}
		}
	}
	return f.gaps[:min(len(f.gaps), MaxGaps)], !f.exhausted()
}

// domainFor returns a key's type as a type of the column's kind, or nil if it says nothing about such keys.
func domainFor(c Column, key *types.Type) *types.Type {
	switch {
	case key == nil || key.Kind == types.Any:
		return nil
	case key.Kind == c.Type.Kind:
		return key
	}
	domain := &types.Type{Kind: c.Type.Kind, Optional: key.Optional}
	domain.Whole = key.Kind == types.Text && c.Type.Kind == types.Number
	for _, choice := range key.Choices {
		if n, _, ok := wholeNumber(choice.Text()); ok && domain.Whole {
			domain.Choices = append(domain.Choices, n)
		}
	}
	return domain
}

// sortAtoms divides a column's atoms by the sort of gap that they would make.
func (a *axis) sortAtoms(domain *types.Type) map[GapSort]set {
	var spans []span
	banded, tested := false, false
	for _, test := range a.tests {
		if !test.isWildcard() {
			spans = append(spans, a.atomsOf(test)...)
			spans = append(spans, a.atomsOf(Test{Null: test.Null, Terms: test.Terms})...)
			banded = banded || test.hasRange()
			tested = true
		}
	}
	if !tested {
		spans = []span{{0, a.atoms()}}
	}
	listed := setOf(spans)
	sorted := map[GapSort]set{MissingCombination: listed}
	values := a.atomsBefore[a.nilSlot] // how many atoms are not nil's
	few := hasFewValues(a.Type, banded) || domain != nil && hasFewValues(domain, banded)
	for _, part := range listed.complement(values) {
		part.high = min(part.high, values)
		sort := BetweenBands
		switch {
		case few:
			sort = MissingChoice
		case !banded:
			sort = Unlisted
		case part.low == 0 || part.high == values:
			sort = BeyondBands
		}
		sorted[sort] = sorted[sort].extend(part)
	}
	if !listed.has(values) {
		sorted[MissingChoice] = sorted[MissingChoice].extend(span{values, a.atoms()})
	}
	return sorted
}

// hasFewValues reports whether a table is likely to be meant to name each value of a type.
func hasFewValues(t *types.Type, banded bool) bool {
	return t.Choices != nil || t.Kind == types.Boolean || t.Whole && t.Low != nil && t.High != nil && !banded
}

// A gapFinder looks at one sort of atom in one column at a time. The other columns keep to atoms that have shown no
// gap of their own, so that one missing band is not reported again with every other column.
type gapFinder struct {
	*search
	given   []*types.Type
	cleared region
	gaps    []Gap
}

// look searches the cleared region, with column c, if there is one, replaced by atoms.
func (f *gapFinder) look(sort GapSort, c int, atoms set) {
	const mostOfOneSort = 3
	r := slices.Clone(f.cleared)
	if c >= 0 {
		r[c] = atoms
	}
	wanted := 1
	if sort.Telling() {
		wanted = mostOfOneSort
	}
	found := 0
	for found < wanted && !r.isEmpty() && len(f.gaps) < MaxGaps && !f.exhausted() {
		var point []int32
		rows := slices.DeleteFunc(countTo(len(f.order)), func(row int32) bool { return !f.meets(row, r) })
		f.uncovered(r, rows, func(at []int32) bool {
			point = at
			f.add(sort, c, f.example(at))
			found++
			return c < 0 && found < wanted
		})
		if c < 0 || point == nil {
			break
		}
		// The next example should be of another band or another choice.
		skipped := span{point[c], point[c] + 1}
		if sort == BetweenBands {
			skipped = r[c].from(point[c])[0]
		}
		r[c] = r[c].appendCommon(nil, set{skipped}.complement(f.axes[c].atoms()))
	}
	if c >= 0 && found == 0 {
		f.cleared[c] = f.cleared[c].union(atoms)
	}
}

func (f *gapFinder) add(sort GapSort, c int, keys []value.Value) {
	for i, key := range keys {
		if f.given[i] != nil && f.given[i].Kind == types.Text && key.Kind() == value.KindNumber {
			keys[i] = value.Text(key.String())
		}
	}
	f.gaps = append(f.gaps, Gap{Sort: sort, Column: c, Keys: keys})
}

// addRefusedChoices reports the values of a domain's "one of" that a look-up refuses in column c.
func (f *gapFinder) addRefusedChoices(c int, domain *types.Type) {
	if domain == nil || domain.Choices == nil {
		return
	}
	column := newAxis(f.Table, c, f.order, nil)
	column.foldTexts()
	for _, choice := range domain.Choices {
		if len(f.gaps) >= MaxGaps || column.atom(&choice) != refused {
			continue
		}
		keys := make([]value.Value, len(f.axes))
		for i, a := range f.axes {
			if a.atoms() > 0 {
				keys[i] = a.example(0)
			}
		}
		keys[c] = choice
		f.add(MissingChoice, c, keys)
	}
}
