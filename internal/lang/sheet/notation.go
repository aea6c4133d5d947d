package sheet

import (
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/lang/types"
)

// NotationError refuses a column whose cells could be read in two ways. Its text names a line and a value. The caller
// adds the remedy, which is to choose one of the notations.
type NotationError struct {
	Key       string
	Line      int
	Text      string // of the cell
	Reason    string // it continues a sentence that starts with the cell
	Notations [2]types.Notation
}

func (e *NotationError) Error() string {
	return fmt.Sprintf("line %d: the %s %s %s", e.Line, e.Key, quote(e.Text), e.Reason)
}

// Declarations words the remedy for a rule, as in `cover: number with decimal point` or the same with a comma.
func (e *NotationError) Declarations(t *types.Type) string {
	kind := string(types.Number)
	if t != nil && t.Kind != types.Any {
		kind = t.String()
	}
	return fmt.Sprintf("`%s: %s with %s` or `%[1]s: %[2]s with %[4]s`", e.Key, kind, e.Notations[0], e.Notations[1])
}

// An example is a cell to quote in a message. The zero example is none.
type example struct {
	text string
	line int
}

// set keeps the first cell that it is given.
func (e *example) set(text string, line int) {
	if e.text == "" {
		*e = example{strings.Clone(text), line}
	}
}

func (e *example) exists() bool { return e.text != "" }

// evidence is what the cells of a column show of two notations.
type evidence struct {
	notations [2]types.Notation
	only      [2]example // a cell that can be read only in that notation
	either    example    // a cell that has a different value in each
}

var (
	decimalMarks = [2]types.Notation{types.DecimalPoint, types.DecimalComma}
	dateOrders   = [2]types.Notation{types.DayFirst, types.MonthFirst}
)

// add notes a cell that can be read in the first notation, the second or both. differs says that it matters which.
func (e *evidence) add(text string, line int, first, second, differs bool) {
	switch {
	case first && second && differs:
		e.either.set(text, line)
	case first && !second:
		e.only[0].set(text, line)
	case second && !first:
		e.only[1].set(text, line)
	}
}

// settle returns the notation that the cells show, or "" if it does not matter.
//
// presumeFirst lets cells that show nothing have the first notation. Another cell may then not overturn that, or
// adding a row would change what the others mean.
func (e *evidence) settle(key string, presumeFirst bool) (types.Notation, error) {
	refuse := func(cell example, format string, args ...any) (types.Notation, error) {
		return "", &NotationError{key, cell.line, cell.text, fmt.Sprintf(format, args...), e.notations}
	}
	first, second := e.only[0], e.only[1]
	switch {
	case first.exists() && second.exists():
		return refuse(second, "has %s, but %s on line %d has %s",
			phrase(e.notations[1]), quote(first.text), first.line, phrase(e.notations[0]))
	case first.exists(), e.either.exists() && presumeFirst && !second.exists():
		return e.notations[0], nil
	case e.either.exists() && (presumeFirst || !second.exists()):
		return refuse(e.either, "could have %s or %s", phrase(e.notations[0]), phrase(e.notations[1]))
	case second.exists():
		return e.notations[1], nil
	}
	return "", nil
}

func phrase(n types.Notation) string {
	if n == types.DayFirst || n == types.MonthFirst {
		return "the " + string(n)
	}
	return "a " + string(n)
}
