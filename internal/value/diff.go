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
func Diff(a, b Value) []Difference {
	var d differ
	d.compare(a, b)
	return d.found
}

type differ struct {
	at    Path
	found []Difference
}

func (d *differ) compare(a, b Value) {
	switch {
	case a.Kind() == KindList && b.Kind() == KindList:
		as, bs := a.Items(), b.Items()
		for i := range max(len(as), len(bs)) {
			d.member(Step{Kind: StepIndex, Index: i}, as, bs, i, i, i < len(as), i < len(bs))
		}
	case a.Kind() == KindRecord && b.Kind() == KindRecord:
		ka, kb := a.Keys(), b.Keys()
		for i, j := 0, 0; i < len(ka) || j < len(kb); {
			inA := j == len(kb) || i < len(ka) && ka[i] <= kb[j]
			inB := i == len(ka) || j < len(kb) && kb[j] <= ka[i]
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
	case !Equal(a, b):
		d.found = append(d.found, Difference{slices.Clone(d.at), a, b, true, true})
	}
}

func (d *differ) member(step Step, as, bs []Value, i, j int, inA, inB bool) {
	d.at = append(d.at, step)
	switch {
	case inA && inB:
		d.compare(as[i], bs[j])
	case inA:
		d.found = append(d.found, Difference{Path: slices.Clone(d.at), A: as[i], InA: true})
	default:
		d.found = append(d.found, Difference{Path: slices.Clone(d.at), B: bs[j], InB: true})
	}
	d.at = d.at[:len(d.at)-1]
}
