package cli

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
)

// A stepService is testdata/catch/runner.py, which runs a shell command for each request. Any user can use its
// directory.
type stepService struct {
	*recordDir
	// prefix starts each command line of reprise.
	prefix []string
	steps  map[string]step
}

// A step is a shell command, and what it must print.
type step struct{ command, want string }

// systemPython has the modules that Debian's packages install.
const systemPython = "/usr/bin/python3"

func newStepService(t *testing.T) *stepService {
	testenv.NeedFile(t, systemPython, "install python3")
	dir, err := os.MkdirTemp("", "catch")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToLower(entry), "=")
		return strings.HasSuffix(name, "_proxy")
	})
	env = append(env, "TMPDIR="+dir, "HOME="+dir, "REPRISE_DATA_DIR=", "GORACE=atexit_sleep_ms=0",
		"REPRISE_KEY=made-up-for-this-test", "PYTHONDONTWRITEBYTECODE=1")
	s := &stepService{recordDir: &recordDir{t, dir, env}, prefix: []string{"reprise"}, steps: map[string]step{}}
	s.check(os.Chmod(dir, 0o777))
	s.check(os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "catch"))))
	return s
}

// asNobody has reprise run with no privileges.
func (s *stepService) asNobody() {
	if os.Geteuid() != 0 {
		testenv.Lacks(s.t, "run as root, so that this can be tested both with and without privileges")
	}
	// Copied by another process, so that no fork of ours holds it open for writing.
	s.run(0, []string{"install", "-m", "755", testenv.Need(s.t, "reprise"), "reprise"})
	s.prefix = append(strings.Fields(asNobody), "./reprise")
}

const asNobody = "setpriv --reuid 65534 --regid 65534 --clear-groups "

func (s *stepService) reprise(args ...string) []string {
	for name, step := range s.steps {
		s.env = append(s.env, "STEP_"+name+"="+step.command)
	}
	return slices.Concat(s.prefix, args, []string{"--", systemPython, "runner.py"})
}

// recordSteps records each step once, in the order of their names. The recorder must print the parts.
func (s *stepService) recordSteps(flags []string, parts ...string) {
	s.t.Helper()
	url, end := s.record(s.reprise(append([]string{"record", "--name", "a"}, flags...)...)...)
	for _, name := range slices.Sorted(maps.Keys(s.steps)) {
		resp, err := http.Get(url + "/" + name)
		s.check(err)
		got, _ := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		if want := s.steps[name].want; strings.TrimSpace(string(got)) != want {
			s.t.Errorf("step %s printed %q, want %q", name, got, want)
		}
	}
	end(syscall.SIGINT, 0, parts...)
}

func (s *stepService) replay(code int, flags []string, parts ...string) {
	s.t.Helper()
	s.run(code, s.reprise(append([]string{"replay", "a", "--show-values"}, flags...)...), parts...)
}

// replayPasses replays with and without isolation.
func (s *stepService) replayPasses() {
	s.t.Helper()
	passed := fmt.Sprintf("%d passed, 0 failed, 0 inconclusive", len(s.steps))
	s.replay(0, []string{"--isolate", "always"}, passed)
	s.replay(0, []string{"--isolate", "never"}, passed)
}

func (s *stepService) inspect(parts ...string) string {
	s.t.Helper()
	return s.run(0, append(slices.Clip(s.prefix), "inspect", "a", "--operations"), parts...)
}

// trust has the recorder trust a file's certificates.
func (s *stepService) trust(certificates []byte) {
	path := filepath.Join(s.dir, "trusted.pem")
	s.check(os.WriteFile(path, certificates, 0o644))
	s.env = append(s.env, "SSL_CERT_FILE="+path)
}

// webServer returns a server that has not started, and that answers with its name.
func webServer(t *testing.T, name string) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, name+";")
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	return server
}

func certificateOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

// serveEach handles each connection to a new listener, until the test ends.
func (s *stepService) serveEach(network, address string, handle func(net.Conn)) net.Listener {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // its sockets take no filter
	l, err := config.Listen(s.t.Context(), network, address)
	s.check(err)
	s.t.Cleanup(func() { _ = l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return l
}

func echo(conn net.Conn) { _, _ = io.Copy(conn, conn) }

// freeAddress returns a loopback address at which nothing listens.
func (s *stepService) freeAddress() string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	s.check(l.Close())
	return l.Addr().String()
}
