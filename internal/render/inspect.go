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

	routine  int  // how many statements the list has left out
	inferred bool // it has marked a statement whose request is inferred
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
	if op.Statement != nil {
		in.writeStatement(op, string(op.Direction), describeOwner(op.Attribution))
		return in.writeError()
	}
	status := "---"
	if op.Status != nil {
		status = fmt.Sprint(*op.Status)
	}
	target := op.Path
	if op.Direction == recording.Out {
		target = op.Destination + op.Path
	}
	fmt.Fprintf(in.out, "%5d  %-3s  %s  %s  %s, %s; %s\n",
		op.Seq, op.Direction, status, text.Escape(op.Method+" "+target), op.State, op.Class, text.Escape(op.Replay))
	in.writeOwnStatements(op)
	return in.writeError()
}

// writeError returns the error of any earlier write, which a bufio.Writer gives to every later one.
func (in *Inspection) writeError() error {
	_, err := in.out.Write(nil)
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
		in.writeLegend()
		fmt.Fprintln(w)
	}
	checked := "checked against the audit log"
	if !r.Checked {
		checked = yellow("unchecked: the audit log has no record of it")
	}
	fmt.Fprintf(w, "%s (%s), made %s from %s; %s; %s\n",
		bold(text.Escape(info.Name)), text.Escape(info.ID), info.Created.Local().Format(time.DateTime),
		text.Escape(string(info.Source)), info.describeStatus(), checked)
	counts := describeCounts(r.Inbound, r.Outbound, r.Statements)
	fmt.Fprintf(w, "%s: %s\n", counts, cmp.Or(describeStates(r.States), "none"))
	writeEndpoints(w, r)
	for _, database := range r.Databases {
		writeDatabase(w, database)
	}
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
	uncertain := false
	for i, e := range r.Endpoints {
		var heading, statements string
		if e.Statements != nil {
			heading = "STATEMENTS\t"
			statements = e.Statements.String() + "\t"
			uncertain = uncertain || e.Statements.Uncertain > 0
		}
		if i == 0 || e.Direction != r.Endpoints[i-1].Direction || e.Destination != r.Endpoints[i-1].Destination {
			title := escapef("%sbound, to %s", e.Direction, cmp.Or(e.Destination, "no server"))
			fmt.Fprintf(table, "\n%s\n  ENDPOINT\tCOUNT\t%sSTATUS\tSTATE\tCLASS\tIN A REPLAY\n",
				bold(title), heading)
		}
		endpoint := cmp.Or(strings.TrimSpace(e.Method+" "+e.Route), "(no request)")
		statuses := cmp.Or(strings.Trim(fmt.Sprint(e.Statuses), "[]"), "-")
		fmt.Fprintf(table, "  %s\t%d\t%s%s\t%s\t%s\t%s\n",
			text.Escape(endpoint), e.Count, statements, statuses, e.State, e.Class, text.Escape(e.Replay))
	}
	_ = table.Flush() // w keeps the error
	if r.Unlisted > 0 {
		fmt.Fprintf(w, "  and %s of other endpoints; see --operations\n", text.Count(r.Unlisted, "operation"))
	}
	if uncertain {
		fmt.Fprintln(w, "\n+ may have made more: the recording does not show which request made some statements")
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
