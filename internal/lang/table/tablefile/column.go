package tablefile

import (
	"errors"
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/value"
)

// A column holds the cells under one heading. Tables repeat themselves, so each distinct cell is read once.
type column struct {
	types.Column // as declared; Type is never nil, and its Kind is Any until it is inferred
	inferred     bool
	heading      string
	separator    rune
	choices      map[string]bool // the texts of a declared "one of"
	problems     *Error

	entries []entry
	numbers map[sheet.Cell]int32 // of the entries
	rows    []int32              // the entry of each row

	values  *sheet.Column // set by settle
	percent *operand      // the first that is a percentage
}

// An entry is a distinct cell.
type entry struct {
	sheet.Cell
	line   int // the first that has it
	count  int
	failed bool
}

// An operand is one value in a cell.
type operand struct {
	sheet.Cell // without its quotes
	entry      int
	// marked is Text for a value in quotes, Date or Time for one in date("…") or the like, and otherwise empty.
	marked types.Kind
	isEnd  bool // of a range
}

func newColumn(declared types.Column, heading string, separator rune, problems *Error) *column {
	c := &column{Column: declared, heading: heading, separator: separator, problems: problems}
	c.numbers = map[sheet.Cell]int32{}
	c.Type = &types.Type{Kind: types.Any}
	if declared.Type != nil {
		*c.Type = *declared.Type
	}
	c.inferred = c.Type.Kind == types.Any
	if c.Type.Kind == types.Text && c.Type.Choices != nil {
		c.choices = map[string]bool{}
		for _, choice := range c.Type.Choices {
			c.choices[choice.Text()] = true
		}
	}
	return c
}

func (c *column) add(cell sheet.Cell, line int) {
	n, seen := c.numbers[cell]
	if !seen {
		n = int32(len(c.entries))
		cell.Text = strings.Clone(cell.Text) // The reader may reuse its memory.
		c.numbers[cell] = n
		c.entries = append(c.entries, entry{Cell: cell, line: line})
	}
	c.entries[n].count++
	c.rows = append(c.rows, n)
}

// refuse reports the first thing that is wrong with an entry.
func (c *column) refuse(n int, err error) {
	e := &c.entries[n]
	if e.failed {
		return
	}
	e.failed = true
	if e.count > 1 {
		err = fmt.Errorf("%w (the same on %s)", err, text.Count(e.count-1, "later line"))
	}
	c.problems.add(e.line, c.heading, err)
}

// declaring words a remedy that is to declare the column's type.
func (c *column) declaring(as string) string {
	return "declare " + quote(c.Key+": "+as) + " under the table"
}

// settle infers the column's kind if need be, and its notation. It reports whether its values can then be read.
func (c *column) settle(operands []operand) bool {
	if c.inferred {
		c.Type.Kind = c.inferKind(operands)
	}
	c.values = sheet.NewColumn(c.Column, c.separator)
	for i, o := range operands {
		c.values.Observe(o.Cell, c.entries[o.entry].line)
		if c.percent == nil && c.Type.Kind == types.Number && strings.Contains(o.Text, "%") {
			c.percent = &operands[i]
		}
	}
	err := c.values.Settle()
	if err != nil {
		c.problems.add(0, c.heading, sheet.WithDeclarationHint(err, types.Layout{Columns: []types.Column{c.Column}}))
	}
	return err == nil
}

// read returns an operand's value, or refuses its entry. The end of a range need only be of the column's kind.
func (c *column) read(o operand) value.Value {
	v, err := c.valueOf(o)
	if err == nil {
		err = c.checkPercent(o, v)
	}
	if err != nil {
		c.refuse(o.entry, err)
	}
	return v
}

func (c *column) valueOf(o operand) (v value.Value, err error) {
	kind := c.Type.Kind
	switch {
	case o.marked == types.Text && kind == types.Text && c.choices == nil, o.marked == types.Text && c.choices[o.Text]:
		return value.Text(o.Text), nil
	case o.marked != "" && o.Trimmed() == "":
		err = errors.New("there is nothing between the quotes")
	case o.marked == types.Text && kind.ValueKind() != value.KindText:
		err = fmt.Errorf("%s is in quotes, so it is text and not a %s", quote(o.Text), kind)
	case o.marked != "" && o.marked != types.Text && o.marked != kind:
		err = fmt.Errorf("%s is written as a %s, but the column's type is %s", quote(o.Text), o.marked, kind)
	case o.isEnd:
		v, err = c.values.Read(o.Cell)
	default:
		v, err = c.values.ReadChecked(o.Cell)
	}
	if err != nil && c.inferred && kind != types.Text && !o.isEnd && guessOf(o).kind != kind {
		err = fmt.Errorf("%w, unlike other cells of the column; correct it, or %s", err, c.declaring("text"))
	}
	return v, err
}

// checkPercent refuses 6 among 5% and 7%, which is a hundred times as much.
func (c *column) checkPercent(o operand, v value.Value) error {
	if c.percent == nil || strings.Contains(o.Text, "%") || value.Compare(value.Abs(v), value.Int(1)) <= 0 {
		return nil
	}
	return fmt.Errorf("%s has no percent sign, unlike %s on line %d; write all of the column's numbers one way",
		quote(o.Trimmed()), quote(c.percent.Trimmed()), c.entries[c.percent.entry].line)
}
