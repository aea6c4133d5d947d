package value

import "slices"

// Difference is one place where two values differ.
type Difference struct {
	Path     Path
	A, B     Value
	InA, InB bool // false where that side has no such member
}

// Diff returns the smallest parts in which a and b differ, in key and index
// order. Lists are aligned by position. It returns nil exactly when they are [Equal].
func Diff(a, b Value) []Difference { return new(Differ).Diff(a, b) }

// Differ is [Diff] that reuses its memory. The zero Differ is ready to use.
type Differ struct {
	at    Path
	steps Path // backs the paths in found
	found []Difference
}

// Diff is [Diff], except that the result lasts only until the next call.
func (d *Differ) Diff(a, b Value) []Difference {
	d.steps, d.found = d.steps[:0], d.found[:0]
	d.compare(a, b)
	return d.found
}

func (d *Differ) add(a, b Value, inA, inB bool) {
	first := len(d.steps)
	d.steps = append(d.steps, d.at...)
	d.found = append(d.found, Difference{Path: slices.Clip(d.steps[first:]), A: a, B: b, InA: inA, InB: inB})
}

func (d *Differ) compare(a, b Value) {
	switch {
	case a.Kind() == KindList && b.Kind() == KindList:
		as, bs := a.Items(), b.Items()
		for i := range max(len(as), len(bs)) {
			d.member(Step{Kind: StepIndex, Index: i}, as, bs, i, i, i < len(as), i < len(bs))
		}
	case a.Kind() == KindRecord && b.Kind() == KindRecord:
		d.compareRecords(a, b)
	case !Equal(a, b):
		d.add(a, b, true, true)
	}
}

// compareRecords merges the sorted keys of two records.
func (d *Differ) compareRecords(a, b Value) {
	ka, kb := a.Keys(), b.Keys()
	for i, j := 0, 0; i < len(ka) || j < len(kb); {
		// Which sides have the lowest key that is left?
		inA, inB := i < len(ka), j < len(kb)
		if inA && inB && ka[i] != kb[j] {
			inA = ka[i] < kb[j]
			inB = !inA
		}
		var step Step
		if inA {
			step.Key = ka[i]
		} else {
			step.Key = kb[j]
		}
		d.member(step, a.Values(), b.Values(), i, j, inA, inB)
		if inA {
			i++
		}
		if inB {
			j++
		}
	}
}

// member compares as[i] with bs[j]. inA and inB say which of the two exist.
func (d *Differ) member(step Step, as, bs []Value, i, j int, inA, inB bool) {
	if inA && inB && as[i].Kind() < KindList && Equal(as[i], bs[j]) {
		return
	}
	d.at = append(d.at, step)
	switch {
	case inA && inB:
		d.compare(as[i], bs[j])
	case inA:
		d.add(as[i], Value{}, true, false)
	default:
		d.add(Value{}, bs[j], false, true)
	}
	d.at = d.at[:len(d.at)-1]
}
