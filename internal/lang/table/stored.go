package table

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// Rows are the rows of a table, in the order of the sheet. Each is stored as [line, [tests], [results]].
type Rows []Row

// MarshalJSON returns the stored form.
func (rows Rows) MarshalJSON() ([]byte, error) {
	out := []byte{'['}
	for i, row := range rows {
		if i > 0 {
			out = append(out, ',')
		}
		out = strconv.AppendInt(append(out, '['), int64(row.Line), 10)
		out = append(out, ",["...)
		for j, test := range row.Tests {
			if j > 0 {
				out = append(out, ',')
			}
			out = value.AppendString(out, test)
		}
		out = value.AppendJSON(append(out, "],"...), value.List(row.Results))
		out = append(out, ']')
	}
	return append(out, ']'), nil
}

var errRowForm = errors.New("a table's rows are a list of [line, [tests], [results]]")

// UnmarshalJSON reads the stored form. It does not retain data.
func (rows *Rows) UnmarshalJSON(data []byte) error {
	list, err := (&value.Decoder{Bounded: true}).DecodeString(string(data), new(value.Arena))
	if err != nil {
		return err
	}
	if list.Kind() != value.KindList {
		return errRowForm
	}
	*rows = make(Rows, list.Len())
	for i, item := range list.Items() {
		if (*rows)[i], err = rowOf(item.Items()); err != nil {
			return err
		}
	}
	return nil
}

func rowOf(parts []value.Value) (Row, error) {
	if len(parts) != 3 || parts[1].Kind() != value.KindList || parts[2].Kind() != value.KindList {
		return Row{}, errRowForm
	}
	line, ok := parts[0].Int64()
	if !ok || line < 0 || line > math.MaxInt32 {
		return Row{}, errRowForm
	}
	row := Row{Line: int(line), Tests: make([]string, parts[1].Len()), Results: parts[2].Items()}
	for i, test := range parts[1].Items() {
		if test.Kind() != value.KindText {
			return Row{}, errRowForm
		}
		row.Tests[i] = test.Text()
	}
	return row, nil
}

// Validate reports what is wrong with a table that was loaded. It does not look for [Table.Conflicts]: if a loaded
// table has any, the earlier row wins.
func (t *Table) Validate() error {
	if t == nil {
		return errors.New("a table is null")
	}
	for _, check := range []func() error{t.validateColumns, t.validatePolicy, t.validateRows, t.validateTests} {
		if err := check(); err != nil {
			return fmt.Errorf("table %s: %w", t.Name, err)
		}
	}
	return nil
}

func (t *Table) validateColumns() error {
	if len(t.By) == 0 || len(t.By) > MaxBy {
		return fmt.Errorf("it has %d columns after \"by\", and may have 1 to %d", len(t.By), MaxBy)
	}
	seen := map[string]bool{}
	for i, c := range slices.Concat(t.By, t.Results) {
		if err := c.Type.Validate(); err != nil {
			return fmt.Errorf("column %s: %w", c.Key, err)
		}
		isResult := i >= len(t.By)
		switch {
		case c.Key == "" || seen[c.Key]:
			return fmt.Errorf("each column needs a key of its own, unlike %q", c.Key)
		case c.Type.Choices != nil && len(c.Type.Choices) == 0:
			return fmt.Errorf("column %s allows no value", c.Key)
		case isResult && c.Inferred:
			return fmt.Errorf("column %s has results, so it cannot be marked as inferred", c.Key)
		case !isResult && (c.Type.Kind == types.List || c.Type.Kind == types.Record):
			return fmt.Errorf("column %s has tests, which cannot be of a %s", c.Key, c.Type.Kind)
		}
		seen[c.Key] = true
	}
	return nil
}

func (t *Table) validatePolicy() error {
	hasChoices := func(c Column) bool { return c.Type.Choices != nil }
	switch {
	case !slices.Contains(policies, t.Policy):
		return fmt.Errorf("there is no hit policy %q", t.Policy)
	case len(t.Results) == 0 && t.Policy != CollectCount:
		return errors.New(`it has no column of results; add one, or name fewer columns after "by"`)
	case t.Policy.ranks() && !slices.ContainsFunc(t.Results, hasChoices):
		return fmt.Errorf("hit policy %s ranks results by the order of their declared values; under the table, "+
			`declare a result column with the highest first, as in: %s: one of "decline", "approve"`,
			t.Policy, t.Results[0].Key)
	case !t.Policy.Aggregates() && t.Aggregate != "":
		return fmt.Errorf("hit policy %s takes no column; remove \"of %s\"", t.Policy, t.Aggregate)
	case !t.Policy.Aggregates():
		return nil
	case t.aggregateColumn() < 0:
		return fmt.Errorf("hit policy %s needs a column of results, and %q is not one", t.Policy, t.Aggregate)
	}
	of := t.Results[t.aggregateColumn()].Type
	if of.Optional || !isOrdered(of.Kind) || t.Policy == CollectSum && of.Kind != types.Number {
		return fmt.Errorf("hit policy %s needs a number in every row, but column %s is %v", t.Policy, t.Aggregate, of)
	}
	return nil
}

func (t *Table) validateRows() error {
	if len(t.Rows) == 0 || len(t.Rows) > MaxRows {
		return fmt.Errorf("it has %d rows, and may have 1 to %d", len(t.Rows), MaxRows)
	}
	checkers := make([]*types.Checker, len(t.Results))
	for i, c := range t.Results {
		checkers[i] = types.NewChecker(c.Type)
	}
	previous := 0
	for _, row := range t.Rows {
		switch {
		case row.Line <= previous:
			return fmt.Errorf("line %d is out of order", row.Line)
		case len(row.Tests) != len(t.By) || len(row.Results) != len(t.Results):
			return fmt.Errorf("line %d does not have one cell for each column", row.Line)
		}
		previous = row.Line
		for i, c := range t.Results {
			if !checkers[i].Fits(&row.Results[i]) {
				return fmt.Errorf("line %d: %s must be %s", row.Line, c.Key, c.Type.Noun())
			}
		}
	}
	return nil
}

func (t *Table) validateTests() error {
	cells := len(t.Rows) * len(t.Results)
	for i, c := range t.By {
		sizes := map[string]int{}
		for _, row := range t.Rows {
			spelling := row.Tests[i]
			size, seen := sizes[spelling]
			if !seen {
				test, ok := parseTest(spelling, c.Type.Kind)
				if !ok || test.Null && !c.Type.Optional || test.Spell(c.Type.Kind) != spelling {
					return fmt.Errorf("line %d: %.60q is not a stored test of %v", row.Line, spelling, c.Type)
				}
				size = max(1, len(test.Terms))
				sizes[spelling] = size
			}
			cells += size
			if cells > MaxCells {
				return fmt.Errorf("it has more than %d cells, counting each value that a test lists; split it", MaxCells)
			}
		}
	}
	return nil
}
