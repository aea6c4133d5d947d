package compare

import (
	"slices"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/internal/value/ignore"
)

// A Proposal is a rule that would hide a difference.
type Proposal struct {
	Kind RuleKind
	Path string
}

// propose returns the narrowest rules that it can find under which a and b, the parts at root, are
// alike. It proposes nothing for a part that came, went or changed its type, nor for a whole body:
// those are not noise.
func propose(root value.Path, a, b value.Value) []Proposal {
	var rules scope
	remaining := func(rules scope) []value.Difference {
		x, _ := rules.apply(a, slices.Clip(root))
		y, _ := rules.apply(b, slices.Clip(root))
		return value.Diff(x, y)
	}
	with := func(rules scope, kind RuleKind, p value.Path) scope {
		return append(slices.Clip(rules), scoped{rule: &rule{kind: kind, path: ignore.Path{Pattern: slices.Concat(root, p)}}})
	}
	// A field whose values are the same, taken together, has only moved: its list is to blame.
	var moved []value.Path
	for _, p := range changedPatterns(root, remaining(nil)) {
		if value.Equal(value.List(sorted(p.Select(a))), value.List(sorted(p.Select(b)))) {
			moved = append(moved, p)
		} else {
			rules = with(rules, Ignore, p)
		}
	}
	var lists []value.Path
	for _, p := range moved {
		for i, step := range slices.Backward(p) {
			if step.Kind == value.StepAnyIndex && !slices.ContainsFunc(lists, func(q value.Path) bool { return slices.Equal(q, p[:i]) }) {
				lists = append(lists, p[:i])
			}
		}
	}
	// Sort them all, and then leave alone each list that need not be sorted.
	sorting := func(lists []value.Path) scope {
		all := rules
		for _, p := range lists {
			all = with(all, Unordered, p)
		}
		return all
	}
	least := len(remaining(sorting(lists)))
	for i := len(lists) - 1; i >= 0; i-- {
		if fewer := slices.Delete(slices.Clone(lists), i, i+1); len(remaining(sorting(fewer))) <= least {
			lists = fewer
		}
	}
	var proposals []Proposal
	for _, r := range sorting(lists) {
		proposals = append(proposals, Proposal{r.kind, r.path.Pattern.String()})
	}
	return proposals
}

// changedPatterns lists, below root, where values changed and kept their types.
func changedPatterns(root value.Path, diffs []value.Difference) []value.Path {
	var patterns []value.Path
	for _, d := range diffs {
		if !d.InA || !d.InB || jsonType(d.A) != jsonType(d.B) || len(d.Path) == 0 {
			continue
		}
		p := general(slices.Concat(root, d.Path))[len(root):]
		// A wildcard for the last key would ignore all that stands beside it.
		for i := len(p) - 1; i >= 0 && p[i].Kind != value.StepKey; i-- {
			if p[i].Kind == value.StepAnyKey {
				p[i] = d.Path[i]
			}
		}
		if len(patterns) < maxDifferences && !slices.ContainsFunc(patterns, func(q value.Path) bool { return slices.Equal(p, q) }) {
			patterns = append(patterns, p)
		}
	}
	return patterns
}
