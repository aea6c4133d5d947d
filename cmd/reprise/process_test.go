//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reprise/reprise/ledger"
)

// TestMain puts the real command on PATH as "reprise".
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"reprise": main, "peak": peak}) }

// peak implements "peak FILE COMMAND...", which runs a command and writes its peak resident size to a file.
// A test cannot measure its own child directly, because on Linux a child's peak starts at its parent's.
func peak() {
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	check(cmd.Start())
	_ = cmd.Wait() // its exit code is passed on
	size := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	check(os.WriteFile(os.Args[1], fmt.Append(nil, size), 0o600))
	os.Exit(cmd.ProcessState.ExitCode())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(err error) { must(0, err) }

// A shell runs reprise in a directory of its own.
type shell struct {
	*testing.T
	dir    string
	env    []string
	prefix []string // a wrapper command, which gets reprise and its arguments as arguments
}

func newShell(t *testing.T) *shell {
	t.Parallel()
	return &shell{T: t, dir: t.TempDir(), env: append(os.Environ(), "GORACE=atexit_sleep_ms=0 halt_on_error=1")}
}

func (s *shell) write(name, text string) {
	check(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func (s *shell) writeRule(name, body string) {
	s.write(name, "Rule:\n  id: t.rule\n  version: 1.0.0\n"+body)
}

func (s *shell) eventually(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("timed out waiting for " + what)
		}
	}
}

type process struct {
	*exec.Cmd
	shell      *shell
	stdout     bytes.Buffer
	stderrPath string
}

// start runs reprise in the background. It splits each of args at spaces.
func (s *shell) start(args ...string) *process {
	stderr := must(os.CreateTemp(s.dir, "stderr"))
	defer stderr.Close()
	words := slices.Concat(s.prefix, []string{"reprise"}, strings.Fields(strings.Join(args, " ")))
	p := &process{Cmd: exec.Command(words[0], words[1:]...), shell: s, stderrPath: stderr.Name()}
	p.Dir = s.dir
	p.Env = s.env
	p.Stdout = &p.stdout
	p.Stderr = stderr
	check(p.Start())
	s.Cleanup(p.kill)
	return p
}

func (p *process) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

func (p *process) stderr() string { return string(must(os.ReadFile(p.stderrPath))) }

// await waits until standard error matches pattern, and returns the submatches.
func (p *process) await(pattern string) (match []string) {
	p.shell.Helper()
	defer func() {
		if match == nil {
			p.shell.Log(p.stderr())
		}
	}()
	p.shell.eventually(pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.stderr())
		return match != nil
	})
	return match
}

func (p *process) url() string { return p.await(`listening on (\S+)\n`)[1] }

// exits waits for the process, checks its exit code and returns its standard output.
func (p *process) exits(code int) string {
	p.shell.Helper()
	_ = p.Wait()
	if p.ProcessState.ExitCode() != code {
		p.shell.Fatalf("%v: %v, want exit %d\n%.2000s\n%s", p.Args, p.ProcessState, code, &p.stdout, p.stderr())
	}
	return p.stdout.String()
}

func (s *shell) run(code int, args ...string) string {
	s.Helper()
	return s.start(args...).exits(code)
}

type answer struct {
	status   int // 0 if no response arrived
	Line     int64
	Hash     ledger.Digest `json:"sha256"`
	Response json.RawMessage
}

// decide asks the server at url for a decision, with a bearer token.
func decide(client *http.Client, url, input, token string) answer {
	return post(client, url, input, "Authorization", "Bearer "+token)
}

// post runs the rule t.rule on input, and sends one extra header.
func post(client *http.Client, url, input, header, value string) (a answer) {
	req := must(http.NewRequest(http.MethodPost, url+"/v1/rules/t.rule", strings.NewReader(input)))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(header, value)
	resp, err := client.Do(req)
	if err != nil {
		return a
	}
	defer resp.Body.Close()
	if text, err := io.ReadAll(resp.Body); err == nil {
		check(json.Unmarshal(text, &a))
		a.status = resp.StatusCode
	}
	return a
}
