package backtest

// versionPair is a recorded version and a draft, with what their sources have in common.
type versionPair struct{ old, draft side }

type side struct {
	*versionRunner
	shared []int32 // by line: the same for lines that both versions have, and 0 for one that was edited
	others []int32 // by variable: the other version's of that name, or -1
}

// newVersionPair finds the lines and the names that two versions have in common.
func newVersionPair(old, draft *versionRunner) *versionPair {
	inOld, inBoth := map[string]bool{}, map[string]int32{}
	for _, l := range old.lines {
		inOld[l.Text] = true
	}
	for _, l := range draft.lines {
		if inOld[l.Text] && inBoth[l.Text] == 0 {
			inBoth[l.Text] = int32(len(inBoth) + 1)
		}
	}
	sideOf := func(this, other *versionRunner) side {
		s, named := side{versionRunner: this}, map[string]int32{}
		for _, l := range this.lines {
			s.shared = append(s.shared, inBoth[l.Text])
		}
		for i, v := range other.artifact.Variables {
			named[v.Key] = int32(i + 1)
		}
		for _, v := range this.artifact.Variables {
			s.others = append(s.others, named[v.Key]-1)
		}
		return s
	}
	return &versionPair{sideOf(old, draft), sideOf(draft, old)}
}

// linePair is a line of the recorded version and one of the draft. It lasts as long as their stages.
type linePair struct{ Old, New *Line }

// firstDifference returns the lines at which the last two runs, both traced, first do something different: a
// verdict, a value, a write, or else their endings. An edit that does the same is passed over, and
// so is an added or removed line that only finds a condition false or sets a name of its own.
func (p *versionPair) firstDifference() (_ linePair, found bool) {
	as, bs := p.old.trace.events, p.draft.trace.events
	for len(as) > 0 && len(bs) > 0 {
		a, b := &as[0], &bs[0]
		if p.agree(a, b) {
			as, bs = as[1:], bs[1:]
			continue
		}
		aEdited, bEdited := p.old.shared[a.line] == 0, p.draft.shared[b.line] == 0
		// Two edited conditions are taken for one, unless passing over one of them makes the runs agree.
		rivals := aEdited && bEdited && a.isCondition() && b.isCondition()
		switch {
		case aEdited && p.old.idle(a, p.draft.versionRunner) && (!rivals || len(as) > 1 && p.agree(&as[1], b)):
			as = as[1:]
		case bEdited && p.draft.idle(b, p.old.versionRunner) && (!rivals || len(bs) > 1 && p.agree(a, &bs[1])):
			bs = bs[1:]
		default:
			return linePair{&p.old.lines[a.line], &p.draft.lines[b.line]}, true
		}
	}
	return linePair{}, false
}

func (p *versionPair) agree(a, b *event) bool {
	return a.kind == b.kind && a.kind != ended && a.hash == b.hash && p.old.shared[a.line] == p.draft.shared[b.line] &&
		(a.kind != assigned || p.old.others[a.variable] == b.variable)
}

func (s *side) idle(d *event, other *versionRunner) bool {
	return d.kind == wasFalse || d.kind == assigned && !other.trace.assigns(s.others[d.variable])
}
