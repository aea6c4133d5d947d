package baseline

import (
	"slices"

	"github.com/reprise/reprise/internal/value"
)

// ForChanges returns the entries for a write that is compared by its columns. A calibration with recorded answers names
// a column params[2].salt, and that entry then also applies to values.salt and to a condition on salt.
func (es Entries) ForChanges() Entries {
	all := slices.Clip(es)
	for _, e := range es {
		const column = 2 // in params[2].salt
		if len(e.pattern) <= column || e.pattern[0].Key != "params" {
			continue
		}
		for _, root := range []value.Path{{{Key: "values"}}, {{Key: "where"}, {Kind: value.StepAnyDepth}}} {
			moved := *e
			moved.pattern = slices.Concat(root, e.pattern[column:])
			all = append(all, &moved)
		}
	}
	return all
}
