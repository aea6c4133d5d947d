package backtest

import "github.com/reprise/reprise/internal/lang/bytecode"

// versionPair is a recorded version and a draft, with what their sources have in common.
type versionPair struct {
	old, draft side
	// hasEditedCalls is set if there are functions and a statement was edited, which may then be one that a trace does
	// not see.
	hasEditedCalls bool
}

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
	p := &versionPair{old: newSide(old, draft, inBoth), draft: newSide(draft, old, inBoth)}
	hasFunctions := p.old.hasLine(p.old.returns) || p.draft.hasLine(p.draft.returns)
	p.hasEditedCalls = hasFunctions && (p.old.hasLine(p.old.isEdited) || p.draft.hasLine(p.draft.isEdited))
	return p
}

func (s *side) hasLine(matches func(bytecode.Line) bool) bool {
	for line := range s.statements {
		if matches(line) {
			return true
		}
	}
	return false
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

// A firstDifference is an event of the recorded version's trace and one of the draft's, by their indexes.
type firstDifference struct {
	old, draft int
	files      []fileRead // that the runs read differently before it
}

type fileRead struct {
	path     string
	variable int32 // of the draft
}

// firstDifference walks the traces of the two versions' last runs side by side, and finds the events at which
// they first do something different: a condition's result, an assigned value, a write, or else their endings.
//
// An edited line that has the same result is not a difference. Nor is an added or removed line that
// only finds a condition false, or only sets a variable that the other run never sets. Nor is reading
// a file that was edited, since the run may use no value in it that changed.
func (p *versionPair) firstDifference(at *firstDifference) (found bool) {
	at.files = at.files[:0]
	as := p.old.trace.events
	bs := p.draft.trace.events
	for len(as) > 0 && len(bs) > 0 {
		a, b := &as[0], &bs[0]
		if p.agree(a, b) {
			as, bs = as[1:], bs[1:]
			continue
		}
		if path := p.fileReadByBoth(a, b); path != "" {
			at.files = append(at.files, fileRead{path, b.variable})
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
			at.old = len(p.old.trace.events) - len(as)
			at.draft = len(p.draft.trace.events) - len(bs)
			return true
		}
	}
	return false
}

// fileReadByBoth returns the path of the draft's own file, if the two events read it by the same statement, or "".
// The recorded version may have read it live.
func (p *versionPair) fileReadByBoth(a, b *event) string {
	id := p.draft.lineIDs[b.line]
	if b.file == 0 || a.kind != assigned || id == 0 || id != p.old.lineIDs[a.line] {
		return ""
	}
	path := p.draft.artifact.Data[b.file-1].Path
	if a.file != 0 && p.old.artifact.Data[a.file-1].Path != path {
		return ""
	}
	return path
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
