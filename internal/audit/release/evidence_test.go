package release

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/backtest"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func compile(version, rest string) *rule.Program {
	return must(rule.Compile("t.dvl", []byte("Rule:\n  id: t.rule\n  version: "+version+"\n"+rest), rule.Limits{}))
}

func try(t *testing.T, program *rule.Program, cases string) (*Evidence, []Failure) {
	t.Helper()
	e, failures, err := RunCases(t.Context(), program, must(ParseCases([]byte(cases))), CaseOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return e, failures
}

func TestCaseVerdicts(t *testing.T) {
	const (
		mayRead = "Permissions:\n  Read changing files from \"data\"\n"
		read    = "Read text from \"data/a\" as a\nRespond with a\n"
		tryRead = "a equals 0\nTry:\n  Read text from \"data/a\" as a\nRespond with a\n"
		answer  = `{"ability":"file","op":"read_text","args":{"path":"data/a"},"result":"x"}`
		denial  = `{"ability":"file","op":"read_text","error":"Permission denied: the rule has no \"Read files\" ` +
			`entry under Permissions:"}`
		ask      = "Checkpoint \"Agree?\" asking for reply\nRespond with reply\n"
		agreed   = `"effects":[{"ability":"checkpoint","op":"answer","result":{"reply":"yes"}}]`
		askModel = "Permissions:\n  Call language models via \"local\"\nAsk the model \"%s\" with \"hi\" as a\n" +
			"Respond with a\n"
		replied = `"effects":[{"ability":"model","op":"ask","result":"x"}],"expected":"x"`
	)
	for _, c := range []struct{ source, members, failure string }{
		{"Respond with n", `"input":{"n":1.50},"expected":1.5`, ""},
		{
			"Respond with n",
			`"input":{"n":{"__type":"decimal","value":"8.40"}},"expected":{"__type":"decimal","value":"8.4"}`,
			"",
		},
		{
			"Respond with n",
			`"input":{"n":9007199254740993},"expected":9007199254740992`,
			"response 9007199254740992 9007199254740993",
		},
		{"Respond with n", `"input":{"n":7},"expected":"7"`, `response "7" 7`},
		{
			"Respond with n",
			`"input":{"n":{"a":[1,2],"b":1}},"expected":{"a":[1,3]}`,
			"[{response.a[1] 3 2} {response.b  1}]",
		},
		{"Respond with nil", `"expected":null`, ""},
		{"Respond with false", `"expected":true`, "the response differs"},
		{"x equals 1", `"expected":null`, "ran off its end"},
		{"x equals 1", `"expected_output":{"outputs":[],"responded":false,"success":true,"variables":{"x":1}}`, ""},
		{`Fail with "no"`, `"expected":null`, "failed at line 4: no"},
		{`Fail with "no"`, `"expected_error":"no"`, ""},
		{`Fail with "no"`, `"expected_error":true`, ""},
		{`Fail with "not now"`, `"expected_error":"no"`, "the failure differs"},
		{`Respond with "no"`, `"expected_error":true`, "it expects a failure"},
		{ask, `"expected_pause":"Agree?"`, ""},
		{ask, `"expected_pause":"Veto?"`, "the pause differs"},
		{ask, `"expected_error":true`, "paused at line 4"},
		{ask, agreed + `,"expected":"yes"`, ""},
		{ask, strings.Replace(agreed, "reply", "other", 1) + `,"expected_error":true`, "exactly the keys"},
		{`Respond with "yes"`, agreed + `,"expected":"yes"`, "never used the answer to checkpoint.answer"},

		{mayRead + read, `"effects":[` + answer + `],"expected":"x"`, ""},
		{mayRead + read, `"effects":[` + answer + `,` + answer + `],"expected":"x"`, "never used"},
		{
			mayRead + read,
			`"effects":[` + strings.Replace(answer, "data/a", "data/b", 1) + `],"expected":"x"`,
			`args.path "data/b" "data/a"`,
		},
		{mayRead + read, `"expected_error":true`, "no answer left for file.read_text"},
		{mayRead + tryRead, `"expected":0`, "no answer left"},
		{mayRead + tryRead, `"effects":[{"ability":"file","op":"read_text","error":"gone"}],"expected":0`, ""},
		{mayRead + tryRead, `"effects":[` + denial + `],"expected":0`, "the rule has that permission"},
		{read, `"effects":[` + answer + `],"expected":"x"`, "Permission denied"},
		{tryRead, `"effects":[` + answer + `],"expected":0`, "never used"},
		{tryRead, `"expected":0`, ""},
		{tryRead, `"effects":[` + denial + `],"expected":0`, ""},
		{
			strings.Replace(mayRead, "data", "dat", 1) + read,
			`"effects":[` + answer + `],"expected":"x"`,
			"outside the paths",
		},
		{fmt.Sprintf(askModel, "local:m"), replied, ""},
		{fmt.Sprintf(askModel, "llama3:8b"), replied, ""},
		{fmt.Sprintf(askModel, "openai:m"), replied, "may not call language models via"},
		{
			"Permissions:\n  Call fraud service\nCall fraud service with 1 as a\nRespond with a\n",
			`"effects":[{"ability":"Service ","op":"CALL","result":7}],"expected":7`,
			"",
		},
	} {
		e, failures := try(t, compile("1.0.0", c.source), `[{"name":"c",`+c.members+`}]`)
		if passes := c.failure == ""; e.Passed() != passes || (failures == nil) != passes ||
			!strings.Contains(fmt.Sprint(failures), c.failure) {
			t.Errorf("%s\n%s\ngot %v, want %q", c.source, c.members, failures, c.failure)
		}
	}
}

const graded = "If n > 10:\n  Respond with \"high\"\nIf n > 5:\n  Respond with \"middle\"\nRespond with \"low\"\n"

func TestCoverageCountsOnlyCasesThatPass(t *testing.T) {
	e, _ := try(t, compile("1.0.0", graded),
		`[{"name":"a","input":{"n":11},"expected":"high"},{"name":"b","input":{"n":1},"expected":"low"},{"name":"c","input":{"n":6},"expected":"wrong"}]`)
	want := Coverage{Ratio{4, 5}, Ratio{3, 4}, []Place{{Line: 7}}, []Branch{{Place{Line: 6}, true}}, nil}
	if diff := cmp.Diff(want, e.Coverage); diff != "" || e.Totals != (Totals{3, 2, 1}) {
		t.Error(e.Totals, diff)
	}
}

func TestEvidenceHasOnlyHashesAndDetectsAnyChange(t *testing.T) {
	program := compile("1.0.0", "Respond with secret")
	e, _ := try(t, program, `[{"name":"a","input":{"secret":"hunter2"},"expected":"hunter2"}]`)
	sum := func(text string) ledger.Digest { return ledger.Sum([]byte(text)) }
	want := CaseVerdict{
		"a", true, ExpectsResponse, sum(`{"secret":"hunter2"}`), sum(`"hunter2"`), ledger.Digest{},
		sum(`{"responded":true,"response":"hunter2","success":true}`),
	}
	compact := must(value.Canonical(e.JSON()))
	if e.Cases[0] != want || e.Artifact != ledger.Sum(program.Artifact()) ||
		bytes.Contains(compact, []byte("hunter2")) ||
		e.Hash != sum(strings.Replace(string(compact), `"report_sha256":"`+e.Hash.String()+`",`, "", 1)) {
		t.Errorf("got %s", compact)
	}
	if diff := cmp.Diff(e, must(ParseEvidence(bytes.ReplaceAll(e.JSON(), []byte("\n"), []byte("\r\n"))))); diff != "" {
		t.Error(diff)
	}
	for i := range compact {
		changed := bytes.Clone(compact)
		changed[i] ^= 1
		if _, err := ParseEvidence(changed); err == nil {
			t.Errorf("it verified with byte %d changed: %s", i, changed)
		}
	}

	failing, _ := try(t, program, `[{"name":"a","input":{"secret":1},"expected":2}]`)
	forged := must(ParseEvidence(failing.JSON()))
	forged.Totals = Totals{1, 1, 0}
	forged.rehash()
	if _, err := ParseEvidence(forged.JSON()); !is[*InvalidError](err) {
		t.Errorf("forged totals gave %v", err)
	}
	forged.Cases[0].Passed = true
	forged.rehash()
	if err := must(ParseEvidence(forged.JSON())).Repeats(failing); !is[*InvalidError](err) {
		t.Errorf("a forged verdict gave %v", err)
	}
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func TestCasesFilesInCommonEncodings(t *testing.T) {
	const plain = "[\n  {\"name\": \"café\", \"input\": {\"n\": 11}, \"expected\": \"high\"}\n]\n"
	want := must(ParseCases([]byte(plain)))
	for name, text := range map[string]string{
		"CRLF and a byte-order mark": "\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16": must(unicode.UTF16(unicode.LittleEndian,
			unicode.UseBOM).NewEncoder().String(plain)),
		"other case, and a remark": `[{"Name": " caf\u00e9 ", "INPUT": {"n": 1.1e1}, "Expected": "high", ` +
			`"description": "why"}]`,
		"one case alone": string(want[0].JSON()),
	} {
		path := filepath.Join(t.TempDir(), "r.cases.json")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadCases(path); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	const one = `{"name":"a","expected":1}`
	for text, want := range map[string]string{
		"":                           "no cases",
		"[]":                         "no cases",
		`{"cases":[` + one + `]}`:    "must be an array of cases",
		"[\n" + one + ",\n]":         "line ",
		"[" + one + ",7]":            "case 2: it must be a JSON object",
		`[{"name":7,"expected":1}]`:  `"name" must be text`,
		`[{"name":"a"}]`:             "exactly one of",
		`[{"name":"a","expect":1}]`:  `"expect"`,
		`[{"name":"a","inputs":{}}]`: `case 1 ("a"): it has the unknown member "inputs"; closest is "input"`,

		"[" + one + `,{"name":"a ","expected":2}]`: `cases 1 and 2 have the ` +
			`duplicate name "a"`,
		`[{"expected":1},{"name":"case 1","expected":2}]`:   `duplicate name "case 1"`,
		`[{"name":"a","expected":1,"Expected":2}]`:          "twice",
		`[{"name":"a","expected":1,"expected_error":true}]`: "exactly one of",
		`[{"name":"a","expected_error":false}]`:             "or true for any",
		`[{"name":"a","input":[1],"expected":1}]`:           "must be a JSON object",
		`[{"name":"a","expected":1,"effects":[{"ability":"clock","op":"today"}]}]`: `effect 1: it needs either a ` +
			`"result"`,
	} {
		if _, err := ParseCases([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestEvidenceThatCouldNotBeReadBackIsRefused(t *testing.T) {
	many := "[" + strings.Repeat(`{"expected":1},`, maxCases) + `{"expected":1}]`
	if _, err := ParseCases([]byte(many)); !strings.Contains(fmt.Sprint(err), "100001 cases, and the limit is 100000") {
		t.Errorf("with too many cases: %v", err)
	}
	long := Case{Name: strings.Repeat("n", maxFileSize-100), Input: value.Record(), Expects: ExpectsResponse}
	_, _, err := RunCases(t.Context(), compile("1.0.0", "Respond with nil"), []Case{long}, CaseOptions{})
	if !strings.Contains(fmt.Sprint(err), "larger than 64 MiB") {
		t.Errorf("with a name that only just fits a file of cases: %v", err)
	}
}

func TestBacktestSummaryOmitsPersonalData(t *testing.T) {
	program := compile("1.0.0", `Respond with record with "refer" as verdict and owners as owners`)
	e, _ := try(t, program, `[{"name":"a","expected_error":true}]`)
	report := &reprise.BacktestReport{Artifact: program.Hash(), Paths: []backtest.PathChanges{
		{
			Path: "response.verdict",
			Runs: 5,
			Transitions: []backtest.Transition{
				{Old: `"approve"`, New: `"refer"`, Count: 3},
				{Old: `"ann@example.com"`, New: "null", Count: 2},
			},
		},
		{
			Path:        `response.owners["ann@example.com"]`,
			Runs:        1,
			Transitions: []backtest.Transition{{Old: "4111", Count: 1}},
		},
	}}
	if err := e.AddBacktest(report, false, []*rule.Program{
		program,
		compile("0.9.0", `Respond with "approve"`),
	}); err != nil {
		t.Fatal(err)
	}
	want := []PathSummary{
		{Path: "response.verdict", Runs: 5, Transitions: report.Paths[0].Transitions[:1], Withheld: 2},
		{Path: "response.owners.*", Runs: 1, Withheld: 1},
	}
	if diff := cmp.Diff(want, must(ParseEvidence(e.JSON())).Backtest.Paths); diff != "" {
		t.Error(diff)
	}
}
