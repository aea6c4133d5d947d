package backtest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/changes"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// withFiles compiles a body beside t.csv and d.json.
func withFiles(t *testing.T, body, sheet, data string) *rule.Program {
	const header = "Rule:\n  id: t.rule\n  version: 1.0.0\nPermissions:\n  Read files from \"d.json\"\n  Write files\n"
	dir := t.TempDir()
	for name, text := range map[string]string{"t.dvl": header + body, "t.csv": sheet, "d.json": data} {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	// Loading its artifact lets it run in any directory.
	return must(rule.Load(must(rule.CompileFile(filepath.Join(dir, "t.dvl"), rule.Limits{})).Artifact()))
}

func TestTheFirstDifferenceBehindALineThatIsTheSame(t *testing.T) {
	const (
		sheet   = "n,rate\n1,10\n2,20\n"
		data    = `{"fee": 5, "unused": 6}`
		table   = "Table t from \"t.csv\" by n\n"
		overlap = "Table t from \"t.csv\" by n with hit policy collect sum of rate\n"
		read    = "Read JSON from \"d.json\" as d\n"
		double  = "Function f(x):\n  Return 0 if x > 9\n  Return x times 2\n"
		add     = "Function g(x):\n  y equals x plus 1\n  Return y\n"
	)
	for _, c := range []struct {
		name, body string
		edits      []string
		want       string
	}{
		{"a row", table + "Respond with look up t for 1\n", []string{"1,10", "1,11"}, "n 1 -> rate 10 | n 1 -> rate 11"},
		{"a removed row", table + "r equals look up t for 1\n", []string{"1,10\n", ""}, "n 1 -> rate 10 | no row matches"},
		{
			"the changed one of two rows",
			table + "Respond with rate of (look up t for 1) plus rate of (look up t for 2)\n",
			[]string{"1,10", "1,11"},
			"n 1 -> rate 10 | n 1 -> rate 11",
		},
		{
			"a row that is added to a sum",
			overlap + "Respond with look up t for 1\n",
			[]string{"2,20", "2,20\n-,3"},
			"n 1 -> rate 10 | n - -> rate 3",
		},
		{
			"a hit policy",
			overlap + "Respond with look up t for 1\n",
			[]string{"sum of rate", "count"},
			"hit policy collect sum of rate | hit policy collect count",
		},
		{
			"a row that is passed to a function",
			table + double + "Respond with f(rate of (look up t for 1) minus 9)\n",
			[]string{"1,10", "1,11"},
			"n 1 -> rate 10 | n 1 -> rate 11",
		},
		{
			"a line, past a row that the run does not use",
			table + "r equals look up t for 1\nRespond with 7\n",
			[]string{"2,20", "2,21", "with 7", "with 8"},
			"Respond with 7 | Respond with 8",
		},
		{"a value in a file", read + "Respond with d.fee\n", []string{": 5", ": 7"}, "fee is 5 | fee is 7"},
		{
			"a line, past a value that the run does not use",
			read + "x equals d.fee\nRespond with 7\n",
			[]string{": 6", ": 9", "with 7", "with 8"},
			"Respond with 7 | Respond with 8",
		},
		{
			"the second line of a statement, past a file",
			read + "Respond with (d.fee\n  plus 7)\n",
			[]string{": 6", ": 9", "plus 7", "plus 8"},
			"plus 7) | plus 8)",
		},
		{
			"a function's result",
			double + "a equals f(10)\nb equals f(1)\n",
			[]string{"times 2", "times 3"},
			"Return x times 2 | Return x times 3",
		},
		{
			"a function's result under a condition",
			double + "a equals f(1)\nb equals f(10)\n",
			[]string{"Return 0", "Return 1"},
			"Return 0 if x > 9 | Return 1 if x > 9",
		},
		{
			"a function's result that another takes",
			double + add + "Respond with g(f(1))\n",
			[]string{"times 2", "times 3"},
			"Return x times 2 | Return x times 3",
		},
		{
			"a function's argument",
			add + "a equals g(1)\nRespond with g(2)\n",
			[]string{"g(2)", "g(3)"},
			"Respond with g(2) | Respond with g(3)",
		},
		{
			"a value in a file, past a function that gives the same",
			double + read + "a equals f(2)\nRespond with a plus d.fee\n",
			[]string{"times 2", "plus 2", ": 5", ": 7"},
			"fee is 5 | fee is 7",
		},
	} {
		s := audittest.NewSite(t)
		s.Run(withFiles(t, c.body, sheet, data), "{}")
		edit := strings.NewReplacer(c.edits...).Replace
		report, _ := s.Backtest(withFiles(t, edit(c.body), edit(sheet), edit(data)))
		if len(report.Divergences) != 1 {
			t.Errorf("%s: %+v", c.name, report)
		} else if d := report.Divergences[0]; d.Old.Text+" | "+d.New.Text != c.want {
			t.Errorf("%s: got %+v, want %s", c.name, d, c.want)
		}
	}
}

func TestARefusedInputIsAChangeThatDropsItsWrites(t *testing.T) {
	const body = "Write \"x\" to \"out\"\nRespond with count of items\n"
	s := audittest.NewSite(t)
	s.Run(audittest.Governed(body), `{"items": [1, "2", "3"]}`)
	report, _ := s.Backtest(audittest.Governed("inputs:\n  items: list of numbers\n  zip: text\n" + body))
	var got []string
	for _, d := range report.Largest[0].Differences {
		got = append(got, d.Path+" "+d.Write)
	}
	want := []string{"ending ", "input.items[1] ", "input.items[2] ", "input.zip ", "effects.file.write dropped"}
	if diff := cmp.Diff(want, got); diff != "" || report.Counts.Changed != 1 || report.Unfinished != 0 {
		t.Errorf("%s%+v", diff, report)
	}
	if l := report.LeftOut; len(l) != 1 || !l[0].IsRefusal() || l[0].Sum != "3" {
		t.Errorf("left out %+v", l)
	}
}

func TestCountsOfRowsMergeExactlyAfterJSON(t *testing.T) {
	const rows, runs = 1500, 600
	const body = "Table t from \"t.csv\" by n\nRead JSON from \"d.json\" as d\n" +
		"r equals look up t for n\nRespond with (rate of look up t for n) > 1200\n"
	sheet := func(raise int) string {
		text := "n,rate\n"
		for n := range rows {
			text += fmt.Sprintf("%d,%d\n", n, n+raise)
		}
		return text
	}
	s := audittest.NewSite(t)
	want := map[int]changes.Use{} // by line of the sheet
	runMany(s, withFiles(t, body, sheet(0), `{"a": null}`), runs, func(i int) string {
		n := i * i % rows
		use := want[n+2]
		use.Runs++
		if n <= 1200 && n+100 > 1200 {
			use.Changed++
		}
		want[n+2] = use
		return fmt.Sprintf(`{"n": %d}`, n)
	})
	draft := withFiles(t, body, sheet(100), `{"b": null}`)
	whole, _ := s.Backtest(draft)
	table := whole.Versions[0].Changes.Tables[0]
	got := map[int]changes.Use{}
	for i, row := range table.Rows {
		if row.Use.Runs > 0 {
			got[row.New.Line] = *row.Use
		} else if i >= 1000 {
			t.Fatalf("line %d is listed, although no run used it", row.New.Line)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" || table.Counts.Changed != rows || whole.Counts.Changed == 0 {
		t.Fatalf("%s%+v", diff, whole.Counts)
	}

	merged := new(reprise.BacktestReport)
	for from := int64(1); from <= runs; from += 250 {
		opts := reprise.BacktestOptions{Scan: ledger.ScanOptions{From: from, To: min(from+249, runs)}}
		sent := new(reprise.BacktestReport)
		must(0, json.Unmarshal(must(json.Marshal(must(reprise.Backtest(t.Context(), draft, s.Log, s.Journal, opts)))), sent))
		if from == 1 {
			merged = sent
		} else {
			must(0, merged.Merge(sent))
		}
	}
	if diff := cmp.Diff(whole, merged); diff != "" {
		t.Errorf("%.2000s", diff)
	}
}
