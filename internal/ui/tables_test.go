package ui

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/render"
	"github.com/reprise/reprise/internal/render/htmlreport"
	"github.com/reprise/reprise/internal/test/browsertest"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

// tableSite has a published version with a run, and a proposal with a run. The proposal changes every row of a table
// and a file, to hostile text.
type tableSite struct {
	files
	backtest *reprise.BacktestReport
}

func newTableSite(t *testing.T) tableSite {
	s := tableSite{files: files(t.TempDir())}
	opts := s.writing(t)
	w := release.Writer{Path: s.path("registry.jsonl")}
	for i, note := range []string{"standard", browsertest.Hostile} {
		sheet := "age,rate,note\n"
		for age := range 600 {
			band := "standard"
			if age == 30 {
				band = note
			}
			sheet += fmt.Sprintf("%d,%d,\"%s\"\n", age, 100+i*age, strings.ReplaceAll(band, `"`, `""`))
		}
		s.write("rates.csv", sheet)
		s.write("fees.json", fmt.Sprintf(`{"filing": %d, "note": %v}`, 10+i, value.Text(note)))
		s.write("motor.dvl", fmt.Sprintf(`Rule:
  id: motor
  version: 1.%d.0
Permissions:
  Read files from "fees.json"
inputs:
  age: whole number at least %[1]d
Table rates from "rates.csv" by age
Read JSON from "fees.json" as fees
row equals look up rates for age
Respond with rate of row plus fees.filing
`, i))
		program := must(rule.CompileFile(s.path("motor.dvl"), rule.Limits{}))
		evidence := evidenceOf(t.Context(), program, fmt.Sprintf(`{"input": {"age": 1}, "expected": %d}`, 110+2*i))
		s.backtest = must(reprise.Backtest(t.Context(), program, opts.Log, opts.Journal, reprise.BacktestOptions{}))
		try(evidence.AddBacktest(s.backtest, false, []*rule.Program{program}))
		must(w.Propose(t.Context(), program, evidence, "ann"))
		if i == 0 {
			must(w.Approve(t.Context(), evidence.Rule, "bob"))
			_, _, err := w.Publish(t.Context(), evidence.Rule, "", false)
			try(err)
		}
		must(reprise.Run(t.Context(), program, []byte(`{"age": 30}`), opts))
	}
	return s
}

var tablePages = []struct {
	name, path string
	want       []string
}{
	{"table-run", "run?line=2", []string{"table rates, rates.csv line 32: age 30 -> rate 130"}},
	{"table-first", "version?rule=motor&version=1.0.0", []string{"all of this is new", "600 rows by age"}},
	{"table-version", "version?rule=motor&version=1.1.0", []string{
		"Compared with 1.0.0, which is in force on", "refuses inputs that used to fit", "599 rows changed",
		"rate 100 → rate 101", "And 549 more", "10 → 11", "1 of 600", "1 of 599 changed rows used",
	}},
	{"table-rows", "data?rule=motor&version=1.1.0&table=rates", []string{"600 rows from rates.csv", "alert(1)"}},
	{"table-last-rows", "data?rule=motor&version=1.1.0&table=rates&rows=2", []string{"601 599 699", "501 to 600 of 600"}},
	{"table-file", "data?rule=motor&version=1.1.0&file=1", []string{`"filing": 11`, "alert(1)"}},
	{"table-compare", "compare?a=1&b=2", []string{"The two versions", "599 rows changed"}},
}

func (s tableSite) visit(t *testing.T) *visitor {
	opts := s.writing(t)
	return visit(t, Config{Log: opts.Log, Store: opts.Journal, Registry: s.path("registry.jsonl")})
}

func TestPagesShowTablesAndFilesAsText(t *testing.T) {
	s := newTableSite(t)
	v := s.visit(t)
	for _, page := range tablePages {
		v.want(page.path, page.want...)
		if _, body := v.fetch(http.MethodGet, page.path); strings.Contains(body, "<script") || hasControl(body) {
			t.Errorf("%s has text that is not escaped", page.path)
		}
	}
	v.want("data?rule=motor&version=1.1.0&file=2", "no such table or file")

	var terminal strings.Builder
	try(render.Backtest(&terminal, s.backtest))
	if !strings.Contains(terminal.String(), `\u202e`) || hasControl(terminal.String()) {
		t.Errorf("the report has text that is not escaped: %q", terminal.String())
	}
}

func hasControl(s string) bool { return strings.ContainsAny(s, "\u202e\x1b") }

func TestTablesInABrowser(t *testing.T) {
	s := newTableSite(t)
	v := s.visit(t)
	tab := v.browse()
	for _, page := range tablePages {
		if page.name == "table-rows" {
			continue // its next page has the same layout, and takes a fifth of the time to check
		}
		tab.Visit(v.base + page.path)
		tab.Want("main", page.want...)
		tab.Check(page.name)
	}
	var report bytes.Buffer
	try(htmlreport.Backtest{BacktestReport: s.backtest}.Write(&report, htmlreport.Command{}))
	tab.Load(report.Bytes())
	tab.Want("main", "1 run used it, 1 changed", "draft, rates.csv:32", "used at line 10")
	tab.Check("table-backtest")
}
