package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

// refused stands for the slot or the atom of a key that a column does not accept. [axis.refusal] says why.
const refused = -1

// atom returns the atom of a key. Its work does not grow with the key's size.
func (a *axis) atom(key *value.Value) int32 {
	slot := a.slot(key)
	if slot == refused || a.atomsBefore[slot] == a.atomsBefore[slot+1] {
		return refused
	}
	return a.atomsBefore[slot]
}

func (a *axis) slot(key *value.Value) int32 {
	switch kind := key.Kind(); {
	case kind == value.KindText && a.textSlots != nil:
		return a.textSlot(key.Text())
	case kind == value.KindNumber && a.kind == types.Number:
		if a.whole && !key.IsWhole() {
			return refused
		}
		return a.ruler.slot(key)
	case kind == value.KindNil:
		return a.nilSlot
	case kind == value.KindText && a.digits:
		return a.digitsSlot(key.Text())
	case kind == value.KindBool && a.kind == types.Boolean:
		return int32(oneIf(key.Bool()))
	case a.kind == types.Any:
		return 0
	}
	if n, ok := ordinal(a.kind, *key); ok && isOrdered(a.kind) {
		return a.ruler.slot(&n)
	}
	return refused
}

func (a *axis) textSlot(key string) int32 {
	if len(key) <= MaxTextBytes {
		if slot, ok := a.textSlots[key]; ok {
			return slot
		}
	}
	if a.Inferred && a.lookalike(key) != "" || a.lostZeros(key) {
		return refused
	}
	return int32(len(a.named))
}

// lostZeros reports whether the column names key without its leading zeros, which a spreadsheet drops.
func (a *axis) lostZeros(key string) bool {
	if len(key) > value.MaxDigits || !strings.HasPrefix(key, "0") || a.Type.Choices != nil {
		return false
	}
	rest := strings.TrimLeft(key, "0")
	_, named := a.textSlots[rest]
	return named && value.SpellsNumber(rest)
}

// longestFolded is the length of the longest text in which a slip of letter case or space is noticed.
const longestFolded = 64

// fold appends s to dst with its ASCII letters in lower case, and without ASCII white space around it.
func fold(dst []byte, s string) []byte {
	for _, c := range []byte(strings.Trim(s, " \t\r\n")) {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return dst
}

// foldTexts fills foldedTexts.
func (a *axis) foldTexts() {
	if a.foldedTexts != nil {
		return
	}
	a.foldedTexts = make(map[string]string, len(a.named))
	var folded []byte
	for _, name := range a.named {
		folded = fold(folded[:0], name.Text())
		if name.Len() <= longestFolded && a.foldedTexts[string(folded)] == "" {
			a.foldedTexts[string(folded)] = name.Text()
		}
	}
}

// lookalike returns the first named text that folds as key does, or "".
func (a *axis) lookalike(key string) string {
	var buffer [longestFolded]byte
	if len(key) > len(buffer) {
		return ""
	}
	return a.foldedTexts[string(fold(buffer[:0], key))]
}

// wholeNumber reads text that is only digits after any minus sign. plain is whether a number is written just so.
func wholeNumber(s string) (n value.Value, plain, ok bool) {
	if len(s) > value.MaxDigits || strings.Contains(s, ".") {
		return n, false, false
	}
	n, err := value.ParseNumber(s)
	return n, s == "0" || !strings.HasPrefix(strings.TrimPrefix(s, "-"), "0"), err == nil
}

// digitsSlot places text in a column of whole numbers. A key with a leading zero is safe only if the column does not
// name its number, since a spreadsheet may have dropped the zero from the cell.
func (a *axis) digitsSlot(key string) int32 {
	n, plain, ok := wholeNumber(key)
	if !ok {
		return refused
	}
	slot := a.ruler.slot(&n)
	if !plain && slot%2 == 1 {
		return refused
	}
	return slot
}

// refusal explains why a key has no atom.
func (a *axis) refusal(table string, key value.Value) error {
	subject := fmt.Sprintf("table %s cannot look up %s as %s", table, describe(key), a.Key)
	isText := key.Kind() == value.KindText
	number, _, isDigits := wholeNumber(key.Text())
	wanted := "it must be " + a.Type.Noun()
	var why string
	switch {
	case key.IsNil():
		why = fmt.Sprintf("%s; give it a value, or add a row whose test of %s is null", wanted, a.Key)
	case isText && a.kind == types.Text && a.lostZeros(key.Text()):
		why = fmt.Sprintf("the table has %q; if the zeros matter, write them in its cells, and format those as text",
			strings.TrimLeft(key.Text(), "0"))
	case isText && a.kind == types.Text && a.Type.Choices == nil:
		why = fmt.Sprintf("the table has %s; correct the key, or declare \"%s: text\" under the table if they differ",
			brief(value.Text(a.lookalike(key.Text()))), a.Key)
	case isText && a.kind == types.Text:
		why = wanted + a.closestChoice(key.Text())
	case a.digits && isDigits:
		why = fmt.Sprintf("the table has the number %v; if the zeros matter, write them in its cells and declare "+
			"\"%s: text\" under the table", number, a.Key)
	case a.digits && isText:
		why = fmt.Sprintf("its tests are whole numbers; correct the key, or declare \"%s: text\" under the table", a.Key)
	case a.kind == types.Number && isText:
		why = wanted + `; declare the input as a number, or use "numeric value of"`
	case a.kind == types.Text && key.Kind() == value.KindNumber:
		why = wanted + "; give the key as text, with any leading zeros"
	case a.kind == types.Date && isText:
		why = wanted + `; correct the key, or use "date from" if it is a time`
	default:
		why = wanted + "; correct the key"
	}
	return fmt.Errorf("%s: %s", subject, why)
}

func (a *axis) closestChoice(key string) string {
	const mostCompared = 300 // a rule can catch the error and try again, so its cost must be small
	var choices []string
	for _, choice := range a.Type.Choices[:min(len(a.Type.Choices), mostCompared)] {
		choices = append(choices, choice.Text())
	}
	if closest := near.Closest(key[:min(len(key), MaxTextBytes)], choices); closest != "" {
		return "; closest is " + brief(value.Text(closest))
	}
	return "; correct the key, or add it to the column's type"
}

func describe(v value.Value) string {
	switch v.Kind() {
	case value.KindNil:
		return "nil"
	case value.KindText, value.KindNumber:
		return "the " + v.Kind().String() + " " + brief(v)
	case value.KindList, value.KindRecord:
		return "a " + v.Kind().String()
	}
	return v.String()
}

func brief(v value.Value) string {
	const shown = 60
	return string(value.AppendBrief(nil, v, shown))
}

// CheckKeyType returns an error if column c of By refuses every value of type key, so that a compiler can say so.
func (t *Table) CheckKeyType(c int, key *types.Type) error {
	column := t.By[c]
	switch kind := column.Type.Kind; {
	case key == nil, key.Kind == types.Any, kind == types.Any, key.Kind == kind:
		return nil
	case key.Kind.ValueKind() == kind.ValueKind() && (key.Kind == types.Text || kind == types.Text):
		return nil
	case key.Kind == types.Text && newAxis(t, c, countTo(len(t.Rows)), nil).digits:
		return nil
	}
	return fmt.Errorf("column %s of table %s tests %s, but this key is %s; declare the same type for both",
		column.Key, t.Name, column.Type.Noun(), key.Noun())
}

// ListedTexts returns the texts that the tests of column c of By name, each with the first line that has it.
func (t *Table) ListedTexts(c int) map[string]int {
	lines := map[string]int{}
	for _, row := range slices.Backward(t.Rows) {
		test, _ := parseTest(row.Tests[c], t.By[c].Type.Kind)
		for _, term := range test.Terms {
			if term.Low.Kind() == value.KindText {
				lines[term.Low.Text()] = row.Line
			}
		}
	}
	return lines
}
