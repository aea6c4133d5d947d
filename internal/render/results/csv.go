package results

import (
	"bufio"
	"io"
	"strings"
	"unicode"

	encodings "golang.org/x/text/encoding/unicode"

	"github.com/reprise/reprise/internal/lang/formula"
	"github.com/reprise/reprise/internal/lang/inputs"
	"github.com/reprise/reprise/internal/lang/sheet"
)

// A csvEncoder writes CSV in the way that the inputs were saved, so that it opens properly where they did.
type csvEncoder struct {
	out          *bufio.Writer
	separator    rune
	decimalComma bool
}

func newCSV(file io.Writer, table *inputs.Table, tabs bool) *csvEncoder {
	e := &csvEncoder{separator: ','}
	start := ""
	if table != nil {
		e.decimalComma = table.HasDecimalComma()
		if table.Separator != 0 {
			e.separator = table.Separator
		}
		// Without a byte-order mark, Excel reads CSV in the machine's old code page.
		if table.Mark == inputs.MarkUTF8 || table.Workbook {
			start = inputs.MarkUTF8
		} else if table.Mark != "" {
			file = encodings.UTF16(encodings.LittleEndian, encodings.UseBOM).NewEncoder().Writer(file)
		}
	}
	if tabs {
		e.separator = '\t'
	}
	if table != nil && table.Announced {
		start += "sep=" + string(e.separator) + "\r\n"
	}
	e.out = bufio.NewWriterSize(file, 256<<10)
	_, _ = e.out.WriteString(start) // a later write returns any error
	return e
}

func (e *csvEncoder) row(cells []cell) error {
	line := e.out.AvailableBuffer()
	for i, c := range cells {
		if i > 0 {
			line = append(line, byte(e.separator))
		}
		line = e.appendCell(line, c)
	}
	_, err := e.out.Write(append(line, "\r\n"...))
	return err
}

func (e *csvEncoder) appendCell(dst []byte, c cell) []byte {
	s := c.shown()
	// Text is quoted if it has any separator. A spreadsheet may split at another than ours, and could take what follows
	// for a formula.
	special := ",;\t|\"\n"
	switch escaped := formula.Escape(s); {
	case c.kind == kindNumber && e.decimalComma:
		s = strings.Replace(s, ".", ",", 1)
		special = string(e.separator)
	case c.kind == kindWritten && (escaped != s || strings.Contains(s, ",")) && isOnlyNumber(s):
		special = string(e.separator)
	default:
		s = escaped
	}
	if !strings.ContainsAny(s, special) {
		return append(dst, s...)
	}
	dst = append(dst, '"')
	dst = append(dst, strings.ReplaceAll(s, `"`, `""`)...)
	return append(dst, '"')
}

// isOnlyNumber reports whether s is a number such as -1,5 or -$5, with nothing that could name a cell or a function.
func isOnlyNumber(s string) bool {
	return sheet.IsNumber(s) && !strings.ContainsFunc(s, func(r rune) bool { return unicode.IsLetter(r) || r < ' ' })
}

func (e *csvEncoder) finish() error { return e.out.Flush() }

func (*csvEncoder) release() {}
