package sandbox

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/reprise/reprise/internal/test/testenv"
)

func TestIsolatedCopyHasOurIDsAndNoCapabilities(t *testing.T) {
	t.Parallel()
	got, err := run(t, open(t, true), "cat /proc/self/status", "cat /proc/self/net/dev")
	if err != nil {
		t.Fatal(err)
	}
	wants := []string{fmt.Sprintf("Uid:\t%d\t%[1]d\t", os.Geteuid()), fmt.Sprintf("Gid:\t%d\t%[1]d\t", os.Getegid()),
		"NoNewPrivs:\t1"}
	for _, set := range []string{"Inh", "Prm", "Eff", "Bnd", "Amb"} {
		wants = append(wants, "Cap"+set+":\t0000000000000000")
	}
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
	if regexp.MustCompile(`(?m)^\s*(eth|en|wl)\w+: `).MatchString(got) {
		t.Errorf("an interface of the host is visible:\n%s", got)
	}
}

func TestIsolatedRootKeepsOnlyUserAndFileCapabilities(t *testing.T) {
	t.Parallel()
	open(t, true) // skips where there is no isolation
	s, err := New(Options{Isolate: true, KeepRoot: true})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Stop(0)
	capabilities := "0000000000000000"
	if os.Geteuid() == 0 {
		capabilities = "00000000000000eb"
	}
	got, err := run(t, s, "cat /proc/self/status")
	if err != nil || !strings.Contains(got, "CapEff:\t"+capabilities) ||
		!strings.Contains(got, "CapBnd:\t"+capabilities) {
		t.Errorf("%v: want %s in\n%s", err, capabilities, got)
	}
	production, count := countingServer(t)
	if _, err := run(t, s, "dial "+production.String()); err == nil || count() != 0 {
		t.Error("it reached the host")
	}
}

func TestIsolatedCopyHasItsOwnNamespaces(t *testing.T) {
	t.Parallel()
	s := open(t, true)
	for _, kind := range []string{"user", "net", "pid", "mnt"} {
		ours, _ := os.Readlink("/proc/self/ns/" + kind)
		if theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", s.pid, kind)); err != nil || theirs == ours {
			t.Errorf("%s: %q, %v", kind, theirs, err)
		}
	}
}

func TestIsolatedCopyCannotReachTheHost(t *testing.T) {
	t.Parallel()
	production, count := countingServer(t)
	s := open(t, true)
	var exit *ExitError
	_, err := run(t, s, "dial "+production.String())
	if !errors.As(err, &exit) || !strings.Contains(exit.Output, "refused") {
		t.Errorf("got %v", err)
	}
	if _, err := s.Dial(t.Context(), production); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("Dial: %v", err)
	}
	if n := count(); n != 0 {
		t.Errorf("the host's server got %d connections", n)
	}
	if got := s.Refused(); !slices.Equal(got, []netip.AddrPort{production}) {
		t.Errorf("refused: %v", got)
	}
	// The same step does get through without isolation.
	if _, err := run(t, open(t, false), "dial "+production.String()); err != nil || count() != 1 {
		t.Errorf("without isolation: %v", err)
	}
}

func TestListenEverywhereOpensOnePort(t *testing.T) {
	t.Parallel()
	other, count := countingServer(t)
	s := open(t, true)
	l, err := s.ListenEverywhere(5432)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	go greet(l)
	if got, err := run(t, s, "dial 127.9.9.9:5432"); got != "hello" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := run(t, s, "dial "+other.String()); err == nil || count() != 0 {
		t.Error("reached a port that was not forwarded")
	}
}

func TestForwardsStayOnThisMachine(t *testing.T) {
	for _, bad := range []string{"", "5432", "0=127.0.0.1:1", "70000=127.0.0.1:1", "5432=localhost:5432",
		"5432=127.0.0.1:0", "db.sock=/a", "5432=db.sock", "/a="} {
		if _, err := ParseForward(bad); err == nil {
			t.Errorf("parsed %q", bad)
		}
	}
	for text, ok := range map[string]bool{"1=127.0.0.1:2": true, "1=[::1]:2": true, "1=10.0.0.1:2": false,
		"1=0.0.0.0:2": false, "/run/a=127.0.0.1:2": true, "1=/run/b": true, "@a=/run/b": true} {
		if f, err := ParseForward(text); err != nil || (f.Check(nil) == nil) != ok {
			t.Errorf("%s: %v, %v", text, err, f.Check(nil))
		}
	}
}

func TestIsolatedNamesResolveToOurListeners(t *testing.T) {
	t.Parallel()
	s := open(t, true)
	stub := netip.MustParseAddrPort("127.77.0.1:443")
	l, err := s.Listen(stub)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	go greet(l)
	if err := s.ServeNames(func(name string) (netip.Addr, bool) { return stub.Addr(), name == "pay.test" }); err != nil {
		t.Fatal(err)
	}
	ours, _ := os.Readlink("/proc/self/ns/net")
	if got, err := run(t, s, "private "+ours, "dial Pay.test:443"); got != "hello" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if got, _ := run(t, s, "private "+ours, "dial other.test:443"); !strings.Contains(got, "no such host") {
		t.Errorf("got %q", got)
	}
}

func TestAKernelThatRefuses(t *testing.T) {
	t.Parallel()
	open(t, true)
	// The helper is root of a user namespace of its own, and forbids further ones in there.
	args := helper("isolate").Args
	cmd := exec.Command(args[0], args[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.HasPrefix(string(out), "true ") {
		t.Fatalf("%s, %v", out, err)
	}
}

func TestAgainWithoutPrivileges(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Lacks(t, "run as root, so that the other tests run both with and without privileges")
	}
	t.Parallel()
	dir, err := os.MkdirTemp("", "sandbox")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	self, err := os.ReadFile(selfPath)
	path := filepath.Join(dir, "test")
	// A process forked while the file is open for writing would make it busy.
	syscall.ForkLock.RLock()
	err = errors.Join(err, os.WriteFile(path, self, 0o755), os.Chmod(dir, 0o755))
	syscall.ForkLock.RUnlock()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(path, "-test.run=Isolated|Tree|Refuses|Several|MovedClock")
	cmd.Dir = dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
