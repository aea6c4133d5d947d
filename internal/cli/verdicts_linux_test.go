package cli

import (
	"bufio"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/marks"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/ledger"
)

// A verdictDir is a directory with a sealed log of three governed runs, which a test then damages.
type verdictDir struct {
	*testing.T
	dir   string
	flags []string // for audit-verify and the viewer alike
	// unprivileged runs commands as a user whom file permissions bind. It makes a difference only for root.
	unprivileged bool
	denied       bool // some directory is unreadable
}

const (
	verdictLog   = "audit.jsonl"
	verdictStore = "audit.jsonl.attachments"
	verdictRule  = "Rule:\n  id: echo\n  version: 1.0.0\nAsk \"n\" as n\nRespond with n\n"
)

func TestTheCommandAndTheViewerGiveOneVerdict(t *testing.T) {
	const passed, failed, inconclusive = outcome.Passed, outcome.Failed, outcome.Inconclusive
	sealed := []string{"--seal", "audit.seal", "--key", "audit.pub"}
	governed := []string{"--registry", "releases.jsonl"}
	cases := []struct {
		name   string
		damage func(s *verdictDir)
		flags  []string
		want   outcome.Outcome
		title  string           // of the viewer's card
		show   outcome.ExitCode // for line 2
	}{
		{name: "sound", flags: slices.Concat(sealed, governed), want: passed, title: "Sealed"},
		{name: "no store", want: passed, title: "Not checked", damage: func(s *verdictDir) { s.remove(verdictStore) }},
		{name: "broken chain", want: failed, title: "Broken at line 2", show: 6, damage: func(s *verdictDir) {
			s.replace(verdictLog, `"instruction_count":`, `"instruction_count":1`)
		}},
		{name: "torn tail", want: inconclusive, title: "Torn last line", damage: func(s *verdictDir) {
			s.write(verdictLog, s.read(verdictLog)+`{"artifact`)
		}},
		{name: "empty", want: inconclusive, title: "Empty", show: 2, damage: func(s *verdictDir) { s.cut(0) }},
		{name: "cut short", want: inconclusive, title: "Records missing", damage: func(s *verdictDir) { s.cut(2) }},
		{name: "cut short, and a journal is missing", want: inconclusive, title: "1 journal missing", show: 8,
			damage: func(s *verdictDir) {
				s.remove(s.journalOf(2))
				s.cut(2)
			}},
		{name: "another log's store", want: inconclusive, title: "Another log", show: 2, damage: func(s *verdictDir) {
			s.must("run", "echo.dvl", "--input", `{"n": 9}`, "--audit-log", "other.jsonl")
			s.write(verdictLog, s.read("other.jsonl"))
		}},
		{name: "unreadable marks", want: inconclusive, title: "Marks not readable", damage: func(s *verdictDir) {
			s.check(os.MkdirAll(s.path(verdictLog+".marks"), 0o700))
			s.deny(verdictLog + ".marks")
		}},
		{name: "unreadable store", want: inconclusive, title: "Store not readable", show: 2,
			damage: func(s *verdictDir) { s.deny(verdictStore) }},
		{name: "unrecorded run", want: inconclusive, title: "1 run with no record", damage: (*verdictDir).addMarker},
		{name: "unknown runtime", want: inconclusive, title: "Unknown runtime", damage: func(s *verdictDir) {
			s.appendLast(`"native"`, `"wasm"`)
		}},
		{name: "missing journal", want: failed, title: "Failed at line 2", show: 6, damage: func(s *verdictDir) {
			s.remove(s.journalOf(2))
		}},
		{name: "damaged journal", want: failed, title: "Failed at line 2", show: 6, damage: func(s *verdictDir) {
			s.replace(s.journalOf(2), `"n":2`, `"n":7`)
		}},
		{name: "missing artifact", want: failed, title: "Failed at line 1", show: 6, damage: func(s *verdictDir) {
			s.remove(s.attachmentOf(2, "artifact_sha256"))
		}},
		{name: "erased journal", want: passed, title: "erased run", damage: (*verdictDir).erase},
		{name: "unfinished erasure", want: inconclusive, title: "Unfinished erasure", damage: func(s *verdictDir) {
			journal := s.read(s.journalOf(2))
			s.erase()
			s.write(s.journalOf(2), journal)
		}},
		{name: "altered seal", flags: sealed, want: failed, title: "Does not verify", damage: func(s *verdictDir) {
			s.replace("audit.seal", "\n3\n", "\n2\n")
		}},
		{
			name:  "another log's seal",
			flags: sealed,
			want:  failed,
			title: "Does not verify",
			damage: func(s *verdictDir) {
				s.must("run", "echo.dvl", "--input", `{"n": 9}`, "--audit-log", "other.jsonl")
				s.remove("audit.seal")
				s.must("seal", "other.jsonl", "--key", "audit.key", "--output", "audit.seal")
			},
		},
		{name: "altered registry", flags: governed, want: failed, title: "The registry does not verify",
			damage: func(s *verdictDir) { s.replace("releases.jsonl", `"by":"tom"`, `"by":"eve"`) }},
		{
			name:  "unpublished run",
			flags: governed,
			want:  failed,
			title: "1 unpublished run",
			damage: func(s *verdictDir) {
				s.must("run", "echo.dvl", "--input", `{"n": 4}`, "--audit-log", verdictLog, "--journal", verdictStore)
			},
		},
		{name: "late runs", flags: governed, want: passed, title: "3 runs after retirement",
			damage: (*verdictDir).retireInThePast},
		{name: "no runs for the registry", flags: governed, want: inconclusive, title: "No runs", show: 2,
			damage: func(s *verdictDir) {
				s.remove(verdictStore)
				s.write(verdictLog, s.read("releases.jsonl"))
				s.cut(1)
			}},
	}
	sound := newVerdictDir(t)
	cards := regexp.MustCompile(`class="check .*`)
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := &verdictDir{T: t, dir: t.TempDir(), flags: c.flags}
			s.check(os.CopyFS(s.dir, os.DirFS(sound.dir)))
			if c.damage != nil {
				c.damage(s)
			}
			code, output := s.run(append([]string{"audit-verify", verdictLog}, s.flags...)...)
			if code != c.want.ExitCode() {
				t.Errorf("audit-verify exits %d, want %d:\n%s", code, c.want.ExitCode(), output)
			}
			code, output = s.run("show", verdictLog, "--line", "2")
			if code != c.show {
				t.Errorf("show exits %d, want %d:\n%s", code, c.show, output)
			}
			if !s.denied {
				s.compareReplays()
			}
			page := s.view()
			for _, want := range []string{"Verification " + string(c.want), c.title} {
				if !strings.Contains(page, want) {
					t.Errorf("the viewer does not say %q: %s", want, cards.FindAllString(page, -1))
				}
			}
		})
	}
}

func TestShowIsInconclusiveForAnUnknownRuntime(t *testing.T) {
	s := newVerdictDir(t)
	s.appendLast(`"native"`, `"wasm"`)
	code, output := s.run("show", verdictLog, "--line", "4")
	if code != outcome.ExitInconclusive {
		t.Errorf("exit %d, want %d", code, outcome.ExitInconclusive)
	}
	// The record is shown, and its unverified journal is not.
	for _, want := range []string{"line 4: echo@1.0.0", "runtime   wasm", "journal   not shown:"} {
		if !strings.Contains(output, want) {
			t.Errorf("no %q in:\n%s", want, output)
		}
	}
	if code, output := s.run("show", verdictLog, "--line", "4", "--json"); code != outcome.ExitInconclusive ||
		!strings.Contains(output, `"ok":false`) || strings.Contains(output, `"input":`) {
		t.Errorf("with --json: exit %d\n%s", code, output)
	}
}

func newVerdictDir(t *testing.T) *verdictDir {
	s := &verdictDir{T: t, dir: t.TempDir()}
	s.write("echo.dvl", verdictRule)
	s.write("echo.cases.json", `[{"input": {"n": 1}, "expected": 1}]`)
	s.must("release", "propose", "echo.dvl", "--author", "maya", "--registry", "releases.jsonl")
	s.must("release", "approve", "echo@1.0.0", "--approver", "tom", "--registry", "releases.jsonl")
	s.must("release", "publish", "echo@1.0.0", "--registry", "releases.jsonl")
	for _, input := range []string{`{"n": 1}`, `{"n": 2}`, `{"n": 3}`} {
		s.must("run", "echo", "--governed", "releases.jsonl", "--input", input,
			"--audit-log", verdictLog, "--journal", verdictStore)
	}
	s.must("keygen", "audit")
	s.must("seal", verdictLog, "--key", "audit.key", "--output", "audit.seal")
	return s
}

func (s *verdictDir) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *verdictDir) path(name string) string { return filepath.Join(s.dir, name) }
func (s *verdictDir) remove(name string)      { s.check(os.RemoveAll(s.path(name))) }
func (s *verdictDir) write(name, text string) {
	s.check(os.WriteFile(s.path(name), []byte(text), 0o644))
}

func (s *verdictDir) read(name string) string {
	data, err := os.ReadFile(s.path(name))
	s.check(err)
	return string(data)
}

func (s *verdictDir) replace(name, old, replacement string) {
	text := s.read(name)
	if !strings.Contains(text, old) {
		s.Fatalf("%s has no %q", name, old)
	}
	s.write(name, strings.Replace(text, old, replacement, 1))
}

func (s *verdictDir) cut(lines int) {
	s.write(verdictLog, strings.Join(strings.SplitAfter(s.read(verdictLog), "\n")[:lines], ""))
}

func (s *verdictDir) record(line int64) ledger.Record {
	log, err := ledger.OpenFile(s.Context(), s.path(verdictLog), ledger.Options{})
	s.check(err)
	defer log.Close()
	record, err := log.Record(s.Context(), line)
	s.check(err)
	return record
}

func (s *verdictDir) attachmentOf(line int64, member string) string {
	record := s.record(line)
	hash, _ := record.Digest(member)
	return filepath.Join(verdictStore, hash.String())
}

func (s *verdictDir) journalOf(line int64) string { return s.attachmentOf(line, "journal_sha256") }

// appendLast appends a well-chained copy of the last record, with some text replaced.
func (s *verdictDir) appendLast(old, replacement string) {
	last := s.record(3)
	line := strings.NewReplacer(old, replacement, last.Prev().String(), last.Hash.String()).Replace(string(last.Raw))
	s.write(verdictLog, s.read(verdictLog)+line+"\n")
}

func (s *verdictDir) erase() {
	s.must("erase", verdictLog, "--line", "2", "--reason", "test", "--execute")
}

func (s *verdictDir) addMarker() {
	store, err := ledger.OpenDir(s.Context(), s.path(verdictStore), ledger.Options{Write: true})
	s.check(err)
	defer store.Close()
	s.check(marks.WriteUnrecorded(s.Context(), store, marks.Unrecorded{Mark: marks.NewMarkerName(), RuleID: "echo"}))
}

func (s *verdictDir) retireInThePast() {
	w := release.Writer{Path: s.path("releases.jsonl"), Now: func() time.Time { return time.Now().Add(-time.Hour) }}
	_, err := w.Retire(s.Context(), release.Identity{ID: "echo", Version: "1.0.0"}, "")
	s.check(err)
}

// deny makes a directory unreadable to the commands that follow.
func (s *verdictDir) deny(name string) {
	s.check(os.Chmod(s.path(name), 0))
	s.Cleanup(func() { s.check(os.Chmod(s.path(name), 0o700)) })
	s.denied = true
	if os.Geteuid() != 0 {
		return
	}
	// Another user can enter neither the test's directory nor the one that has the command.
	s.unprivileged = true
	s.check(os.Chmod(filepath.Dir(s.dir), 0o755))
	program, err := exec.LookPath("reprise")
	s.check(err)
	data, err := os.ReadFile(program)
	s.check(err)
	s.check(os.WriteFile(s.path("reprise"), data, 0o755))
}

func (s *verdictDir) command(args ...string) *exec.Cmd {
	cmd := exec.Command("reprise", args...)
	if s.unprivileged {
		const nobody = 65534
		cmd = exec.Command(s.path("reprise"), args...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	cmd.Dir = s.dir
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
	return cmd
}

func (s *verdictDir) run(args ...string) (outcome.ExitCode, string) {
	cmd := s.command(args...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		s.Fatal(err)
	}
	return outcome.ExitCode(cmd.ProcessState.ExitCode()), string(output)
}

func (s *verdictDir) must(args ...string) {
	s.Helper()
	if code, output := s.run(args...); code != outcome.ExitOK {
		s.Fatalf("%q exits %d:\n%s", args, code, output)
	}
}

// compareReplays requires "reprise replay" to exit by the verdict that a user of the library gets.
func (s *verdictDir) compareReplays() {
	ctx := s.Context()
	log, err := ledger.OpenFile(ctx, s.path(verdictLog), ledger.Options{})
	s.check(err)
	defer log.Close()
	var store ledger.Store
	if dir, err := ledger.OpenDir(ctx, s.path(verdictStore), ledger.Options{}); err == nil {
		store = dir
		defer dir.Close()
	}
	summary, err := reprise.Replay(ctx, log, store, reprise.ReplayOptions{})
	code, output := s.run("replay", verdictLog)
	if verdict := summary.Verdict(false); code != verdict.ExitCode() {
		s.Errorf("replay exits %d, but the library gives %s and the error %v:\n%s", code, verdict, err, output)
	}
}

// view starts the viewer and returns its first page.
func (s *verdictDir) view() string {
	cmd := s.command(append([]string{"ui", verdictLog}, s.flags...)...)
	stderr, err := cmd.StderrPipe()
	s.check(err)
	s.check(cmd.Start())
	defer func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}()
	lines := bufio.NewReader(stderr)
	first, _ := lines.ReadString('\n')
	second, _ := lines.ReadString('\n')
	address, ok := strings.CutPrefix(strings.TrimSpace(second), "open ")
	if !ok {
		s.Fatalf("the viewer printed %q and %q", first, second)
	}
	jar, err := cookiejar.New(nil)
	s.check(err)
	response, err := (&http.Client{Jar: jar}).Get(address)
	s.check(err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	s.check(err)
	return string(page)
}
