package ui

import (
	"path/filepath"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/rule"
)

func TestAVersionShowsItsCurrentDatesAndWhatItsTotalsLeaveOut(t *testing.T) {
	w := release.Writer{Path: filepath.Join(t.TempDir(), "registry.jsonl")}
	for _, version := range []string{"1.0.0\n  effective from 2020-01-01", "2.0.0\n  effective from 2999-01-01"} {
		program := must(rule.Compile("fee.dvl", []byte("Rule:\n  id: fee\n  version: "+version+"\nRespond with 1\n"),
			rule.Limits{}))
		evidence, _, err := release.RunCases(t.Context(), program, must(release.ParseCases([]byte(`{"expected":1}`))),
			release.CaseOptions{})
		try(err)
		deltas := &backtest.Deltas{
			Total:   "1",
			Mean:    "1",
			Min:     "1",
			Max:     "1",
			LeftOut: []backtest.LeftOut{{Why: "now_fails", Runs: 2, Sum: "70"}},
		}
		report := &reprise.BacktestReport{
			Artifact: program.Hash(),
			Paths:    []backtest.PathChanges{{Path: "response", Runs: 1, Deltas: deltas}},
		}
		try(evidence.AddBacktest(report, false, nil))
		must(w.Propose(t.Context(), program, evidence, "ann"))
		must(w.Approve(t.Context(), evidence.Rule, "bob"))
		_, _, err = w.Publish(t.Context(), evidence.Rule, "", false)
		try(err)
	}
	v := visit(t, Config{Registry: w.Path})
	v.want("releases", "1.0.0 is in force today", "2020-01-01 to 2998-12-31", "from 2999-01-01")
	v.want("version?rule=fee&version=1.0.0", "Effective 2020-01-01 to 2998-12-31", "its header says from 2020-01-01",
		"Set to end on 2998-12-31 by the publication of 2.0.0")
	v.want("version?rule=fee&version=2.0.0", "!its header says",
		"The total leaves out 2 runs that now fail (recorded sum 70)")
}
