package backtest

// versionPair is a recorded version and a draft, with what their sources have in common.
type versionPair struct{ old, draft side }

// A side is one version of a pair.
type side struct {
	*versionRunner
	lineIDs       []int32 // for each line, an id of its text if both versions have that text, and otherwise 0
	otherVariable []int32 // for each variable, the other version's variable of that name, or -1
}

// newVersionPair finds the lines and the variables that two versions have in common.
func newVersionPair(old, draft *versionRunner) *versionPair {
	inOld := map[string]bool{}
	for _, l := range old.lines {
		inOld[l.Text] = true
	}
	inBoth := map[string]int32{}
	for _, l := range draft.lines {
		if inOld[l.Text] && inBoth[l.Text] == 0 {
			inBoth[l.Text] = int32(len(inBoth) + 1)
		}
	}
	return &versionPair{old: newSide(old, draft, inBoth), draft: newSide(draft, old, inBoth)}
}

func newSide(this, other *versionRunner, lineIDs map[string]int32) side {
	s := side{versionRunner: this}
	for _, l := range this.lines {
		s.lineIDs = append(s.lineIDs, lineIDs[l.Text])
	}
	byName := map[string]int32{} // from 1, so that a missing name gives -1 below
	for i, v := range other.artifact.Variables {
		byName[v.Key] = int32(i + 1)
	}
	for _, v := range this.artifact.Variables {
		s.otherVariable = append(s.otherVariable, byName[v.Key]-1)
	}
	return s
}

// linePair is a line of the recorded version and a line of the draft. They point into the runners' lines.
type linePair struct{ old, draft *SourceLine }

// firstDifference walks the traces of the two versions' last runs side by side, and returns the lines at which
// they first do something different: a condition's result, an assigned value, a write, or else their endings.
//
// An edited line that has the same result is not a difference. Nor is an added or removed line that
// only finds a condition false, or only sets a variable that the other run never sets.
func (p *versionPair) firstDifference() (_ linePair, found bool) {
	as := p.old.trace.events
	bs := p.draft.trace.events
	for len(as) > 0 && len(bs) > 0 {
		a, b := &as[0], &bs[0]
		if p.agree(a, b) {
			as, bs = as[1:], bs[1:]
			continue
		}
		aEdited := p.old.lineIDs[a.line] == 0
		bEdited := p.draft.lineIDs[b.line] == 0
		// Two edited conditions are treated as one that was changed, unless skipping one makes the runs agree.
		bothConditions := aEdited && bEdited && a.isCondition() && b.isCondition()
		canSkipA := aEdited && p.old.isHarmless(a, &p.draft)
		canSkipB := bEdited && p.draft.isHarmless(b, &p.old)
		switch {
		case canSkipA && (!bothConditions || len(as) > 1 && p.agree(&as[1], b)):
			as = as[1:]
		case canSkipB && (!bothConditions || len(bs) > 1 && p.agree(a, &bs[1])):
			bs = bs[1:]
		default:
			return linePair{old: &p.old.lines[a.line], draft: &p.draft.lines[b.line]}, true
		}
	}
	return linePair{}, false
}

// agree reports whether an event of the recorded version and one of the draft do the same thing.
func (p *versionPair) agree(a, b *event) bool {
	return a.kind == b.kind && a.kind != ended && a.hash == b.hash &&
		p.old.lineIDs[a.line] == p.draft.lineIDs[b.line] &&
		(a.kind != assigned || p.old.otherVariable[a.variable] == b.variable)
}

// isHarmless reports whether an event of s cannot by itself make its run differ from the other's.
func (s *side) isHarmless(e *event, other *side) bool {
	return e.kind == wasFalse || e.kind == assigned && !other.trace.assigns(s.otherVariable[e.variable])
}
