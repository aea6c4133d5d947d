package tablefile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/text"
)

// MaxProblems is how many problems an [Error] lists.
const MaxProblems = 10

// Error is what is wrong with a table's file.
type Error struct {
	File     string
	Problems []Problem // the first few, by line
	More     bool      // there may be others
}

// Problem is one thing that is wrong.
type Problem struct {
	Line    int    // 0 if it is not one line's
	Heading string // of its column; empty if it is not one column's
	Message string
}

// Error gives each problem a line.
func (e *Error) Error() string {
	var lines []string
	for _, p := range e.Problems {
		place := e.File
		if p.Line > 0 {
			place += fmt.Sprintf(":%d", p.Line)
		}
		if p.Heading != "" {
			place += ": column " + quote(p.Heading)
		}
		lines = append(lines, text.Escape(place+": "+p.Message))
	}
	if e.More {
		lines = append(lines, text.Escape(e.File)+": only the first problems are shown")
	}
	return strings.Join(lines, "\n")
}

func (e *Error) exist() bool { return len(e.Problems) > 0 }

func (e *Error) add(line int, heading string, err error) {
	at := slices.IndexFunc(e.Problems, func(p Problem) bool { return p.Line > line })
	if at < 0 {
		at = len(e.Problems)
	}
	e.Problems = slices.Insert(e.Problems, at, Problem{line, heading, err.Error()})
	if len(e.Problems) > MaxProblems {
		e.Problems = e.Problems[:MaxProblems]
		e.More = true
	}
}

// quote shows a cell, or a spelling to use. Backquotes set it apart from the double quotes that it may have.
func quote(s string) string {
	const shown = 60
	return "`" + text.Shorten(s, shown) + "`"
}
