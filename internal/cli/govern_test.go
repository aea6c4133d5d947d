package cli

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/testenv"
)

func TestGovernScripts(t *testing.T) {
	t.Setenv(trustedKeysEnv, "")
	runScripts(t, "testdata/govern", map[string]func(*testscript.TestScript, bool, []string){
		// rewrite FROM TO OLD NEW... copies a file with some text changed.
		"rewrite": func(ts *testscript.TestScript, _ bool, args []string) {
			text := ts.ReadFile(args[0])
			changed := strings.NewReplacer(args[2:]...).Replace(text)
			if changed == text {
				ts.Fatalf("%s has no %q", args[0], args[2])
			}
			ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(changed), 0o600))
		},
	})
}

// The page's console blocks are run, and its diff blocks are applied to the rule. "…" stands for any text.
func TestTheReleasesPageRuns(t *testing.T) {
	shell, dir := testenv.Need(t, "sh"), t.TempDir()
	page, err := os.ReadFile("../../docs/releases.md")
	if err == nil {
		err = os.CopyFS(dir, os.DirFS("../../examples/pricing"))
	}
	if err != nil {
		t.Fatal(err)
	}
	env, commands := append(os.Environ(), "GORACE=atexit_sleep_ms=0", trustedKeysEnv+"=", auditLogEnv+"="), 0
	for _, block := range regexp.MustCompile("(?s)```(console|diff)\n(.*?)```").FindAllStringSubmatch(strings.ReplaceAll(string(page), "\r", ""), -1) {
		if block[1] == "diff" {
			applyEdits(t, filepath.Join(dir, "pricing.dvl"), block[2])
			continue
		}
		for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(block[2], -1)[1:] {
			command, want, _ := strings.Cut(step, "\n")
			if variable, ok := strings.CutPrefix(command, "export "); ok {
				env = append(env, variable)
				continue
			}
			_, code, _ := strings.Cut(command, "# exits ")
			wantCode, _ := strconv.Atoi(code)
			cmd := exec.Command(shell, "-c", command)
			cmd.Dir, cmd.Env = dir, env
			got, _ := cmd.CombinedOutput()
			pattern := regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".+") + `$`)
			if commands++; cmd.ProcessState.ExitCode() != wantCode || !pattern.Match(got) {
				t.Fatalf("$ %s\nexits %d with\n%s\nbut the page has\n%s", command, cmd.ProcessState.ExitCode(), got, want)
			}
		}
	}
	if want := strings.Count(string(page), "\n$ reprise "); commands != want || want == 0 {
		t.Errorf("ran %d commands of %d", commands, want)
	}
}

func applyEdits(t *testing.T, path, diff string) {
	text, err := os.ReadFile(path)
	for _, edit := range regexp.MustCompile(`(?m)^-(.*)\n\+(.*)$`).FindAllStringSubmatch(diff, -1) {
		if bytes.Count(text, []byte(edit[1])) != 1 {
			t.Fatalf("the rule does not have %q once: %v", edit[1], err)
		}
		text = bytes.Replace(text, []byte(edit[1]), []byte(edit[2]), 1)
	}
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAChangeIsPrintedAsItMarshals(t *testing.T) {
	full := reprise.BacktestRun{
		Line: 7, Outcome: reprise.Changed, Version: "1.0.0", Labels: map[string]string{"b": `"`, "a": ""}, Reason: "why", Request: `{"a":1}`,
		Paths: []string{`response["a b"]`, "effects.file.write"}, Parts: 3, LargestDelta: "-1", Parting: &reprise.Parting{Version: "1.0.0"},
		Differences: []reprise.Difference{{Path: `response["a b"]`, Old: "2", New: "1", Delta: "-1"}, {Path: "effects.file.write", New: "{}", Write: "added"}},
	}
	for _, run := range []reprise.BacktestRun{full, {Outcome: reprise.Changed}} {
		parting, _ := json.Marshal(run.Parting)
		if want, err := json.Marshal(run, json.Deterministic(true)); err != nil || !bytes.Equal(appendChange(nil, &run, parting), want) {
			t.Errorf("got %s\nwant %s, %v", appendChange(nil, &run, parting), want, err)
		}
	}
}
