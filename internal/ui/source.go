package ui

import (
	"fmt"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/archive"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/rule"
)

// sourceLine is a line of a rule with notes beside it, for the template "source".
type sourceLine struct {
	Import string // set on the first line of an imported file
	Number int
	Text   string
	Class  string // "ran", "idle" for a statement that did not, "gap" for one that no case ran, or "comment"
	Notes  []note
	Found  []found
}

// found is a row that a look-up matched, or a remark on the look-ups of a line.
type found struct{ Place, Row string }

// note is a value that was assigned if it has a Name, and otherwise a remark.
type note struct {
	Tone       layout.Tone
	Name, Text string
}

const linesPerPage = 500

func newSourceLine(file string, number int, s string) sourceLine {
	l := sourceLine{Number: number, Text: text.Shorten(s, 1000)}
	if number == 1 {
		l.Import = file
	}
	if strings.HasPrefix(strings.TrimSpace(s), "#") {
		l.Class = "comment"
	}
	return l
}

// explained returns the source with the path that a run took.
func explained(e *reprise.Explanation) (lines []sourceLine) {
	for _, file := range e.Files {
		var statement sourceLine // the last one
		for _, l := range file.Lines {
			line := newSourceLine(file.Name, l.Number, l.Text)
			switch {
			case l.Runs > 0:
				line.Class = "ran"
				line.Notes = notesOn(&l)
				statement = line
			case l.Statement:
				line.Class = "idle"
				statement = line
			case line.Class == "" && indent(l.Text) > indent(statement.Text):
				line.Class = statement.Class // the statement continues on this line
			}
			line.Found = foundOn(&l)
			lines = append(lines, line)
		}
	}
	return lines
}

func foundOn(l *archive.ExplainedLine) (all []found) {
	const first = 4
	for i, lookUp := range l.LookUps {
		last := i == len(l.LookUps)-1
		if hidden := l.LookUpCount - first - 1; last && hidden > 0 {
			all = append(all, found{Place: layout.Count(hidden, "more look-up") + ", and then"})
		}
		if i >= first && !last {
			continue
		}
		place := fmt.Sprintf("table %s, %s", lookUp.Table, lookUp.File)
		if lookUp.Matched == 0 {
			all = append(all, found{place + ":", "no row matches"})
		}
		for _, row := range lookUp.Rows {
			all = append(all, found{fmt.Sprintf("%s line %d:", place, row.Line), row.Text})
		}
		if more := lookUp.Matched - len(lookUp.Rows); more > 0 {
			all = append(all, found{Place: "and " + layout.Count(int64(more), "more row")})
		}
	}
	return all
}

func indent(text string) int { return len(text) - len(strings.TrimLeft(text, " \t")) }

func notesOn(l *archive.ExplainedLine) (notes []note) {
	addResult := func(tone layout.Tone, word string, times int64) {
		if times > 0 && l.True+l.False > 1 {
			word += ", " + layout.Count(times, "time")
		}
		if times > 0 {
			notes = append(notes, note{Tone: tone, Text: word})
		}
	}
	addResult(layout.Good, "true", l.True)
	addResult(layout.Plain, "false", l.False)
	const first = 4
	for i, v := range l.Values {
		last := i == len(l.Values)-1
		if hidden := l.Assignments - first - 1; last && hidden > 0 {
			notes = append(notes, note{Tone: layout.Plain, Text: layout.Count(hidden, "more value")})
		}
		if i < first || last {
			notes = append(notes, note{Name: v.Name, Text: v.Value})
		}
	}
	return notes
}

// covered returns a version's source with what its cases left out.
func covered(v *release.Version, program *rule.Program) (lines []sourceLine) {
	gaps := map[release.Place][]note{}
	for _, b := range v.Evidence.Coverage.NeverTaken {
		gaps[b.Place] = append(gaps[b.Place], note{Tone: layout.Doubt, Text: fmt.Sprintf("never %t", b.Result)})
	}
	for _, place := range v.Evidence.Coverage.NeverRun {
		gaps[place] = []note{{Tone: layout.Doubt, Text: "never run"}}
	}
	for _, source := range program.Sources() {
		number := 0
		for text := range strings.Lines(source.Text) {
			number++
			line := newSourceLine(source.Name, number, strings.TrimSuffix(text, "\n"))
			line.Notes = gaps[release.Place{File: source.Name, Line: number}]
			if line.Notes != nil {
				line.Class = "gap"
			}
			lines = append(lines, line)
		}
	}
	return lines
}
