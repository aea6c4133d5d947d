package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/text"
)

func printExplanation(w io.Writer, e *reprise.Explanation) {
	fmt.Fprintf(w, "\n%s\n", faint("Lines marked > ran, and lines marked - did not."))
	for _, file := range e.Files {
		if file.Name != "" {
			fmt.Fprintf(w, "\n%s\n", heading("imported: "+text.Escape(file.Name)))
		}
		for _, line := range file.Lines {
			printExplainedLine(w, &line)
		}
	}
}

func printExplainedLine(w io.Writer, l *archive.ExplainedLine) {
	s := text.Escape(strings.ReplaceAll(l.Text, "\t", "  "))
	switch {
	case l.Runs > 0:
		fmt.Fprintf(w, "%4d > %s\n", l.Number, s)
	case l.Statement:
		fmt.Fprintln(w, faint(fmt.Sprintf("%4d - %s", l.Number, s)))
	default:
		fmt.Fprintln(w, faint(strings.TrimRight(fmt.Sprintf("%4d   %s", l.Number, s), " ")))
	}
	indent := strings.Repeat(" ", 9+len(s)-len(strings.TrimLeft(s, " ")))
	note := func(format string, args ...any) { fmt.Fprintf(w, "%s=> %s\n", indent, fmt.Sprintf(format, args...)) }
	switch {
	case l.True+l.False > 1:
		note("%s %s, %s %s", good("true"), text.Count(l.True, "time"), doubt("false"), text.Count(l.False, "time"))
	case l.True == 1:
		note("%s", good("true"))
	case l.False == 1:
		note("%s", doubt("false"))
	}
	for i, v := range l.Values {
		if hidden := l.Assignments - int64(len(l.Values)); hidden > 0 && i == len(l.Values)-1 {
			note("%s", faint(fmt.Sprintf("(%d more, and then)", hidden)))
		}
		note("%s = %s", text.Escape(v.Name), heading(text.Escape(v.Value)))
	}
}
