package cli

import (
	"bufio"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/compact"
	"github.com/reprise/reprise/internal/audit/erase"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/text"
)

// shownRuns is how many runs of each kind the text report names.
const shownRuns = 200

// erasureReport prints an erasure as it is told of it: the runs, then the holders, then the rest.
type erasureReport struct {
	*eraseCommand
	out  *bufio.Writer // for text; it keeps its first error for Flush
	json *jsonReport   // nil until there is something to print

	lines                    compact.Lines // kept only for --json
	runs, labelled, unsalted lineTally
	holders                  holderReport
}

// lineTally counts lines, and keeps the first few.
type lineTally struct {
	first []int64
	count int
}

const shownLines = 10

func (t *lineTally) add(line int64) {
	t.count++
	if len(t.first) < shownLines {
		t.first = append(t.first, line)
	}
}

func (t lineTally) String() string { return text.Lines(t.first, t.count) }

func (t lineTally) join(separator string) string {
	var texts []string
	for _, line := range t.first {
		texts = append(texts, strconv.FormatInt(line, 10))
	}
	return strings.Join(texts, separator)
}

// linesText gives "line 3" or "lines 3, 5", and no more than a few.
func linesText(lines []int64) string {
	return lineTally{lines[:min(len(lines), shownLines)], len(lines)}.String()
}

// advance opens one of the JSON object's lists, after those that come before it.
func (r *erasureReport) advance(list string) {
	lists := []string{"runs", "holders", "lines", "erased_earlier"}
	if r.json == nil {
		r.json = r.startReport(lists[0])
	}
	for r.json.list != list {
		r.json.nextList(lists[slices.Index(lists, r.json.list)+1])
	}
}

func (r *erasureReport) addRun(run reprise.ErasedRun) error {
	r.runs.add(run.Line)
	if len(run.Labels) > 0 {
		r.labelled.add(run.Line)
	}
	if !run.Salted {
		r.unsalted.add(run.Line)
	}
	if r.asJSON {
		r.lines.Add(run.Line)
		r.advance("runs")
		return r.json.add(run)
	}
	if r.runs.count <= shownRuns {
		fmt.Fprintln(r.out, text.Escape(describeErasedRun(run)))
	}
	return nil
}

func (r *erasureReport) addHolder(h erase.Holder) error {
	r.holders.add(h)
	if r.asJSON {
		r.advance("holders")
		return r.json.add(h)
	}
	return nil
}

// finish prints what follows the runs and the holders.
func (r *erasureReport) finish(e *reprise.Erasure) error {
	warnings := r.warnings(e)
	defer func() {
		for _, warning := range warnings {
			r.notef("%s", text.Escape(warning))
		}
	}()
	if r.asJSON {
		return r.finishJSON(e, warnings)
	}
	r.printSummary(e)
	r.holders.print(r.out)
	return outputError(r.out.Flush())
}

func (r *erasureReport) finishJSON(e *reprise.Erasure, warnings []string) error {
	var text []byte
	r.advance("lines")
	for line := range r.lines.All() {
		text = strconv.AppendInt(text[:0], line, 10)
		if err := r.json.addText(text); err != nil {
			return err
		}
	}
	r.advance("erased_earlier")
	for _, line := range e.Earlier {
		text = strconv.AppendInt(text[:0], line, 10)
		if err := r.json.addText(text); err != nil {
			return err
		}
	}
	summary := struct {
		Executed    bool    `json:"executed"`
		RecordLines []int64 `json:"record_lines"`
		*reprise.Erasure
		StillStored bool     `json:"still_stored"`
		Warnings    []string `json:"warnings"`

		// These hide the members that have been printed.
		Runs    struct{} `json:"runs,omitzero"`
		Holders struct{} `json:"holders,omitzero"`
		Earlier struct{} `json:"erased_earlier,omitzero"`
	}{Executed: r.opts.Execute, Erasure: e, StillStored: e.StillStored(), Warnings: warnings}
	for _, at := range e.Records {
		summary.RecordLines = append(summary.RecordLines, at.Line)
	}
	return r.json.summarize(summary)
}

func (r *erasureReport) printSummary(e *reprise.Erasure) {
	w := r.out
	if r.runs.count > shownRuns {
		fmt.Fprintf(w, "and %d more; --json lists them all\n", r.runs.count-shownRuns)
	}
	if e.Earlier != nil {
		fmt.Fprintln(w, "erased earlier:", linesText(e.Earlier))
	}
	var parts []string
	for _, part := range []struct {
		count int
		noun  string
	}{
		{e.Journals, "journal"}, {e.Bodies, "body attachment"}, {e.Orphans, "orphaned journal"},
		{e.Strays, "stray attachment"}, {len(e.Markers), "marker"},
	} {
		if part.count > 0 {
			parts = append(parts, text.Count(part.count, part.noun))
		}
	}
	what := text.Count(r.runs.count, "run")
	if parts != nil {
		what += ": " + strings.Join(parts, ", ")
	}
	nothing := parts == nil && r.runs.count == 0
	switch {
	case nothing && e.StillStored():
		fmt.Fprintln(w, heading("this command has nothing to erase"))
	case nothing && e.Earlier == nil:
		fmt.Fprintln(w, heading("no journal matches, so there is nothing to erase"))
	case nothing:
		fmt.Fprintln(w, heading("nothing is left to erase"))
	case r.opts.Execute:
		fmt.Fprintln(w, heading("erased "+what))
	default:
		fmt.Fprintln(w, heading("would erase "+what))
		fmt.Fprintln(w, "nothing was changed; add --execute to erase, which cannot be undone")
	}
	for _, at := range e.Records {
		fmt.Fprintf(w, "the erasure is recorded as line %d\n", at.Line)
	}
}

func describeErasedRun(run reprise.ErasedRun) string {
	described := fmt.Sprintf("line %d: %s@%s", run.Line, run.RuleID, run.RuleVersion)
	if len(run.Labels) > 0 {
		described += " (" + text.Labels(run.Labels) + ")"
	}
	if run.SharesWith != 0 {
		described += fmt.Sprintf(", which shares its journal with line %d", run.SharesWith)
	} else if run.ResumedWith != 0 {
		described += fmt.Sprintf(", which has the input of line %d, before or after a pause", run.ResumedWith)
	}
	if run.Damaged {
		described += "; it is damaged, and will go on failing verification"
	}
	return described
}

// warnings says what an erasure leaves behind.
func (r *erasureReport) warnings(e *reprise.Erasure) (warnings []string) {
	warn := func(applies bool, format string, args ...any) {
		if applies {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	anyRun := r.runs.count > 0
	warn(r.labelled.count > 0, "labels remain in the log, on %s", r.labelled)
	warn(r.labelled.count == 0 && anyRun, "records and their labels remain in the log; these have no labels")
	warn(r.unsalted.count > 0, "the hashes of %s are not salted, so they confirm a right guess at the whole input or output", r.unsalted)
	warnings = append(warnings, describeShared(e.Shared)...)
	warn(e.Kept != nil, "still stored: the journal of %s, until the other run that has it is erased too", linesText(e.Kept))
	warn(e.Later != nil, "still stored: %s, recorded after this command began; run it again", linesText(e.Later))
	warn(e.OtherOrphans > 0, "kept: %s with other inputs and no record; --all-orphans removes them", text.Count(e.OtherOrphans, "journal"))
	for _, u := range slices.Concat(e.Markers, e.Claims) {
		warn(true, "%s; if it is still going, erase again when it has ended", marks.DescribeUnrecorded(u))
	}
	warn(e.Unjournaled > 0, "not looked at: %s recorded without a journal", text.Count(e.Unjournaled, "run"))
	for _, path := range e.UnseenPaths {
		warn(true, "no journal has a value at %s; check the path against \"reprise show\"", path)
	}
	warn(anyRun, "copies are not reached: backups, until audit-copy next updates them; receipts that were handed out; and files that the runs wrote")
	return warnings
}

// describeShared gives a line for each log whose runs keep attachments.
func describeShared(shared []erase.SharedAttachment) (texts []string) {
	var logs []string
	lines := map[string][]int64{}
	for _, a := range shared {
		if lines[a.Log] == nil {
			logs = append(logs, a.Log)
		}
		lines[a.Log] = append(lines[a.Log], a.Line)
	}
	for _, log := range logs {
		count := text.Count(len(lines[log]), "attachment")
		slices.Sort(lines[log])
		texts = append(texts, fmt.Sprintf("kept: %s, also part of %s%s", count, linesText(slices.Compact(lines[log])), ofLog(log)))
	}
	return texts
}

func ofLog(log string) string {
	if log == "" {
		return ""
	}
	return " of " + log
}
