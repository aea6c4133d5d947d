package render

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/lang/formula"
	"github.com/reprise/reprise/internal/text"
)

const csvHeader = "line,outcome,rule_version,labels,path,old,new,delta,write,old_source_line,new_source_line,reason\r\n"

// A BacktestCSV writes a row for each difference and each inconclusive run of a backtest.
type BacktestCSV struct {
	w   io.Writer
	buf []byte
}

// NewBacktestCSV returns a BacktestCSV that writes to w, starting with a header row.
func NewBacktestCSV(w io.Writer) *BacktestCSV { return &BacktestCSV{w: w, buf: []byte(csvHeader)} }

// Add writes the rows of one run.
func (c *BacktestCSV) Add(run *reprise.BacktestRun) error {
	var labels, oldLine, newLine string
	if len(run.Labels) > 0 {
		labels = text.Labels(run.Labels)
	}
	if d := run.Divergence; d != nil {
		oldLine = sourceLineCell(&d.Old)
		newLine = sourceLineCell(&d.New)
	}
	reason := reasonCell(run)
	// A run with no differences gets one row, for its reason.
	for i := range max(len(run.Differences), 1) {
		var d backtest.Difference
		if i < len(run.Differences) {
			d = run.Differences[i]
		}
		cells := [...]string{
			string(run.Outcome), run.Version, labels,
			d.Path, valueCell(d.Old), valueCell(d.New), string(d.Delta), d.Write,
			oldLine, newLine, reason,
		}
		c.buf = strconv.AppendInt(c.buf, run.Line, 10)
		for _, cell := range cells {
			c.buf = append(c.buf, ',')
			c.buf = appendCell(c.buf, cell)
		}
		c.buf = append(c.buf, "\r\n"...)
	}
	const bufferBytes = 256 << 10
	if len(c.buf) < bufferBytes {
		return nil
	}
	return c.Flush()
}

// Flush writes the rows that are still buffered.
func (c *BacktestCSV) Flush() error {
	_, err := c.w.Write(c.buf)
	c.buf = c.buf[:0]
	return err
}

func reasonCell(run *reprise.BacktestRun) string {
	reason := run.Reason
	if run.Request != "" {
		reason += ": " + run.Request
	}
	if listed := len(run.Differences); run.Parts > listed {
		reason = fmt.Sprintf("only the first %d of %d differences are listed %s", listed, run.Parts, reason)
		reason = strings.TrimSpace(reason)
	}
	return reason
}

func sourceLineCell(l *backtest.SourceLine) string {
	switch {
	case l.File == "":
		return strconv.Itoa(l.Line)
	case l.Line == 0:
		return l.File
	}
	return l.File + ":" + strconv.Itoa(l.Line)
}

func valueCell(v backtest.Value) string {
	if v == "" {
		return ""
	}
	return v.String()
}

// appendCell escapes control characters and formulas. Unlike encoding/csv, it also quotes a cell with a semicolon:
// some spreadsheets split there, and could take the second half for a formula.
func appendCell(dst []byte, cell string) []byte {
	cell = formula.Escape(text.Escape(cell))
	if !strings.ContainsAny(cell, `,;"`) {
		return append(dst, cell...)
	}
	dst = append(dst, '"')
	dst = append(dst, strings.ReplaceAll(cell, `"`, `""`)...)
	return append(dst, '"')
}
