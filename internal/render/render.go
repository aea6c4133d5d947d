// Package render turns the results of reprise's commands into text, JSON and CSV. The HTML and JUnit reports are in
// the packages below it.
//
// Each file has the reports of one subject. A function such as [Backtest] writes text for people to an io.Writer.
// Its counterpart with the suffix JSON returns the value that --json prints. A result that may have millions of
// items is written as it is produced, through a [JSONReport] or a type such as [LogReplay].
//
// This package decides nothing: verdicts arrive with the results, and package cli chooses the exit code. Recorded
// text may contain control characters, so all of it goes through [text.Escape]. A function that returns no error
// ignores failed writes; give it a bufio.Writer to learn of them.
package render

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/fatih/color"

	"github.com/reprise/reprise/internal/text"
)

// Colours for standard output. They turn themselves off under NO_COLOR, and when that is not a terminal.
var (
	green  = color.New(color.FgGreen).SprintFunc()
	red    = color.New(color.FgRed, color.Bold).SprintFunc()
	yellow = color.New(color.FgYellow).SprintFunc()
	faint  = color.New(color.Faint).SprintFunc()
	bold   = color.New(color.Bold).SprintFunc()
)

// chunkBytes is how much of a long result is escaped and written at a time.
const chunkBytes = 64 << 10

// first returns the first n items, or all of them if there are fewer.
func first[T any](items []T, n int) []T { return items[:min(len(items), n)] }

// writeList writes a line for each of the first limit items, and says how many more there are.
func writeList[T any](w io.Writer, indent string, items []T, limit int, describe func(T) string) {
	for _, item := range first(items, limit) {
		fmt.Fprintln(w, indent+describe(item))
	}
	if len(items) > limit {
		fmt.Fprintf(w, "%sand %d more\n", indent, len(items)-limit)
	}
}

// writeNote writes a remark in faint text, unless it is empty.
func writeNote(w io.Writer, note string) {
	if note != "" {
		fmt.Fprintln(w, faint(text.Escape(note)))
	}
}

// writeNotChecked lists what a check left out, so that a pass is not read as covering it.
func writeNotChecked(w io.Writer, items []string) {
	for _, item := range items {
		writeNote(w, "not checked: "+item)
	}
}

// escapef is fmt.Sprintf for arguments that may contain control characters.
func escapef(format string, args ...any) string { return text.Escape(fmt.Sprintf(format, args...)) }

// newTable returns a writer that aligns tab-separated columns when it is flushed.
func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// sourcePlace names a line of a rule. file is empty for the rule's main file, and line is 0 for a whole file.
func sourcePlace(file string, line int) string {
	switch {
	case file == "":
		return fmt.Sprintf("line %d", line)
	case line == 0:
		return text.Escape(file)
	}
	return fmt.Sprintf("%s line %d", text.Escape(file), line)
}
