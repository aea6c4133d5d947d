package render

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

// A LogListing writes the records that "reprise log" selects, as they are read.
type LogListing struct {
	out     *bufio.Writer // keeps its first error for Flush
	json    *JSONReport
	started bool
}

// NewLogListing returns a listing that adds to report, or writes text to w if report is nil.
func NewLogListing(w io.Writer, report *JSONReport) *LogListing {
	return &LogListing{out: bufio.NewWriterSize(w, 64<<10), json: report}
}

// Add lists one record. run is nil if the record is not a run.
func (l *LogListing) Add(stored *ledger.Record, run *reprise.Record) error {
	if l.json != nil {
		// The record is inserted as it is stored, and not parsed again.
		const item = `{"line":%d,"sha256":"%v","record":%s}`
		return l.json.addText(fmt.Appendf(nil, item, stored.Line, stored.Hash, stored.Raw))
	}
	const row = "%6v  %-20s  %-7s  %s\n"
	if !l.started {
		l.started = true
		fmt.Fprint(l.out, faint(fmt.Sprintf(row, "LINE", "TIME", "OUTCOME", "RULE")))
	}
	ending := "-"
	subject := "(" + stored.Kind() + " record)"
	if run != nil {
		ending = string(run.Ending())
		subject = describeListedRun(run)
	}
	fmt.Fprintf(l.out, row, stored.Line, stored.Time().UTC().Format(time.RFC3339), ending, text.Escape(subject))
	return nil
}

func describeListedRun(run *reprise.Record) string {
	s := strings.TrimSpace(run.RuleID + "@" + run.RuleVersion + "  " + text.Labels(run.Labels))
	if !record.RuntimeOf(run).HasArtifact {
		s += "  (" + run.Runtime + ")"
	}
	if !run.Resumes.IsZero() {
		s += "  (resumed)"
	}
	return s
}

// Flush writes the records so far, for a listing that ends with an error.
func (l *LogListing) Flush() error { return l.out.Flush() }

// Finish ends the listing.
func (l *LogListing) Finish(listing reprise.Listing) error {
	if l.json != nil {
		return l.json.Summarize(map[string]int64{"erased": listing.Erased, "unjournaled": listing.Unjournaled})
	}
	return outcome.Storage(l.out.Flush())
}
