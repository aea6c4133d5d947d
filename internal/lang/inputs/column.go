package inputs

import (
	"errors"
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// A column is one column of a table, with what the rule and the flags say about it.
type column struct {
	types.Column
	index     int
	separator rune
	flag      Type // or ""
	use       Use
	// unread is set if the rule does not read the column and no flag names it. Its cells only go into the record
	// of the run, so none of them refuses a row or the file.
	unread     bool
	keepsEmpty bool // a blank cell is "" and not null

	reader *sheet.Column
	// guard is set for --column NAME=number where semicolons suggest a decimal comma. The flag means a decimal point,
	// but its name does not say so, so it is not taken to settle 1,250.
	guard *sheet.Column
}

// prepare makes the column's readers, once its type is known.
func (c *column) prepare() error {
	if c.flag != "" {
		c.unread = false
		c.keepsEmpty = c.flag == Text && isUntyped(c.Type)
		if err := c.flag.apply(&c.Column); err != nil {
			return err
		}
	}
	c.reader = sheet.NewColumn(c.Column, c.separator)
	if c.flag == Number && c.separator == ';' {
		c.guard = sheet.NewColumn(types.Column{Key: c.Key, Type: c.Type}, c.separator)
	}
	return nil
}

func (c *column) observe(cell sheet.Cell, line int) {
	if c.unread {
		return
	}
	c.reader.Observe(cell, line)
	if c.guard != nil {
		c.guard.Observe(cell, line)
	}
}

func (c *column) settle() error {
	if c.guard != nil {
		err := c.guard.Settle()
		if unclear, ok := errors.AsType[*sheet.NotationError](err); ok && strings.Contains(unclear.Text, ",") {
			return withHint(err, false)
		} else if err == nil && c.guard.Notation() == types.DecimalComma {
			return fmt.Errorf("the %s has decimal commas, and --column %[1]s=number means a decimal point\n"+
				"hint: use --column %[1]s=decimal-comma", c.Key)
		}
	}
	return withHint(c.reader.Settle(), isUntyped(c.Type))
}

func (c *column) notation() types.Notation { return c.reader.Notation() }

func (c *column) read(cell sheet.Cell) (value.Value, error) {
	if c.unread {
		return sheet.ByItself(cell, c.separator), nil
	}
	v, err := c.reader.Read(cell)
	switch {
	case err != nil:
		return v, err
	case v.IsNil() && c.keepsEmpty:
		return value.Text(""), nil
	case v.IsNil() || c.use == Use{} || !isUntyped(c.Type):
		return v, nil
	}
	return v, c.checkComparable(v, cell)
}

// checkComparable refuses a cell with no type that could never equal what the rule compares it with. Yes is text, so
// `bankrupt is true` would be false for it.
func (c *column) checkComparable(v value.Value, cell sheet.Cell) error {
	isBoolean := v.Kind() == value.KindBool
	_, meansBoolean := sheet.BooleanWord(cell.Plain())
	var wanted Type
	var comparedWith string
	switch {
	case !isBoolean && c.use.ComparedWithBoolean && (meansBoolean || !c.use.ComparedWithText):
		wanted = Boolean
		comparedWith = "true or false"
	case isBoolean && c.use.ComparedWithText && !c.use.ComparedWithBoolean:
		wanted = Text
		comparedWith = "text"
	default:
		return nil
	}
	return fmt.Errorf("the %s %.60q is read as %s, but the rule compares it with %s; "+
		"declare `%[1]s: %[5]s` under inputs:, or add --column %[1]s=%[5]s",
		c.Key, cell.Trimmed(), readAs[v.Kind()], comparedWith, wanted)
}

var readAs = map[value.Kind]string{value.KindText: "text", value.KindNumber: "a number", value.KindBool: "a boolean"}
