//go:build unix

package cli

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/outcome"
)

// reportDir is a directory in which the real command makes reports.
type reportDir struct {
	t   *testing.T
	dir string
}

func newReportDir(t *testing.T) reportDir { return reportDir{t, t.TempDir()} }

func (s reportDir) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s reportDir) path(name string) string { return filepath.Join(s.dir, name) }

func (s reportDir) write(name, text string) {
	s.t.Helper()
	s.check(os.WriteFile(s.path(name), []byte(text), 0o600))
}

func (s reportDir) read(name string) string {
	s.t.Helper()
	text, err := os.ReadFile(s.path(name))
	s.check(err)
	return string(text)
}

// clone returns a copy for a subtest to damage.
func (s reportDir) clone(t *testing.T) reportDir {
	c := newReportDir(t)
	c.check(os.CopyFS(c.dir, os.DirFS(s.dir)))
	return c
}

func (s reportDir) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), "reprise", args...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// run runs a command that must exit with want.
func (s reportDir) run(want outcome.ExitCode, args ...string) (stdout, stderr string) {
	s.t.Helper()
	var out, messages bytes.Buffer
	cmd := s.command(args...)
	cmd.Stdout = &out
	cmd.Stderr = &messages
	s.wantExit(want, cmd.Run(), cmd, &messages)
	return out.String(), messages.String()
}

func (s reportDir) wantExit(want outcome.ExitCode, err error, cmd *exec.Cmd, messages *bytes.Buffer) {
	s.t.Helper()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		s.check(err)
	}
	if got := cmd.ProcessState.ExitCode(); got != int(want) {
		s.t.Fatalf("%+q exits %d, not %d: %+q", cmd.Args, got, want, messages)
	}
}

func (s reportDir) json(v any) string {
	s.t.Helper()
	text, err := json.Marshal(v, json.Deterministic(true))
	s.check(err)
	return string(text)
}

// importGets makes the recording "shop" of a GET for each path, all with one response.
func (s reportDir) importGets(paths []string, header, body string) {
	s.t.Helper()
	type object = map[string]any
	var entries []object
	for _, path := range paths {
		entries = append(entries, object{
			"startedDateTime": "2027-01-01T00:00:00Z",
			"request":         object{"method": "GET", "url": "http://shop.test" + path},
			"response": object{
				"status": 200,
				"headers": []object{
					{"name": "Content-Type", "value": "application/json"},
					{"name": "X-Note", "value": header},
				},
				"content": object{"mimeType": "application/json", "size": len(body), "text": body},
			},
		})
	}
	s.write("shop.har", s.json(object{"log": object{"version": "1.2", "entries": entries}}))
	s.run(outcome.ExitOK, "import", "shop.har", "--name", "shop")
}

// replayAgainst starts a service on loopback, and returns the command line that replays "shop" against it.
func (s reportDir) replayAgainst(answer func() (header, body string)) []string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		header, body := answer()
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Note", header)
		_, _ = w.Write([]byte(body)) // the replay reports a response that is cut
	}))
	s.t.Cleanup(server.Close)
	return replayArgs("shop", server.URL)
}
