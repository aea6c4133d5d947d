package rule

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/syntax"
)

// Diagnostic is a message about a place in a rule's source.
type Diagnostic struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"` // in characters from 1; 0 for the whole line
	Message string `json:"message"`
	Source  string `json:"source"` // the line
	Hint    string `json:"hint"`   // what to write instead; may be empty
}

// String gives the place and the message, then the source line, then the hint.
func (d Diagnostic) String() string {
	var b strings.Builder
	b.WriteString(d.File)
	switch {
	case d.Column > 0:
		fmt.Fprintf(&b, ":%d:%d", d.Line, d.Column)
	case d.Line > 0:
		fmt.Fprintf(&b, ":%d", d.Line)
	}
	b.WriteString(": " + d.Message)
	if d.Source != "" {
		const before, width = 80, 160
		line := []rune(strings.ReplaceAll(d.Source, "\t", " "))
		column := max(d.Column-1, 0)
		from := min(max(column-before, 0), len(line))
		fmt.Fprintf(&b, "\n    %s", string(line[from:min(from+width, len(line))]))
		if d.Column > 0 {
			fmt.Fprintf(&b, "\n    %*s^", column-from, "")
		}
	}
	if d.Hint != "" {
		b.WriteString("\nhint: " + d.Hint)
	}
	return b.String()
}

// CompileError lists up to ten errors in a rule, in source order.
type CompileError struct{ Diagnostics []Diagnostic }

func (e *CompileError) Error() string {
	texts := make([]string, len(e.Diagnostics))
	for i, d := range e.Diagnostics {
		texts[i] = d.String()
	}
	return strings.Join(texts, "\n")
}

func diagnostics(s *syntax.Sources, found []*syntax.Diagnostic) []Diagnostic {
	const most = 100
	slices.SortStableFunc(found, func(a, b *syntax.Diagnostic) int { return int(a.Line - b.Line) })
	var list []Diagnostic
	for _, d := range found[:min(len(found), most)] {
		file, line := s.Locate(d.Line)
		list = append(list, Diagnostic{
			File:    s.Paths[file],
			Line:    line,
			Column:  int(d.Column),
			Message: d.Message,
			Source:  lineOf(s.Files[file].Text, line),
			Hint:    d.Hint,
		})
	}
	return list
}

func lineOf(text string, number int) string {
	for line := range strings.Lines(text) {
		number--
		if number == 0 {
			return strings.TrimSuffix(line, "\n")
		}
	}
	return ""
}
