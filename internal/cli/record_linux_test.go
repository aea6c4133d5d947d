package cli

import (
	"bufio"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
)

// recordDir is a working directory, with its own temporary directory inside it.
type recordDir struct {
	t   *testing.T
	dir string
	env []string
}

func newRecordDir(t *testing.T) *recordDir {
	dir := t.TempDir()
	env := append(os.Environ(),
		"TMPDIR="+dir, "REPRISE_DATA_DIR=", "GORACE=atexit_sleep_ms=0", "no_proxy=127.0.0.1", "NO_PROXY=127.0.0.1")
	return &recordDir{t, dir, env}
}

func (d *recordDir) check(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *recordDir) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(d.t.Context(), args[0], args[1:]...)
	cmd.Dir = d.dir
	cmd.Env = d.env
	return cmd
}

func (d *recordDir) want(cmd *exec.Cmd, output string, code int, parts ...string) {
	d.t.Helper()
	if got := cmd.ProcessState.ExitCode(); got != code {
		d.t.Errorf("%v exited %d, want %d:\n%s", cmd.Args, got, code, output)
	}
	for _, part := range parts {
		if !strings.Contains(output, part) {
			d.t.Errorf("%v did not print %q:\n%s", cmd.Args, part, output)
		}
	}
}

func (d *recordDir) run(code int, args []string, parts ...string) string {
	d.t.Helper()
	cmd := d.command(args...)
	output, _ := cmd.CombinedOutput()
	d.want(cmd, string(output), code, parts...)
	return string(output)
}

// record starts a recorder, and returns where it listens and how to end it.
func (d *recordDir) record(args ...string) (url string, end func(sig syscall.Signal, code int, parts ...string)) {
	d.t.Helper()
	cmd := d.command(args...)
	pipe, err := cmd.StdoutPipe()
	d.check(err)
	cmd.Stderr = cmd.Stdout
	d.check(cmd.Start())
	in := bufio.NewReader(pipe)
	seen := ""
	for ready := false; !ready; {
		line, err := in.ReadString('\n')
		seen += line
		if err != nil {
			d.t.Fatalf("it did not listen:\n%s", seen)
		}
		url, ready = strings.CutPrefix(strings.TrimSpace(line), "listening on ")
	}
	return url, func(sig syscall.Signal, code int, parts ...string) {
		d.t.Helper()
		if sig != 0 {
			d.check(cmd.Process.Signal(sig))
		}
		// The service holds the pipe too, so this also waits for it to be gone.
		rest, _ := io.ReadAll(in)
		_ = cmd.Wait()
		d.want(cmd, seen+string(rest), code, parts...)
	}
}

func (d *recordDir) wantNoFileWith(texts ...string) {
	d.t.Helper()
	d.check(filepath.WalkDir(d.dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		for _, text := range texts {
			if strings.Contains(string(data), text) {
				d.t.Errorf("%s holds %q", path, text)
			}
		}
		return err
	}))
}

func TestRecordRealServices(t *testing.T) {
	for program, script := range map[string]string{"python3": "service.py", "node": "service.js"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			d := newRecordDir(t)
			curl := testenv.Need(t, "curl")
			script, err := filepath.Abs(filepath.Join("testdata", "record", script))
			d.check(err)
			var calls atomic.Int64
			dependency := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				calls.Add(1)
				fmt.Fprint(w, "1.25 for ", len(r.Header.Get("X-Api-Key")))
			}))
			defer dependency.Close()
			database, err := net.Listen("tcp", "127.0.0.1:0")
			d.check(err)
			defer database.Close()
			certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: dependency.Certificate().Raw})
			d.check(os.WriteFile(filepath.Join(d.dir, "dependency.pem"), certificate, 0o600))
			d.env = append(d.env,
				"SSL_CERT_FILE=dependency.pem", "DEPENDENCY="+dependency.URL+"/eur", "DATABASE="+database.Addr().String())
			service := []string{"--", testenv.Need(t, program), script}

			url, end := d.record(append([]string{"env", "CONNECT=1", "reprise", "record", "--name", "a"}, service...)...)
			d.run(0, []string{
				curl, "-sS", "--compressed", "-u", "me:hunter2-basic", "-b", "id=hunter2", url + "/one", url + "/rate",
			}, "1.25 for 11", "hunter2-issued")
			d.run(0, []string{curl, "-sSI", url + "/head"}, "hunter2-cookie")
			d.run(0, []string{
				curl, "-sS", "--compressed", "-H", "Expect: 100-continue", "-F", "password=hunter2", url + "/login",
			})
			d.wantNoFileWith("PRIVATE KEY")
			end(syscall.SIGINT, 0, "4 inbound and 1 outbound operations")

			d.run(0, []string{"reprise", "export", "a", "-o", "a.har"})
			d.wantNoFileWith("hunter2")
			if left, _ := filepath.Glob(filepath.Join(d.dir, "reprise-*")); len(left) > 0 {
				t.Errorf("%v is left", left)
			}
			dependency.Close()
			d.run(0, append([]string{"reprise", "replay", "a", "--isolate", "never"}, service...),
				"3 passed, 0 failed, 0 inconclusive, 1 skipped")
			if calls.Load() != 1 {
				t.Errorf("the dependency had %d calls", calls.Load())
			}
		})
	}
}

// The service's connection to a --dependency address is caught too, and must not be recorded twice.
func TestRecordDependencyOnce(t *testing.T) {
	for program, script := range map[string]string{"python3": "service.py", "node": "service.js"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			d := newRecordDir(t)
			script, err := filepath.Abs(filepath.Join("testdata", "record", script))
			d.check(err)
			free, err := net.Listen("tcp", "127.0.0.1:0")
			d.check(err)
			dependency := kilobyteService(t)
			relay := free.Addr().String()
			d.env = append(d.env, "DEPENDENCY=http://"+relay+"/eur", "DATABASE=:")
			service := []string{"--", testenv.Need(t, program), script}
			d.check(free.Close())

			args := []string{"reprise", "record", "--name", "a", "--dependency", relay + "=" + dependency}
			url, end := d.record(append(args, service...)...)
			d.run(0, []string{testenv.Need(t, "curl"), "-sS", "--compressed", url + "/rate"}, "xxx")
			end(syscall.SIGINT, 0, "1 inbound and 1 outbound operations")
			d.run(0, []string{"reprise", "inspect", "a"}, "outbound, to "+dependency)
			d.run(0, append([]string{"reprise", "replay", "a", "--isolate", "never"}, service...),
				"1 passed, 0 failed", "1 answered")
		})
	}
}

func TestRecordEndsWithItsCommand(t *testing.T) {
	d := newRecordDir(t)
	url, end := d.record("reprise", "record", "--", testenv.Need(t, "python3"), "-c",
		"import http.server as h; h.HTTPServer(('127.0.0.1', 0), h.SimpleHTTPRequestHandler).handle_request()")
	d.run(0, []string{testenv.Need(t, "curl"), "-sS", url + "/absent"}, "404")
	end(0, 0, "1 inbound and 0 outbound")
	d.run(0, []string{"reprise", "inspect", "latest"}, "1 complete")
}

// fetchMany makes n requests, each of which must be answered in full.
func (d *recordDir) fetchMany(url string, n int) {
	d.t.Helper()
	for range n {
		resp, err := http.Get(url)
		d.check(err)
		body, err := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		if err != nil || len(body) != 1000 {
			d.t.Fatalf("%d bytes, %v", len(body), err)
		}
	}
}

func kilobyteService(t *testing.T) string {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, strings.Repeat("x", 1000))
	}))
	t.Cleanup(service.Close)
	return service.URL
}

func TestRecordSurvivesAKill(t *testing.T) {
	t.Parallel()
	d := newRecordDir(t)
	url, end := d.record("reprise", "record", "--name", "a", "--upstream", kilobyteService(t))
	d.fetchMany(url, 20)
	waitUntil(t, "the operations reach the file", func() bool {
		list := d.run(0, []string{"reprise", "list", "--json"}, `"status":"recording"`)
		return strings.Contains(list, `"inbound":20`)
	})
	end(syscall.SIGKILL, -1)
	d.run(0, []string{"reprise", "list"}, "interrupted")
	d.run(0, []string{"reprise", "inspect", "a"}, "interrupted", "unchecked", "20 complete")
	d.run(2, []string{"reprise", "record", "--name", "a", "--upstream", kilobyteService(t)}, "in use")
	d.run(0, append([]string{"reprise"}, replayArgs("a", kilobyteService(t))...), "20 passed", "unchecked")
}

func TestRecordKeepsRelayingWhenItCannotWrite(t *testing.T) {
	t.Parallel()
	d := newRecordDir(t)
	url, end := d.record("sh", "-c", `ulimit -f 64 && exec reprise record --name a --upstream "$0"`, kilobyteService(t))
	d.fetchMany(url, 200)
	end(syscall.SIGTERM, 3, "operations are being lost", "of 200 operations were lost")
	d.run(0, []string{"reprise", "list"}, " lost")
	d.run(8, append([]string{"reprise"}, replayArgs("a", kilobyteService(t))...))
}
