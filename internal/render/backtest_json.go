package render

import (
	"maps"
	"slices"
	"strconv"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/value"
)

// A BacktestJSON writes a backtest's changed runs as they arrive, so that a million of them take no memory.
type BacktestJSON struct {
	out          *JSONReport
	buf          []byte
	inconclusive []reprise.BacktestRun // the first maxInconclusiveRuns

	// Most runs have the same divergence as the one before, so its JSON is kept.
	divergence     *backtest.Divergence
	divergenceJSON []byte
}

const maxInconclusiveRuns = 1000

// NewBacktestJSON returns a BacktestJSON that adds to report.
func NewBacktestJSON(report *JSONReport) *BacktestJSON { return &BacktestJSON{out: report} }

// Add reports a changed or inconclusive run. It does not retain run.
func (j *BacktestJSON) Add(run *reprise.BacktestRun) (err error) {
	if run.Outcome != backtest.Changed {
		if len(j.inconclusive) < maxInconclusiveRuns {
			j.inconclusive = append(j.inconclusive, run.Clone())
		}
		return nil
	}
	if run.Divergence != nil && (j.divergence == nil || *j.divergence != *run.Divergence) {
		j.divergence = new(*run.Divergence)
		if j.divergenceJSON, err = Marshal(j.divergence); err != nil {
			return err
		}
	}
	j.buf = appendChangedRun(j.buf[:0], run, j.divergenceJSON)
	return j.out.addText(j.buf)
}

// Finish adds the summary.
func (j *BacktestJSON) Finish(report *reprise.BacktestReport) error {
	return j.out.Summarize(struct {
		*reprise.BacktestReport
		Inconclusive []reprise.BacktestRun `json:"inconclusive_runs"`
	}{report, j.inconclusive})
}

// appendChangedRun appends what marshalling run would give, with the extra member "paths".
//
// It is written by hand because it runs on one goroutine for every changed run, and marshalling takes several times
// as long. BenchmarkChangedRun compares the two, and bench/backtest measures the whole command.
func appendChangedRun(b []byte, run *reprise.BacktestRun, divergenceJSON []byte) []byte {
	b = append(b, `{"line":`...)
	b = strconv.AppendInt(b, run.Line, 10)
	b = append(b, `,"outcome":"changed","rule_version":`...)
	b = value.AppendString(b, run.Version)
	if len(run.Labels) > 0 {
		b = append(b, `,"labels":{`...)
		for i, key := range slices.Sorted(maps.Keys(run.Labels)) {
			b = appendSeparator(b, i)
			b = value.AppendString(b, key)
			b = append(b, ':')
			b = value.AppendString(b, run.Labels[key])
		}
		b = append(b, '}')
	}
	b = appendStringMember(b, `,"reason":`, run.Reason)
	b = appendStringMember(b, `,"request":`, run.Request)

	b = append(b, `,"paths":[`...)
	for i := range run.Differences {
		b = appendSeparator(b, i)
		b = value.AppendString(b, run.Differences[i].Path)
	}
	b = append(b, `],"differences":[`...)
	for i := range run.Differences {
		b = appendSeparator(b, i)
		b = appendDifference(b, &run.Differences[i])
	}
	b = append(b, `],"parts":`...)
	b = strconv.AppendInt(b, int64(run.Parts), 10)
	b = appendValueMember(b, `,"largest_delta":`, run.LargestDelta)
	if run.Divergence != nil {
		b = append(b, `,"parting":`...)
		b = append(b, divergenceJSON...)
	}
	return append(b, '}')
}

func appendDifference(b []byte, d *backtest.Difference) []byte {
	b = append(b, `{"path":`...)
	b = value.AppendString(b, d.Path)
	b = appendValueMember(b, `,"old":`, d.Old)
	b = appendValueMember(b, `,"new":`, d.New)
	b = appendValueMember(b, `,"delta":`, d.Delta)
	b = appendStringMember(b, `,"write":`, d.Write)
	return append(b, '}')
}

// appendSeparator appends the comma that goes before element i.
func appendSeparator(b []byte, i int) []byte {
	if i == 0 {
		return b
	}
	return append(b, ',')
}

// appendStringMember appends prefix and s, unless s is empty.
func appendStringMember(b []byte, prefix, s string) []byte {
	if s == "" {
		return b
	}
	b = append(b, prefix...)
	return value.AppendString(b, s)
}

// appendValueMember appends prefix and v, unless v is absent.
func appendValueMember(b []byte, prefix string, v backtest.Value) []byte {
	if v == "" {
		return b
	}
	b = append(b, prefix...)
	return append(b, v...)
}
