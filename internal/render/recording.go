package render

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/recorder"
)

// NewRecording writes the summary of a recording that has just been made. verb is "recorded" or "imported".
func NewRecording(w io.Writer, verb string, r *recorder.Result) {
	fmt.Fprintf(w, "%s %s (%s): %s\n", verb, bold(r.Name), r.ID, describeCounts(r.Inbound, r.Outbound, r.Statements))
	if r.States[recording.Complete] != r.Operations() {
		fmt.Fprintf(w, "states: %s\n", yellow(describeStates(r.States)))
	}
	if len(r.SetAside) > 0 {
		var parts []string
		for _, why := range slices.Sorted(maps.Keys(r.SetAside)) {
			parts = append(parts, fmt.Sprintf("%d %s", r.SetAside[why], why))
		}
		fmt.Fprintf(w, "set aside, since no server answered them: %s\n", yellow(strings.Join(parts, ", ")))
	}
	if r.Lost > 0 {
		fmt.Fprintln(w, red("lost: "+text.Count(r.Lost, "operation")))
	}
}

// describeCounts counts statements apart from the other outbound operations.
func describeCounts(inbound, outbound, statements int) string {
	counts := fmt.Sprintf("%d inbound and %d outbound operations", inbound, outbound-statements)
	if statements > 0 {
		counts += ", and " + text.Count(statements, "statement")
	}
	return counts
}

// describeStates returns a list such as "12 complete, 1 incomplete".
func describeStates(counts map[recording.State]int) string {
	var parts []string
	for _, state := range recording.States {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	return strings.Join(parts, ", ")
}

// recordingInfo is what both "reprise list" and "reprise inspect" say about a recording.
type recordingInfo struct {
	Name        string           `json:"name"`
	ID          string           `json:"id"`
	Created     time.Time        `json:"created,omitzero"`
	Source      recording.Source `json:"source"`
	Status      string           `json:"status"`
	Interrupted bool             `json:"interrupted"`
	Lost        int              `json:"lost"`
	Bypassed    []string         `json:"bypassed,omitempty"`
	SetAside    map[string]int   `json:"set_aside,omitempty"`
	Snapshots   []string         `json:"snapshots,omitempty"`
	Sanitized   bool             `json:"sanitized,omitzero"`
}

func infoOf(e catalog.Entry) recordingInfo {
	info := recordingInfo{
		Name:        e.Name,
		ID:          e.ID,
		Created:     e.Created,
		Source:      e.Source,
		Status:      "finished",
		Interrupted: e.Interrupted && !e.Running,
		Lost:        e.Summary.Lost,
		Bypassed:    e.Summary.Bypassed,
		SetAside:    e.Summary.SetAside,
		Sanitized:   e.Summary.Sanitized,
	}
	for _, s := range e.Snapshots {
		info.Snapshots = append(info.Snapshots, s.Path)
	}
	switch {
	case e.Err != nil:
		info.Status = "unreadable"
	case e.Running:
		info.Status = "recording"
	case e.Interrupted:
		info.Status = "interrupted"
	}
	return info
}

func (r recordingInfo) describeStatus() string {
	status := r.Status
	if r.Lost > 0 {
		status += fmt.Sprintf(", %d lost", r.Lost)
	}
	setAside := 0
	for _, n := range r.SetAside {
		setAside += n
	}
	if setAside > 0 {
		status += fmt.Sprintf(", %d set aside", setAside)
	}
	if r.Sanitized {
		status += ", sanitized"
	}
	if len(r.Snapshots) > 0 {
		status += ", " + text.Count(len(r.Snapshots), "snapshot")
	}
	return status
}

// Recordings writes a table of recordings.
func Recordings(w io.Writer, entries []catalog.Entry) error {
	table := newTable(w)
	hasStatements := slices.ContainsFunc(entries, func(e catalog.Entry) bool { return e.Summary.Statements > 0 })
	outbound := "OUT"
	if hasStatements {
		outbound += "\tSTATEMENTS"
	}
	fmt.Fprintf(table, "NAME\tID\tCREATED\tSOURCE\tIN\t%s\tSIZE\tSTATUS\n", outbound)
	for _, e := range entries {
		created := ""
		if !e.Created.IsZero() {
			created = e.Created.Local().Format(time.DateTime)
		}
		outbound := fmt.Sprint(e.Summary.Outbound - e.Summary.Statements)
		if hasStatements {
			outbound += fmt.Sprint("\t", e.Summary.Statements)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%s\t%s\t%s\n",
			text.Escape(e.Name), text.Escape(e.ID), created, text.Escape(string(e.Source)),
			e.Summary.Inbound, outbound, humanize.Bytes(uint64(e.Size)), infoOf(e).describeStatus())
	}
	return table.Flush()
}

// RecordingsJSON is the JSON form of [Recordings].
func RecordingsJSON(entries []catalog.Entry) any {
	type row struct {
		recordingInfo
		Operations int   `json:"operations"`
		Inbound    int   `json:"inbound"`
		Outbound   int   `json:"outbound"`
		Statements int   `json:"statements"`
		Bytes      int64 `json:"bytes"`
	}
	var rows []row
	for _, e := range entries {
		rows = append(rows, row{
			recordingInfo: infoOf(e),
			Operations:    e.Summary.Operations(),
			Inbound:       e.Summary.Inbound,
			Outbound:      e.Summary.Outbound,
			Statements:    e.Summary.Statements,
			Bytes:         e.Size,
		})
	}
	return map[string][]row{"recordings": rows}
}
