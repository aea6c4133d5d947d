package archive

import (
	"context"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/rule"
)

// Explanation is a run's source, with what happened on each line.
type Explanation struct {
	// Verdict is that of the replay that the explanation comes from. Unless it passed,
	// the explanation is not of the recorded run.
	Verdict Verdict         `json:"verdict"`
	Files   []ExplainedFile `json:"files"`
}

// ExplainedFile is the main file, whose name is empty, or an imported one.
type ExplainedFile struct {
	Name  string          `json:"name"`
	Lines []ExplainedLine `json:"lines"`
}

// ExplainedLine is a line of source.
type ExplainedLine struct {
	Number    int    `json:"number"`
	Text      string `json:"text"`
	Statement bool   `json:"statement"` // it could have run
	Runs      int64  `json:"runs"`

	// True and False count the results of its condition. A For each is true for each element.
	True  int64 `json:"true,omitzero"`
	False int64 `json:"false,omitzero"`

	// Values holds the first values that it assigned and the last, of Assignments in all.
	Values      []Assigned `json:"values,omitzero"`
	Assignments int64      `json:"assignments,omitzero"`

	// LookUps holds its first look-ups in tables and the last, of LookUpCount in all.
	LookUps     []LookUp `json:"look_ups,omitzero"`
	LookUpCount int64    `json:"look_up_count,omitzero"`
}

// LookUp is one search of a decision table.
type LookUp struct {
	Table string `json:"table"`
	File  string `json:"file"`
	// Rows has the first of the rows that gave the result, of Matched in all. It is empty if no row matched.
	Rows    []MatchedRow `json:"rows"`
	Matched int          `json:"matched"`
}

// MatchedRow is a row of a decision table. Its texts end in an ellipsis if they were long.
type MatchedRow struct {
	Line  int               `json:"line"` // in the sheet
	Cells map[string]string `json:"cells"`
	Text  string            `json:"text"` // the cells on one line, in their order
}

// Assigned is a value given to a variable, as JSON that ends in "..." if it was long.
type Assigned struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Explain replays a rule's run and says which lines ran, each condition's results, the values assigned
// and the rows that each look-up matched. Its errors are those of [Archive.Program] and [Archive.Replay].
func (a *Archive) Explain(ctx context.Context, rec *record.Record) (*Explanation, error) {
	program, err := a.Program(ctx, rec)
	if err != nil {
		return nil, err
	}
	e := new(Explanation)
	for _, source := range program.Sources() {
		file := ExplainedFile{Name: source.Name}
		for s := range strings.Lines(source.Text) {
			line := ExplainedLine{Number: len(file.Lines) + 1, Text: strings.TrimSuffix(s, "\n")}
			file.Lines = append(file.Lines, line)
		}
		e.Files = append(e.Files, file)
	}
	statements, _ := program.Sites()
	for _, at := range statements {
		e.line(at).Statement = true
	}
	lookUps := map[*ExplainedLine][]lookUp{}
	e.Verdict, err = a.replay(ctx, rec, func(event rule.Event) {
		line := e.line(event.At)
		line.note(event)
		if event.Kind == rule.LookUp {
			rows := slices.Clone(event.Rows[:min(len(event.Rows), kept)])
			lookUps[line] = keep(lookUps[line], lookUp{event.Name, rows, len(event.Rows)})
		}
	})
	for line, found := range lookUps {
		for _, l := range found {
			line.LookUps = append(line.LookUps, l.describe(compiled.Of(program).Table(l.table)))
		}
	}
	return e, err
}

func (e *Explanation) line(at rule.Position) *ExplainedLine {
	return &e.Files[at.File].Lines[at.Line-1]
}

// How many values or look-ups are kept for a line, and rows for a look-up, and how many bytes of each.
const kept, bytesKept = 20, 400

func (l *ExplainedLine) note(event rule.Event) {
	switch {
	case event.Kind == rule.Statement:
		l.Runs++
	case event.Kind == rule.Condition && event.Result:
		l.True++
	case event.Kind == rule.Condition:
		l.False++
	case event.Kind == rule.Assignment:
		l.Assignments++
		l.Values = keep(l.Values, Assigned{event.Name, string(event.AppendValue(nil, bytesKept))})
	case event.Kind == rule.LookUp:
		l.LookUpCount++
	}
}

// keep adds an item to a list that holds the first ones and the latest.
func keep[T any](list []T, item T) []T { return append(list[:min(len(list), kept-1)], item) }

// A lookUp is a [LookUp] that is not yet in words, since a long run keeps few of those that it makes.
type lookUp struct {
	table   string
	rows    []int32
	matched int
}

func (l lookUp) describe(t *table.Table) LookUp {
	described := LookUp{Table: t.Name, File: t.File, Rows: []MatchedRow{}, Matched: l.matched}
	headings := t.Headings()
	for _, row := range l.rows {
		matched := MatchedRow{
			Line:  t.Rows[row].Line,
			Cells: map[string]string{},
			Text:  text.Shorten(t.DescribeRow(int(row)), bytesKept),
		}
		for i, cell := range t.Cells(int(row)) {
			matched.Cells[headings[i]] = text.Shorten(cell, bytesKept)
		}
		described.Rows = append(described.Rows, matched)
	}
	return described
}
