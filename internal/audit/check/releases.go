package check

import (
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
)

// openRegistry returns the audit that is to share the scan, or nil if there is no registry to compare runs with.
func (r *Report) openRegistry(registry *release.Registry, err error) *release.Audit {
	switch {
	case err != nil:
		r.Registry.add(RegistryFindingOf(err))
	case registry == nil:
		r.Registry.NotRun = "give --registry to compare each run with what was published"
	default:
		return release.NewAudit(registry)
	}
	return nil
}

// RegistryFindingOf is [FindingOf] for an error from reading a registry, in a report about a log.
func RegistryFindingOf(err error) Finding {
	f := FindingOf(err)
	f.Line = 0 // it would be a line of the registry
	if f.Outcome == outcome.Failed {
		f.Kind = RegistryFault
		f.Title = "The registry does not verify"
	}
	return f
}

func (r *Report) addReleases(a *release.Audit, hasKeys bool) {
	r.Releases = a
	if a.Unpublished > 0 {
		r.Registry.add(unpublishedRuns(a))
		return
	}
	if a.Published == 0 {
		r.Registry.add(Finding{
			Kind:    NoRuns,
			Outcome: outcome.Inconclusive,
			Title:   "No runs",
			Text:    "the log has no runs to compare with the registry",
		})
		return
	}
	r.Registry.add(Finding{
		Kind:    Verified,
		Outcome: outcome.Passed,
		Count:   a.Published,
		Title:   "All published",
		Text: fmt.Sprintf("every run (%d) used an artifact that was published at the registry head that it names, "+
			"within its dates", a.Published),
	})
	if a.OtherDay > 0 {
		r.Registry.add(Finding{
			Kind:    OtherDay,
			Outcome: outcome.Passed,
			Line:    a.FirstOtherDay,
			Count:   a.OtherDay,
			Title:   text.Count(a.OtherDay, "run") + " as of another day",
			Text: fmt.Sprintf("note: %s used the version of another day than the one on which it ran (as_of), "+
				"first at line %d", text.Count(a.OtherDay, "run"), a.FirstOtherDay),
		})
	}
	if a.Late > 0 {
		r.Registry.add(Finding{
			Kind:    Late,
			Outcome: outcome.Passed,
			Caveat:  true,
			Line:    a.FirstLate,
			Count:   a.Late,
			Title:   text.Count(a.Late, "run") + " after retirement",
			Text: fmt.Sprintf("note: %s recorded after the version was retired or ended, first at line %d; "+
				"a long batch, a resumed run or a stale copy of the registry does that",
				text.Count(a.Late, "run"), a.FirstLate),
		})
	}
	if a.UnversionedFiles > 0 {
		runs := text.Count(a.UnversionedFiles, "run")
		r.Registry.add(Finding{
			Kind:    Unversioned,
			Outcome: outcome.Passed,
			Caveat:  true,
			Line:    a.FirstUnversionedFiles,
			Count:   a.UnversionedFiles,
			Title:   runs + " with files outside the version",
			Text: fmt.Sprintf("note: %s used a version of instruction set 1 that reads files, first at line %d; "+
				"those files are not part of what was approved", runs, a.FirstUnversionedFiles),
		})
	}
	if !hasKeys {
		r.Registry.add(caveat("Signatures not checked",
			notChecked(Unsigned, "the registry's signatures, so its names are only labels; give --trusted-keys")))
		return
	}
	r.Registry.add(Finding{
		Kind:    Verified,
		Outcome: outcome.Passed,
		Title:   "Signed",
		Text:    "each of those versions is signed by two different trusted keys",
	})
}

func unpublishedRuns(a *release.Audit) Finding {
	const shown = 50
	total := text.Count(a.Unpublished+a.Published, "run")
	lines := []string{fmt.Sprintf("%d of %s did not use a published artifact within its dates:", a.Unpublished, total)}
	for _, b := range a.Breaches[:min(len(a.Breaches), shown)] {
		lines = append(lines, fmt.Sprintf("  line %d: %s: %s", b.Line, text.Escape(b.Rule), text.Escape(b.Reason)))
	}
	if a.Unpublished > shown {
		lines = append(lines, fmt.Sprintf("  and %d more; --json lists the first thousand", a.Unpublished-shown))
	}
	return Finding{
		Kind:    Unpublished,
		Outcome: outcome.Failed,
		Line:    a.Breaches[0].Line,
		Count:   a.Unpublished,
		Title:   text.Count(a.Unpublished, "unpublished run"),
		Text:    strings.Join(lines, "\n"),
	}
}
