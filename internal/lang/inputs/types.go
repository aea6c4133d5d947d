package inputs

import (
	"errors"
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/lang/types"
)

// Type is how --column says to read the cells of a column.
type Type string

// The types.
const (
	Text         Type = "text"
	Number       Type = "number"
	DecimalPoint Type = "decimal-point" // a number written 1,234.5
	DecimalComma Type = "decimal-comma" // a number written 1.234,5
	Boolean      Type = "boolean"
	Date         Type = "date"
	DayFirst     Type = "day-first"   // a date written 25/4/1980
	MonthFirst   Type = "month-first" // a date written 4/25/1980
)

// TypeNames lists the types for people.
const TypeNames = "text, number, decimal-point, decimal-comma, boolean, date, day-first or month-first"

var meanings = map[Type]struct {
	kind     types.Kind
	notation types.Notation
}{
	Text:         {kind: types.Text},
	Number:       {types.Number, types.DecimalPoint},
	DecimalPoint: {types.Number, types.DecimalPoint},
	DecimalComma: {types.Number, types.DecimalComma},
	Boolean:      {kind: types.Boolean},
	Date:         {kind: types.Date},
	DayFirst:     {types.Date, types.DayFirst},
	MonthFirst:   {types.Date, types.MonthFirst},
}

// ParseType reads the name of a type.
func ParseType(name string) (Type, error) {
	t := Type(strings.ToLower(name))
	if _, ok := meanings[t]; !ok {
		return "", fmt.Errorf("%q is not %s", name, TypeNames)
	}
	return t, nil
}

// apply gives a column the type. Of a column that the rule has given a type, it can only choose the notation.
func (t Type) apply(column *types.Column) error {
	meaning := meanings[t]
	column.Notation = meaning.notation
	switch declared := column.Type; {
	case isUntyped(declared):
		column.Type = &types.Type{Kind: meaning.kind, Optional: true}
	case declared.Kind != meaning.kind && (declared.Kind != types.Time || meaning.kind != types.Date):
		return fmt.Errorf("--column %s=%s does not agree with the rule, which declares `%[1]s: %[3]v`",
			column.Key, t, declared)
	}
	return nil
}

func isUntyped(t *types.Type) bool { return t == nil || t.Kind == types.Any }

// withHint adds the flag or the declaration that resolves an error of package sheet. untyped says that the error is
// about a column with no type.
func withHint(err error, untyped bool) error {
	if unclear, ok := errors.AsType[*sheet.NotationError](err); ok {
		flag := func(n types.Notation) string {
			return "--column " + unclear.Key + "=" + strings.ReplaceAll(string(n), " ", "-")
		}
		hint := fmt.Sprintf("say how to read the column, with %s or %s",
			flag(unclear.Notations[0]), flag(unclear.Notations[1]))
		if untyped {
			hint += fmt.Sprintf(", or --column %s=text; or declare its type under inputs:, as `%[1]s: number`", unclear.Key)
		}
		return fmt.Errorf("%w\nhint: %s", err, hint)
	}
	if totals, ok := errors.AsType[*sheet.TotalsError](err); ok && totals.Label != "" {
		return fmt.Errorf("%w\nhint: if it is an input, add --column %s=text", err, totals.Key)
	}
	if _, ok := errors.AsType[*sheet.SheetsError](err); ok {
		return fmt.Errorf("%w\nhint: choose one with --sheet NAME", err)
	}
	return err
}
