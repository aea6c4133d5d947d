package cli

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/lang/sheet"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/value"
)

const runsBufferSize = 256 << 10

// changeList prints the JSON of a backtest as its changes come, so that a million of them take no memory.
type changeList struct {
	out          *jsonReport
	text         []byte
	inconclusive []reprise.BacktestRun // the first thousand

	parting     *backtest.Divergence // the last one, whose JSON is partingText
	partingText []byte
}

func (l *changeList) add(run *reprise.BacktestRun) (err error) {
	if run.Outcome != backtest.Changed {
		if len(l.inconclusive) < 1000 {
			l.inconclusive = append(l.inconclusive, run.Clone())
		}
		return nil
	}
	if run.Divergence != nil && (l.parting == nil || *l.parting != *run.Divergence) {
		l.parting = new(*run.Divergence)
		if l.partingText, err = marshalJSON(l.parting); err != nil {
			return err
		}
	}
	l.text = appendChange(l.text[:0], run, l.partingText)
	return l.out.addText(l.text)
}

// appendChange gives what marshalling a run would, several times faster, with a list of its paths.
func appendChange(b []byte, run *reprise.BacktestRun, parting []byte) []byte {
	text := func(key, s string) {
		if s != "" {
			b = value.AppendString(append(b, key...), s)
		}
	}
	raw := func(key string, v backtest.Value) {
		if v != "" {
			b = append(append(b, key...), v...)
		}
	}
	b = strconv.AppendInt(append(b, `{"line":`...), run.Line, 10)
	b = value.AppendString(append(b, `,"outcome":"changed","rule_version":`...), run.Version)
	if len(run.Labels) > 0 {
		before := `,"labels":{`
		for _, key := range slices.Sorted(maps.Keys(run.Labels)) {
			b = value.AppendString(append(value.AppendString(append(b, before...), key), ':'), run.Labels[key])
			before = ","
		}
		b = append(b, '}')
	}
	text(`,"reason":`, run.Reason)
	text(`,"request":`, run.Request)
	b = append(b, `,"paths":[`...)
	for i := range run.Differences {
		text(","[:min(i, 1)], run.Differences[i].Path)
	}
	b = append(b, `],"differences":[`...)
	for i := range run.Differences {
		d := &run.Differences[i]
		b = append(b, ","[:min(i, 1)]...)
		text(`{"path":`, d.Path)
		raw(`,"old":`, d.Old)
		raw(`,"new":`, d.New)
		raw(`,"delta":`, d.Delta)
		text(`,"write":`, d.Write)
		b = append(b, '}')
	}
	b = strconv.AppendInt(append(b, `],"parts":`...), int64(run.Parts), 10)
	raw(`,"largest_delta":`, run.LargestDelta)
	if run.Divergence != nil {
		b = append(append(b, `,"parting":`...), parting...)
	}
	return append(b, '}')
}

func (l *changeList) finish(report *reprise.BacktestReport) error {
	return l.out.summarize(struct {
		*reprise.BacktestReport
		Inconclusive []reprise.BacktestRun `json:"inconclusive_runs"`
	}{report, l.inconclusive})
}

// changeRows writes the CSV file of a backtest, which takes its name only once it is whole. A nil one writes nothing.
type changeRows struct {
	file *durable.Pending
	text []byte
}

func newChangeRows(path string) (*changeRows, error) {
	if path == "" {
		return nil, nil
	}
	file, err := durable.Begin(path)
	if err != nil {
		return nil, err
	}
	return &changeRows{file, []byte("line,outcome,rule_version,labels,path,old,new,delta,write,old_source_line,new_source_line,reason\r\n")}, nil
}

func (r *changeRows) add(run *reprise.BacktestRun) error {
	if r == nil {
		return nil
	}
	var labels, oldLine, newLine string
	if len(run.Labels) > 0 {
		labels = text.Labels(run.Labels)
	}
	if p := run.Divergence; p != nil {
		oldLine, newLine = sourceLineCell(&p.Old), sourceLineCell(&p.New)
	}
	reason := run.Reason
	if run.Request != "" {
		reason += ": " + run.Request
	}
	if run.Parts > len(run.Differences) {
		reason = strings.TrimSpace("only the first " + strconv.Itoa(len(run.Differences)) + " of " + strconv.Itoa(run.Parts) + " differences are listed " + reason)
	}
	for i := range max(len(run.Differences), 1) {
		var d backtest.Difference
		if i < len(run.Differences) {
			d = run.Differences[i]
		}
		r.text = strconv.AppendInt(r.text, run.Line, 10)
		for _, cell := range [...]string{string(run.Outcome), run.Version, labels, d.Path, valueCell(d.Old), valueCell(d.New), string(d.Delta), d.Write, oldLine, newLine, reason} {
			r.text = appendCell(append(r.text, ','), cell)
		}
		r.text = append(r.text, "\r\n"...)
	}
	if len(r.text) < runsBufferSize {
		return nil
	}
	return r.flush()
}

func (r *changeRows) flush() error {
	if _, err := r.file.Write(r.text); err != nil {
		return outputError(&reportFileError{"csv", err})
	}
	r.text = r.text[:0]
	return nil
}

func sourceLineCell(l *backtest.SourceLine) string {
	if l.File == "" {
		return strconv.Itoa(l.Line)
	}
	return l.File + ":" + strconv.Itoa(l.Line)
}

func valueCell(v backtest.Value) string {
	if v == "" {
		return ""
	}
	return v.String()
}

// appendCell escapes control characters, and quotes what a spreadsheet that splits at semicolons would cut into a formula.
func appendCell(dst []byte, cell string) []byte {
	cell = sheet.EscapeFormula(text.Escape(cell))
	if !strings.ContainsAny(cell, `,;"`) {
		return append(dst, cell...)
	}
	return append(append(append(dst, '"'), strings.ReplaceAll(cell, `"`, `""`)...), '"')
}

func (r *changeRows) commit() error {
	if r == nil {
		return nil
	}
	if err := r.flush(); err != nil {
		return err
	}
	if err := r.file.Commit(); err != nil {
		return outputError(&reportFileError{"csv", err})
	}
	return nil
}

func (r *changeRows) abort() {
	if r != nil {
		r.file.Abort()
	}
}
