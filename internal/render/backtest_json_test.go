package render

import (
	"bytes"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/backtest"
)

var changedRun = reprise.BacktestRun{
	Line:         7,
	Outcome:      backtest.Changed,
	Version:      "1.0.0",
	Labels:       map[string]string{"b": `"`, "a": ""},
	Reason:       "why",
	Request:      `{"a":1}`,
	Parts:        3,
	LargestDelta: "-1",
	Divergence:   &backtest.Divergence{Version: "1.0.0"},
	Differences: []backtest.Difference{
		{Path: `response["a b"]`, Old: "2", New: "1", Delta: "-1"},
		{Path: "effects.file.write", New: "{}", Write: "added"},
	},
}

func TestAChangedRunIsPrintedAsItMarshals(t *testing.T) {
	for paths, run := range map[string]reprise.BacktestRun{
		`"response[\"a b\"]","effects.file.write"`: changedRun,
		"": {Outcome: backtest.Changed},
	} {
		divergence, _ := Marshal(run.Divergence)
		want, err := Marshal(run)
		want = bytes.Replace(want, []byte(`"differences"`), []byte(`"paths":[`+paths+`],"differences"`), 1)
		if got := appendChangedRun(nil, &run, divergence); err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %s\nwant %s, %v", got, want, err)
		}
	}
}

func BenchmarkChangedRun(b *testing.B) {
	b.Run("by hand", func(b *testing.B) {
		divergence, _ := Marshal(changedRun.Divergence)
		var buf []byte
		for b.Loop() {
			buf = appendChangedRun(buf[:0], &changedRun, divergence)
		}
	})
	b.Run("marshalled", func(b *testing.B) {
		for b.Loop() {
			if _, err := Marshal(&changedRun); err != nil {
				b.Fatal(err)
			}
		}
	})
}
