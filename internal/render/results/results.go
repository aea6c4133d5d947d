// Package results writes the results of a batch as a spreadsheet, beside the inputs' own columns. Start at [New].
//
// The columns are known only when every input has been answered, since responses may have different fields. So rows
// wait in two temporary files, one filled as inputs are read and one as they are answered, and [Writer.Save] joins them.
package results

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/lang/inputs"
	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

// Writer collects the rows of a batch. It is the batch's source of inputs too, so that it sees each one.
type Writer struct {
	reprise.Inputs
	table *inputs.Table // nil for JSON Lines

	kept      *part
	keepsAll  bool
	positions []int // of the kept columns in table

	answers  *part
	rows     int
	recorded bool
}

// The first columns of the answers' part. Those of the response follow.
const (
	statusColumn = iota
	errorColumn
	inputLineColumn
	recordLineColumn
	recordHashColumn
	runColumns
)

var runHeadings = [runColumns]string{"status", "error", "input_line", "record_line", "record_sha256"}

// CheckName refuses a file whose name promises a format that is not written.
func CheckName(path string) error {
	switch extension := strings.ToLower(filepath.Ext(path)); extension {
	case ".json", ".jsonl", ".ndjson", ".xls", ".xlsm", ".xlsb", ".ods", ".dvl":
		return fmt.Errorf("results are written as CSV or .xlsx, not as %s", extension)
	}
	return nil
}

// New returns a writer for the inputs of source, which reads table unless that is nil. keep names the columns or the
// keys to repeat, and nil means all.
func New(source reprise.Inputs, table *inputs.Table, keep []string) (_ *Writer, err error) {
	w := &Writer{Inputs: source, table: table, keepsAll: keep == nil}
	if w.kept, err = newPart(); err != nil {
		return nil, outcome.Storage(err)
	}
	if w.answers, err = newPart(); err != nil {
		w.kept.file.Close()
		return nil, outcome.Storage(err)
	}
	for _, heading := range runHeadings {
		w.answers.columns = append(w.answers.columns, column{heading: heading})
	}
	if err := w.choose(keep); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close discards the temporary files.
func (w *Writer) Close() {
	w.kept.file.Close()
	w.answers.file.Close()
}

// Add takes the answer to the next input.
func (w *Writer) Add(a *reprise.Answer) error {
	w.rows++
	status := string(a.Status)
	var message string
	if a.Refused != nil {
		status = "refused"
		if _, unknown := errors.AsType[*reprise.UnrecordedError](a.Refused); unknown {
			status = "unknown"
		}
		message = a.Refused.Error()
	} else {
		output, err := value.Parse(a.Output)
		if err != nil {
			return fmt.Errorf("the output for line %d: %w", a.Number, err)
		}
		message = output.Field("error").Text()
		if why, lost := output.Get("unavailable"); lost {
			status = "unavailable"
			message = fmt.Sprintf("an earlier run %s, but its answer is not available: %s", endingOf(a.Status), why.Text())
		} else {
			w.addResponse(a.Status, output)
		}
	}
	w.answers.set(statusColumn, cell{kindText, status})
	w.answers.set(errorColumn, cell{kindText, message})
	w.answers.set(inputLineColumn, cell{kindNumber, strconv.FormatInt(a.Number, 10)})
	if a.Record.Line != 0 {
		w.recorded = true
		w.answers.set(recordLineColumn, cell{kindNumber, strconv.FormatInt(a.Record.Line, 10)})
		w.answers.set(recordHashColumn, cell{kindText, a.Record.Hash.String()})
	}
	return outcome.Storage(w.answers.endRow())
}

func endingOf(status rule.Status) string {
	if status == rule.Failed || status == rule.Paused {
		return string(status)
	}
	return "succeeded"
}

// addResponse adds what a run would print. That is its response, or else its variables or its prompt.
func (w *Writer) addResponse(status rule.Status, output value.Value) {
	switch status {
	case rule.Responded:
		response := output.Field("response")
		if response.Kind() != value.KindRecord || response.Len() == 0 || !w.answers.flatten("", response) {
			w.answers.setValue(w.answers.whole("response"), response)
		}
	case rule.Finished:
		if variables := output.Field("variables"); !w.answers.flatten("variables", variables) {
			w.answers.setValue(w.answers.whole("response"), variables)
		}
	case rule.Paused:
		w.answers.flatten("prompt", output.Field("prompt"))
	}
}

// Rows returns how many answers have been added.
func (w *Writer) Rows() int { return w.rows }

// Save writes the file atomically, as a workbook if its name ends in .xlsx. Call it once every input has been answered.
func (w *Writer) Save(path string) error {
	file, err := durable.Begin(path)
	if err != nil {
		return err
	}
	defer file.Abort()
	var out encoder
	if extension := strings.ToLower(filepath.Ext(path)); extension != ".xlsx" {
		out = newCSV(file, w.table, extension == ".tsv")
	} else if out, err = newWorkbook(file, w.table, w.rows); err != nil {
		return err
	}
	defer out.release()
	if err := w.writeRows(out); err != nil {
		return err
	}
	if err := out.finish(); err != nil {
		return err
	}
	return file.Commit()
}

// An encoder writes rows in one file format.
type encoder interface {
	row(cells []cell) error
	finish() error
	release() // frees what the encoder holds, whether or not it finished
}

func (w *Writer) writeRows(out encoder) error {
	order := w.answerOrder()
	row := w.headings(order)
	if err := out.row(row); err != nil {
		return err
	}
	kept, err := w.kept.reader()
	if err != nil {
		return err
	}
	answers, err := w.answers.reader()
	if err != nil {
		return err
	}
	answer := make([]cell, len(w.answers.columns))
	width := len(w.kept.columns)
	for range w.rows {
		if err := errors.Join(kept.next(row[:width]), answers.next(answer)); err != nil {
			return err
		}
		for i, position := range order {
			row[width+i] = answer[position]
		}
		if err := out.row(row); err != nil {
			return err
		}
	}
	return nil
}

// answerOrder returns the answers' columns as they are written: the response's by name, and then the run's.
func (w *Writer) answerOrder() (order []int) {
	columns := w.answers.columns
	for i := runColumns; i < len(columns); i++ {
		// A null in the place of a record needs no column beside those of the record's fields.
		hasFields := func(c column) bool {
			return columns[i].path == "" && c.path != "" || strings.HasPrefix(c.path, columns[i].path+".")
		}
		if columns[i].filled || !slices.ContainsFunc(columns, hasFields) {
			order = append(order, i)
		}
	}
	slices.SortFunc(order, func(a, b int) int { return strings.Compare(columns[a].path, columns[b].path) })
	order = append(order, statusColumn, errorColumn, inputLineColumn)
	if w.recorded {
		order = append(order, recordLineColumn, recordHashColumn)
	}
	return order
}

// headings names the columns. The inputs' keep their names. A result whose name is taken, in any case and with any
// separators, gets the prefix "response." or "run.".
func (w *Writer) headings(order []int) (row []cell) {
	taken := map[string]bool{}
	for _, c := range w.kept.columns {
		taken[sheet.Fold(c.heading)] = true
		row = append(row, cell{kindText, c.heading})
	}
	names := make([]string, len(w.answers.columns))
	for i, c := range w.answers.columns {
		if !slices.Contains(order, i) {
			continue
		}
		prefix := "response."
		if i < runColumns {
			prefix = "run."
		}
		names[i] = c.heading
		for n := 1; taken[sheet.Fold(names[i])]; n++ {
			names[i] = prefix + c.heading
			if n > 1 {
				names[i] += "_" + strconv.Itoa(n)
			}
		}
		taken[sheet.Fold(names[i])] = true
	}
	for _, i := range order {
		row = append(row, cell{kindText, names[i]})
	}
	return row
}

// shown returns a cell's text with its control characters escaped, as in every report.
func (c cell) shown() string { return text.EscapeLines(c.text) }
