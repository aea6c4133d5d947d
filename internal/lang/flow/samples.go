package flow

import (
	"time"

	"github.com/reprise/reprise/internal/value"
)

// sampleOrder lists the classes by how well their values read in an example.
var sampleOrder = []class{
	integer, fraction, plainText, date, falseClass, trueClass, instant, numeral, blank,
	emptyList, filledList, emptyRecord, filledRecord, nilClass,
}

// samples returns a few values of s, the plainest first. It may find none, although s has some.
func (s set) samples() (found []value.Value) {
	const rangesPerClass = 2
	for _, c := range sampleOrder {
		part := s.intersect(only(c))
		for i := 0; i < min(len(part), 2*rangesPerClass); i += 2 {
			for _, v := range guesses(part[i], part[i+1]) {
				if setOf(v).overlaps(part[i : i+2]) {
					found = append(found, v)
				}
			}
		}
	}
	return found
}

// guesses returns values that may lie in a range within one class.
func guesses(low, high *cut) []value.Value {
	switch low.class {
	case nilClass:
		return []value.Value{{}}
	case falseClass, trueClass:
		return []value.Value{value.Bool(low.class == trueClass)}
	case emptyList:
		return []value.Value{value.List(nil)}
	case filledList:
		return []value.Value{value.List([]value.Value{{}})}
	case emptyRecord:
		return []value.Value{value.Record()}
	case filledRecord:
		return []value.Value{value.Record(value.Field{})}
	}
	var found []value.Value
	if low.text != "" && low.text[len(low.text)-1] != 0 || low.class == blank {
		found = append(found, value.Text(low.text))
	}
	if low.class == plainText {
		found = append(found, value.Text("other"), value.Text("0 other"))
	}
	if low.class >= blank {
		return found
	}
	for _, n := range numberGuesses(low, high) {
		whole, _ := n.Int64()
		switch low.class {
		case numeral:
			n = value.Text(n.String())
		case date:
			n = value.Text(time.Unix(whole*secondsPerDay, 0).UTC().Format(time.DateOnly))
		case instant:
			n = value.Text(time.Unix(whole, 0).UTC().Format(time.RFC3339))
		}
		found = append(found, n)
	}
	return found
}

// numberGuesses returns numbers near the ends of a range, since that is where a slip in a comparison leaves a gap.
func numberGuesses(low, high *cut) []value.Value {
	step := choose(low.class == fraction, value.Scaled(5, 1), value.Int(1))
	var found []value.Value
	if !low.number.IsNil() {
		found = append(found, low.number, value.AddExactly(low.number, step))
	}
	if !high.number.IsNil() {
		found = append(found, value.AddExactly(high.number, value.Neg(step)), high.number)
	}
	if !low.number.IsNil() && !high.number.IsNil() {
		if middle, err := value.Div(value.AddExactly(low.number, high.number), value.Int(2)); err == nil {
			found = append(found, middle)
		}
	}
	return append(found, value.Int(0), step)
}
