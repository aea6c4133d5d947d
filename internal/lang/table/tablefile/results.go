package tablefile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// readResults reads c as a column of results, and returns the value of each entry.
func (c *column) readResults() (table.Column, []value.Value) {
	read := table.Column{Key: c.Key, Type: c.Type}
	values := make([]value.Value, len(c.entries))
	var operands []operand
	var empty []int
	for n, e := range c.entries {
		s := e.Trimmed()
		o, marked := parseMarked(s)
		switch {
		case e.Problem != "":
			c.refuse(n, errors.New(e.Problem))
			continue
		case s == "", isAnyOf(s, "null") && !c.choices[s]:
			empty = append(empty, n)
			continue
		case !marked || e.Kind != sheet.Written || c.choices[s]:
			o = operand{Cell: e.Cell}
		}
		o.entry = n
		operands = append(operands, o)
	}
	if c.inferred && c.looksLikeTests() || !c.settle(operands) {
		return read, values
	}
	if c.Type.Kind == types.Any {
		c.Type.Kind = types.Text
	}
	if c.inferred && c.Type.Kind == types.Text {
		c.Type.Optional = c.Type.Optional || empty != nil
		// A rule compares a word such as "decline". Longer text is a note, whose letter case matters to no one.
		c.checkCase(slices.DeleteFunc(slices.Clone(operands), func(o operand) bool {
			return strings.Contains(o.Trimmed(), " ")
		}))
	}
	for _, n := range empty {
		if !c.Type.Optional {
			c.refuse(n, fmt.Errorf("the cell has no value; fill it in, or %s", c.declaring("optional "+c.Type.String())))
		}
	}
	for _, o := range operands {
		values[o.entry] = c.read(o)
	}
	return read, values
}

// looksLikeTests refuses a column that is mostly ranges and comparisons. If it was left out after "by", every row would
// match regardless of it.
func (c *column) looksLikeTests() bool {
	first, tests, others := -1, 0, 0
	for n, e := range c.entries {
		s := e.Trimmed()
		sign, rest := cutSign(s)
		switch {
		case s == "" || isDash(s):
		case sign != "" && rest != "", strings.HasPrefix(s, "not("),
			strings.Contains("[](", s[:1]) && strings.Contains(s, ".."):
			tests += e.count
			if first < 0 {
				first = n
			}
		default:
			others += e.count
		}
	}
	if tests == 0 || tests < others {
		return false
	}
	c.problems.add(c.entries[first].line, c.heading, fmt.Errorf(`%s looks like a test; add %s after "by", or %s`,
		quote(c.entries[first].Trimmed()), c.Key, c.declaring("text")))
	return true
}
