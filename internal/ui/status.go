package ui

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

// verifyAgain is the button that waits for new verdicts.
func (s *Site) verifyAgain(w http.ResponseWriter, r *http.Request) {
	if s.index != nil {
		_ = s.index.CatchUp(r.Context(), nil) // the page says what is wrong
		s.audits.chain.again(r.Context())
		s.audits.journals.again(r.Context())
	}
	http.Redirect(w, r, s.access.base+sectionLog, http.StatusSeeOther)
}

// withFault returns an audit that takes account of what has gone wrong since, if anything has.
func (a *audit) withFault(err error) *audit {
	if err == nil {
		return a
	}
	return &audit{err: err, registryErr: a.registryErr, began: time.Now()}
}

// dated keeps a good verdict that may no longer hold from looking like one that does.
func dated(c check, a *audit, fresh bool) check {
	if !fresh && c.Tone == layout.Good {
		c.Tone, c.Verdict = layout.Info, c.Verdict+" at "+a.began.UTC().Format(time.TimeOnly)
		c.Detail += " It is being verified again; reload to see."
	}
	return c
}

// failure words a pass that did not reach the end.
func failure(name string, err error) check {
	c := check{Name: name, Tone: layout.Bad, Verdict: "Failed", Detail: sentence(err.Error())}
	if broken, ok := errors.AsType[*ledger.BrokenError](err); ok {
		c.Verdict, c.Line = "Broken at line "+humanize.Comma(broken.Line), broken.Line-1
	} else if fault, ok := errors.AsType[*reprise.VerifyError](err); ok && fault.Line != 0 {
		c.Verdict, c.Line = "Failed at line "+humanize.Comma(fault.Line), fault.Line
	} else if !isFault(err) {
		c.Tone, c.Verdict = layout.Doubt, "Could not be read"
	}
	return c
}

func unchecked(name, why string) check {
	return check{Name: name, Tone: layout.Plain, Verdict: "Not checked", Detail: why}
}

const (
	chainFirst    = "The chain has to verify first."
	unrecordedRun = "A run began to write and was killed, or is still going. reprise audit-verify says which."
)

func shortOfStore(reached int64) string {
	return fmt.Sprintf("The log was seen to reach line %s. It was rotated or cut, or is an unfinished copy.", humanize.Comma(reached))
}

func (a *audit) chainCheck() check {
	c := check{Name: "Chain", Tone: layout.Doubt}
	switch {
	case a.err != nil:
		return failure(c.Name, a.err)
	case a.Torn > 0:
		c.Verdict = "Torn last line"
		c.Detail = fmt.Sprintf("After %s that link come %s that are no whole record, as a crash or a full disk leaves. The next append sets them aside.",
			layout.Count(a.Records, "record"), layout.Count(a.Torn, "byte"))
	case a.Reached > 0:
		c.Verdict, c.Detail = "Records missing", shortOfStore(a.Reached)
	case len(a.Unrecorded) > 0:
		c.Verdict, c.Detail = layout.Count(int64(len(a.Unrecorded)), "run")+" with no record", unrecordedRun
	case a.Records == 0:
		c.Verdict, c.Detail = "Empty", "There is no record to check."
	default:
		c.Tone, c.Verdict = layout.Good, "Intact"
		c.Detail = fmt.Sprintf("Each record links to the one before. The latest hash is %.12s…", a.Head.Hash)
	}
	return c
}

// sealCheck counts the records up to head, which may be more than the audit saw.
func (a *audit) sealCheck(seals int, head int64) check {
	c := check{Name: "Seal", Tone: layout.Doubt}
	switch {
	case seals == 0:
		c.Verdict, c.Detail = "No seal", "A chain alone cannot show that its tail was not cut or replaced. Give --seal and --key."
	case a.sealFault != nil:
		c.Tone, c.Verdict, c.Detail = layout.Bad, "Does not hold", sentence(a.sealFault.Error())
	case a.sealed == nil:
		return unchecked(c.Name, chainFirst)
	case a.sealed.Size < head:
		c.Verdict = layout.Count(head-a.sealed.Size, "newer record")
		c.Detail = fmt.Sprintf("The seal holds up to line %s and is signed by %s. Nothing vouches for the rest yet.", humanize.Comma(a.sealed.Size), a.signer)
	default:
		c.Tone, c.Verdict, c.Detail = layout.Good, "Sealed", fmt.Sprintf("Every record is under a seal signed by %s.", a.signer)
	}
	return c
}

func (a *audit) releaseCheck(hasRegistry bool) check {
	c := check{Name: "Releases", Tone: layout.Doubt}
	switch r := a.released; {
	case !hasRegistry:
		return unchecked(c.Name, "Give --registry to hold each run against what was published.")
	case a.registryErr != nil:
		c = failure(c.Name, a.registryErr)
		c.Verdict, c.Line = "The registry does not verify", 0
	case a.err != nil:
		return unchecked(c.Name, chainFirst)
	case r.Unpublished > 0:
		first := r.Breaches[0]
		c.Tone, c.Verdict, c.Line = layout.Bad, layout.Count(r.Unpublished, "unpublished run"), first.Line
		c.Detail = sentence(fmt.Sprintf("The first is of %s: %s", text.Shorten(first.Rule, 100), first.Reason))
	case r.Published == 0:
		return unchecked(c.Name, "The log has no runs.")
	case r.Late > 0:
		c.Verdict, c.Line = layout.Count(r.Late, "run")+" after retirement", r.FirstLate
		c.Detail = "Each version was published and in force at the registry head that its run names, but a later record had retired or ended it. " +
			"A long batch, a resumed run or a stale copy of the registry does this."
	case !a.signed:
		c.Verdict, c.Detail = "Signatures not checked", "Every run used a published version, but its names are only labels. Give --trusted-keys."
	default:
		c.Tone, c.Verdict, c.Detail = layout.Good, "All published", "Every run used a published version that two trusted keys signed."
	}
	return c
}

func (a *audit) journalCheck(hasJournal bool) check {
	c := check{Name: "Journals", Tone: layout.Doubt}
	switch {
	case !hasJournal:
		return unchecked(c.Name, "There was no journal beside the log. If it is elsewhere, give --journal.")
	case a == nil:
		return check{Name: c.Name, Tone: layout.Plain, Verdict: "Being checked", Detail: "Every attachment is being read. Reload to see the verdict."}
	case is[*ledger.BrokenError](a.err):
		return unchecked(c.Name, chainFirst)
	case a.err != nil:
		return failure(c.Name, a.err)
	}
	parts := []string{fmt.Sprintf("The attachments of %s are whole and their own.", layout.Count(a.Journals, "run"))}
	if a.Erased > 0 {
		parts = append(parts, fmt.Sprintf("Erased on record: %s.", layout.Count(a.Erased, "run")))
	}
	switch {
	case len(a.Unerased) > 0:
		c.Verdict, c.Line = "Unfinished erasure", a.Unerased[0]
		parts = append(parts, "The store still has a journal that was to go. Run reprise erase again.")
	case len(a.Unrecorded) > 0:
		c.Verdict = layout.Count(int64(len(a.Unrecorded)), "run") + " with no record"
		parts = append(parts, unrecordedRun)
	case a.Reached > 0:
		c.Verdict = "Records missing"
		parts = append(parts, shortOfStore(a.Reached))
	case a.Records > 0 && a.Torn == 0 && !a.Conclusive():
		c.Verdict = "Inconclusive"
		parts = append(parts, "Not all could be checked. reprise audit-verify says why.")
	case a.Unjournaled > 0:
		c.Verdict = layout.Count(a.Unjournaled, "run") + " without one"
		parts = append(parts, "Those recorded without a journal cannot be replayed.")
	case a.Journals == 0:
		return unchecked(c.Name, "No run has a journal to check.")
	default:
		c.Tone, c.Verdict = layout.Good, "Whole"
	}
	c.Detail = strings.Join(parts, " ")
	return c
}
