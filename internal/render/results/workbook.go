package results

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"

	"github.com/reprise/reprise/internal/lang/inputs"
	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/value"
)

// A workbookEncoder writes a workbook of one sheet. Its text cells are never formulas, so they need no escape.
type workbookEncoder struct {
	file      io.Writer
	book      *excelize.File
	rows      *excelize.StreamWriter
	table     *inputs.Table
	dateStyle int
	line      int

	// findsNumbers is set if the inputs are CSV without decimal commas, so that a cell may be a plain number.
	findsNumbers bool
}

func newWorkbook(file io.Writer, table *inputs.Table, rows int) (_ *workbookEncoder, err error) {
	const name = "Results"
	if rows >= excelize.TotalRows {
		return nil, fmt.Errorf("a workbook has room for %d rows of results, not %d; write CSV", excelize.TotalRows-1, rows)
	}
	e := &workbookEncoder{file: file, book: excelize.NewFile(), table: table}
	e.findsNumbers = table != nil && !table.Workbook && !table.HasDecimalComma()
	e.dateStyle, err = e.book.NewStyle(&excelize.Style{CustomNumFmt: new("yyyy-mm-dd")})
	if err = errors.Join(err, e.book.SetSheetName("Sheet1", name)); err != nil {
		return nil, err
	}
	e.rows, err = e.book.NewStreamWriter(name)
	return e, err
}

func (e *workbookEncoder) row(cells []cell) error {
	e.line++
	if e.line == 1 {
		const width = 14 // a date that does not fit its column is shown as ####
		if err := e.rows.SetColWidth(1, len(cells), width); err != nil {
			return err
		}
	}
	values := make([]any, len(cells))
	for i, c := range cells {
		c.text = c.shown()
		// The library would cut the text short without saying so.
		if len(c.text) > excelize.TotalCellChars && len(utf16.Encode([]rune(c.text))) > excelize.TotalCellChars {
			return fmt.Errorf("column %d of row %d has more than the %d characters that a workbook's cell holds; write CSV",
				i+1, e.line, excelize.TotalCellChars)
		}
		values[i] = e.valueOf(c)
	}
	return e.rows.SetRow("A"+strconv.Itoa(e.line), values)
}

// valueOf returns a cell as the library takes it.
func (e *workbookEncoder) valueOf(c cell) any {
	const spreadsheetDigits = 15
	if c.kind == kindWritten && e.findsNumbers &&
		sheet.ByItself(sheet.Cell{Text: c.text}, e.table.Separator).Kind() == value.KindNumber {
		c.kind = kindNumber
	}
	switch c.kind {
	case kindBoolean:
		return c.text == "true"
	case kindDate:
		if day, err := time.Parse(time.DateOnly, c.text); err == nil {
			return excelize.Cell{StyleID: e.dateStyle, Value: day}
		}
	case kindNumber:
		// A longer whole part is likely to be an identifier, and stays text so that it keeps its digits.
		whole, _, _ := strings.Cut(strings.TrimPrefix(c.text, "-"), ".")
		if x, err := strconv.ParseFloat(c.text, 64); err == nil && len(whole) <= spreadsheetDigits {
			return x
		}
	}
	if c.text == "" {
		return nil
	}
	return c.text
}

func (e *workbookEncoder) finish() error {
	if err := e.rows.Flush(); err != nil {
		return err
	}
	return e.book.Write(e.file)
}

// release removes the library's temporary file.
func (e *workbookEncoder) release() { _ = e.book.Close() }
