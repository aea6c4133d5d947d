package cli

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise"
)

func (c *eraseCommand) report(e *reprise.Erasure) error {
	warnings := erasureWarnings(e)
	defer func() {
		for _, warning := range warnings {
			c.notef("%s", printable(warning))
		}
	}()
	if !c.json {
		var text bytes.Buffer
		c.print(&text, e)
		_, err := c.stdout.Write(text.Bytes())
		return outputError(err)
	}
	report := struct {
		Executed    bool    `json:"executed"`
		Lines       []int64 `json:"lines"`
		RecordLines []int64 `json:"record_lines"`
		*reprise.Erasure
		Warnings []string `json:"warnings"`
	}{Executed: c.opts.Execute, Erasure: e, Warnings: warnings}
	for _, run := range e.Runs {
		report.Lines = append(report.Lines, run.Line)
	}
	for _, at := range e.Records {
		report.RecordLines = append(report.RecordLines, at.Line)
	}
	return c.startReport("").summarize(report)
}

func (c *eraseCommand) print(w io.Writer, e *reprise.Erasure) {
	const shown = 200
	for _, run := range e.Runs[:min(len(e.Runs), shown)] {
		fmt.Fprintln(w, printable(describeErasedRun(run)))
	}
	if len(e.Runs) > shown {
		fmt.Fprintf(w, "and %d more; --json lists them all\n", len(e.Runs)-shown)
	}
	if e.Earlier != nil {
		fmt.Fprintln(w, "erased earlier:", linesText(e.Earlier))
	}
	var parts []string
	for _, part := range []struct {
		count int
		noun  string
	}{{e.Journals, "journal"}, {e.Bodies, "body attachment"}, {e.Orphans, "orphaned journal"}, {e.Strays, "stray attachment"}, {len(e.Markers), "marker"}} {
		if part.count > 0 {
			parts = append(parts, counted(part.count, part.noun))
		}
	}
	what := counted(len(e.Runs), "run")
	if parts != nil {
		what += ": " + strings.Join(parts, ", ")
	}
	switch {
	case parts == nil && e.Runs == nil && e.Earlier == nil:
		fmt.Fprintln(w, heading("no journal matches, so there is nothing to erase"))
	case parts == nil && e.Runs == nil:
		fmt.Fprintln(w, heading("nothing is left to erase"))
	case c.opts.Execute:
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
	text := fmt.Sprintf("line %d: %s@%s", run.Line, run.RuleID, run.RuleVersion)
	if len(run.Labels) > 0 {
		text += " (" + labelsText(run.Labels) + ")"
	}
	if run.SharesWith != 0 {
		text += fmt.Sprintf(", which shares its journal with line %d", run.SharesWith)
	} else if run.ResumedWith != 0 {
		text += fmt.Sprintf(", which has the input of line %d, before or after a pause", run.ResumedWith)
	}
	if run.Damaged {
		text += "; it is damaged, and will go on failing verification"
	}
	return text
}

// erasureWarnings says what an erasure leaves behind.
func erasureWarnings(e *reprise.Erasure) (warnings []string) {
	warn := func(applies bool, format string, args ...any) {
		if applies {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	var labelled, unsalted, sharing []int64
	for _, run := range e.Runs {
		if len(run.Labels) > 0 {
			labelled = append(labelled, run.Line)
		}
		if !run.Salted {
			unsalted = append(unsalted, run.Line)
		}
	}
	for _, shared := range e.Shared {
		sharing = append(sharing, shared.Line)
	}
	slices.Sort(sharing)
	warn(labelled != nil, "labels remain in the log, on %s", linesText(labelled))
	warn(labelled == nil && e.Runs != nil, "records and their labels remain in the log; these have no labels")
	warn(unsalted != nil, "the hashes of %s are not salted, so they confirm a right guess at the whole input or output", linesText(unsalted))
	warn(sharing != nil, "kept: %s, also part of %s", counted(len(e.Shared), "attachment"), linesText(slices.Compact(sharing)))
	warn(e.OtherOrphans > 0, "kept: %s with other inputs and no record; --all-orphans removes them", counted(e.OtherOrphans, "journal"))
	for _, u := range slices.Concat(e.Markers, e.Claims) {
		warn(true, "%s; if it is still going, erase again when it has ended", describeUnrecorded(u))
	}
	warn(e.Unjournaled > 0, "not looked at: %s recorded without a journal", counted(e.Unjournaled, "run"))
	for _, path := range e.UnseenPaths {
		warn(true, "no journal has a value at %s; check the path against \"reprise show\"", path)
	}
	warn(e.Runs != nil, "copies are not reached: backups, receipts that were handed out, and files that the runs wrote")
	return warnings
}

// linesText gives "line 3" or "lines 3, 5", and no more than a few.
func linesText(lines []int64) string {
	const shown = 10
	var texts []string
	for _, line := range lines[:min(len(lines), shown)] {
		texts = append(texts, strconv.FormatInt(line, 10))
	}
	switch text := strings.Join(texts, ", "); {
	case len(lines) == 1:
		return "line " + text
	case len(lines) > shown:
		return fmt.Sprintf("lines %s and %d more", text, len(lines)-shown)
	default:
		return "lines " + text
	}
}
