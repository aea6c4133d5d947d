package htmlreport

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/browsertest"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/replay"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

func TestMain(m *testing.M) { os.Exit(browsertest.Main(m)) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func render(t *testing.T, page Page, exit outcome.ExitCode, facts ...Fact) []byte {
	t.Helper()
	var text bytes.Buffer
	if err := page.Write(&text, Command{Exit: exit, Time: time.Unix(1_780_000_000, 0), Facts: facts}); err != nil {
		t.Fatal(err)
	}
	return text.Bytes()
}

const loan = `Rule:
  id: loan
  version: 1.0.0
Permissions:
  Clock
inputs:
  amount
  note

verdict equals "approve"
If amount > 4000:
  verdict equals "refer"
fee equals 10 + amount times 0.02
Respond with record with verdict as verdict and fee as fee and "" as remark
`

// history records runs of the loan rule, each with a note and a label.
func history(t *testing.T, note string) (*ledger.Log, ledger.Store) {
	dir := t.TempDir()
	opts := reprise.Options{
		Log:     must(ledger.OpenFile(t.Context(), filepath.Join(dir, "log"), ledger.Options{Write: true})),
		Journal: must(ledger.OpenDir(t.Context(), filepath.Join(dir, "journal"), ledger.Options{Write: true})),
		Labels:  map[string]string{"desk": note},
		Packed:  true,
	}
	t.Cleanup(func() {
		_ = opts.Log.Close()
		_ = opts.Journal.Close()
	})
	program := must(rule.Compile("loan.dvl", []byte(loan), rule.Limits{}))
	for i := range 40 {
		input := fmt.Sprintf(`{"amount":%d,"note":%s}`, 3*i*i+40, value.Text(note))
		must(reprise.Run(t.Context(), program, []byte(input), opts))
	}
	return opts.Log, opts.Journal
}

// backtestOf backtests a draft of the loan rule. edits is pairs of old and new text.
func backtestOf(t *testing.T, log *ledger.Log, store ledger.Store, edits ...string) Backtest {
	source := strings.NewReplacer(append(edits, "1.0.0", "1.1.0")...).Replace(loan)
	draft := must(rule.Compile("draft.dvl", []byte(source), rule.Limits{}))
	return Backtest{BacktestReport: must(reprise.Backtest(t.Context(), draft, log, store, reprise.BacktestOptions{}))}
}

func TestPagesOfALog(t *testing.T) {
	log, store := history(t, "retail")
	tab := browsertest.Open(t)
	page := backtestOf(t, log, store, "> 4000", "> 3000", "10 + amount times 0.02", "18 + amount times 0.0125",
		"Respond", "If amount < 50:\n  Get the current date as day\nRespond")
	tab.Load(render(t, page, outcome.ExitInconclusive, Fact{"Draft", "draft.dvl"}))
	tab.Check("backtest")
	tab.Want("#verdict.doubt", "Inconclusive", "100% of the 38 runs compared", "2 runs could not be compared",
		"Exit code 8")
	tab.Want("#unchecked", "clock.today whose answer was never recorded")
	tab.Want(".path", "approve → refer 5", "Total change −169.5275", "Decreases 21", "Increases 17")
	tab.Want("#divergences", "5 runs", "If amount > 4000:", "If amount > 3000:")
	tab.Want("#largest", "40 desk=retail response.fee 102.06 → 75.5375 −26.5225")
	tab.Want("#compared", "draft.dvl", page.Artifact.String(), page.Head.String(), "1 to 40",
		"1.0.0 40 38 "+page.Versions[0].Artifact.String())

	tab.Load(render(t, backtestOf(t, log, store), outcome.ExitOK))
	tab.Check("backtest-same")
	tab.Want("#verdict.good", "No change")

	replayed := new(LogReplay)
	for line := range int64(8) {
		reason := fmt.Sprintf("its journal: %s is missing", ledger.Sum([]byte{byte(line)}))
		replayed.Add(reprise.Verdict{Line: line + 1, Outcome: reprise.Failed, Reason: reason})
	}
	for i, path := range []string{"output.response.items[1].fee", "output.response.items[2].fee"} {
		const reason = "the output differs from the record's"
		replayed.Add(reprise.Verdict{Line: int64(20 + i), Outcome: reprise.Failed, Reason: reason, Paths: []string{path}})
	}
	replayed.Add(reprise.Verdict{Line: 30, Outcome: reprise.Skipped, Reason: "it was erased, as line 40 records"})
	head := must(log.Head(t.Context()))
	if err := replayed.Finish(t.Context(), log, outcome.Counts{Passed: 29, Failed: 10, Skipped: 1}, 1, head); err != nil {
		t.Fatal(err)
	}
	tab.Load(render(t, replayed, outcome.ExitVerifyFailed, Fact{"Log", "audit.jsonl"}))
	tab.Check("log")
	tab.Want("#verdict.bad", "10 failures", "Not checked: 1 record")
	tab.Want("#failed", "8 failed its journal", "Lines 1, 2, 3, 4, 5, …", "2 failed the output differs")
	tab.Want("#unchecked", "1 skipped it was erased")
	tab.Want("#compared", head.Hash.String(), "loan@1.0.0 40 "+page.Versions[0].Artifact.String())

	head.Hash[0]++
	if replayed.Finish(t.Context(), log, outcome.Counts{}, 1, head) == nil {
		t.Error("Finish accepted a log other than the one that was replayed")
	}
}

// shop returns a report that uses every section of the page. It passes each piece of recorded text through text.
func shop(text func(string) string) *replay.Report {
	group := func(
		o outcome.Outcome, count int64, method, route, reason string, differences ...compare.Difference,
	) replay.Group {
		cause := replay.Cause{
			Outcome:   o,
			Direction: recording.In,
			Method:    text(method),
			Route:     text(route),
			Reason:    text(reason),
			Class:     replay.Read,
		}
		for i := range differences {
			d := &differences[i]
			d.Path, d.Recorded, d.Replayed = text(d.Path), text(d.Recorded), text(d.Replayed)
			cause.Paths = append(cause.Paths, d.Path)
		}
		detail := &replay.Detail{Path: text(strings.Replace(route, "{id}", "1042", 1)), Differences: differences}
		return replay.Group{
			Cause: cause,
			Count: count,
			First: replay.Result{Seq: 7, Cause: &cause, Detail: detail},
			Seqs:  []replay.Seq{7, 19, 23, 41, 66},
		}
	}
	route := func(method, name string, passed, failed int64, before, after float64) replay.RouteStats {
		return replay.RouteStats{
			Method:   text(method),
			Route:    text(name),
			Counts:   outcome.Counts{Passed: passed, Failed: failed},
			Recorded: replay.Latency{P50: before, P95: 3 * before},
			Replayed: replay.Latency{P50: after, P95: 2.5 * after},
		}
	}
	hash := ledger.Sum(nil).String()
	return &replay.Report{
		Recording: replay.Subject{
			Name:     text("checkout"),
			ID:       text("7f3a9c01d2e4"),
			SHA256:   hash,
			Inbound:  5000,
			Outbound: 900,
		},
		Executed:     true,
		Isolated:     true,
		Seconds:      4.2,
		Targets:      []replay.Mapping{{Recorded: text("https://shop.test"), Target: "http://127.0.0.1:8080"}},
		Counts:       outcome.Counts{Passed: 4336, Failed: 432, Inconclusive: 12, Skipped: 220},
		Denied:       []replay.Denial{{Class: replay.Write, Count: 220, Flag: "--allow-write"}},
		Dependencies: replay.Dependencies{Counts: answer.Counts{Recorded: 900, Answered: 860, Excused: 40}},
		Groups: []replay.Group{
			group(outcome.Failed, 412, "GET", "/orders/{id}", "the response differs",
				compare.Difference{Path: "body.total", Change: "differs", Recorded: "41.5", Replayed: "41.49"},
				compare.Difference{Path: "body.currency", Change: "is missing", Recorded: `"EUR"`}),
			group(outcome.Failed, 20, "GET", "/search", "the response differs: its status went from 200 to 500",
				compare.Difference{Path: "status", Change: "went from 200 to 500"}),
			group(outcome.Inconclusive, 12, "GET", "/invoices/{id}", "its body was not kept"),
			group(outcome.Skipped, 220, "POST", "/orders", "writes are not allowed"),
		},
		Routes: []replay.RouteStats{
			route("GET", "/orders/{id}", 1600, 412, 4.1, 9.3),
			route("GET", "/products", 2400, 0, 12.4, 7.9),
			route("GET", "/search", 336, 20, 88, 91.2),
		},
		Settings: []compare.Usage{
			{Kind: "ignore", Path: text("body.created_at"), Hits: 2012},
			{Kind: "ignore", Route: text("GET /health"), Path: "body", Sweeping: true},
		},
		Excused:     []replay.Excused{{Route: text("POST /carts"), Path: text("body.id"), Why: compare.FreshValue, Count: 31}},
		NotCompared: []replay.Redaction{{Path: text("header.set-cookie"), Direction: recording.In, Count: 140}},
		Proposals: []replay.Proposal{
			{Route: text("GET /orders/{id}"), Kind: "ignore", Path: text("body.total"), Count: 412},
		},
		Warnings: []string{text("the recording is unchecked")},
		Hints:    []string{text("--learn-noise proposes rules for what differs between runs")},
		Record:   &replay.RecordPlace{Log: text(".reprise/audit.jsonl"), Line: 12, SHA256: hash},
	}
}

func unchanged(s string) string { return s }

func TestPagesOfARecording(t *testing.T) {
	tab := browsertest.Open(t)
	tab.Load(render(t, RecordingReplay{shop(unchanged), true}, outcome.ExitVerifyFailed))
	tab.Check("recording")
	tab.Want("#verdict.bad", "Failed", "432 failures", "Not checked: 232 operations")
	tab.Want("#failed", "412 failed GET /orders/{id}", "#7 GET /orders/1042", "body.total differs 41.5 → 41.49")
	tab.Want("#unchecked", "12 inconclusive", "220 skipped POST /orders",
		"header.set-cookie 140 responses", "recording is unchecked")
	tab.Want("#latency", "GET /orders/{id} 4.10 → 9.30 2.27×", "1,600 of 2,012")
	tab.Want("#rules", "ignore body.created_at 2,012", "sweeping")
	tab.Want("#compared", ledger.Sum(nil).String(), "https://shop.test → http://127.0.0.1:8080")

	plan := shop(unchanged)
	plan.Executed = false
	plan.Routes = nil
	plan.Proposals = nil
	plan.Record = nil
	plan.MissingGates = []string{"--allow-read", "--execute"}
	plan.Groups[2].Reason = replay.ReasonWouldSend
	plan.Groups[2].Outcome = outcome.Skipped
	plan.Groups = plan.Groups[2:]
	tab.Load(render(t, RecordingReplay{Report: plan}, outcome.ExitOK))
	tab.Check("plan")
	tab.Want("#verdict.info", "Dry run", "nothing was checked", "12 operations would be sent")
	tab.Want("#gates", "--execute")
	if counts := tab.Text("#counts"); counts != "" {
		t.Errorf("a dry run has outcomes: %s", counts)
	}
}

func TestOnlyExitZeroReadsAsAPass(t *testing.T) {
	same := &reprise.BacktestReport{Counts: backtest.Counts{Same: 1}}
	passed := &replay.Report{Executed: true, Counts: outcome.Counts{Passed: 1}}
	for _, page := range []Page{
		Backtest{BacktestReport: same},
		RecordingReplay{Report: passed},
		&LogReplay{counts: outcome.Counts{Passed: 1}},
	} {
		for _, exit := range []outcome.ExitCode{0, 1, 2, 3, 4, 5, 6, 8, 130} {
			if good := bytes.Contains(render(t, page, exit), []byte(`verdict good`)); good != (exit == 0) {
				t.Errorf("%T at exit %d: a pass is %t", page, exit, good)
			}
		}
	}
}

func TestRecordedTextStaysText(t *testing.T) {
	const hostile, shown = browsertest.Hostile, browsertest.HostileShown
	tab, fact := browsertest.Open(t), Fact{"Log", hostile}
	tab.Load(render(t, RecordingReplay{shop(func(string) string { return hostile }), true}, outcome.ExitVerifyFailed, fact))
	tab.Check("hostile-recording")
	for _, part := range []string{
		"h1",
		"#failed",
		"#unchecked",
		"#latency",
		"#rules",
		"#proposals",
		"#hints",
		"#compared",
	} {
		tab.Want(part, shown)
	}

	log, store := history(t, hostile)
	draft := backtestOf(t, log, store, `"" as remark`, `note as remark # <script>alert(2)</script>`)
	tab.Load(render(t, draft, outcome.ExitOK, fact))
	tab.Check("hostile-backtest")
	tab.Want(".path", "<script>alert(1)</script>")
	tab.Want("#divergences", "<script>alert(2)</script>")
	tab.Want("#largest", "desk="+shown)

	replayed := &LogReplay{Caveats: []string{hostile}, versions: map[version]int64{{RuleID: hostile}: 1}}
	replayed.Add(reprise.Verdict{Outcome: reprise.Failed, Reason: hostile, Paths: []string{hostile}})
	tab.Load(render(t, replayed, outcome.ExitVerifyFailed, fact))
	tab.Check("hostile-log")
	tab.Want("#failed", shown)

	tab.Load(render(t, NoResult{Title: hostile}, 5, fact))
	tab.Check("hostile-none")
	tab.Want("#verdict.bad", "No result")
}

func TestAPageIsBounded(t *testing.T) {
	long := strings.Repeat("x", 5000)
	big := shop(func(string) string { return long })
	replayed := new(LogReplay)
	changes := &reprise.BacktestReport{}
	for i := range 5000 {
		big.Groups = append(big.Groups, big.Groups[i%4])
		big.Routes = append(big.Routes, big.Routes[0])
		big.Settings = append(big.Settings, big.Settings[0])
		big.NotCompared = append(big.NotCompared, big.NotCompared[0])
		big.Warnings = append(big.Warnings, long)
		replayed.Add(reprise.Verdict{Outcome: reprise.Failed, Reason: fmt.Sprint("why", i, long)})
		changes.Paths = append(changes.Paths,
			backtest.PathChanges{Path: long, Transitions: make([]backtest.Transition, 256)})
		changes.Causes = append(changes.Causes, backtest.Cause{Reason: long})
		changes.Divergences = append(changes.Divergences, backtest.DivergenceCount{})
	}
	for _, page := range []Page{RecordingReplay{Report: big}, replayed, Backtest{BacktestReport: changes}} {
		text := render(t, page, outcome.ExitVerifyFailed)
		if len(text) > 300<<10 || !bytes.Contains(text, []byte("more, which")) {
			t.Errorf("%T takes %d bytes, or does not say what it leaves out", page, len(text))
		}
	}
}

func TestFigures(t *testing.T) {
	for delta, want := range map[backtest.Value]string{
		"0":          "0",
		"5":          "+5",
		"-1234567.5": "−1,234,567.5",
		"2.333333":   "+2.3333…",
		"-0.000001":  "−0.000001",
		"0.00123456": "+0.001234…",
	} {
		if got := figure(delta); got != want {
			t.Errorf("%s is written %s, want %s", string(delta), got, want)
		}
	}
}
