package check

import (
	"fmt"

	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/verify"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
)

const permissionHint = "\nhint: get read access; or, to check the chain alone, verify a copy of the log's file"

// addGaps adds an inconclusive finding for each gap that the scan left.
func (r *Report) addGaps() {
	for _, gap := range verify.Gaps(&r.Facts) {
		aspect := &r.Chain
		switch gap {
		case verify.UnexplainedJournals, verify.UnknownRuntime, verify.ForeignStore, verify.UnfinishedErasure:
			aspect = &r.Attachments
		}
		for _, f := range describeGap(gap, &r.Facts) {
			f.Kind = Kind(gap)
			f.Outcome = outcome.Inconclusive
			aspect.add(f)
		}
	}
}

func describeGap(gap verify.Gap, v *verify.Verification) []Finding {
	f := Finding{Title: "Inconclusive", Text: string(gap)}
	switch gap {
	case verify.Empty:
		f.Title = "Empty"
		f.Text = "the log has no records, so nothing was checked"
	case verify.TornTail:
		f.Line = v.Head.Line + 1
		f.Count = v.Torn
		f.Title = "Torn last line"
		f.Text = fmt.Sprintf("line %d is torn: its %s are not a complete record, as after a crash or a full disk; "+
			"the next append sets them aside", f.Line, text.Count(v.Torn, "byte"))
	case verify.CutShort:
		f.Count = v.Reached - v.Head.Line
		f.Title = "Records missing"
		f.Text = fmt.Sprintf("the log has %s, but was seen to reach line %d: "+
			"it was rotated or cut, or is a backup that is unfinished or older than its store\n"+
			`hint: put the missing records back, or run "reprise audit-copy" again`,
			text.Count(v.Records, "record"), v.Reached)
	case verify.UnexplainedJournals:
		f.Count = v.Unexplained
		f.Title = text.Count(f.Count, "journal") + " missing"
		f.Text = "the journal of " + text.Count(f.Count, "run") +
			" is missing, which an erasure among the missing records may account for"
	case verify.UnknownRuntime:
		f.Count = v.UnknownRuntime
		f.Title = "Unknown runtime"
		f.Text = "the attachments of " + text.Count(f.Count, "run") +
			" could not be checked, since the runtime is unknown; reprise replay names the lines"
	case verify.ForeignStore:
		f.Title = "Another log's store"
		f.Text = "the store belongs to a log that begins with another record: " +
			"this one was rewritten, or --journal is another log's"
	case verify.UnfinishedErasure:
		const shown = 10
		f.Line = v.Unerased[0]
		f.Count = int64(len(v.Unerased))
		f.Title = "Unfinished erasure"
		lines := text.Lines(v.Unerased[:min(len(v.Unerased), shown)], len(v.Unerased))
		f.Text = "an erasure is unfinished: the store still has the journal of " + lines + `; run "reprise erase" again`
	case verify.MarksDenied:
		f.Title = "Marks not readable"
		f.Text = "you may not read the marks beside the log, so lost records and runs cannot be ruled out" +
			permissionHint
	case verify.UnrecordedRuns:
		return describeUnrecorded(v.Unrecorded)
	}
	return []Finding{f}
}

// describeUnrecorded returns a finding for each run, because each has to be followed up on its own.
func describeUnrecorded(unrecorded []marks.Unrecorded) []Finding {
	title := text.Count(len(unrecorded), "run") + " with no record"
	var findings []Finding
	for _, u := range unrecorded {
		findings = append(findings, Finding{Count: 1, Title: title, Text: text.Escape(marks.DescribeUnrecorded(u))})
	}
	return findings
}

func (r *Report) addChain() {
	if n := r.Facts.Records; n > 0 {
		r.Chain.add(Finding{
			Kind:    Intact,
			Outcome: outcome.Passed,
			Count:   n,
			Title:   "Intact",
			Text: fmt.Sprintf("the chain of %s is intact\nlatest hash: %v", text.Count(n, "record"),
				r.Facts.Head.Hash),
		})
	}
	for _, line := range r.Facts.Anchors {
		r.Chain.add(Finding{
			Kind:    Anchored,
			Outcome: outcome.Passed,
			Line:    line,
			Title:   "Anchored",
			Text:    fmt.Sprintf("the anchor is line %d", line),
		})
	}
}

func (r *Report) addAttachments(opts *Options) {
	if opts.StoreDenied {
		r.Attachments.add(Finding{
			Kind:    StoreDenied,
			Outcome: outcome.Inconclusive,
			Title:   "Store not readable",
			Text:    "you may not read the store beside the log, so only its chain was checked" + permissionHint,
		})
	}
	if opts.Store == nil {
		r.Attachments.add(notChecked(NoStore,
			"any attachments, since none could be opened beside the log; if they are elsewhere, give --journal"))
	}
	if n := r.Facts.Journals; n > 0 {
		r.Attachments.add(Finding{
			Kind:    Verified,
			Outcome: outcome.Passed,
			Count:   n,
			Title:   "Verified",
			Text:    "the attachments of " + text.Count(n, "run") + " match their hashes and the log",
		})
	}
	if n := r.Facts.Unjournaled; n > 0 {
		f := notChecked(NoJournal, text.Count(n, "run")+" recorded without a journal")
		f.Count = n
		r.Attachments.add(caveat(text.Count(n, "run")+" without one", f))
	}
	if n := r.Facts.Erased; n > 0 {
		f := notChecked(Erased, text.Count(n, "erased run"))
		f.Count = n
		r.Attachments.add(f)
	}
	r.Attachments.add(notChecked(TrustedHost,
		"that the host recorded truthful inputs or ran in a protected environment"))
}
