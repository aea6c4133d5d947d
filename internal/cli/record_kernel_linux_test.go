package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/test/cgrouptest"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/capture/cgroup"
)

// kernelService answers with what its first argument, a URL, gives. Any signal ends it.
const kernelService = `
import http.server, sys, urllib.request
class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_GET(self):
        body = urllib.request.urlopen(sys.argv[1] + self.path).read() if len(sys.argv) > 1 else b"ok"
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
    def log_message(self, *args): pass
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print("http://127.0.0.1:%d" % server.server_port, flush=True)
server.serve_forever()
`

// kernelRecorder is a running "reprise record" whose service listens.
type kernelRecorder struct {
	*exec.Cmd
	url    string
	group  cgroup.Group
	stdout bytes.Buffer
}

func startKernelRecorder(d packetDir, args ...string) *kernelRecorder {
	d.t.Helper()
	r := &kernelRecorder{Cmd: d.command(append([]string{"record"}, args...)...)}
	r.Stdout = &r.stdout
	messages, err := r.StderrPipe()
	if err := errors.Join(err, r.Start()); err != nil {
		d.t.Fatal(err)
	}
	var seen string
	for lines := bufio.NewScanner(messages); lines.Scan(); seen += lines.Text() + "\n" {
		if url, ok := strings.CutPrefix(lines.Text(), "listening on "); ok {
			r.url = url
			r.group = cgroup.Group(regexp.MustCompile(`attached to (.*): press`).FindStringSubmatch(seen)[1])
			go func() { _, _ = io.Copy(io.Discard, messages) }()
			return r
		}
	}
	d.t.Fatalf("record ended with %v:\n%s", r.Wait(), seen)
	return nil
}

func (r *kernelRecorder) end(t *testing.T, signal os.Signal, want outcome.ExitCode) {
	t.Helper()
	if signal != nil {
		if err := r.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
	}
	err := r.Wait()
	if signal != os.Kill && r.ProcessState.ExitCode() != int(want) {
		t.Fatalf("%v, want exit %d\n%s", err, want, &r.stdout)
	}
}

func waitUntil(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// realPython skips any wrapper script, whose own processes would share the cgroup.
func realPython(t *testing.T) string {
	out, err := exec.Command(testenv.Need(t, "python3"), "-c", "import sys; print(sys.executable)").Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(out))
}

// runningService starts the service in a cgroup that the test has made.
func runningService(t *testing.T) (cmd *exec.Cmd, group cgroup.Group, url string) {
	_, group = cgrouptest.New(t)
	cmd = exec.Command(realPython(t), "-c", kernelService)
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cgrouptest.Start(t, group, cmd)
	if url, err = bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return cmd, group, strings.TrimSpace(url)
}

func newClient() *http.Client { return &http.Client{Transport: new(http.Transport)} }

func TestRecordACommandInTheKernelAndReplayIt(t *testing.T) {
	t.Parallel()
	cgrouptest.New(t) // shows that one can be made
	var calls atomic.Int64
	dependency := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "call ", calls.Add(1))
	}))
	defer dependency.Close()
	command := []string{"--", realPython(t), "-c", kernelService, dependency.URL}

	d := newPacketDir(t)
	r := startKernelRecorder(d, append([]string{"--capture", "ebpf"}, command...)...)
	client := newClient()
	for _, path := range []string{"/a", "/b", "/c"} {
		sendWithSecret(t, client, http.MethodGet, r.url+path, "")
	}
	r.end(t, os.Interrupt, outcome.ExitOK)
	if r.group.Exists() {
		t.Errorf("%s was left behind", r.group)
	}
	d.expect(map[string]int{"in GET 200 complete": 3, "out GET 200 complete": 3})
	d.expectNoSecret()
	out := d.run(outcome.ExitOK, append([]string{"replay", "latest"}, command...)...)
	if !strings.Contains(out, "3 passed") || calls.Load() != 3 {
		t.Errorf("the dependency was called %d times\n%s", calls.Load(), out)
	}
}

func TestKernelCaptureStartsBeforeTheCommand(t *testing.T) {
	t.Parallel()
	cgrouptest.New(t)
	dependency := httptest.NewServer(http.NotFoundHandler())
	defer dependency.Close()
	d := newPacketDir(t)
	curl := []string{"--capture", "ebpf", "--", testenv.Need(t, "curl"), "-s", dependency.URL}
	d.run(outcome.ExitOK, append([]string{"record"}, curl...)...)
	d.expect(map[string]int{"out GET 404 complete": 1})

	d.run(outcome.ExitInconclusive, append([]string{"record", "--inbound-only"}, curl...)...)
	d.run(outcome.ExitStorage, "record", "--capture", "ebpf", "--", "false")
	d.run(outcome.ExitStorage, "record", "--capture", "ebpf", "--", "./missing")
}

func TestAKilledKernelRecorderLeavesNoCommandOrCgroup(t *testing.T) {
	t.Parallel()
	cgrouptest.New(t)
	r := startKernelRecorder(newPacketDir(t), "--capture", "ebpf", "--", realPython(t), "-c", kernelService)
	r.end(t, os.Kill, 0)
	// The kernel removes a cgroup only when it is empty.
	waitUntil(t, "the cgroup is gone", func() bool { return !r.group.Exists() })
}

func TestAttachToARunningService(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM, os.Kill} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			service, group, url := runningService(t)
			target := []string{"--pid", fmt.Sprint(service.Process.Pid)}
			if signal == syscall.SIGTERM {
				target = []string{"--cgroup", string(group)}
			}
			open := newClient()
			sendWithSecret(t, open, http.MethodGet, url+"/before", "")

			d := newPacketDir(t)
			r := startKernelRecorder(d, target...)
			if n := cgrouptest.Attached(t, group); r.url != url || r.group != group || n != 2 {
				t.Fatalf("%d programs; %s in %s, want %s in %s", n, r.url, r.group, url, group)
			}
			for _, client := range []*http.Client{open, newClient(), open} {
				sendWithSecret(t, client, http.MethodGet, url+"/during", "")
			}
			waitUntil(t, "the operations are on disk", func() bool { return d.counts()["in GET 200 complete"] == 3 })
			r.end(t, signal, outcome.ExitOK)

			waitUntil(t, "nothing is attached", func() bool { return cgrouptest.Attached(t, group) == 0 })
			sendWithSecret(t, open, http.MethodGet, url+"/after", "") // so it has had no signal
			d.expect(map[string]int{"in GET 200 complete": 3})
			d.expectNoSecret()
			if list := d.run(outcome.ExitOK, "list"); strings.Contains(list, "interrupted") != (signal == os.Kill) {
				t.Error(list)
			}
		})
	}
}

func TestAttachingEndsWithTheProcess(t *testing.T) {
	t.Parallel()
	service, _, url := runningService(t)
	d := newPacketDir(t)
	r := startKernelRecorder(d, "--pid", fmt.Sprint(service.Process.Pid))
	sendWithSecret(t, newClient(), http.MethodGet, url, "")
	if err := service.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	r.end(t, nil, outcome.ExitOK)
	d.expect(map[string]int{"in GET 200 complete": 1})
}

func TestASharedCgroupNeedsTheFlag(t *testing.T) {
	t.Parallel()
	service, group, _ := runningService(t)
	neighbour := exec.Command("sleep", "600")
	cgrouptest.Start(t, group, neighbour)
	d := newPacketDir(t)
	for _, target := range [][]string{{"--pid", fmt.Sprint(service.Process.Pid)}, {"--cgroup", string(group)}} {
		args := append([]string{"record", "--duration", "10ms"}, target...)
		out := d.run(outcome.ExitRefused, args...)
		if !strings.Contains(out, "is shared") || !strings.Contains(out, "--allow-shared-cgroup") {
			t.Error(out)
		}
		out = d.run(outcome.ExitInconclusive, append(args, "--allow-shared-cgroup")...)
		if !strings.Contains(out, "had no TCP traffic") {
			t.Error(out)
		}
	}
	d.run(outcome.ExitUsage, "record", "--cgroup", filepath.Join(string(group), "none"))
}

func TestDoctorAgreesWithRecord(t *testing.T) {
	t.Parallel()
	_, group := cgrouptest.New(t)
	d := newPacketDir(t)
	d.run(outcome.ExitOK, "doctor", "attach", "ebpf")

	// The same user, with only some capabilities.
	with := func(capabilities string, args ...string) (string, outcome.ExitCode) {
		cmd := d.command()
		bounds := "--bounding-set=-all" + capabilities
		cmd.Args = append([]string{"setpriv", bounds, "--inh-caps=-all", cmd.Path}, args...)
		cmd.Path = testenv.Need(t, "setpriv")
		out, _ := cmd.CombinedOutput()
		return string(out), outcome.ExitCode(cmd.ProcessState.ExitCode())
	}
	attach := []string{"record", "--cgroup", string(group), "--duration", "10ms"}
	for held, lacks := range map[string]string{
		"":            "CAP_BPF and CAP_NET_ADMIN",
		",+bpf":       "CAP_NET_ADMIN",
		",+net_admin": "CAP_BPF",
	} {
		out, code := with(held, "doctor", "attach")
		if code != outcome.ExitStorage || !strings.Contains(out, "lacks "+lacks+"\n") ||
			!strings.Contains(out, "remedy: run as root") {
			t.Errorf("with %q: exit %d\n%s", held, code, out)
		}
		if out, code := with(held, attach...); code != outcome.ExitStorage || !strings.Contains(out, lacks) {
			t.Errorf("with %q: exit %d\n%s", held, code, out)
		}
	}
	if left, err := os.ReadDir(d.dir); len(left) > 0 || err != nil {
		t.Error(left, err)
	}

	const documented = ",+bpf,+net_admin"
	if out, code := with(documented, "doctor", "attach"); code != outcome.ExitOK {
		t.Errorf("exit %d\n%s", code, out)
	}
	out, code := with(documented, attach...)
	if code != outcome.ExitInconclusive || !strings.Contains(out, "had no TCP traffic") {
		t.Errorf("exit %d\n%s", code, out)
	}
}
