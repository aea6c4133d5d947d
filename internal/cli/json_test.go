//go:build unix

package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/outcome"
)

// wantIncomplete checks that stdout is one object, which says why it is incomplete and cannot be taken for a pass.
func (s reportDir) wantIncomplete(stdout, why string) (report map[string]any) {
	s.t.Helper()
	end := stdout[max(len(stdout)-600, 0):]
	if err := json.Unmarshal([]byte(stdout), &report); err != nil {
		s.t.Fatalf("%v: ...%s", err, end)
	}
	message, _ := report["error"].(string)
	if report["ok"] != false || report["complete"] != false || message == "" || !strings.Contains(message, why) {
		s.t.Errorf("it does not say that it is incomplete because of %q: ...%s", why, end)
	}
	counts, _ := report["counts"].(map[string]any)
	failed, _ := counts["failed"].(float64)
	if report["verdict"] == "passed" || report["verdict"] == nil && counts != nil && failed == 0 {
		s.t.Errorf("it reads as a pass: ...%s", end)
	}
	return report
}

// runUntilBlocked calls meanwhile once the command has begun to print. Its output is far
// more than a pipe holds, so it is then in the middle of its work.
func (s reportDir) runUntilBlocked(want outcome.ExitCode, line string, meanwhile func(*os.Process) error) string {
	s.t.Helper()
	var messages bytes.Buffer
	cmd := s.command(strings.Fields(line + " --json")...)
	cmd.Stderr = &messages
	pipe, err := cmd.StdoutPipe()
	s.check(err)
	s.check(cmd.Start())
	first := make([]byte, 1)
	_, err = io.ReadFull(pipe, first)
	s.check(err)
	s.check(meanwhile(cmd.Process))
	rest, err := io.ReadAll(pipe)
	s.check(err)
	s.wantExit(want, cmd.Wait(), cmd, &messages)
	return string(first) + string(rest)
}

// blockReports puts a file where the directory "reports" was, so that nothing can be saved there.
func (s reportDir) blockReports() error {
	if err := os.RemoveAll(s.path("reports")); err != nil {
		return err
	}
	return os.WriteFile(s.path("reports"), nil, 0o600)
}

func TestJSONAfterALateError(t *testing.T) {
	t.Parallel()
	const runs, header = 20_000, "Rule:\n  id: fee\n  version: 1.0.0\ninputs:\n  n\n"
	whole := newReportDir(t)
	var inputs strings.Builder
	var paths []string
	for n := range runs {
		fmt.Fprintf(&inputs, "{\"n\":%d}\n", n+1)
		paths = append(paths, fmt.Sprint("/items/", n))
	}
	whole.write("fee.dvl", header+"Respond with n\n")
	whole.write("draft.dvl", header+"Respond with n times 2\n")
	whole.write("inputs.jsonl", inputs.String())
	whole.run(outcome.ExitOK, "run", "fee.dvl", "--inputs", "inputs.jsonl",
		"--audit-log", "log", "--journal", "log.attachments")
	whole.run(outcome.ExitOK, "audit-copy", "log", "bare", "--log-only") // its replay has a result for every run
	whole.importGets(paths, "x", "{}")
	streams := []string{"log log", "backtest draft.dvl log", "replay bare", "inspect shop"}

	t.Run("none", func(t *testing.T) {
		s := whole.clone(t)
		lines := []string{"log log", "backtest draft.dvl log", "replay log", "inspect shop", "replay shop"}
		for _, line := range lines {
			stdout, _ := s.run(outcome.ExitOK, strings.Fields(line+" --json")...)
			var report map[string]any
			err := json.Unmarshal([]byte(stdout), &report)
			if err != nil || report["complete"] != true || report["error"] != nil {
				t.Errorf("%s: %v, %v, %v", line, err, report["complete"], report["error"])
			}
		}
	})
	t.Run("Ctrl-C", func(t *testing.T) {
		s := whole.clone(t)
		for _, line := range streams {
			interrupt := func(p *os.Process) error { return p.Signal(os.Interrupt) }
			stdout := s.runUntilBlocked(outcome.ExitInterrupted, line, interrupt)
			s.wantIncomplete(stdout, "interrupted")
		}
	})
	t.Run("a broken chain", func(t *testing.T) {
		s := whole.clone(t)
		lines := strings.SplitAfter(s.read("log"), "\n")
		s.write("log", strings.Join(slices.Delete(lines, runs-10, runs-9), ""))
		s.run(outcome.ExitOK, "keygen", "audit")
		for _, line := range []string{
			"log log", "backtest draft.dvl log", "replay log", "seal log --key audit.key", "audit-copy log copy",
			"erase log --where input.n=1",
		} {
			stdout, _ := s.run(outcome.ExitVerifyFailed, strings.Fields(line+" --json")...)
			s.wantIncomplete(stdout, fmt.Sprint("line ", runs-9))
		}
	})
	t.Run("a damaged journal", func(t *testing.T) {
		s := whole.clone(t)
		packs, err := filepath.Glob(s.path("log.attachments/packs/*"))
		s.check(err)
		for _, pack := range packs {
			name, _ := filepath.Rel(s.dir, pack)
			s.write(name, strings.Replace(s.read(name), `{"input":{"n":19990}}`, `{"input":{"n":19991}}`, 1))
		}
		for _, line := range []string{
			"log log --where input.n=1", "backtest draft.dvl log", "replay log --fail-fast", "show log --line 19990",
			"diff log:1 log:19990",
		} {
			stdout, _ := s.run(outcome.ExitVerifyFailed, strings.Fields(line+" --json")...)
			s.wantIncomplete(stdout, "19990")
		}
	})
	t.Run("a failed read", func(t *testing.T) {
		s := whole.clone(t)
		packs, err := filepath.Glob(s.path("log.attachments/packs/*"))
		s.check(err)
		for _, pack := range packs {
			s.check(os.Remove(pack))
			s.check(os.Mkdir(pack, 0o700)) // it opens, and cannot be read
		}
		for _, line := range []string{
			"log log --where input.n=1", "backtest draft.dvl log", "replay log", "show log --line 1",
			"audit-verify log --journal log.attachments",
		} {
			stdout, _ := s.run(outcome.ExitStorage, strings.Fields(line+" --json")...)
			s.wantIncomplete(stdout, "directory")
		}
	})
	t.Run("a changed recording", func(t *testing.T) {
		s := whole.clone(t)
		files, err := filepath.Glob(s.path(".reprise/recordings/shop/*.jsonl"))
		s.check(err)
		for _, file := range files {
			name, _ := filepath.Rel(s.dir, file)
			s.write(name, strings.Replace(s.read(name), "/items/19990", "/items/19991", 1))
		}
		for _, line := range []string{"inspect shop", "replay shop"} {
			stdout, _ := s.run(outcome.ExitVerifyFailed, strings.Fields(line+" --json")...)
			s.wantIncomplete(stdout, "changed")
		}
	})
	for _, line := range []string{
		"backtest draft.dvl log --csv", "backtest draft.dvl log --html", "replay bare --html",
	} {
		t.Run(line, func(t *testing.T) {
			s := whole.clone(t)
			block := func(*os.Process) error { return s.blockReports() }
			stdout := s.runUntilBlocked(outcome.ExitStorage, line+" reports/file", block)
			s.wantIncomplete(stdout, line[strings.Index(line, "--"):])
		})
	}
}

func TestAReplayWhoseReportCannotBeSavedDoesNotPass(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--junit", "--html"} {
		s := newReportDir(t)
		s.importGets([]string{"/a"}, "x", "{}")
		block := sync.OnceValue(s.blockReports)
		replay := s.replayAgainst(func() (header, body string) {
			_ = block() // checked below
			return "x", "{}"
		})
		stdout, _ := s.run(outcome.ExitStorage, append(replay, "--json", flag, "reports/file")...)
		s.check(block())
		if partial, _ := s.wantIncomplete(stdout, flag)["partial"].(map[string]any); partial["verdict"] != "passed" {
			t.Errorf("what the replay found is lost: %s", stdout)
		}
	}
}

func TestAFailedReplayReplacesAnOldJUnitFile(t *testing.T) {
	t.Parallel()
	s := newReportDir(t)
	s.importGets([]string{"/a"}, "x", "{}")
	replay := append(s.replayAgainst(func() (header, body string) { return "x", "{}" }), "--junit", "junit.xml")
	s.run(outcome.ExitOK, replay...)
	passed := s.read("junit.xml")
	s.run(outcome.ExitUsage, append(replay, "--ignore", "no such path")...)
	if s.read("junit.xml") != passed {
		t.Error("bad usage replaced the file")
	}
	s.write(".reprise/audit.jsonl", "no record\n"+s.read(".reprise/audit.jsonl"))
	s.run(outcome.ExitVerifyFailed, replay...)
	if text := s.read("junit.xml"); !strings.Contains(text, `tests="1" failures="0" errors="1"`) {
		t.Errorf("got %s", text)
	}
}

func TestEveryCommandPrintsAnObjectWhenItFails(t *testing.T) {
	t.Parallel()
	s := newReportDir(t)
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Flag("json") != nil {
			words := strings.Fields(cmd.CommandPath())[1:]
			stdout, _ := s.run(outcome.ExitUsage, append(words, "--json", "--config", "")...)
			s.wantIncomplete(stdout, "")
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(Commands())
}
