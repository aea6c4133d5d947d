package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/inspect"
)

// An Inspection writes the report of "reprise inspect". There may be millions of operations, so it writes each as
// it is read.
type Inspection struct {
	out            *bufio.Writer // keeps its first error for Flush
	json           *JSONReport
	listOperations bool
}

// NewInspection returns an Inspection that adds to report, or writes text to w if report is nil.
// The text has a line for each operation only if listOperations is set.
func NewInspection(w io.Writer, report *JSONReport, listOperations bool) *Inspection {
	return &Inspection{out: bufio.NewWriter(w), json: report, listOperations: listOperations}
}

// Add reports one operation.
func (in *Inspection) Add(op inspect.Operation) error {
	if in.json != nil {
		return in.json.add(op)
	}
	if !in.listOperations {
		return nil
	}
	status := "---"
	if op.Status != nil {
		status = fmt.Sprint(*op.Status)
	}
	target := op.Path
	if op.Direction == recording.Out {
		target = op.Destination + op.Path
	}
	_, err := fmt.Fprintf(in.out, "%5d  %-3s  %s  %s  %s, %s; %s\n",
		op.Seq, op.Direction, status, text.Escape(op.Method+" "+target), op.State, op.Class, text.Escape(op.Replay))
	return err
}

// Flush writes the operations so far, for an inspection that ends with an error.
func (in *Inspection) Flush() error { return in.out.Flush() }

// Finish writes the summary.
func (in *Inspection) Finish(entry catalog.Entry, r *inspect.Report) error {
	info := infoOf(entry)
	if in.json != nil {
		return in.json.Summarize(struct {
			recordingInfo
			*inspect.Report
		}{info, r})
	}
	w := in.out
	if in.listOperations {
		fmt.Fprintln(w)
	}
	checked := "checked against the audit log"
	if !r.Checked {
		checked = yellow("unchecked: the audit log has no record of it")
	}
	fmt.Fprintf(w, "%s (%s), made %s from %s; %s; %s\n",
		bold(text.Escape(info.Name)), text.Escape(info.ID), info.Created.Local().Format(time.DateTime),
		text.Escape(string(info.Source)), info.describeStatus(), checked)
	fmt.Fprintf(w, "%d inbound and %d outbound operations: %s\n",
		r.Inbound, r.Outbound, cmp.Or(describeStates(r.States), "none"))
	writeEndpoints(w, r)
	writeLabels(w, r)

	fmt.Fprintf(w, "\nwould be replayed: %s, and %s with --allow-write; %d would not\n",
		text.Count(r.Reads, "read"), text.Count(r.Writes, "write"), r.Inbound-r.Reads-r.Writes)
	var labels []string
	for _, label := range slices.Sorted(maps.Keys(r.Credentials)) {
		labels = append(labels, fmt.Sprintf("%s (%s)", label, text.Count(r.Credentials[label], "request")))
	}
	if labels != nil {
		fmt.Fprintln(w, escapef("credentials, for --auth-env LABEL=NAME: %s", strings.Join(labels, ", ")))
	}
	if info.Bypassed != nil {
		fmt.Fprintln(w, escapef("not recorded: the service's connections to %s", strings.Join(info.Bypassed, ", ")))
	}
	return w.Flush()
}

// writeEndpoints writes a table for each direction and destination.
func writeEndpoints(w *bufio.Writer, r *inspect.Report) {
	table := newTable(w)
	for i, e := range r.Endpoints {
		if i == 0 || e.Direction != r.Endpoints[i-1].Direction || e.Destination != r.Endpoints[i-1].Destination {
			title := escapef("%sbound, to %s", e.Direction, cmp.Or(e.Destination, "no server"))
			fmt.Fprintf(table, "\n%s\n  ENDPOINT\tCOUNT\tSTATUS\tSTATE\tCLASS\tIN A REPLAY\n", bold(title))
		}
		endpoint := cmp.Or(strings.TrimSpace(e.Method+" "+e.Route), "(no request)")
		statuses := cmp.Or(strings.Trim(fmt.Sprint(e.Statuses), "[]"), "-")
		fmt.Fprintf(table, "  %s\t%d\t%s\t%s\t%s\t%s\n",
			text.Escape(endpoint), e.Count, statuses, e.State, e.Class, text.Escape(e.Replay))
	}
	_ = table.Flush() // w keeps the error
	if r.Unlisted > 0 {
		fmt.Fprintf(w, "  and %s of other endpoints; see --operations\n", text.Count(r.Unlisted, "operation"))
	}
}

// writeLabels writes a table of the redacted values.
func writeLabels(w *bufio.Writer, r *inspect.Report) {
	if len(r.Labels) == 0 {
		return
	}
	show := func(recorded string) string { return text.Escape(text.Shorten(recorded, 100)) }
	table := newTable(w)
	fmt.Fprintf(table, "\n%s\n  LABEL\tKIND\tFIRST IN\tUSER\tISSUED\tPRESENTED IN\tSHAPE\n", bold("redacted values"))
	for _, l := range r.Labels {
		issued := "no"
		if l.Issued {
			issued = "yes"
		}
		presented := text.Count(l.Requests, "request")
		if l.Calls > 0 {
			presented += ", " + text.Count(l.Calls, "call")
		}
		fmt.Fprintf(table, "  %s\t%s\t#%d %s\t%s\t%s\t%s\t%s\n", l.Label, show(string(l.Kind)), l.Seq, show(l.Place),
			show(cmp.Or(l.User, "-")), issued, presented, show(l.Shape))
	}
	_ = table.Flush() // w keeps the error
	if r.MoreLabels {
		fmt.Fprintln(w, "  and others, which are too many to list")
	}
}
