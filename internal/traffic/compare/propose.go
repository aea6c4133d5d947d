package compare

import (
	"slices"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/internal/value/ignore"
)

// A Proposal is a setting that would hide a difference.
type Proposal struct {
	Kind Kind
	Path string
}

// ProposeFor adds the narrowest settings that it can find under which two values at root are equal, if the options
// ask for proposals. It proposes nothing for a part that was added, removed or changed its type, nor for root
// itself, because such a change is not noise.
func (c *Comparison) ProposeFor(root value.Path, recorded, live value.Value) {
	if !c.Propose {
		return
	}
	p := proposer{root: slices.Clip(root), recorded: recorded, live: live}
	var ignored, moved []value.Path
	for _, pattern := range changedPatterns(root, value.Diff(recorded, live)) {
		if p.onlyMoved(pattern) {
			moved = append(moved, pattern)
		} else {
			ignored = append(ignored, pattern)
		}
	}
	unordered := p.neededLists(ignored, enclosingLists(moved))
	for _, s := range p.scope(ignored, unordered) {
		c.Proposals = append(c.Proposals, Proposal{Kind: s.kind, Path: s.path.Pattern.String()})
	}
}

// A proposer tries settings on two values. The paths that its methods take are relative to root.
type proposer struct {
	root           value.Path
	recorded, live value.Value
}

// onlyMoved reports whether pattern selects the same values on both sides, in another order.
func (p proposer) onlyMoved(pattern value.Path) bool {
	return value.Equal(value.List(sorted(pattern.Select(p.recorded))), value.List(sorted(pattern.Select(p.live))))
}

// neededLists starts with all the lists sorted, and drops each one whose sorting hides no difference.
func (p proposer) neededLists(ignored, lists []value.Path) []value.Path {
	least := p.remaining(p.scope(ignored, lists))
	for i := len(lists) - 1; i >= 0; i-- {
		fewer := slices.Delete(slices.Clone(lists), i, i+1)
		if p.remaining(p.scope(ignored, fewer)) <= least {
			lists = fewer
		}
	}
	return lists
}

// remaining counts the differences that scope does not hide.
func (p proposer) remaining(scope Scope) int {
	recorded, _ := scope.Apply(p.recorded, p.root)
	live, _ := scope.Apply(p.live, p.root)
	return len(value.Diff(recorded, live))
}

func (p proposer) scope(ignored, unordered []value.Path) Scope {
	var scope Scope
	add := func(kind Kind, patterns []value.Path) {
		for _, pattern := range patterns {
			path := ignore.Path{Pattern: slices.Concat(p.root, pattern)}
			scope = append(scope, scoped{setting: &setting{kind: kind, path: path}})
		}
	}
	add(Ignore, ignored)
	add(Unordered, unordered)
	return scope
}

// enclosingLists returns the path of each list that the patterns go through, innermost first.
func enclosingLists(patterns []value.Path) (lists []value.Path) {
	for _, pattern := range patterns {
		for i, step := range slices.Backward(pattern) {
			if step.Kind == value.StepAnyIndex && !containsPath(lists, pattern[:i]) {
				lists = append(lists, pattern[:i])
			}
		}
	}
	return lists
}

// changedPatterns lists the places below root where a value changed and kept its type.
func changedPatterns(root value.Path, diffs []value.Difference) []value.Path {
	var patterns []value.Path
	for _, d := range diffs {
		if !d.InA || !d.InB || jsonType(d.A) != jsonType(d.B) || len(d.Path) == 0 {
			continue
		}
		p := Generalize(slices.Concat(root, d.Path))[len(root):]
		// A wildcard for the last key would also ignore every other member of its record.
		for i := len(p) - 1; i >= 0 && p[i].Kind != value.StepKey; i-- {
			if p[i].Kind == value.StepAnyKey {
				p[i] = d.Path[i]
			}
		}
		if len(patterns) < maxDifferences && !containsPath(patterns, p) {
			patterns = append(patterns, p)
		}
	}
	return patterns
}

func containsPath(paths []value.Path, p value.Path) bool {
	return slices.ContainsFunc(paths, func(q value.Path) bool { return slices.Equal(p, q) })
}
