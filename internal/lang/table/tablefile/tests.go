package tablefile

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// readTests reads c as a column of tests, and returns the stored spelling of each entry.
func (c *column) readTests() (table.Column, []string) {
	read := table.Column{Key: c.Key, Type: c.Type, Inferred: c.inferred}
	spellings := make([]string, len(c.entries))
	if c.Type.Kind == types.List || c.Type.Kind == types.Record {
		c.problems.add(0, c.heading, fmt.Errorf("a test cannot be of a %s; declare the type of one key", c.Type.Kind))
		return read, spellings
	}
	tests, operands := c.parseTests()
	if !c.settle(operands) {
		return read, spellings
	}
	if c.Type.Kind == types.Text && c.choices == nil {
		named := c.checkCase(operands)
		for _, o := range operands {
			if err := checkSeparators(o.Text, named); err != nil && o.marked == "" {
				c.refuse(o.entry, err)
			}
		}
	}
	for n, written := range tests {
		if c.entries[n].failed {
			continue
		}
		test := c.readTest(n, written)
		if !c.entries[n].failed {
			spellings[n] = test.Spell(c.Type.Kind)
		}
		c.Type.Optional = c.Type.Optional || test.Null
	}
	return read, spellings
}

// parseTests takes each entry apart, and returns all of their values too.
func (c *column) parseTests() (tests []writtenTest, operands []operand) {
	tests = make([]writtenTest, len(c.entries))
	terms := 0
	for n, e := range c.entries {
		terms += strings.Count(e.Text, ",")
		if terms > table.MaxCells {
			c.refuse(n, fmt.Errorf("the lists have more than %d values, the limit for a table; split it", table.MaxCells))
			break
		}
		test, err := c.parseTest(e.Cell)
		start := len(operands)
		for _, term := range test.terms {
			for i, o := range [...]*operand{term.low, term.high} {
				if o != nil && (i == 0 || o != term.low) {
					o.entry = n
					operands = append(operands, *o)
					err = cmp.Or(err, c.checkWords(*o))
				}
			}
		}
		if err != nil {
			c.refuse(n, err)
			operands = operands[:start]
			continue
		}
		tests[n] = test
	}
	return tests, operands
}

// readTest reads the values of entry n, or refuses it.
func (c *column) readTest(n int, written writtenTest) table.Test {
	test := table.Test{Not: written.not, Null: written.null}
	cell := quote(c.entries[n].Trimmed())
	kind := c.Type.Kind
	for _, w := range written.terms {
		if w.low != w.high && (kind == types.Text || kind == types.Boolean) {
			c.refuse(n, fmt.Errorf("%s needs an order, which only numbers, dates and times have; "+
				"list the values, or put the cell in quotes if it is text", cell))
			return test
		}
		term := table.Term{Low: c.readKey(w.low), LowOpen: w.lowOpen, HighOpen: w.highOpen}
		term.High = term.Low
		if w.high != w.low {
			term.High = c.readKey(w.high)
		}
		if c.entries[n].failed {
			return test
		}
		if term.IsEmpty(kind) {
			c.refuse(n, fmt.Errorf("%s has a range with nothing in it; put the lower end first, "+
				"and use `[` and `]` for an end that counts", cell))
		}
		test.Terms = append(test.Terms, term)
	}
	if both, ok := overlapOfComparisons(test, kind); ok {
		spelling := table.Test{Not: test.Not, Terms: []table.Term{both}}.Spell(kind)
		c.refuse(n, fmt.Errorf("%s lists every value, since a comma means \"or\"; for both at once, write %s",
			cell, quote(spelling)))
	}
	return test
}

// readKey returns the value that a key is compared with, or nil for an end that is absent.
func (c *column) readKey(o *operand) value.Value {
	if o == nil {
		return value.Value{}
	}
	v := c.read(*o)
	if v.Len() > table.MaxTextBytes {
		c.refuse(o.entry, fmt.Errorf("%s is longer than %d bytes, the limit for a test", quote(o.Text), table.MaxTextBytes))
	}
	if c.Type.Kind == types.Text && o.Kind == sheet.Date {
		c.refuse(o.entry, fmt.Errorf("the cell holds the date %s, which a spreadsheet may have made of something like 1-5; "+
			"format it as text, and enter it again", o.Text))
	}
	if c.Type.Kind != types.Text || c.choices != nil || o.marked != "" {
		return v
	}
	// Pasted text brings no-break spaces and decomposed accents, which look the same but would match no typed key.
	return value.Text(norm.NFC.String(strings.Join(strings.Fields(v.Text()), " ")))
}

// overlapOfComparisons finds a pair such as ">= 18, < 25", and returns the range that was meant.
func overlapOfComparisons(test table.Test, kind types.Kind) (both table.Term, ok bool) {
	for _, term := range test.Terms {
		switch {
		case term.Low.IsNil():
			both.High = term.High
			both.HighOpen = term.HighOpen
		case term.High.IsNil():
			both.Low = term.Low
			both.LowOpen = term.LowOpen
		}
	}
	return both, !both.Low.IsNil() && !both.High.IsNil() && !both.IsEmpty(kind)
}
