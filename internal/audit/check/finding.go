package check

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reprise/reprise/internal/audit/journal"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

// Kind says what a [Finding] is about.
type Kind string

// The kinds. Each [verify.Gap] is a kind too, of an inconclusive finding.
const (
	// Of any aspect.
	Verified   Kind = "verified"
	Fault      Kind = "fault" // something was read and does not verify
	Unreadable Kind = "unreadable"
	Pending    Kind = "pending" // the check has not finished

	// Of a chain.
	Intact   Kind = "intact"
	Broken   Kind = "broken"
	Anchored Kind = "anchored"
	OpenTail Kind = "open tail" // nothing shows that the last records were not cut or replaced

	// Of attachments.
	NoStore     Kind = "no store"
	StoreDenied Kind = "store denied"
	NoJournal   Kind = "no journal"
	Erased      Kind = "erased"
	TrustedHost Kind = "trusted host" // what no check can show

	// Of seals.
	SealFault Kind = "seal fault"
	Unsealed  Kind = "unsealed"

	// Of a registry.
	RegistryFault Kind = "registry fault"
	Unpublished   Kind = "unpublished"
	NoRuns        Kind = "no runs"
	OtherDay      Kind = "other day"
	Late          Kind = "late"
	Unversioned   Kind = "unversioned files"
	Unsigned      Kind = "unsigned"
)

// A Finding is one fact that a check established, or one thing that it did not check.
type Finding struct {
	Kind Kind
	// Outcome is Passed for what was verified, Skipped for what was not checked, or else Failed or Inconclusive.
	Outcome outcome.Outcome
	// Caveat is set if the finding does not change the verdict, but a reader should know of it before relying on a pass.
	Caveat bool

	Line  int64 // the first line that it is about, or 0
	Count int64 // how many records, runs or bytes, if it counts any

	Title string // a few words, for a heading
	Text  string // the whole message, in the style of an error; later lines are details and hints
}

// severity orders findings by how much they matter to a reader.
func (f Finding) severity() int {
	switch {
	case f.Outcome == outcome.Failed:
		return 4
	case f.Outcome == outcome.Inconclusive:
		return 3
	case f.Caveat:
		return 2
	case f.Outcome == outcome.Passed:
		return 1
	}
	return 0
}

// An Aspect is the result of one part of a check.
type Aspect struct {
	Findings []Finding
	// NotRun says why there are no findings, if that part was not run.
	NotRun string
}

func (a *Aspect) add(findings ...Finding) { a.Findings = append(a.Findings, findings...) }

// Outcome returns Skipped if nothing was checked, and otherwise the verdict on the findings.
func (a Aspect) Outcome() outcome.Outcome {
	var counts outcome.Counts
	for _, f := range a.Findings {
		counts.Add(f.Outcome, 1)
	}
	if counts.Skipped == int64(len(a.Findings)) {
		return outcome.Skipped
	}
	return counts.Verdict(false)
}

// With returns the findings that have an outcome.
func (a Aspect) With(o outcome.Outcome) []Finding {
	return slices.DeleteFunc(slices.Clone(a.Findings), func(f Finding) bool { return f.Outcome != o })
}

// MostSevere returns the findings that matter most, in order: the failures if there are any, else what is
// inconclusive, else the caveats, and so on.
func (a Aspect) MostSevere() []Finding {
	highest := 0
	for _, f := range a.Findings {
		highest = max(highest, f.severity())
	}
	return slices.DeleteFunc(slices.Clone(a.Findings), func(f Finding) bool { return f.severity() < highest })
}

// Texts returns the text of each finding.
func Texts(findings []Finding) []string {
	var texts []string
	for _, f := range findings {
		texts = append(texts, f.Text)
	}
	return texts
}

// IsFault reports whether err shows that something was read and does not verify. Any other error shows nothing.
func IsFault(err error) bool {
	return is[*ledger.BrokenError](err) || is[*runs.VerifyError](err) || is[*seal.ProofError](err) ||
		is[*release.InvalidError](err) || journal.FailsVerification(err)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// FindingOf returns the finding for an error that stopped a check. A fault is a failure, and any other error is
// inconclusive.
func FindingOf(err error) Finding {
	if !IsFault(err) {
		return Finding{Kind: Unreadable, Outcome: outcome.Inconclusive, Title: "Could not be read", Text: err.Error()}
	}
	f := Finding{Kind: Fault, Outcome: outcome.Failed, Title: "Failed", Text: err.Error()}
	if broken, ok := errors.AsType[*ledger.BrokenError](err); ok {
		f.Kind = Broken
		f.Line = broken.Line
		f.Title = fmt.Sprintf("Broken at line %d", f.Line)
		return f
	}
	if fault, ok := errors.AsType[*runs.VerifyError](err); ok {
		f.Line = fault.Line
	} else if invalid, ok := errors.AsType[*release.InvalidError](err); ok {
		f.Line = invalid.Line
	}
	if f.Line != 0 {
		f.Title = fmt.Sprintf("Failed at line %d", f.Line)
	}
	return f
}

func notChecked(kind Kind, text string) Finding {
	return Finding{Kind: kind, Outcome: outcome.Skipped, Title: "Not checked", Text: text}
}

// caveat returns f as a caveat with a title.
func caveat(title string, f Finding) Finding {
	f.Caveat = true
	f.Title = title
	return f
}
