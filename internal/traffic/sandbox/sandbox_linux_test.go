package sandbox

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/testenv"
)

func TestFindsTheListener(t *testing.T) {
	for name, steps := range map[string][]string{
		"loopback":          {"tcp 127.0.0.1:0", "wait"},
		"wildcard":          {"tcp :0", "wait"},
		"IPv4 wildcard":     {"tcp4 :0", "wait"},
		"shared by workers": {"tcp 127.0.0.1:0", "worker", "worker", "wait"},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutIsolation(t, func(t *testing.T, isolate bool) {
				s := start(t, isolate, steps...)
				addr := listener(t, s, 0)
				if addr.Addr() != loopback4 {
					t.Errorf("listener at %s", addr)
				}
				wantGreeting(t, s, addr)
			})
		})
	}
}

func TestIPv6OnlyWildcardIsReachedOverIPv6(t *testing.T) {
	s := open(t, true)
	if l, err := s.Listen(netip.MustParseAddrPort("[::1]:0")); err != nil {
		testenv.Lacks(t, "this test needs a kernel with IPv6: "+err.Error())
	} else {
		_ = l.Close()
	}
	if err := s.Start(helper("tcp6 :8080", "wait")); err != nil {
		t.Fatal(err)
	}
	wantGreeting(t, s, listener(t, s, 0))
}

func TestDaemonOutlivesItsFirstProcess(t *testing.T) {
	withAndWithoutIsolation(t, func(t *testing.T, isolate bool) {
		s := start(t, isolate, "tcp 127.0.0.1:0", "worker")
		listener(t, s, 0)
		if err := s.Err(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestACommandBeforeTheCopyDoesNotEndTheTree(t *testing.T) {
	withAndWithoutIsolation(t, func(t *testing.T, isolate bool) {
		s := open(t, isolate)
		if _, err := run(t, s, "say first"); err != nil {
			t.Fatal(err)
		}
		if err := s.Start(helper("exit-on-sigterm", "say up", "wait")); err != nil {
			t.Fatal(err)
		}
		eventually(t, "it is up", func() bool { return s.Output() == "up" })
		select {
		case <-s.empty:
			t.Fatal("the tree counts as empty while the copy runs")
		default:
		}
	})
}

func TestSeveralListenersNeedAPort(t *testing.T) {
	t.Parallel()
	s := start(t, true, "tcp 127.0.0.1:80", "tcp :9090", "say up", "wait")
	eventually(t, "both listen", func() bool { return s.Output() == "up" })
	_, err := s.WaitListener(t.Context(), 0, time.Minute)
	var e *ListenerError
	if !errors.As(err, &e) || !strings.Contains(e.Reason, ":9090") || !strings.Contains(e.Hint, "--port") {
		t.Fatalf("got %v", err)
	}
	if addr := listener(t, s, 80); addr.String() != "127.0.0.1:80" {
		t.Fatalf("picked %s", addr)
	}
}

func TestListenerOutsideTheTreeIsNeverChosen(t *testing.T) {
	t.Parallel()
	outsider, count := countingServer(t)
	s := start(t, false, "wait")
	var e *ListenerError
	_, err := s.WaitListener(t.Context(), outsider.Port(), time.Minute)
	if !errors.As(err, &e) || !strings.Contains(e.Reason, "did not start") {
		t.Errorf("with its port: %v", err)
	}
	if _, err := s.WaitListener(t.Context(), 0, 50*time.Millisecond); !errors.As(err, &e) || !e.Absent {
		t.Errorf("without a port: %v", err)
	}
	if n := count(); n != 0 {
		t.Errorf("the other process got %d connections", n)
	}
}

func TestADeadCopyShowsItsLastOutput(t *testing.T) {
	withAndWithoutIsolation(t, func(t *testing.T, isolate bool) {
		s := start(t, isolate, "say first", "say "+strings.Repeat("line\n", 5000), "fail no database")
		_, err := s.WaitListener(t.Context(), 0, time.Minute)
		var exit *ExitError
		if !errors.As(err, &exit) || exit.Code != 3 || !strings.Contains(exit.Output, "no database") ||
			strings.Contains(exit.Output, "first") {
			t.Fatalf("got %#v", err)
		}
		outsider, count := countingServer(t)
		if _, err := s.Dial(t.Context(), outsider); err == nil || count() != 0 {
			t.Error("dialled after the copy had died")
		}
	})
}

func TestAMissingProgram(t *testing.T) {
	s := open(t, false)
	for _, name := range []string{"reprise-no-such-program", "./no-such-program"} {
		if err := s.Start(Command{Args: []string{name}}); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestStopSendsSIGTERMFirst(t *testing.T) {
	withAndWithoutIsolation(t, func(t *testing.T, isolate bool) {
		s := start(t, isolate, "exit-on-sigterm", "say up", "wait")
		eventually(t, "it is up", func() bool { return s.Output() == "up" })
		s.Stop(time.Minute)
		if got := s.Output(); got != "up\ngoodbye" {
			t.Fatalf("output %q", got)
		}
	})
}

func TestStopKillsTheWholeTree(t *testing.T) {
	withAndWithoutIsolation(t, func(t *testing.T, isolate bool) {
		tag := rand.Text()
		s := start(t, isolate, "ignore-sigterm", "orphan "+tag, "worker "+tag, "say up", "wait "+tag)
		eventually(t, "three are waiting", func() bool { return s.Output() == "up" && countTagged(tag) == 3 })
		s.Stop(10 * time.Millisecond)
		if n := countTagged(tag); n != 0 {
			t.Fatalf("%d processes are left", n)
		}
	})
}

func TestTheTreeDiesWhenWeAreKilled(t *testing.T) {
	withAndWithoutIsolation(t, func(t *testing.T, isolate bool) {
		open(t, isolate) // skips where it cannot be done
		tag := fmt.Sprint(isolate, rand.Text())
		args := helper("supervise "+tag, "wait").Args
		us := exec.CommandContext(t.Context(), args[0], args[1:]...)
		if err := us.Start(); err != nil {
			t.Fatal(err)
		}
		eventually(t, "two are waiting", func() bool { return countTagged(tag) == 2 })
		if err := us.Process.Kill(); err != nil {
			t.Fatal(err)
		}
		_ = us.Wait()
		eventually(t, "the tree is gone", func() bool { return countTagged(tag) == 0 })
	})
}

// run returns what a helper printed beside the copy.
func run(t *testing.T, s *Sandbox, steps ...string) (string, error) {
	var out bytes.Buffer
	c := helper(steps...)
	c.Stdout = &out
	err := s.Run(t.Context(), c)
	return out.String(), err
}

// countingServer listens on our own loopback. count is exact: it waits until a connection of its
// own, which queues behind all earlier ones, has been accepted.
func countingServer(t *testing.T) (addr netip.AddrPort, count func() int) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	peers := make(chan string, 100)
	go greet(recordingListener{l, peers})
	n := 0
	return netip.MustParseAddrPort(l.Addr().String()), func() int {
		c, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		for <-peers != c.LocalAddr().String() {
			n++
		}
		return n
	}
}

type recordingListener struct {
	net.Listener
	peers chan<- string
}

func (l recordingListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err == nil {
		l.peers <- c.RemoteAddr().String()
	}
	return c, err
}
