package render

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/inspect"
)

const (
	// listedStatements is how many of a database's distinct statements the summary lists.
	listedStatements = 30
	statementWidth   = 160
	noStatement      = "(no statement)"
)

// writeOwnStatements writes the lines that go beneath a request.
func (in *Inspection) writeOwnStatements(request inspect.Operation) {
	for _, op := range request.Statements {
		mark := " "
		if op.Basis != inspect.Alone {
			mark = "~"
		}
		if in.writeStatement(op, "  "+mark, "") && op.Basis != inspect.Alone {
			in.inferred = true
		}
	}
	if request.PossibleStatements > 0 {
		fmt.Fprintf(in.out, "%12sand perhaps %s marked \"during #%d\"\n",
			"", text.Count(request.PossibleStatements, "statement"), request.Seq)
	}
}

// writeStatement writes a statement's line unless it is routine, and reports whether it did.
func (in *Inspection) writeStatement(op inspect.Operation, mark, whose string) bool {
	if op.Routine() {
		in.routine++
		return false
	}
	s := op.Statement
	facts := []string{describeAnswer(op), layout.Duration(op.Duration.Duration())}
	if s.Transaction != 0 {
		facts = append(facts, fmt.Sprintf("transaction %d.%d", s.Connection, s.Transaction))
	}
	line := fmt.Sprintf("%s %s  (%s)%s",
		op.Protocol, text.Shorten(cmp.Or(s.Text, noStatement), statementWidth), strings.Join(facts, ", "), whose)
	fmt.Fprintf(in.out, "%5d  %-3s  %s\n", op.Seq, mark, text.Escape(line))
	return true
}

func describeAnswer(op inspect.Operation) string {
	s := op.Statement
	switch {
	case op.State != recording.Complete && op.Reason != "":
		return string(op.State) + ": " + op.Reason
	case op.State != recording.Complete:
		return string(op.State)
	case s.Failed:
		return strings.TrimSpace("error " + s.Error)
	case s.Rows == 0 && !s.Purpose.HasRows():
		return "ok"
	}
	return text.Count(s.Rows, "row")
}

// describeOwner says whose a statement is, for one that is not listed beneath a request.
func describeOwner(a inspect.Attribution) string {
	if a.Request != 0 {
		return fmt.Sprintf("; for #%d", a.Request)
	}
	if len(a.During) == 0 {
		return "; for no request"
	}
	var requests []string
	for _, seq := range a.During {
		requests = append(requests, fmt.Sprintf("#%d", seq))
	}
	whose := "; during " + strings.Join(requests, ", ")
	if a.Background {
		whose += ", but also made in the background"
	}
	return whose
}

// writeLegend explains the list of operations.
func (in *Inspection) writeLegend() {
	if in.inferred {
		fmt.Fprintln(in.out, "~ requests overlapped, so its request was inferred; --json says from what")
	}
	if in.routine > 0 {
		fmt.Fprintf(in.out, "not listed: %s for housekeeping and lookups; --json has them\n",
			text.Count(in.routine, "statement"))
	}
}

// writeDatabase writes a table of the statements that one server was sent.
func writeDatabase(w *bufio.Writer, database *inspect.Database) {
	title := escapef("statements, to %s", cmp.Or(database.Destination, database.Protocol))
	fmt.Fprintf(w, "\n%s\n", bold(title))
	// What was not recorded whole comes first, so that it is always listed.
	statements := slices.Clone(database.Statements)
	slices.SortStableFunc(statements, func(a, b *inspect.StatementCount) int {
		return cmp.Compare(rankOf(a.State), rankOf(b.State))
	})
	listed := 0
	routine := 0
	others := database.Unlisted
	table := newTable(w)
	for _, s := range statements {
		switch {
		case s.Routine():
			routine += s.Count
		case listed == listedStatements:
			others += s.Count
		default:
			if listed == 0 {
				fmt.Fprintln(table, "  COUNT\tROWS\tERRORS\tTIME\tSTATEMENT")
			}
			listed++
			fmt.Fprintf(table, "  %d\t%d\t%d\t%s\t%s\n",
				s.Count, s.Rows, s.Errors, layout.Duration(s.Took.Duration()), text.Escape(describeStatement(s)))
		}
	}
	_ = table.Flush() // w keeps the error
	if others > 0 {
		fmt.Fprintf(w, "  and %s; see --operations\n", text.Count(others, "other statement"))
	}
	if routine > 0 {
		fmt.Fprintf(w, "  and %s for housekeeping and lookups\n", text.Count(routine, "statement"))
	}
}

func rankOf(state recording.State) int {
	if state == recording.Complete {
		return 1
	}
	return 0
}

func describeStatement(s *inspect.StatementCount) string {
	shown := text.Shorten(cmp.Or(s.Text, noStatement), statementWidth)
	if s.State == recording.Complete {
		return shown
	}
	return fmt.Sprintf("%s  [%s]", shown, strings.TrimSuffix(string(s.State)+": "+s.Reason, ": "))
}
