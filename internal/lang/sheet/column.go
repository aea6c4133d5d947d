package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// Column reads the cells of one column as values of its declared type. Show it every cell with [Column.Observe], call
// [Column.Settle], and then [Column.Read] each cell.
//
// A column with no type, or the type any, has each cell read by itself. A plain number without a leading zero is a
// number, true and false are booleans, and anything else is text.
type Column struct {
	declared  types.Column
	kind      types.Kind
	separator rune
	notation  types.Notation // declared, or else settled

	evidence   evidence
	currencies [2]example // the first, and the first that differs
	currency   string
	untyped    untypedSurvey
	choices    map[string]value.Value // by their text
	folded     map[string]value.Value // by foldChoice; nil where two have the same
}

// NewColumn returns a reader for a column of a table that has this [Format.Separator]. Where commas separate the
// cells, 1.250 and "1,250" are taken to have a decimal point. In any other table another cell must show the notation.
func NewColumn(declared types.Column, separator rune) *Column {
	c := &Column{declared: declared, kind: types.Any, separator: separator, notation: declared.Notation}
	if declared.Type != nil {
		c.kind = declared.Type.Kind
	}
	c.evidence.notations = decimalMarks
	if c.kind == types.Date || c.kind == types.Time {
		c.evidence.notations = dateOrders
	}
	if c.kind == types.Text && declared.Type.Choices != nil {
		c.indexChoices(declared.Type.Choices)
	}
	return c
}

func (c *Column) indexChoices(choices []value.Value) {
	c.choices = map[string]value.Value{}
	c.folded = map[string]value.Value{}
	for _, choice := range choices {
		c.choices[choice.Text()] = choice
		fold := foldChoice(choice.Text())
		if _, taken := c.folded[fold]; taken {
			choice = value.Value{}
		}
		c.folded[fold] = choice
	}
}

func foldChoice(s string) string {
	return strings.ToLower(strings.Join(strings.Fields(norm.NFC.String(s)), " "))
}

// Lists reports whether t is a "one of" with this label among its values.
func Lists(t *types.Type, label string) bool {
	if t == nil {
		return false
	}
	for _, choice := range t.Choices {
		if foldChoice(choice.Text()) == foldChoice(label) {
			return true
		}
	}
	return false
}

// Observe shows c a cell on a line. A cell that cannot be read at all shows nothing, and Read refuses it later.
func (c *Column) Observe(cell Cell, line int) {
	s := cell.Trimmed()
	if s == "" || cell.Problem != "" {
		return
	}
	switch c.kind {
	case types.Any:
		c.observeUntyped(cell, s, line)
	case types.Number:
		c.observeNumber(cell, s, line)
	case types.Date, types.Time:
		if d, err := parseDate(s); err == nil {
			c.evidence.add(s, line, d.dayFirst != "", d.monthFirst != "", d.dayFirst != d.monthFirst)
		}
	}
}

func (c *Column) observeNumber(cell Cell, s string, line int) {
	if p, ok := scanPlain(s); ok {
		if cell.Kind == Written {
			c.evidence.addPlain(s, line, p)
		}
		return
	}
	n, ok := parseNumeral(s)
	if !ok {
		return
	}
	if cell.Kind == Written {
		c.evidence.add(s, line, n.asPoint, n.asComma, n.isAmbiguous())
	}
	switch {
	case n.currency == "", n.currency == c.currency:
	case c.currency == "":
		c.currency = strings.Clone(n.currency)
		c.currencies[0].set(s, line)
	default:
		c.currencies[1].set(s, line)
	}
}

// Settle decides the notation from the cells that were observed. If they could be read in two ways, the error is a
// [*NotationError]. A column of several currencies is refused with a plain error.
func (c *Column) Settle() (err error) {
	if first, other := c.currencies[0], c.currencies[1]; other.exists() {
		return fmt.Errorf("line %d: the %s %s is in another currency than %s on line %d; "+
			"convert the amounts, or give the currency a column of its own",
			other.line, c.declared.Key, quote(other.text), quote(first.text), first.line)
	}
	if c.declared.Notation == "" {
		presumePoint := c.separator == ',' && c.evidence.notations == decimalMarks
		c.notation, err = c.evidence.settle(c.declared.Key, presumePoint)
	}
	if err == nil && c.kind == types.Any {
		err = c.settleUntyped()
	}
	return err
}

// Notation returns the notation that was declared or settled, or "" if no cell depends on one.
func (c *Column) Notation() types.Notation { return c.notation }

// Read returns a cell's value, which is nil for a blank cell. The error names the column and the cell, but not the
// line. It is for the caller to check a range, or that a value is required; [Column.ReadChecked] does both.
func (c *Column) Read(cell Cell) (value.Value, error) {
	if cell.Problem != "" {
		return value.Value{}, fmt.Errorf("the %s in %s", c.declared.Key, cell.Problem)
	}
	s := cell.Trimmed()
	if s == "" {
		return value.Value{}, nil
	}
	v, err := c.read(cell, s)
	if err != nil {
		return value.Value{}, fmt.Errorf("the %s %s %w", c.declared.Key, quote(s), err)
	}
	return v, nil
}

// ReadChecked is Read for a whole value, which must fit the declared type.
func (c *Column) ReadChecked(cell Cell) (value.Value, error) {
	v, err := c.Read(cell)
	t := c.declared.Type
	switch {
	case err != nil || t == nil:
		return v, err
	case v.IsNil() && !t.Optional:
		return v, fmt.Errorf("the %s is empty, and must be %s", c.declared.Key, t.Noun())
	}
	if misfit := t.Problems(v); misfit != nil {
		return value.Value{}, fmt.Errorf("the %s %w", c.declared.Key, misfit)
	}
	return v, nil
}

func (c *Column) read(cell Cell, s string) (value.Value, error) {
	if choice, ok := c.choices[s]; ok {
		return choice, nil
	} else if isErrorValue(s) {
		return value.Value{}, errors.New("is a spreadsheet's error, not a value")
	}
	switch c.kind {
	case types.Number:
		return c.readNumber(cell, s)
	case types.Boolean:
		truth, ok := BooleanWord(cell.Plain())
		if !ok {
			return value.Value{}, errors.New("is not yes, no, true, false, 1 or 0")
		}
		return value.Bool(truth), nil
	case types.Date:
		date, err := readDate(cell.Plain(), c.notation)
		return value.Text(date), err
	case types.Time:
		t, err := readTime(cell.Plain(), c.notation)
		return value.Text(t), err
	case types.List, types.Record:
		v, err := value.Parse([]byte(s))
		if err != nil || v.Kind() != c.kind.ValueKind() {
			return v, fmt.Errorf("is not a %s in JSON", c.kind)
		}
		return v, nil
	case types.Text:
		return c.readText(cell, s)
	}
	return c.readUntyped(cell, s)
}

func (c *Column) readNumber(cell Cell, s string) (value.Value, error) {
	switch {
	case cell.Stored != "":
		return parseNumber(cell.Stored)
	case cell.Kind == Date || cell.Kind == Time:
		return value.Value{}, errors.New("is formatted as a date or a time, and is not a number")
	case c.notation != types.DecimalComma && value.SpellsNumber(s):
		return parseNumber(s)
	}
	n, ok := parseNumeral(s)
	if !ok {
		return value.Value{}, errors.New("is not a number")
	}
	return n.value(cmp.Or(c.notation, types.DecimalPoint))
}

func parseNumber(s string) (value.Value, error) {
	v, err := value.ParseNumber(s)
	if err != nil {
		return v, fmt.Errorf("cannot be used: %w", err)
	}
	return v, nil
}

func (c *Column) readText(cell Cell, s string) (value.Value, error) {
	if c.choices == nil {
		return value.Text(s), lostDigits(cell, s)
	}
	if choice := c.folded[foldChoice(s)]; !choice.IsNil() {
		return choice, nil
	}
	return value.Value{}, fmt.Errorf("is not %s", c.declared.Type.Noun())
}

// shortened is how a spreadsheet saves a long number, such as an account's, in CSV.
var shortened = regexp.MustCompile(`^\d([.,]\d{1,5})?E\+[1-9]\d$`)

// lostDigits returns an error if a cell may be an identifier of which a spreadsheet has kept only the start.
func lostDigits(cell Cell, s string) error {
	if whole, _, _ := strings.Cut(strings.TrimPrefix(cell.Stored, "-"), "."); len(whole) > spreadsheetDigits {
		return errors.New("is held as a number, of which a spreadsheet keeps only 15 digits; enter it as text")
	}
	if cell.Kind == Written && len(s) > 4 && s[len(s)-3] == '+' && shortened.MatchString(s) {
		return errShortened
	}
	return nil
}

// isErrorValue reports whether s is what a spreadsheet saves for a formula that failed.
func isErrorValue(s string) bool {
	switch s {
	case "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!":
		return true
	}
	return false
}

// BooleanWord reads any of the words that a column of booleans may have.
func BooleanWord(s string) (truth, ok bool) {
	for _, pair := range [...][2]string{{"true", "false"}, {"yes", "no"}, {"1", "0"}, {"y", "n"}, {"t", "f"}} {
		if strings.EqualFold(s, pair[0]) {
			return true, true
		} else if strings.EqualFold(s, pair[1]) {
			return false, true
		}
	}
	return false, false
}
