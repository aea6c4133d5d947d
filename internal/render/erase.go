package render

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/compact"
	"github.com/reprise/reprise/internal/audit/erase"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
)

const (
	shownErasedRuns = 200 // how many runs of each kind the text report describes
	shownLines      = 10  // how many line numbers a sentence lists
)

// erasureLists are the lists in the JSON of an erasure, in order.
var erasureLists = []string{"runs", "holders", "lines", "erased_earlier"}

// An Erasure writes the report of "reprise erase" as it arrives: the runs, then the holders, then the summary.
// A holder is a run that is not erased, although it holds the value that was searched for.
type Erasure struct {
	out      *bufio.Writer // keeps its first error for Flush
	json     *JSONReport
	executed bool

	lines                    compact.Lines // kept only for JSON
	runs, labelled, unsalted lineTally
	likelyHolders            holderList
	chanceHolders            holderList
}

// NewErasure returns an Erasure that adds to report, whose list must be "runs", or writes text to w if report is nil.
// executed is false for a dry run.
func NewErasure(w io.Writer, report *JSONReport, executed bool) *Erasure {
	return &Erasure{out: bufio.NewWriter(w), json: report, executed: executed}
}

// AddRun reports a run that is erased, or would be.
func (r *Erasure) AddRun(run reprise.ErasedRun) error {
	r.runs.add(run.Line)
	if len(run.Labels) > 0 {
		r.labelled.add(run.Line)
	}
	if !run.Salted {
		r.unsalted.add(run.Line)
	}
	if r.json != nil {
		r.lines.Add(run.Line)
		return r.json.add(run)
	}
	if r.runs.count <= shownErasedRuns {
		fmt.Fprintln(r.out, text.Escape(describeErasedRun(run)))
	}
	return nil
}

// AddHolder reports a holder. No run may be added afterwards.
func (r *Erasure) AddHolder(h erase.Holder) error {
	if r.json != nil {
		r.skipToList("holders")
		return r.json.add(h)
	}
	if h.Likely {
		r.likelyHolders.add(h, shownErasedRuns)
	} else {
		r.chanceHolders.add(h, shownLines)
	}
	return nil
}

// Finish writes the summary. It returns warnings about what the erasure leaves behind, for standard error.
func (r *Erasure) Finish(e *reprise.Erasure) (warnings []string, err error) {
	warnings = r.warnings(e)
	if r.json != nil {
		return warnings, r.finishJSON(e, warnings)
	}
	r.writeSummary(e)
	r.likelyHolders.write(r.out, "the value is still stored in")
	r.chanceHolders.write(r.out, "the same short value, perhaps by chance, is in")
	writeHoldingArtifacts(r.out, e.Artifacts)
	return warnings, outcome.Storage(r.out.Flush())
}

// skipToList closes JSON lists until the named one is current.
func (r *Erasure) skipToList(list string) {
	for r.json.list != list {
		next := slices.Index(erasureLists, r.json.list) + 1
		r.json.nextList(erasureLists[next])
	}
}

func (r *Erasure) finishJSON(e *reprise.Erasure, warnings []string) error {
	var buf []byte
	addLine := func(line int64) error {
		buf = strconv.AppendInt(buf[:0], line, 10)
		return r.json.addText(buf)
	}
	r.skipToList("lines")
	for line := range r.lines.All() {
		if err := addLine(line); err != nil {
			return err
		}
	}
	r.skipToList("erased_earlier")
	for _, line := range e.Earlier {
		if err := addLine(line); err != nil {
			return err
		}
	}
	summary := struct {
		Executed    bool    `json:"executed"`
		RecordLines []int64 `json:"record_lines"`
		*reprise.Erasure
		StillStored bool     `json:"still_stored"`
		Warnings    []string `json:"warnings"`

		// These hide the members of Erasure that have already been written.
		Runs    struct{} `json:"runs,omitzero"`
		Holders struct{} `json:"holders,omitzero"`
		Earlier struct{} `json:"erased_earlier,omitzero"`
	}{Executed: r.executed, Erasure: e, StillStored: e.StillStored(), Warnings: warnings}
	for _, at := range e.Records {
		summary.RecordLines = append(summary.RecordLines, at.Line)
	}
	return r.json.Summarize(summary)
}

func (r *Erasure) writeSummary(e *reprise.Erasure) {
	w := r.out
	if r.runs.count > shownErasedRuns {
		fmt.Fprintf(w, "and %d more; --json lists them all\n", r.runs.count-shownErasedRuns)
	}
	if e.Earlier != nil {
		fmt.Fprintln(w, "erased earlier:", Lines(e.Earlier))
	}
	removed := describeRemoved(e)
	what := text.Count(r.runs.count, "run")
	if removed != "" {
		what += ": " + removed
	}
	nothing := removed == "" && r.runs.count == 0
	switch {
	case nothing && e.StillStored():
		fmt.Fprintln(w, bold("this command has nothing to erase"))
	case nothing && e.Earlier == nil:
		fmt.Fprintln(w, bold("no journal matches, so there is nothing to erase"))
	case nothing:
		fmt.Fprintln(w, bold("nothing is left to erase"))
	case r.executed:
		fmt.Fprintln(w, bold("erased "+what))
	default:
		fmt.Fprintln(w, bold("would erase "+what))
		fmt.Fprintln(w, "nothing was changed; add --execute to erase, which cannot be undone")
	}
	for _, at := range e.Records {
		fmt.Fprintf(w, "the erasure is recorded as line %d\n", at.Line)
	}
}

// describeRemoved counts what an erasure removes from the store, as in "2 journals, 1 marker".
func describeRemoved(e *reprise.Erasure) string {
	var parts []string
	add := func(n int, noun string) {
		if n > 0 {
			parts = append(parts, text.Count(n, noun))
		}
	}
	add(e.Journals, "journal")
	add(e.Bodies, "body attachment")
	add(e.Orphans, "orphaned journal")
	add(e.Strays, "stray attachment")
	add(len(e.Markers), "marker")
	return strings.Join(parts, ", ")
}

func describeErasedRun(run reprise.ErasedRun) string {
	s := fmt.Sprintf("line %d: %s@%s", run.Line, run.RuleID, run.RuleVersion)
	if len(run.Labels) > 0 {
		s += " (" + text.Labels(run.Labels) + ")"
	}
	if run.SharesWith != 0 {
		s += fmt.Sprintf(", which shares its journal with line %d", run.SharesWith)
	} else if run.ResumedWith != 0 {
		s += fmt.Sprintf(", which has the input of line %d, before or after a pause", run.ResumedWith)
	}
	if run.Damaged {
		s += "; it is damaged, and will go on failing verification"
	}
	return s
}

func (r *Erasure) warnings(e *reprise.Erasure) (warnings []string) {
	warnf := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if r.labelled.count > 0 {
		warnf("labels remain in the log, on %s", r.labelled)
	} else if r.runs.count > 0 {
		warnf("records and their labels remain in the log; these have no labels")
	}
	if r.unsalted.count > 0 {
		warnf("the hashes of %s are not salted, so they can confirm a guess at the whole input or output", r.unsalted)
	}
	warnings = append(warnings, describeShared(e.Shared)...)
	if e.Kept != nil {
		warnf("still stored: the journal of %s, until the other run that has it is erased too", Lines(e.Kept))
	}
	if e.Later != nil {
		warnf("still stored: %s, recorded after this command began; run it again", Lines(e.Later))
	}
	if e.OtherOrphans > 0 {
		warnf("kept: %s with other inputs and no record; --all-orphans removes them",
			text.Count(e.OtherOrphans, "journal"))
	}
	for _, u := range slices.Concat(e.Markers, e.Claims) {
		warnf("%s; if it is still going, erase again when it has ended", marks.DescribeUnrecorded(u))
	}
	if e.Unjournaled > 0 {
		warnf("not searched: %s recorded without a journal", text.Count(e.Unjournaled, "run"))
	}
	for _, hash := range e.UnreadArtifacts {
		warnf("not searched: the artifact %v, which is damaged or from a newer reprise", hash)
	}
	for _, path := range e.UnseenPaths {
		warnf(`no journal has a value at %s; check the path against "reprise show"`, path)
	}
	if r.runs.count > 0 {
		warnf("not erased: backups, until audit-copy next updates them; receipts that were given out; " +
			"and files that the runs wrote")
	}
	return warnings
}

// describeShared returns a line for each log whose runs still need attachments of the erased runs.
func describeShared(shared []erase.SharedAttachment) (warnings []string) {
	var logs []string
	linesByLog := map[string][]int64{}
	for _, a := range shared {
		if linesByLog[a.Log] == nil {
			logs = append(logs, a.Log)
		}
		linesByLog[a.Log] = append(linesByLog[a.Log], a.Line)
	}
	for _, log := range logs {
		lines := linesByLog[log]
		count := text.Count(len(lines), "attachment")
		slices.Sort(lines)
		lines = slices.Compact(lines)
		warnings = append(warnings, fmt.Sprintf("kept: %s, also part of %s%s", count, Lines(lines), ofLog(log)))
	}
	return warnings
}

// ofLog returns the words that follow a line number of another log. log is empty for the log being erased.
func ofLog(log string) string {
	if log == "" {
		return ""
	}
	return " of " + log
}

// Lines returns "line 3" or "lines 3, 5". It lists only the first few.
func Lines(lines []int64) string { return text.Lines(first(lines, shownLines), len(lines)) }

// A lineTally counts line numbers, and keeps the first few.
type lineTally struct {
	first []int64
	count int
}

func (t *lineTally) add(line int64) {
	t.count++
	if len(t.first) < shownLines {
		t.first = append(t.first, line)
	}
}

func (t lineTally) String() string { return text.Lines(t.first, t.count) }
