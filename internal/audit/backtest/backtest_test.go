package backtest_test

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/test/audittest"
	"github.com/reprise/reprise/internal/test/ledgertest"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// permitted compiles a body with the given permissions, which are separated by semicolons.
func permitted(permissions, body string) *rule.Program {
	header := "Rule:\n  id: t.rule\n  version: 1.0.0\n"
	if permissions != "" {
		header += "Permissions:\n  " + strings.ReplaceAll(permissions, "; ", "\n  ") + "\n"
	}
	return must(rule.Compile("t.dvl", []byte(header+body), rule.Limits{}))
}

func TestBacktestEffects(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/in/away" {
			http.Redirect(w, r, "/out", http.StatusFound)
		}
		fmt.Fprint(w, requests.Add(1))
	}))
	defer server.Close()
	steps := strings.NewReplacer(
		"READ_A", `Read text from "data/a" as a`,
		"READ_B", `Read text from "b" as b`,
		"URL", server.URL,
		"ASK", `Ask the model "local:m" with "hi" as a`,
		"POST", `Post to "`+server.URL+`/in" with`,
		"GET", `Get the url at "`+server.URL,
		"CALL", "Call probe service with 1 as c",
		"DRAW", "Draw a random number between 1 and 2 as n",
		"NOW", "Get the current time as",
		"TRY ", "Try:\n  ",
		" / ", "\n",
	)
	const all, readA = `Write files; Read changing files; HTTP requests; Clock; Random`, "READ_A / Respond with a"
	const withProbe, withModel = all + "; Call probe service", all + "; Call language models"
	const tryA, tryAsk = "a equals 0 / TRY READ_A / Respond with a", "TRY ASK / Respond with 1"
	for _, c := range []struct{ name, mayOld, old, mayNew, draft, want string }{
		{
			"reads reordered",
			all, "READ_A / READ_B / Respond with a plus b",
			all, "READ_B / READ_A / Respond with a plus b",
			"",
		},
		{"read dropped", all, "READ_B / " + readA, all, readA, ""},
		{"read added", all, readA, all, "READ_B / " + readA, "inconclusive"},
		{"read added in a Try", all, readA, all, "TRY READ_B / " + readA, "inconclusive"},
		{"read repeated", all, readA, all, "READ_A / " + readA, "inconclusive"},
		{"clock added", all, readA, all, "Get the current time as now / " + readA, "inconclusive"},
		{
			"other draw",
			all, "Draw a random number between 1 and 2 as n / Respond with 1",
			all, "Draw a random number between 1 and 3 as n / Respond with 1",
			"inconclusive",
		},
		{
			"recorded error",
			all, `Read text from "none" as a`,
			all, "x equals 1 / " + `Read text from "none" as a`,
			"",
		},
		{
			"alike requests keep their order",
			all, `GET/in" as a / GET/in" as b / Respond with body of a`,
			all, `GET/in" as b / GET/in" as a / Respond with body of a`,
			"changed response",
		},
		{
			"read after a write",
			all, `READ_A / Write "z" to "data/a" / ` + readA,
			all, `Write "z" to "data/a" / ` + readA,
			"",
		},
		{
			"read moved before a write",
			all, `Write "z" to "data/a" / ` + readA,
			all, `READ_A / Write "z" to "data/a" / Respond with a`,
			"inconclusive",
		},
		{
			"listing moved before a write",
			all, `Write "z" to "data/z" / List files in "data" as a / Respond with a`,
			all, `List files in "data" as a / Write "z" to "data/z" / Respond with a`,
			"inconclusive",
		},

		{
			"member read moved before a write to its list",
			all, `POST 1 as r / GET/in/7" as a / Respond with 1`,
			all, `GET/in/7" as a / POST 1 as r / Respond with 1`,
			"inconclusive",
		},
		{
			"list read moved before a write to its member",
			all, `Post to "URL/in/7" with 1 as r / GET/in/?all" as a / Respond with 1`,
			all, `GET/in/?all" as a / Post to "URL/in/7" with 1 as r / Respond with 1`,
			"inconclusive",
		},
		{
			"read moved before a write to something else",
			all, `POST 1 as r / GET/inch" as a / Respond with 1`,
			all, `GET/inch" as a / POST 1 as r / Respond with 1`,
			"inconclusive",
		},
		{
			"read moved after a write",
			all, `GET/b" as a / POST 1 as r / Respond with 1`,
			all, `POST 1 as r / GET/b" as a / Respond with 1`,
			"inconclusive",
		},
		{
			"file read moved after a post",
			all, "READ_A / POST 1 as r / Respond with a",
			all, "POST 1 as r / " + readA,
			"inconclusive",
		},
		{
			"get moved after a file write",
			all, `GET/b" as a / Write "1" to "o" / Respond with 1`,
			all, `Write "1" to "o" / GET/b" as a / Respond with 1`,
			"inconclusive",
		},
		{
			"read moved after a service call",
			withProbe, "READ_A / CALL / Respond with a",
			withProbe, "CALL / " + readA,
			"inconclusive",
		},
		{
			"question moved after a write",
			withModel, "ASK / POST 1 as r / Respond with 1",
			withModel, "POST 1 as r / ASK / Respond with 1",
			"inconclusive",
		},
		{
			"read moved between two writes",
			all, `Write "1" to "o" / READ_A / Write "2" to "p"`,
			all, `Write "2" to "p" / READ_A / Write "1" to "o"`,
			"inconclusive",
		},
		{
			"reads reordered between writes",
			all, "POST 1 as r / READ_A / READ_B / POST 2 as r / Respond with a",
			all, "POST 1 as r / READ_B / READ_A / POST 2 as r / Respond with a",
			"",
		},
		{"write dropped before a read", all, "POST 1 as r / " + readA, all, readA, "inconclusive"},
		{
			"write added before a read",
			all, readA,
			all, `Write "1" to "o" / READ_A / Respond with 2`,
			"changed effects.file.write:added",
		},
		{
			"write changed before a post",
			all, `Write "1" to "o" / POST 1 as r / Respond with 1`,
			all, `Write "2" to "o" / POST 1 as r / Respond with 2`,
			"changed effects.file.write:changed",
		},
		{
			"read after swapped files",
			all, `Write "1" to "o" / Write "2" to "p" / ` + readA,
			all, `Write "2" to "p" / Write "1" to "o" / ` + readA,
			"",
		},
		{
			"read after swapped writes to it",
			all, `Write "1" to "b" / Write "2" to "b" / READ_B / Respond with b`,
			all, `Write "2" to "b" / Write "1" to "b" / READ_B / Respond with 0`,
			"changed effects.file.write:moved",
		},
		{
			"post and call swapped",
			withProbe, "POST 1 as r / CALL / Respond with body of r",
			withProbe, "CALL / POST 1 as r / Respond with body of r",
			"changed effects.service.call:moved",
		},
		{
			"post and file write swapped",
			all, `POST 1 as r / Write "1" to "o" / Respond with 1`,
			all, `Write "1" to "o" / POST 1 as r / Respond with 1`,
			"changed effects.http.request:moved",
		},
		{
			"draw moved past a write",
			all, "DRAW / POST 1 as r / Respond with n",
			all, "POST 1 as r / DRAW / Respond with n",
			"",
		},
		{
			"time moved past a write",
			all, "NOW t / POST 1 as r / Respond with t",
			all, "POST 1 as r / NOW t / Respond with t",
			"",
		},
		{
			"write no longer timed",
			all, "NOW t / POST 1 as r / NOW u / Respond with u - t",
			all, "NOW t / NOW u / POST 1 as r / Respond with u - t",
			"inconclusive",
		},
		{
			"denied read moved past a write",
			"HTTP requests", "TRY READ_A / POST 1 as r / Respond with 1",
			"HTTP requests", "POST 1 as r / TRY READ_A / Respond with 1",
			"",
		},
		{
			"read moved past a denied write",
			"Read changing files", "TRY POST 1 as r / " + readA,
			"Read changing files", "READ_A / TRY POST 1 as r / Respond with a",
			"",
		},
		{
			"writes to a list and its member reordered",
			all, `POST 1 as r / Post to "URL/in/7" with 1 as r / Respond with 1`,
			all, `Post to "URL/in/7" with 1 as r / POST 1 as r / Respond with 1`,
			"changed effects.http.request:moved",
		},

		{
			"write changed",
			all, `Write "1" to "o" / Respond with 1`,
			all, `Write "2" to "o" / Respond with 2`,
			"changed response effects.file.write:changed",
		},
		{
			"write added",
			all, "Respond with 1",
			all, `Append "1" to file "o" / Respond with 1`,
			"changed effects.file.append:added",
		},
		{
			"write dropped",
			all, `Write "1" to "o" / Respond with 1`,
			all, "Respond with 1",
			"changed effects.file.write:dropped",
		},
		{
			"write repeated",
			all, "POST 1 as r / Respond with 1",
			all, "POST 1 as r / POST 1 as r / Respond with 1",
			"changed effects.http.request:added",
		},
		{
			"post changed in a Try",
			all, "TRY POST 1 as r / Respond with 1",
			all, "TRY POST 2 as r / Respond with 1",
			"changed effects.http.request:changed",
		},
		{
			"writes to two files reordered",
			all, `Write "1" to "o" / Write "2" to "p"`,
			all, `Write "2" to "p" / Write "1" to "o"`,
			"",
		},
		{
			"writes to one file reordered",
			all, `Write "1" to "o" / Write "2" to "./o"`,
			all, `Write "2" to "./o" / Write "1" to "o"`,
			"changed effects.file.write:moved",
		},
		{
			"changed write, then its read",
			all, `Write "y" to "data/a" / ` + readA,
			all, `Write "z" to "data/a" / ` + readA,
			"changed effects.file.write:changed",
		},
		{
			"no write counts as dropped after a miss",
			all, `Write "1" to "o"`,
			all, `READ_A / Write "1" to "o"`,
			"inconclusive",
		},

		{"permission removed", all, readA, "", readA, "changed ending output.error"},
		{"permission removed in a Try", all, tryA, "Clock", tryA, "changed response"},
		{
			"write no longer permitted",
			all, `TRY Write "1" to "o" / Respond with 1`,
			"", `TRY Write "1" to "o" / Respond with 1`,
			"changed effects.file.write:dropped",
		},
		{"path no longer in scope", all, tryA, `Read changing files from "dat"`, tryA, "changed response"},
		{"path still in scope", all, readA, `Read changing files from "data"`, readA, ""},
		{"scope that depends on the directory", all, readA, `Read changing files from "/srv"`, readA, "inconclusive"},
		{
			"boundary added",
			all, `Write "1" to "o"`,
			all + "\nBoundaries:; No writes outside \"data\"", `Write "1" to "o"`,
			"changed ending output.error effects.file.write:dropped",
		},
		{
			"URL no longer in scope",
			all, `GET/in" as a / Respond with 1`,
			`HTTP requests to "URL/other"`, `GET/in" as a / Respond with 1`,
			"changed ending output.error",
		},
		{"denied then and now", "", tryA, "Clock", tryA, ""},
		{"denied then, permitted now", "", tryA, all, tryA, "inconclusive"},
		{
			"path denied then, permitted now",
			`Read changing files from "b"`, tryA,
			`Read changing files from "data"`, tryA,
			"inconclusive",
		},
		{
			"write denied then, permitted now",
			"", `TRY Write "1" to "o" / Respond with 1`,
			all, `TRY Write "1" to "o" / Respond with 1`,
			"changed effects.file.write:added",
		},
		{"denied write dropped", "", `TRY Write "1" to "o" / Respond with 1`, "", "Respond with 1", ""},
		{
			"redirect denied then, permitted now",
			`HTTP requests to "URL/in"`, `TRY GET/in/away" as a / Respond with 1`,
			all, `TRY GET/in/away" as a / Respond with 1`,
			"inconclusive",
		},
		{
			"provider removed",
			`Call language models via "local"`, "ASK / Respond with 1",
			`Call language models via "other"`, "ASK / Respond with 1",
			"changed ending output.error",
		},
		{
			"provider kept",
			"Call language models", "ASK / Respond with 1",
			`Call language models via "local"`, "ASK / Respond with 1",
			"",
		},
		{
			"provider denied then, permitted now",
			`Call language models via "other"`, tryAsk,
			`Call language models via "local"`, tryAsk,
			"inconclusive",
		},
		{
			"provider left to the settings",
			"Call language models", `Ask the model with "hi" as a`,
			`Call language models via "other"`, `Ask the model with "hi" as a`,
			"inconclusive",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := audittest.NewSite(t)
			model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(w, `{"choices":[{"finish_reason":"stop","message":{"content":"hello"}}]}`)
			}))
			defer model.Close()
			s.Models = map[string]reprise.Model{"local": {API: "openai", URL: model.URL, Model: "m"}}
			s.AnswerProbe("1")
			if err := os.Mkdir(s.Path("data"), 0o700); err != nil {
				t.Fatal(err)
			}
			s.Write("data/a", "x")
			s.Write("b", "y")
			old := permitted(steps.Replace(c.mayOld), steps.Replace(c.old))
			s.Run(old, "{}")

			before := requests.Load()
			defer durable.Intercept(s.Dir, func(step durable.Step, do func() error) error {
				t.Errorf("it wrote: %+v", step)
				return do()
			})()
			if report, got := s.Backtest(old); report.Counts != (backtest.Counts{Same: 1}) {
				t.Errorf("against itself: %q", got)
			}
			report, got := s.Backtest(permitted(steps.Replace(c.mayNew), steps.Replace(c.draft)))
			if got != c.want || (report.Counts.Same == 1) != (c.want == "") {
				t.Errorf("got %q, want %q: %+v", got, c.want, report)
			}
			if assumes := c.name == "path still in scope"; (report.Assumed == 1) != assumes {
				t.Errorf("assumed %d", report.Assumed)
			}
			if requests.Load() != before {
				t.Error("it made a live request")
			}
		})
	}
}

const ask = "Checkpoint \"Agree?\" asking for reply\n"

func TestBacktestCheckpoints(t *testing.T) {
	const write = "Write \"1\" to \"o\"\n"
	const respond = "Respond with 1\n"
	s := audittest.NewSite(t)
	s.Run(audittest.Governed(ask+write+respond), "{}")
	must(reprise.Resume(t.Context(), 1, []byte(`{"reply":"yes"}`), s.Options))
	for _, c := range []struct{ draft, want string }{
		{ask + write + respond, ""},
		{ask + write + "Respond with reply\n", "changed response"},
		{write + ask + respond, "changed effects.file.write:added; changed effects.file.write:moved"},
		{
			write + respond,
			"changed ending effects.file.write:added effects.checkpoint.answer:dropped; " +
				"changed effects.file.write:moved effects.checkpoint.answer:dropped",
		},
		{ask + write + "Checkpoint \"Sure?\"\n" + respond, "changed ending effects.checkpoint.answer:added"},
		{
			strings.Replace(ask, "Agree", "Veto", 1) + write + respond,
			"changed output.prompt effects.checkpoint.answer:changed; inconclusive",
		},
	} {
		draft, want := c.draft, c.want
		report, got := s.Backtest(audittest.Governed(draft))
		if n := report.Counts; got != want || n.Same+n.Changed+n.Inconclusive != 2 {
			t.Errorf("%sgot %q, want %q", draft, got, want)
		}
	}
}

func TestTheClockIsNotTheSameAcrossACheckpoint(t *testing.T) {
	const clock = "Get the current time as now\n"
	const respond = "Respond with now\n"
	s := audittest.NewSite(t)
	s.Run(permitted("Clock", clock+ask+respond), "{}")
	must(reprise.Resume(t.Context(), 1, []byte(`{"reply":"yes"}`), s.Options))
	report, got := s.Backtest(permitted("Clock", ask+clock+respond))
	if report.Counts != (backtest.Counts{Same: 1, Inconclusive: 1}) {
		t.Errorf("%+v: %s", report.Counts, got)
	}
}

func TestAFileIsNotTheSameAcrossACheckpoint(t *testing.T) {
	const read = "Read text from \"a\" as a\n"
	const respond = "Respond with a\n"
	s := audittest.NewSite(t)
	s.Write("a", "before")
	s.Run(audittest.Governed(read+ask+respond), "{}")
	s.Write("a", "after")
	must(reprise.Resume(t.Context(), 1, []byte(`{"reply":"yes"}`), s.Options))
	report, got := s.Backtest(audittest.Governed(ask + read + respond))
	if report.Counts != (backtest.Counts{Same: 1, Inconclusive: 1}) {
		t.Errorf("%+v: %s", report.Counts, got)
	}
}

// newLeftOutSite returns a site with 8 runs, and a draft that leaves some of them out for each reason.
func newLeftOutSite(t *testing.T) (*audittest.Site, *rule.Program) {
	const respond = "Respond with record with (n times RATE) as fee and (list of n, 1) as parts\n"
	s := audittest.NewSite(t)
	old := "Ask \"?\" as n\nFail with 1 if n is 1\n" + strings.Replace(respond, "RATE", "10", 1)
	runMany(s, audittest.Governed(old), 8, func(i int) string { return fmt.Sprintf(`{"n":%d}`, i) })
	return s, audittest.Governed(`Ask "?" as n
Fail with 1 if n > 6
If n is 6:
  Checkpoint "Sure?"
If n is 5:
  Get the current time as t
If n is 4:
  Call probe service with 1 as c
` + strings.Replace(respond, "RATE", "10.5", 1))
}

func TestLeftOutTotalsMergeExactlyAfterJSON(t *testing.T) {
	s, draft := newLeftOutSite(t)
	whole, _ := s.Backtest(draft)
	reasons := map[string]bool{}
	for _, leftOut := range whole.LeftOut {
		reasons[leftOut.Why] = true
	}
	if len(reasons) != 4 {
		t.Fatalf("not every reason occurs: %+v", whole.LeftOut)
	}

	// part returns a report as a distributed backtest receives it from a worker.
	part := func(from, to int64) *backtest.Report {
		opts := backtest.Options{Scan: ledger.ScanOptions{From: from, To: to}}
		sent := must(json.Marshal(must(backtest.Run(t.Context(), draft, s.Log, s.Journal, opts))))
		received := new(backtest.Report)
		if err := json.Unmarshal(sent, received); err != nil {
			t.Fatal(err)
		}
		return received
	}
	// Each bit of cuts says whether a range ends after that line. Some ranges have left-out runs but no deltas.
	for cuts := range 1 << (whole.To - 1) {
		merged := part(whole.To+1, 0)
		from := int64(1)
		for to := from; to <= whole.To; to++ {
			if to < whole.To && cuts>>(to-1)&1 == 0 {
				continue
			}
			if err := merged.Merge(part(from, to)); err != nil {
				t.Fatal(err)
			}
			from = to + 1
		}
		if diff := cmp.Diff(whole, merged); diff != "" {
			t.Fatalf("with the cuts %07b:\n%s", cuts, diff)
		}
	}
}

func TestATotalSaysWhatItLeavesOut(t *testing.T) {
	s, draft := newLeftOutSite(t)
	report, _ := s.Backtest(draft)
	want := []backtest.LeftOut{
		{Why: "not_known", Runs: 2, Sum: "90"}, {Why: "now_fails", Runs: 2, Sum: "150"},
		{Why: "ended_otherwise", Runs: 1, Sum: "10.5"}, {Why: "now_ends_otherwise", Runs: 1, Sum: "60"},
	}
	isFee := func(p backtest.PathChanges) bool { return p.Path == "response.fee" }
	fee := report.Paths[slices.IndexFunc(report.Paths, isFee)].Deltas
	if diff := cmp.Diff(want, fee.LeftOut); diff != "" || fee.Total != "2.5" {
		t.Errorf("total %s\n%s", fee.Total, diff)
	}
	parts := backtest.LeftOut{Path: "response.parts[*]", Why: "now_fails", Runs: 2, Sum: "17"}
	if !slices.Contains(report.LeftOut, parts) {
		t.Errorf("%+v", report.LeftOut)
	}
}

func TestADeltaIsNotRounded(t *testing.T) {
	s := audittest.NewSite(t)
	s.Run(audittest.Governed("Respond with 1 divided by 3\n"), "{}")
	report, _ := s.Backtest(audittest.Governed("Respond with 1000\n"))
	if got, want := report.Paths[0].Deltas.Total, backtest.Value("999."+strings.Repeat("6", 33)+"7"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheFirstDifferenceIsFound(t *testing.T) {
	const count = "xs equals list of 0\ni equals 0\nWhile i < ROUNDS:\n  i equals i + 1\n  Append i to xs\n"
	long := strings.Repeat("a", 20_000)
	for _, c := range []struct{ name, source, from, to, want string }{
		{
			"at the end of long text",
			`x equals "` + long + `1"` + "\ny equals x\nRespond with y\n",
			`1"`, `2"`,
			`x equals "aaa`,
		},
		{
			"at the end of a long list",
			strings.Replace(count, "ROUNDS", "20000", 1) + "Append 1 to xs\nRespond with sum of xs\n",
			"Append 1", "Append 2",
			"Append 2 to xs",
		},
		{
			"past a list that is made in another way",
			"xs equals list of 1\nAppend 2 to xs\nRespond with xs\n",
			"Append 2 to xs\nRespond with xs", "xs equals list of 1, 2\nRespond with 3",
			"Respond with 3",
		},
		{
			"past a number that is spelt in another way",
			"x equals 0.5 times 3\nRespond with x\n",
			"0.5 times 3\nRespond with x", "0.75 times 2\nRespond with 3",
			"Respond with 3",
		},
		{
			"past a caught error",
			"Try:\n  Fail with 1\nx equals 1\nRespond with x\n",
			"x equals 1", "x equals 2",
			"x equals 2",
		},
		{
			"in a loop",
			"n equals 0\nFor each x in list of 1, 2, 3:\n  n equals n + x if x < 3\nRespond with n\n",
			"x < 3", "x < 2",
			"n equals n + x if x < 2",
		},
		{
			"too late to tell",
			strings.Replace(count, "ROUNDS", "90000", 1) + "Respond with 1\n",
			"with 1", "with 2",
			"",
		},
	} {
		s := audittest.NewSite(t)
		s.Run(audittest.Governed(c.source), "{}")
		report, _ := s.Backtest(audittest.Governed(strings.Replace(c.source, c.from, c.to, 1)))
		var got string
		for _, p := range report.Divergences {
			got = p.New.Text
		}
		if report.Counts.Changed != 1 || !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: %+v, first differing at %q", c.name, report.Counts, got)
		}
	}
}

func runMany(s *audittest.Site, p *rule.Program, n int, input func(i int) string) {
	s.T.Helper()
	list := new(audittest.InputList)
	for i := 1; i <= n; i++ {
		list.Inputs = append(list.Inputs, input(i))
	}
	s.Packed = true
	if err := s.RunAll(s.T.Context(), p, list, audittest.IgnoreAnswers); err != nil {
		s.T.Fatal(err)
	}
}

func TestBacktestReport(t *testing.T) {
	const source = `Ask "?" as n
verdict equals "approve"
If n > 8:
  verdict equals "refer"
fee equals 1
If n < 3:
  fee equals n times 0.25
Respond with record with verdict as verdict and (list of fee, fee) as fees
`
	s := audittest.NewSite(t)
	runMany(s, permitted("", source), 10, func(i int) string { return fmt.Sprintf(`{"n":%d}`, i) })
	edits := strings.NewReplacer(
		"n > 8", "n > limit",
		"0.25", "0.1",
		"as n\n", "as n\nlimit equals 5\nFail with 1 if n > 99\n",
	)
	report, _ := s.Backtest(permitted("", edits.Replace(source)))

	want := []backtest.PathChanges{
		{
			Path:        "response.verdict",
			Runs:        3,
			Transitions: []backtest.Transition{{Old: `"approve"`, New: `"refer"`, Count: 3}},
		},
		{Path: "response.fees[*]", Runs: 2, Transitions: []backtest.Transition{}, Deltas: &backtest.Deltas{
			Count: 4, Total: "-0.9", Mean: "-0.225", Min: "-0.3", MinLine: 2, Max: "-0.15", MaxLine: 1,
			Histogram: []backtest.Bucket{{From: "-0.5", To: "-0.2", Count: 2}, {From: "-0.2", To: "-0.1", Count: 2}},
		}},
	}
	if diff := cmp.Diff(want, report.Paths); diff != "" || report.Counts != (backtest.Counts{Same: 5, Changed: 5}) {
		t.Errorf("%+v\n%s", report.Counts, diff)
	}
	versions := []backtest.VersionCount{{Version: "1.0.0", Artifact: permitted("", source).Hash(), Runs: 10, Changed: 5}}
	if !cmp.Equal(report.Versions, versions) {
		t.Errorf("versions: %+v", report.Versions)
	}
	var got []string
	for _, run := range report.Largest {
		var paths []string
		for _, d := range run.Differences {
			paths = append(paths, d.Path)
		}
		got = append(got, fmt.Sprint(run.Line, paths))
	}
	for _, p := range report.Divergences {
		got = append(got, fmt.Sprintf("%d %d {%d %s} {%d %s}",
			p.Runs, p.FirstLine, p.Old.Line, p.Old.Text, p.New.Line, p.New.Text))
	}
	if diff := cmp.Diff([]string{
		"2 [response.fees[0] response.fees[1]]", "1 [response.fees[0] response.fees[1]]",
		"6 [response.verdict]", "7 [response.verdict]", "8 [response.verdict]",
		"3 6 {6 If n > 8:} {8 If n > limit:}", "2 1 {10 fee equals n times 0.25} {12 fee equals n times 0.1}",
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestBacktestOfRunsThatCannotBeTried(t *testing.T) {
	s := audittest.NewSite(t)
	program := audittest.Governed("Respond with n\n")
	for n := range 3 {
		s.Run(program, fmt.Sprintf(`{"n":%d}`, n))
	}
	const other = "Rule:\n  id: other\n  version: 1.0.0\nRespond with 1\n"
	s.Run(must(rule.Compile("o.dvl", []byte(other), rule.Limits{})), "{}")
	must(reprise.Run(t.Context(), program, []byte(`{"n":9}`), reprise.Options{Log: s.Log}))
	counts := func(store ledger.Store, filter reprise.Filter) (backtest.Counts, error) {
		report, err := reprise.Backtest(t.Context(), program, s.Log, store, reprise.BacktestOptions{Filter: filter})
		if err != nil {
			return backtest.Counts{}, err
		}
		return report.Counts, nil
	}
	check := func(store ledger.Store, filter reprise.Filter, want backtest.Counts) {
		t.Helper()
		if got := must(counts(store, filter)); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	check(s.Journal, reprise.Filter{}, backtest.Counts{Same: 3, Inconclusive: 1})
	check(nil, reprise.Filter{}, backtest.Counts{Inconclusive: 4})
	where := []reprise.Where{must(reprise.ParseWhere("input.n=1"))}
	check(s.Journal, reprise.Filter{Where: where}, backtest.Counts{Same: 1, Inconclusive: 1, Skipped: 2})
	check(s.Journal, reprise.Filter{RuleID: "other"}, backtest.Counts{Changed: 1})

	second, _ := s.Record(2)
	if err := s.Journal.Remove(t.Context(), ledgertest.Choosing(second.Journal)); err != nil {
		t.Fatal(err)
	}
	_, err := counts(s.Journal, reprise.Filter{})
	if fault, ok := errors.AsType[*reprise.VerifyError](err); !ok || fault.Line != 2 {
		t.Errorf("a missing journal gave %v", err)
	}
	must(s.Log.Append(t.Context(), ledger.Draft{Kind: record.KindErasure, Members: []byte(`{"lines":[2]}`)}))
	check(s.Journal, reprise.Filter{}, backtest.Counts{Same: 2, Inconclusive: 1, Skipped: 1})
}

// The log has more paths and more transitions than a report keeps, and numbers whose sum no rule could hold.
func TestBacktestsOfRangesMergeToTheWhole(t *testing.T) {
	const runs, declared = 1200, "inputs:\n  was\n  now\n"
	s := audittest.NewSite(t)
	total := new(big.Rat)
	runMany(s, audittest.Governed(declared+"Respond with was\n"), runs, func(i int) string {
		amount := fmt.Sprintf("%de%d", i%7-3, []int{0, -2, 40, -30, 15}[i%5])
		if i%11 != 0 {
			exact, _ := new(big.Rat).SetString(amount)
			total.Add(total, exact)
			const format = `{"was":{"a":0,"id":"<%d>","kind":"k%d","by":{"c%d":1}},` +
				`"now":{"a":%s,"id":"x","kind":"k%d","by":{}}}`
			return fmt.Sprintf(format, i, i%3, i*7919%400, amount, i%4)
		}
		const format = `{"was":{"a":%s,"by":{"d%d":1,"e%[2]d":2,"f%[2]d":3,"g%[2]d":4}},"now":%d}`
		return fmt.Sprintf(format, amount, i, i%3)
	})
	const body = "Fail with 1 if now is 1\nIf now is 2:\n  Get the current time as t\nRespond with now\n"
	draft := audittest.Governed(declared + body)
	whole, _ := s.Backtest(draft)
	byPath := map[string]backtest.PathChanges{}
	for _, p := range whole.Paths {
		byPath[p.Path] = p
	}
	got, _ := new(big.Rat).SetString(string(byPath["response.a"].Deltas.Total))
	if got.Cmp(total) != 0 || !whole.MorePaths || len(whole.Paths) != 256 || len(whole.Causes) != 1 ||
		!byPath["response.id"].Varied || len(byPath["response.kind"].Transitions) != 9 ||
		!whole.MoreLeftOut || len(byPath["response.a"].Deltas.LeftOut) != 2 {
		t.Fatalf("total %v, want %v; %d paths; %+v", got, total, len(whole.Paths), whole.Counts)
	}

	part := func(from, to int64) *reprise.BacktestReport {
		opts := reprise.BacktestOptions{Scan: ledger.ScanOptions{From: from, To: to}}
		report := must(reprise.Backtest(t.Context(), draft, s.Log, s.Journal, opts))
		sent := new(reprise.BacktestReport)
		if err := stdjson.Unmarshal(must(stdjson.Marshal(report)), sent); err != nil {
			t.Fatal(err)
		}
		return sent
	}
	for seed := range 6 {
		merged := part(runs+1, 0)
		for from := int64(1); from <= runs; {
			to := from + rapid.Int64Range(0, 900).Example(seed*runs+int(from))
			next := part(from, to)
			if seed%2 == 0 {
				merged, next = next, merged
			}
			if err := merged.Merge(next); err != nil {
				t.Fatal(err)
			}
			from = to + 1
		}
		if diff := cmp.Diff(whole, merged); diff != "" {
			t.Fatal(diff)
		}
	}

	foreign, otherDraft := part(11, 20), part(11, 20)
	foreign.Prev[0]++
	otherDraft.Artifact[0]++
	for name, other := range map[string]*reprise.BacktestReport{
		"itself":        part(1, 10),
		"a gap":         part(12, 20),
		"another log":   foreign,
		"another draft": otherDraft,
	} {
		if first := part(1, 10); first.Merge(other) == nil || !cmp.Equal(first, part(1, 10)) {
			t.Errorf("it merged with %s", name)
		}
	}
}

func TestValuesReadUnambiguously(t *testing.T) {
	for v, want := range map[backtest.Value]string{
		"": "(absent)", `"gold"`: "gold", `"7"`: `"7"`, "7": "7", `""`: `""`,
		`"null"`: `"null"`, `" a"`: `" a"`, `"a\""`: `"a\""`, `["a"]`: `["a"]`,
	} {
		if got := v.String(); got != want {
			t.Errorf("%s reads %s, want %s", string(v), got, want)
		}
	}
}
