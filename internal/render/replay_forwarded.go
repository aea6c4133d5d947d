package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/observe"
	"github.com/reprise/reprise/internal/traffic/replay"
)

// writeChangedReads lists, by route, the reads of a forwarded database that are new or no longer made.
func writeChangedReads(w io.Writer, f *replay.Forwarded) {
	reads := f.Reads()
	if len(reads) == 0 {
		return
	}
	fmt.Fprintln(w, "\nChanged reads, which pass:")
	route := ""
	for _, read := range first(reads, shownReplayGroups) {
		if read.Route != route {
			route = read.Route
			fmt.Fprintln(w, "  "+text.Escape(route))
		}
		sign := "+"
		if read.Change == observe.StatementGone {
			sign = "-"
		}
		fmt.Fprintln(w, escapef("    %s %s  (%s)", sign, shortenRead(read.Statement), text.Count(read.Count, "time")))
	}
	writeOmitted(w, len(reads)-shownReplayGroups, "changed read")
}

// shortenRead leaves out the middle of a long statement, where an ORM lists the columns.
func shortenRead(statement string) string {
	const head, tail = 60, 140
	if len(statement) <= head+tail {
		return statement
	}
	return text.Truncate(statement, head) + text.Excerpt(statement, len(statement)-tail, tail)
}

// writeForwarded writes the notes about forwarded ports.
func writeForwarded(w io.Writer, f *replay.Forwarded) {
	if f != nil && f.Summary != nil {
		fmt.Fprintln(w, escapef("Observed: %s: %s as recorded, %d left to skipped operations",
			strings.Join(f.Observed, ", "), text.Count(f.Matched, "write"), f.Skipped))
	}
	lines := f.Unchecked()
	for _, line := range first(lines, shownReplayRoutes) {
		fmt.Fprintln(w, escapef("Not compared: %s", line))
	}
	writeOmitted(w, len(lines)-shownReplayRoutes, "write")
}
