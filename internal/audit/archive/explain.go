package archive

import (
	"context"
	"strings"

	"github.com/reprise/reprise/internal/audit/record"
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
}

// Assigned is a value given to a variable, as JSON that ends in "..." if it was long.
type Assigned struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Explain replays a rule's run and says which lines ran, each condition's results and
// the values assigned. Its errors are those of [Archive.Program] and [Archive.Replay].
func (a *Archive) Explain(ctx context.Context, rec *record.Record) (*Explanation, error) {
	program, err := a.Program(ctx, rec)
	if err != nil {
		return nil, err
	}
	e := new(Explanation)
	for _, source := range program.Sources() {
		file := ExplainedFile{Name: source.Name}
		for text := range strings.Lines(source.Text) {
			line := ExplainedLine{Number: len(file.Lines) + 1, Text: strings.TrimSuffix(text, "\n")}
			file.Lines = append(file.Lines, line)
		}
		e.Files = append(e.Files, file)
	}
	statements, _ := program.Sites()
	for _, at := range statements {
		e.line(at).Statement = true
	}
	e.Verdict, err = a.replay(ctx, rec, e.note)
	return e, err
}

func (e *Explanation) line(at rule.Position) *ExplainedLine {
	return &e.Files[at.File].Lines[at.Line-1]
}

func (e *Explanation) note(event rule.Event) {
	const valuesKept, bytesKept = 20, 400
	switch line := e.line(event.At); {
	case event.Kind == rule.Statement:
		line.Runs++
	case event.Kind == rule.Condition && event.Result:
		line.True++
	case event.Kind == rule.Condition:
		line.False++
	default:
		line.Assignments++
		if len(line.Values) == valuesKept {
			line.Values = line.Values[:valuesKept-1] // the last value is always the latest
		}
		line.Values = append(line.Values, Assigned{event.Name, string(event.AppendValue(nil, bytesKept))})
	}
}
