package reprise_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/rule"
)

// inSet1 returns the artifact that the compiler of instruction set 1 made of p's source, when all files were changing.
func inSet1(p *rule.Program) *rule.Program {
	older := strings.NewReplacer(`"pause `, `"checkpoint `, `"instruction_set":2`, `"instruction_set":1`,
		`"changing":true,`, "")
	return must(rule.Load([]byte(older.Replace(string(p.Artifact())))))
}

func TestAPauseGivesItsCallerOnlyWhatItShows(t *testing.T) {
	p := audittest.Governed(`Read text from "watchlist" as watchlist
Print watchlist
watchlist must contain "Zeta"
Expect watchlist equals "nobody" as "Zeta"
Checkpoint "first" asking for a
Checkpoint "second" asking for b saving context as later
`)
	const (
		first = `{"asking":["a"],"context":{"checkpoint":{}},"outputs":[],"paused":true,"prompt":"first",` +
			`"responded":false,"success":true}`
		second = `{"asking":["b"],"context":{"later":{}},"outputs":[],"paused":true,"prompt":"second",` +
			`"responded":false,"success":true}`
	)
	for recordsAll, program := range map[bool]*rule.Program{false: p, true: inSet1(p)} {
		s := audittest.NewSite(t)
		s.Write("watchlist", "Maria Zeta")
		if got := s.Run(program, "{}").Output; string(got) != first {
			t.Errorf("the run gives %s", got)
		}
		if got := must(reprise.Resume(t.Context(), 1, []byte(`{"a":1}`), s.Options)).Output; string(got) != second {
			t.Errorf("the resumed run gives %s", got)
		}
		record, _ := s.Record(1)
		recorded := must(reprise.NewArchive(s.Journal).Journal(t.Context(), record)).Output
		if bytes.Contains(recorded, []byte(`"watchlist":"Maria Zeta"`)) != recordsAll {
			t.Errorf("the journal has %s", recorded)
		}
		s.WantReplays(2)
		if report, changes := s.Backtest(p); report.Counts.Same != 2 {
			t.Errorf("a backtest of the same source gives %+v: %s", report.Counts, changes)
		}
		s.Log = nil
		s.Journal = nil
		if got := s.Run(program, "{}").Output; string(got) != first {
			t.Errorf("with no log the run gives %s", got)
		}
	}
}
