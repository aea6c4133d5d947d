package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/option"
)

const helperArg = "-be-a-helper"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == helperArg {
		for _, step := range os.Args[2:] {
			verb, arg, _ := strings.Cut(step, " ")
			if err := helperStep(verb, arg); err != nil {
				fmt.Println(err)
				syscall.Exit(3)
			}
		}
		syscall.Exit(0)
	}
	os.Exit(m.Run())
}

// helper returns a command that runs this test binary, which performs the steps.
func helper(steps ...string) Command {
	self, _ := os.Executable()
	return Command{Args: append([]string{self, helperArg}, steps...)}
}

var (
	lastListener *net.TCPListener
	held         []net.Conn
)

func helperStep(verb, arg string) error {
	switch verb {
	case "tcp", "tcp4", "tcp6":
		l, err := net.Listen(verb, arg)
		if err != nil {
			return err
		}
		lastListener = l.(*net.TCPListener)
		go greet(l)
	case "worker": // a child in a session of its own that shares the last listener, if any
		cmd := exec.Command(os.Args[0], helperArg, "ignore-sigterm", "wait "+arg)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if lastListener != nil {
			f, err := lastListener.File()
			if err != nil {
				return err
			}
			cmd.ExtraFiles = []*os.File{f}
		}
		return cmd.Start()
	case "orphan": // a grandchild whose parent is gone
		return exec.Command(os.Args[0], helperArg, "worker "+arg).Run()
	case "ignore-sigterm":
		signal.Ignore(syscall.SIGTERM)
	case "exit-on-sigterm":
		c := make(chan os.Signal, 1)
		signal.Notify(c, syscall.SIGTERM)
		go func() {
			<-c
			fmt.Println("goodbye")
			syscall.Exit(0)
		}()
	case "wait":
		time.Sleep(time.Minute)
	case "say":
		fmt.Fprintln(os.Stderr, arg)
	case "fail":
		return errors.New(arg)
	case "cat":
		text, err := os.ReadFile(arg)
		fmt.Printf("%s", text)
		return err
	case "private": // guards steps that would look a name up outside if isolation were broken
		if ns, _ := os.Readlink("/proc/self/ns/net"); ns == arg {
			return errors.New("not isolated")
		}
	case "dial":
		c, err := net.Dial("tcp", arg)
		if err != nil {
			return err
		}
		held = append(held, c)
		_, err = io.CopyN(os.Stdout, c, 5)
		return err
	case "supervise":
		s, err := New(Options{Isolate: strings.HasPrefix(arg, "true")})
		if err != nil {
			return err
		}
		return s.Start(helper("ignore-sigterm", "orphan "+arg, "wait "+arg))
	case "isolate":
		if err := os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0); err != nil {
			return err
		}
		_, err := New(Options{Isolate: true})
		fmt.Println(errors.Is(err, ErrNoIsolation), err)
	default:
		return moreSteps[verb](arg)
	}
	return nil
}

// moreSteps holds the steps that other files add.
var moreSteps = map[string]func(arg string) error{}

func greet(l net.Listener) {
	for {
		c, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			defer c.Close()
			_, _ = io.WriteString(c, "hello")
			_, _ = io.Copy(io.Discard, c)
		}()
	}
}

func open(t *testing.T, isolate bool) *Sandbox {
	t.Helper()
	s, err := New(Options{Isolate: isolate, Names: option.Names{option.Port: "--port"}})
	if errors.Is(err, ErrNoIsolation) {
		testenv.Lacks(t, "allow unprivileged user namespaces to run this test: "+err.Error())
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Stop(0) })
	return s
}

func start(t *testing.T, isolate bool, steps ...string) *Sandbox {
	t.Helper()
	s := open(t, isolate)
	if err := s.Start(helper(steps...)); err != nil {
		t.Fatal(err)
	}
	return s
}

func withAndWithoutIsolation(t *testing.T, test func(t *testing.T, isolate bool)) {
	t.Parallel()
	for _, isolate := range []bool{false, true} {
		t.Run(fmt.Sprint("isolate=", isolate), func(t *testing.T) {
			t.Parallel()
			test(t, isolate)
		})
	}
}

func listener(t *testing.T, s *Sandbox, port uint16) netip.AddrPort {
	t.Helper()
	addr, err := s.WaitListener(t.Context(), port, time.Minute)
	if err != nil {
		t.Fatalf("%v\n%s", err, s.Output())
	}
	return addr
}

func wantGreeting(t *testing.T, s *Sandbox, at netip.AddrPort) {
	t.Helper()
	c, err := s.Dial(context.Background(), at)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	got := make([]byte, 5)
	if _, err := io.ReadFull(c, got); err != nil || string(got) != "hello" {
		t.Fatalf("read %q, %v", got, err)
	}
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !ok(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// countTagged counts the waiting helpers that have tag in their arguments.
func countTagged(tag string) int {
	pids, _ := numberedEntries("/proc")
	n := 0
	for _, pid := range pids {
		args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if strings.Contains(string(args), "wait "+tag+"\x00") {
			n++
		}
	}
	return n
}
