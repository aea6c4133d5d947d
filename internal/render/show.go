package render

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/ledger"
)

// A ShownRun is one record with what was archived for it. It is also the JSON of "reprise show".
type ShownRun struct {
	Line        int64                `json:"line"`
	Hash        ledger.Digest        `json:"sha256"`
	Record      jsontext.Value       `json:"record"`
	Input       jsontext.Value       `json:"input,omitzero"`
	Effects     []jsontext.Value     `json:"effects,omitzero"`
	Output      jsontext.Value       `json:"output,omitzero"`
	Unavailable string               `json:"unavailable,omitzero"` // why the three above are absent
	Explanation *reprise.Explanation `json:"explanation,omitzero"`

	Run     *reprise.Record  `json:"-"` // nil for a record of another kind
	Journal *reprise.Journal `json:"-"` // nil if it is unavailable
}

// AddJournal fills in the input, effects and output.
func (s *ShownRun) AddJournal(journal *reprise.Journal) (err error) {
	s.Journal = journal
	s.Input = journal.Input
	s.Output = journal.Output
	s.Effects, err = entriesJSON(journal.Tape)
	return err
}

// Run writes a record, with its journal and explanation if it has them.
func Run(w io.Writer, s *ShownRun) error {
	out := bufio.NewWriter(w)
	writeRun(out, s)
	return out.Flush()
}

func writeRun(w io.Writer, s *ShownRun) {
	field := func(label, content string) {
		if content != "" {
			fmt.Fprintf(w, "%s %s\n", faint(fmt.Sprintf("%-9s", label)), text.Escape(content))
		}
	}
	r := s.Run
	if r == nil {
		fmt.Fprintln(w, bold(fmt.Sprintf("line %d is not a run", s.Line)))
		field("hash", s.Hash.String())
		field("record", string(s.Record))
		return
	}
	fmt.Fprintln(w, bold(escapef("line %d: %s@%s, %s", s.Line, r.RuleID, r.RuleVersion, r.Ending())))
	field("time", r.Time.UTC().Format(time.RFC3339))
	field("hash", s.Hash.String())
	field("artifact", r.Artifact.String())
	ranOn := r.Runtime + " " + r.RuntimeVersion
	if r.Instructions >= 0 {
		ranOn += ", " + text.Count(r.Instructions, "instruction")
	}
	field("runtime", ranOn)
	field("labels", text.Labels(r.Labels))
	field("as of", r.AsOf)
	if !r.Resumes.IsZero() {
		field("resumes", r.Resumes.String())
	}
	if s.Journal == nil {
		field("input", "sha256 "+r.Input.String())
		field("output", "sha256 "+r.Output.String())
		field("journal", "not shown: "+s.Unavailable)
		return
	}
	field("input", string(s.Input))
	field("output", string(s.Output))
	field("effects", fmt.Sprint(s.Journal.Tape.Len()))
	for _, entry := range s.Journal.Tape.Entries() {
		writeEntry(w, entry)
	}
	if s.Explanation != nil {
		writeExplanation(w, s.Explanation)
	}
}

func writeExplanation(w io.Writer, e *reprise.Explanation) {
	fmt.Fprintf(w, "\n%s\n", faint("Lines with > ran, and lines with - did not."))
	for _, file := range e.Files {
		if file.Name != "" {
			fmt.Fprintf(w, "\n%s\n", bold("imported: "+text.Escape(file.Name)))
		}
		for _, line := range file.Lines {
			writeExplainedLine(w, &line)
		}
	}
}

// writeExplainedLine writes a line of source, and under it the rows that it looked up, the results of its condition
// and the values that it assigned.
func writeExplainedLine(w io.Writer, l *archive.ExplainedLine) {
	source := text.Escape(strings.ReplaceAll(l.Text, "\t", "  "))
	switch {
	case l.Runs > 0:
		fmt.Fprintf(w, "%4d > %s\n", l.Number, source)
	case l.Statement:
		fmt.Fprintln(w, faint(fmt.Sprintf("%4d - %s", l.Number, source)))
	default:
		fmt.Fprintln(w, faint(strings.TrimRight(fmt.Sprintf("%4d   %s", l.Number, source), " ")))
	}

	const margin = 9
	depth := len(source) - len(strings.TrimLeft(source, " "))
	arrow := strings.Repeat(" ", margin+depth) + "=>"
	for i, lookUp := range l.LookUps {
		if omitted := l.LookUpCount - int64(len(l.LookUps)); omitted > 0 && i == len(l.LookUps)-1 {
			fmt.Fprintln(w, arrow, faint(fmt.Sprintf("(%s, and then)", text.Count(omitted, "more look-up"))))
		}
		writeLookUp(w, arrow, &lookUp)
	}
	switch {
	case l.True+l.False > 1:
		fmt.Fprintf(w, "%s %s %s, %s %s\n", arrow,
			green("true"), text.Count(l.True, "time"), yellow("false"), text.Count(l.False, "time"))
	case l.True == 1:
		fmt.Fprintln(w, arrow, green("true"))
	case l.False == 1:
		fmt.Fprintln(w, arrow, yellow("false"))
	}
	// Of many assignments, only the first few and the last were kept.
	omitted := l.Assignments - int64(len(l.Values))
	for i, v := range l.Values {
		if omitted > 0 && i == len(l.Values)-1 {
			fmt.Fprintln(w, arrow, faint(fmt.Sprintf("(%d more, and then)", omitted)))
		}
		fmt.Fprintln(w, arrow, text.Escape(v.Name), "=", bold(text.Escape(v.Value)))
	}
}

func writeLookUp(w io.Writer, arrow string, l *archive.LookUp) {
	if l.Matched == 0 {
		fmt.Fprintln(w, arrow, escapef("table %s, %s:", l.Table, l.File), yellow("no row matches"))
	}
	for _, row := range l.Rows {
		fmt.Fprintln(w, arrow, escapef("table %s, %s line %d:", l.Table, l.File, row.Line), bold(text.Escape(row.Text)))
	}
	if more := l.Matched - len(l.Rows); more > 0 {
		fmt.Fprintln(w, arrow, faint("and "+text.Count(more, "more row")))
	}
}
