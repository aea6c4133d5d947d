package backtest

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/audit/changes"
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/text"
)

// Two runs can first differ at a statement that both versions have, since a trace does not see all that goes into a
// value: the row of a look-up, the content of a file, and the arguments and the result of a function. This file finds
// which of those differs. What the statement used itself comes before what the run met earlier.

// A cause is where two runs first differ, in a form that is cheap to compare.
type cause struct {
	kind       causeKind
	old, draft bytecode.Line // for any kind but inSource, only draft is set, to the statement that uses it

	table            string
	oldRow, draftRow int32 // -1 for none
	file             string
}

type causeKind uint8

const (
	inSource causeKind = iota
	inRow
	inPolicy
	inFile
)

// causeOf explains the first difference between the two runs that were just traced. It may run them again.
func (w *backtester) causeOf(ctx context.Context, v *recordedVersion, at *firstDifference) (cause, error) {
	p := v.pair
	lines := cause{old: p.old.trace.events[at.old].line, draft: p.draft.trace.events[at.draft].line}
	if p.old.lineIDs[lines.old] == 0 || p.old.lineIDs[lines.old] != p.draft.lineIDs[lines.draft] {
		return lines, nil
	}
	if edited, found := p.editedContinuation(lines); found {
		return edited, nil
	}
	lookUp, isDirect := v.differingLookUp(at)
	file, isUsed := p.differingFile(at, lines.draft)
	switch {
	case isDirect:
		return lookUp, nil
	case isUsed:
		return file, nil
	}
	if p.hasEditedCalls {
		old, errOld := p.old.lastUnseenEdit(ctx, &w.recorded, &v.forItself, at.old)
		draft, errDraft := p.draft.lastUnseenEdit(ctx, &w.recorded, &v.forDraft, at.draft)
		if old != 0 || draft != 0 || errOld != nil || errDraft != nil {
			return cause{old: cmp.Or(old, lines.old), draft: cmp.Or(draft, lines.draft)}, cmp.Or(errOld, errDraft)
		}
	}
	return cmp.Or(lookUp, file, lines), nil
}

// editedContinuation returns the first lines that differ in two statements that start alike and go on below.
func (p *versionPair) editedContinuation(start cause) (_ cause, found bool) {
	old := p.old.continuations[start.old]
	draft := p.draft.continuations[start.draft]
	for i := range max(len(old), len(draft)) {
		at := start
		if i < len(old) {
			at.old = old[i]
		}
		if i < len(draft) {
			at.draft = draft[i]
		}
		if p.old.lines[at.old].Text != p.draft.lines[at.draft].Text {
			return at, true
		}
	}
	return cause{}, false
}

// differingLookUp returns the last look-up before a difference that met a change, or the zero cause.
// isDirect is set if no event came between the two.
func (v *recordedVersion) differingLookUp(at *firstDifference) (c cause, isDirect bool) {
	old := v.pair.old.lookUps.upTo(at.old)
	draft := v.pair.draft.lookUps.upTo(at.draft)
	for back := 1; back <= min(len(old), len(draft)); back++ {
		a := old[len(old)-back]
		b := draft[len(draft)-back]
		isDirect = b.before == at.draft
		switch t := v.changes.Table(b.table); {
		case a.table != b.table || t == nil:
		case a.changed || b.changed || t.ColumnOrder != nil:
			return cause{kind: inRow, draft: b.line, table: b.table, oldRow: a.row, draftRow: b.row}, isDirect
		case t.Policy != nil:
			return cause{kind: inPolicy, draft: b.line, table: b.table}, isDirect
		}
	}
	return cause{}, false
}

// differingFile returns a file that the two runs read differently before a difference, or the zero cause. It prefers
// one whose variable the draft's line uses, and isUsed then is set.
func (p *versionPair) differingFile(at *firstDifference, line bytecode.Line) (c cause, isUsed bool) {
	for _, read := range at.files {
		c = cause{kind: inFile, draft: line, file: read.path}
		if slices.Contains(p.draft.fileVariables[line], read.variable) {
			return c, true
		}
	}
	return c, false
}

// describe puts a cause in words. version is that of the recorded run.
func (v *recordedVersion) describe(c cause, version string) Divergence {
	old, draft := &v.pair.old, &v.pair.draft
	d := Divergence{Version: version, Table: c.table}
	switch c.kind {
	case inSource:
		d.Old = old.lines[c.old]
		d.New = draft.lines[c.draft]
	case inRow:
		d.Old = old.describeRow(c.table, c.oldRow)
		d.New = draft.describeRow(c.table, c.draftRow)
	case inPolicy:
		d.Old = old.describePolicy(c.table)
		d.New = draft.describePolicy(c.table)
	case inFile:
		d.Old, d.New = describeFile(v.changes.Set, c.file)
	}
	if c.kind != inSource {
		d.At = shortened(draft.lines[c.draft])
	}
	d.Old = shortened(d.Old)
	d.New = shortened(d.New)
	return d
}

func shortened(line SourceLine) SourceLine {
	line.Text = fmt.Sprintf("%.200s", line.Text)
	return line
}

func (s *side) describeRow(name string, row int32) SourceLine {
	t := s.parts.Table(name)
	if row < 0 {
		return SourceLine{File: t.File, Text: "no row matches"}
	}
	return SourceLine{File: t.File, Line: t.Rows[row].Line, Text: t.DescribeRow(int(row))}
}

func (s *side) describePolicy(name string) SourceLine {
	t := s.parts.Table(name)
	return SourceLine{File: t.File, Text: "hit policy " + changes.HitPolicy(t)}
}

// describeFile gives both sides of a file that differs. It names a value only if no other could be the cause.
func describeFile(set *changes.Set, path string) (old, draft SourceLine) {
	old = SourceLine{File: path, Text: "as the run read it"}
	draft = SourceLine{File: path, Text: "as the draft holds it"}
	for _, f := range set.Files {
		switch {
		case f.Path != path || f.How != changes.Changed:
		case f.Count == 1:
			at := f.Values[0].Place()
			old.Text = at + " is " + cmp.Or(string(f.Values[0].Old), "absent")
			draft.Text = at + " is " + cmp.Or(string(f.Values[0].New), "absent")
		default:
			old.Text = "as the version holds it"
			draft.Text = text.Count(f.Count, "value") + " changed"
		}
	}
	return old, draft
}

// refusalCause returns the lines at which the two versions declare the first input that the draft refuses. If the
// recorded version has no such name, its side is where its run began.
func (p *versionPair) refusalCause() cause {
	key := p.draft.refusedKey()
	c := cause{old: p.old.lineOfVariable(key), draft: p.draft.lineOfVariable(key)}
	if c.old == 0 && len(p.old.trace.events) > 0 {
		c.old = p.old.trace.events[0].line
	}
	return c
}
