package live

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/cgrouptest"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/capture/cgroup"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

const serveAt = "REPRISE_TEST_SERVE_AT"

// TestMain makes this executable a service too, since a cgroup takes a whole process.
func TestMain(m *testing.M) {
	addr := os.Getenv(serveAt)
	if addr == "" {
		os.Exit(m.Run())
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		os.Exit(1)
	}
	fmt.Println(listener.Addr())
	_ = http.Serve(listener, http.HandlerFunc(serve))
}

// serve answers /SIZE/NAME with that much of the name, having fetched ?call=URL.
func serve(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	if url := r.URL.Query().Get("call"); url != "" {
		if _, err := fetch(http.DefaultClient, url, nil); err != nil {
			w.WriteHeader(http.StatusBadGateway)
		}
	}
	body := bodyFor(r.URL.Path)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body)
}

func bodyFor(path string) []byte {
	size, _ := strconv.Atoi(strings.Split(path, "/")[1])
	return bytes.Repeat([]byte(path), size/len(path)+1)[:size]
}

func fetch(client *http.Client, url string, body []byte) ([]byte, error) {
	resp, err := client.Post(url, "text/plain", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}

type service struct {
	t      *testing.T
	group  cgroup.Group
	cmd    *exec.Cmd
	url    string
	client *http.Client
	ops    chan *recording.Operation
}

func startService(t *testing.T, addr string) *service {
	_, group := cgrouptest.New(t)
	cmd := exec.Command(os.Args[0])
	cmd.Env = []string{serveAt + "=" + addr}
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cgrouptest.Start(t, group, cmd)
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		testenv.Lacks(t, "this test must be able to listen on "+addr)
	}
	s := newService(t, group, "http://"+strings.TrimSpace(line))
	s.cmd = cmd
	return s
}

func newService(t *testing.T, group cgroup.Group, url string) *service {
	return &service{
		t:      t,
		group:  group,
		url:    url,
		client: &http.Client{Transport: new(http.Transport)},
		ops:    make(chan *recording.Operation, 1000),
	}
}

func (s *service) call(path string, body []byte) {
	s.t.Helper()
	plain, _, _ := strings.Cut(path, "?")
	if got, err := fetch(s.client, s.url+path, body); err != nil || !bytes.Equal(got, bodyFor(plain)) {
		s.t.Fatalf("%s gave %d bytes: %v", path, len(got), err)
	}
}

func (s *service) attach(opts Options) *Capture {
	s.t.Helper()
	opts.Protocols = proto.Table{http1.Protocol{}}
	c, err := Attach(s.group, opts)
	if err != nil {
		s.t.Fatal(err)
	}
	return c
}

func (s *service) emit(op *recording.Operation) { s.ops <- op }

// stop returns "DIRECTION PATH STATE" for each operation, having checked the body of each complete one.
func (s *service) stop(c *Capture) (lines []string, _ Report) {
	s.t.Helper()
	if n := cgrouptest.Attached(s.t, s.group); n != 2 {
		s.t.Errorf("%d programs are attached", n)
	}
	report, err := c.Stop()
	if n := cgrouptest.Attached(s.t, s.group); err != nil || n != 0 {
		s.t.Errorf("%d programs are left attached: %v", n, err)
	}
	for len(s.ops) > 0 {
		op := <-s.ops
		path, _, _ := strings.Cut(http1.Of(op).Request.Target(), "?")
		if op.State == recording.Complete && !bytes.Equal(http1.Of(op).Response.Body.Data, bodyFor(path)) {
			s.t.Errorf("%s is complete, with a wrong body", path)
		}
		if age := time.Since(op.Start); age < -time.Second || age > 5*time.Minute {
			s.t.Errorf("%s began at %v", path, op.Start)
		}
		lines = append(lines, fmt.Sprint(op.Direction, " ", path, " ", op.State))
	}
	return lines, report
}

func TestInboundOutboundAndOwnCalls(t *testing.T) {
	t.Parallel()
	s := startService(t, "127.0.0.1:0")
	dependency := httptest.NewServer(http.HandlerFunc(serve))
	defer dependency.Close()
	s.call("/1/before", nil) // leaves a connection open, which capture joins

	c := s.attach(Options{})
	c.Start(nil, s.emit)
	s.call("/2/joined", nil)
	s.call("/3/outer?call="+dependency.URL+"/4/dependency", nil)
	s.call("/5/outer?call="+s.url+"/6/itself", nil)
	if _, err := fetch(dependency.Client(), dependency.URL+"/7/not-the-service", nil); err != nil {
		t.Fatal(err)
	}
	got, report := s.stop(c)
	want := []string{"in /2/joined complete", "out /4/dependency complete", "in /3/outer complete",
		"in /6/itself complete", "in /5/outer complete"}
	if !slices.Equal(got, want) || report != (Report{}) {
		t.Errorf("\n got %q %+v\nwant %q", got, report, want)
	}
	s.call("/8/after", nil)
}

func TestEverySizeOfPacket(t *testing.T) {
	t.Parallel()
	for _, addr := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(addr, func(t *testing.T) {
			s := startService(t, addr)
			c := s.attach(Options{})
			var want []string
			for size := 1; size < 2<<20; size += size/2 + 1 {
				path := fmt.Sprintf("/%d/x", size)
				s.call(path, bodyFor(path))
				want = append(want, "in "+path+" complete")
			}
			c.Start(nil, s.emit)
			if got, report := s.stop(c); !slices.Equal(got, want) || report != (Report{}) {
				t.Errorf("%q %+v", got, report)
			}
		})
	}
}

func TestRecordsThatWrapAroundTheRing(t *testing.T) {
	t.Parallel()
	s := startService(t, "127.0.0.1:0")
	c := s.attach(Options{RingBytes: minRing})
	c.Start(nil, s.emit)
	var want []string
	for i := range 40 {
		path := fmt.Sprintf("/%d/x", 200_000+i)
		s.call(path, nil)
		awaitEmpty(c)
		want = append(want, "in "+path+" complete")
	}
	if got, report := s.stop(c); !slices.Equal(got, want) || report != (Report{}) {
		t.Errorf("%q %+v", got, report)
	}
}

func awaitEmpty(c *Capture) {
	for deadline := time.Now().Add(time.Minute); !c.ring.empty() && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}

func TestDropsAreCountedAndRecorded(t *testing.T) {
	t.Parallel()
	s := startService(t, "127.0.0.1:0")
	c := s.attach(Options{RingBytes: minRing})
	// Nobody reads the ring yet, so it overflows.
	s.call("/10/first", nil)
	s.call("/4000000/large", nil)
	c.Start(nil, s.emit)
	awaitEmpty(c)
	s.call("/10/next", nil)
	s.call("/10/last", nil)

	got, report := s.stop(c)
	want := []string{"in /10/first complete", "in /4000000/large truncated", "in /10/next complete",
		"in /10/last complete", "in / ambiguous-loss"}
	if !slices.Equal(got, want) || report.Dropped == 0 || report.Lossy != 1 {
		t.Errorf("\n got %q %+v\nwant %q", got, report, want)
	}
	w := report.Warnings()
	dropped := fmt.Sprint("dropped ", report.Dropped, " packets")
	if len(w) != 1 || !strings.Contains(w[0], dropped) || !strings.Contains(w[0], "record.ring_bytes") {
		t.Errorf("%q", w)
	}
}

// A child that another goroutine has forked holds all our descriptors until it calls exec. Duplicating them has the
// same result, without depending on timing.
func TestStopDetachesWhileALinkIsStillOpenElsewhere(t *testing.T) {
	t.Parallel()
	s := startService(t, "127.0.0.1:0")
	c := s.attach(Options{RingBytes: minRing})
	for _, l := range c.links {
		fd, err := unix.FcntlInt(uintptr(l.FD()), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = unix.Close(fd) })
	}
	c.Start(nil, s.emit)
	s.stop(c) // fails the test if a program is left attached
}

func TestWatchProcess(t *testing.T) {
	t.Parallel()
	s := startService(t, "127.0.0.1:0")
	ended, stop, err := WatchProcess(s.cmd.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	s.call("/1/alive", nil)
	select {
	case <-ended:
		t.Fatal("it is still running")
	default:
	}
	if err := s.cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	select {
	case <-ended:
	case <-time.After(time.Minute):
		t.Fatal("its end was not noticed")
	}
}
