package render

import (
	"bufio"
	"fmt"
	"io"

	"github.com/reprise/reprise/internal/audit/logcopy"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

// LogCopy writes what "reprise audit-copy" copied to a destination.
func LogCopy(w io.Writer, r logcopy.Report, to logcopy.Side) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "copied %s to %s, which now has %d\n",
		text.Count(r.Records, "record"), text.Escape(to.Log.String()), r.Had+r.Records)
	if to.Store == nil {
		fmt.Fprintln(out, "copied only the log, and no attachments")
	} else {
		fmt.Fprintf(out, "copied %s and %s to %s\n",
			text.Count(r.Attachments, "attachment"), text.Count(r.Marks, "mark"), text.Escape(to.Store.String()))
	}
	if r.Head.Line > 0 {
		fmt.Fprintf(out, "latest hash: %s\n", r.Head.Hash)
	}
	return out.Flush()
}

// LogCopyJSON is the JSON form of [LogCopy].
func LogCopyJSON(r logcopy.Report, to logcopy.Side) any {
	type report struct {
		Records     int64          `json:"records"`
		Head        *ledger.Digest `json:"head"`
		Copied      int64          `json:"copied_records"`
		Attachments int64          `json:"copied_attachments"`
		Marks       int64          `json:"copied_marks"`
		LogOnly     bool           `json:"log_only"`
	}
	out := report{
		Records:     r.Head.Line,
		Copied:      r.Records,
		Attachments: r.Attachments,
		Marks:       r.Marks,
		LogOnly:     to.Store == nil,
	}
	if r.Head.Line > 0 {
		out.Head = &r.Head.Hash
	}
	return out
}
