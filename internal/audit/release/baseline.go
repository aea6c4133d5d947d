package release

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/audit/changes"
	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/ledger"
)

// Comparison is how a version's inputs, tables, files and zones differ from those of the published one.
type Comparison struct {
	// Against is nil if there is no version to compare with. The set then has all that this one holds, as added.
	Against *Baseline `json:"against"`
	*changes.Set
}

// Baseline is the version with which another is compared.
type Baseline struct {
	Version  string        `json:"rule_version"`
	Artifact ledger.Digest `json:"artifact_sha256"`
	Why      BaselineKind  `json:"why"`
	Day      string        `json:"day,omitzero"` // on which it is in force, for InForce
}

// BaselineKind says why a version is the baseline.
type BaselineKind string

// The kinds of baseline.
const (
	InForce       BaselineKind = "in_force"       // on the first day on which the other could run
	LastPublished BaselineKind = "last_published" // since none is in force then
	Followed      BaselineKind = "followed"       // it was one of those two when the other was first published
)

// Reason says why the baseline was chosen, in words that follow its version.
func (b *Baseline) Reason() string {
	switch b.Why {
	case InForce:
		return "which is in force on " + b.Day
	case LastPublished:
		return "which was published last"
	}
	return "which it followed"
}

// Compare compares v with the version whose place it would take if it were published today, or whose place it took
// when it was first published. Its errors are those of [Version.Program].
func (r *Registry) Compare(v *Version, today string) (*Comparison, error) {
	program, err := v.Program()
	if err != nil {
		return nil, err
	}
	line := r.Head.Line
	day := today
	first := slices.IndexFunc(v.History, func(e Event) bool { return e.Action == Publish })
	if first >= 0 {
		line = v.History[first].Line - 1
		day = effective.Day(v.History[first].Time)
	}
	day = max(day, v.From)
	old, inForce := r.predecessor(v, line, day)
	if old == nil {
		return &Comparison{Set: changes.Between(nil, program)}, nil
	}
	oldProgram, err := old.Program()
	if err != nil {
		return nil, err
	}
	against := &Baseline{Version: old.Version, Artifact: old.Artifact, Why: LastPublished}
	if first >= 0 {
		against.Why = Followed
	} else if inForce {
		against.Why = InForce
		against.Day = day
	}
	return &Comparison{Against: against, Set: changes.Between(oldProgram, program)}, nil
}

// predecessor returns the version of v's rule that was in force on a day when the registry ended at a line, or else
// the one that had been published last, or nil.
func (r *Registry) predecessor(v *Version, line int64, day string) (last *Version, inForce bool) {
	var lastLine int64
	for _, w := range r.rules[v.ID] {
		if w.StatusAt(line) == Published && w.DatesAt(line).Include(day) {
			return w, true
		}
		for _, e := range w.History[:w.eventsUpTo(line)] {
			if e.Action == Publish && e.Line > lastLine {
				last = w
				lastLine = e.Line
			}
		}
	}
	return last, false
}

// Caveat says what an approver cannot rely on, or returns "". There is one if the version is from an earlier compiler,
// if it may write files that it reads, or if its artifact cannot be read.
func (v *Version) Caveat() string {
	const remedy = "; propose it again under a new version to change that"
	program, err := v.Program()
	if err != nil {
		return "its artifact cannot be read: " + err.Error()
	}
	a := compiled.Of(program).Artifact
	switch {
	case v.readsUnversionedFiles():
		return "it uses instruction set 1, so the files that it reads are not part of it and can change without " +
			"approval, and a slip does not stop its runs" + remedy
	case a.InstructionSet < bytecode.StrictSet:
		return "it uses instruction set 1, so a slip does not stop its runs" + remedy
	}
	if paths := rewrittenPaths(a); paths != nil {
		return fmt.Sprintf("it may write %.200s, so what it reads there is not part of it and can change without approval",
			strings.Join(paths, ", "))
	}
	return ""
}

// rewrittenPaths returns the paths that a rule may write and that its plain read permissions reach.
func rewrittenPaths(a *bytecode.Artifact) (paths []string) {
	scopes := a.Scopes()
	for _, w := range a.Written {
		if scopes != nil && scopes.Writable != nil && len(w.Roots(scopes.Plain)) > 0 {
			paths = append(paths, fmt.Sprintf("%q", w))
		}
	}
	return paths
}

// readsUnversionedFiles reports whether v reads files under an instruction set whose artifacts cannot hold them.
func (v *Version) readsUnversionedFiles() bool {
	if v.artifact.InstructionSet >= bytecode.StrictSet {
		return false
	}
	a := compiled.Of(v.artifact.program.Load()).Artifact // one of an earlier set is always loaded
	reads := func(in bytecode.Instruction) bool { return in.Op.DataForm() != "" }
	return slices.ContainsFunc(a.Code, reads)
}
