package ignore

import (
	"slices"

	"github.com/reprise/reprise/internal/value"
)

// A List is the ignore paths of one comparison.
//
// An ignored value must still be there, with the same JSON type. There are two ways to apply that. Either [List.Blank]
// both sides and then compare them, or compare them and ask [List.Excuses] about each difference.
type List []Path

// ParseList reads each of texts, in order.
func (s Syntax) ParseList(texts []string) (List, error) {
	var list List
	for _, text := range texts {
		p, err := s.Parse(text)
		if err != nil {
			return nil, err
		}
		list = append(list, p)
	}
	return list, nil
}

// Covers reports whether any path names the part at, or something that holds it.
func (l List) Covers(at value.Path) bool {
	return slices.ContainsFunc(l, func(p Path) bool { return p.Covers(at) })
}

// Blank returns v with each ignored part replaced by a text that gives only its type, such as "(ignored number)".
func (l List) Blank(v value.Value) value.Value {
	original := v
	// The type comes from the original, since an earlier path may have blanked the same part.
	blank := func(at value.Path, _ value.Value) value.Value {
		return value.Text("(ignored " + at.Select(original)[0].Kind().String() + ")")
	}
	for _, p := range l {
		v = p.Pattern.Replace(v, blank)
		for _, variant := range p.variants {
			v = variant.Replace(v, blank)
		}
	}
	return v
}

// Excuses reports whether a difference at the given path is ignored. sameType says whether both sides have a value
// there, of one JSON type. hits has a count for each path of l; the first path that excuses the difference gains one.
func (l List) Excuses(at value.Path, sameType bool, hits []int) bool {
	for i, p := range l {
		if p.Covers(at) && (sameType || !p.Matches(at)) {
			hits[i]++
			return true
		}
	}
	return false
}
