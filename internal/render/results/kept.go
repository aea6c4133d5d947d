package results

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

// choose makes the columns that repeat the inputs. Unless they are named, those of JSON Lines are made as keys appear.
func (w *Writer) choose(keep []string) error {
	if w.table != nil && keep == nil {
		keep = w.table.Keys
	}
	for _, name := range keep {
		name = strings.TrimSpace(name)
		if w.table == nil {
			w.kept.find(name, name)
			continue
		}
		i, err := w.table.Find(name)
		if err != nil {
			return fmt.Errorf("--keep: %w", err)
		}
		if !slices.Contains(w.positions, i) {
			w.positions = append(w.positions, i)
			w.kept.columns = append(w.kept.columns, column{heading: w.table.Titles[i]})
		}
	}
	return nil
}

// Next implements [reprise.Inputs], and keeps the chosen parts of each input, even one that is refused.
func (w *Writer) Next() ([]byte, int64, error) {
	input, number, err := w.Inputs.Next()
	if _, refused := errors.AsType[*rule.InputError](err); err != nil && !refused {
		return input, number, err
	}
	if w.table != nil {
		cells := w.table.Cells()
		for i, position := range w.positions {
			w.kept.set(i, cellOf(cells[position]))
		}
	} else {
		w.keepMembers(input)
	}
	if err := w.kept.endRow(); err != nil {
		return nil, number, outcome.Storage(err)
	}
	return input, number, err
}

func cellOf(c sheet.Cell) cell {
	switch c.Kind {
	case sheet.Number:
		return cell{kindNumber, c.Stored}
	case sheet.Date:
		return cell{kindDate, c.Text}
	case sheet.Boolean:
		return cell{kindBoolean, strings.ToLower(c.Text)}
	}
	return cell{kindWritten, c.Text}
}

// keepMembers keeps the members of a JSON object. If it is malformed, they are those before the fault.
func (w *Writer) keepMembers(input []byte) {
	d := jsontext.NewDecoder(bytes.NewBuffer(input))
	if start, err := d.ReadToken(); err != nil || start.Kind() != '{' {
		return
	}
	for d.PeekKind() == '"' {
		name, err := d.ReadToken()
		if err != nil {
			return
		}
		key := name.String()
		member, err := d.ReadValue()
		if err != nil {
			return
		}
		if _, known := w.kept.byPath[key]; key == "" || !known && !w.keepsAll {
			continue
		}
		i, hasRoom := w.kept.find(key, key)
		if !hasRoom {
			w.kept.set(w.kept.whole("input"), cell{kindText, string(input)})
			return
		}
		if v, err := value.Parse(member); err == nil {
			w.kept.setValue(i, v)
		}
	}
}

// NeverSeen returns the keys that were to be kept, and that no line of JSON had a value for.
func (w *Writer) NeverSeen() (keys []string) {
	for _, c := range w.kept.columns {
		if w.table == nil && !w.keepsAll && !c.filled {
			keys = append(keys, c.heading)
		}
	}
	return keys
}
