package sandbox

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/test/testenv"
)

// The tests whose names have MovedClock also run without privileges, so they need no program but sh and coreutils.

var (
	past   = time.Date(2011, 6, 15, 0, 0, 0, 0, time.UTC)
	future = time.Date(2111, 6, 15, 0, 0, 0, 0, time.UTC)
)

// openAt returns a sandbox whose clock shows the given time.
func openAt(t *testing.T, opts Options, now time.Time) *Sandbox {
	t.Helper()
	opts.MoveClock = true
	s, err := New(opts)
	if errors.Is(err, ErrNoIsolation) {
		testenv.Lacks(t, "allow unprivileged user namespaces to run this test: "+err.Error())
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Stop(0) })
	if err := s.ClockErr(); err != nil && strings.Contains(err.Error(), "the kernel refused") {
		testenv.Lacks(t, "allow seccomp and ptrace to run this test: "+err.Error())
	} else if err != nil {
		t.Fatal(err)
	}
	s.SetClock(time.Until(now))
	return s
}

// printed runs a command to its end, and returns all that it printed.
func printed(t *testing.T, s *Sandbox, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	out, err := os.CreateTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	err = s.Run(ctx, Command{Args: args, Stdout: out, Stderr: out})
	text, readErr := os.ReadFile(out.Name())
	if err := errors.Join(err, readErr); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return strings.TrimSpace(string(text))
}

func wantPrinted(t *testing.T, s *Sandbox, want string, args ...string) {
	t.Helper()
	if got := printed(t, s, args...); got != strings.TrimSpace(want) {
		t.Errorf("%q printed\n%s\nwant\n%s", args, got, want)
	}
	if err := s.ClockErr(); err != nil {
		t.Errorf("%q: %v", args, err)
	}
}

func writeProgram(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	// A shell writes it, since a process that we fork while it is open for writing would make it busy.
	if err := exec.Command("sh", "-c", `printf %s "$1" >"$0" && chmod +x "$0"`, path, text).Run(); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestMovedClockByEveryReading(t *testing.T) {
	withAndWithoutIsolation(t, func(t *testing.T, isolate bool) {
		s := openAt(t, Options{Isolate: isolate}, past)
		wantPrinted(t, s, "[2011 2011 2011 2011 2011 2011 2011 2011] true bad address", helper("readings").Args...)
	})
}

func TestMovedClockFollowsEachSetting(t *testing.T) {
	withAndWithoutIsolation(t, func(t *testing.T, isolate bool) {
		s := openAt(t, Options{Isolate: isolate}, past)
		stdin, ask, err1 := os.Pipe()
		answers, stdout, err2 := os.Pipe()
		c := helper("follow")
		c.Stdin = stdin
		c.Stdout = stdout
		if err := errors.Join(err1, err2, s.Start(c), stdin.Close(), stdout.Close()); err != nil {
			t.Fatal(err)
		}
		defer ask.Close()
		defer answers.Close()
		lines := bufio.NewScanner(answers)
		for _, year := range []int{2011, 1970, 2200, 1999} {
			s.SetClock(time.Until(past.AddDate(year-past.Year(), 0, 0)))
			fmt.Fprintln(ask)
			if !lines.Scan() || lines.Text() != strconv.Itoa(year) {
				t.Errorf("in %d the copy says %q", year, lines.Text())
			}
			wantPrinted(t, s, strconv.Itoa(year), "date", "+%Y")
		}
	})
}

func TestMovedClockThroughEveryWayOfStarting(t *testing.T) {
	withAndWithoutIsolation(t, func(t *testing.T, isolate bool) {
		s := openAt(t, Options{Isolate: isolate}, past)
		for _, args := range [][]string{
			{"sh", "-c", "exec env sh -c 'exec date +%Y'"},
			{"sh", "-c", "(date +%Y | cat) & wait"},
			{"env", "-i", "PATH=/no:/such:/place:/bin:/usr/bin", "date", "+%Y"},
			{writeProgram(t, "script", "#!/bin/sh\ndate +%Y\n")},
			helper("exec-from-thread").Args,
		} {
			wantPrinted(t, s, "2011", args...)
		}
	})
}

func TestMovedClockInHundredsOfProcesses(t *testing.T) {
	withAndWithoutIsolation(t, func(t *testing.T, isolate bool) {
		s := openAt(t, Options{Isolate: isolate}, past)
		wantPrinted(t, s, strings.Repeat("2011\n", 8*30), helper("start-dates 30").Args...)
		// Here a SIGCHLD comes at about the time of the exec.
		const script = `for i in $(seq 60); do sh -c 'env true & exec date +%Y'; done`
		wantPrinted(t, s, strings.Repeat("2011\n", 60), "sh", "-c", script)
	})
}

func TestMovedClockConvertsDeadlines(t *testing.T) {
	withAndWithoutIsolation(t, func(t *testing.T, isolate bool) {
		for _, now := range []time.Time{past, future} {
			wantPrinted(t, openAt(t, Options{Isolate: isolate}, now), "", helper("deadlines").Args...)
		}
	})
}

func TestClockConvertsDeadlinesUnderSignals(t *testing.T) {
	t.Parallel()
	wantPrinted(t, openAt(t, Options{}, past), "", helper("interrupted-waits").Args...)
}

func TestMovedClockLeavesProcessesAsTheyWere(t *testing.T) {
	withAndWithoutIsolation(t, func(t *testing.T, isolate bool) {
		const script = `trap '' TRAP USR1
			grep -E '^(TracerPid|Sig(Pnd|Blk|Ign))' /proc/self/status
			ls /proc/self/fd
			sh -c 'exit 7'; echo $?
			sh -c 'kill -ALRM $$'; echo $?
			for i in $(seq 40); do sleep 60 & kill -STOP $!; kill -CONT $!; kill -KILL $!; wait $!; echo $?; done 2>&-`
		want := printed(t, open(t, isolate), "sh", "-c", script)
		wantPrinted(t, openAt(t, Options{Isolate: isolate}, past), want, "sh", "-c", script)
	})
}

func TestMovedClockLeavesNothingWhenWeAreKilled(t *testing.T) {
	t.Parallel()
	openAt(t, Options{}, past) // skips where it cannot be done
	tag := rand.Text()
	// These processes spend most of their time stopped by us.
	busy := "HELPER " + strings.Repeat("readings ", 2000) + "'wait " + tag + "' >/dev/null"
	args := helper("nest " + busy + " & " + busy).Args
	us := exec.CommandContext(t.Context(), args[0], args[1:]...)
	if err := us.Start(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "two are running", func() bool { return countTagged(tag) == 2 })
	if err := us.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = us.Wait()
	eventually(t, "the tree is gone", func() bool { return countTagged(tag) == 0 })
}

func TestMovedClockRefusedByTheKernel(t *testing.T) {
	t.Parallel()
	for number, want := range map[int]string{
		unix.SYS_SECCOMP:          "the kernel refused a seccomp filter",
		unix.SYS_PTRACE:           "the kernel refused ptrace",
		unix.SYS_SHMGET:           "the kernel refused shared memory",
		unix.SYS_PROCESS_VM_READV: "the kernel refused process_vm_readv",
	} {
		args := helper(fmt.Sprint("refuse ", number), "nest date +%s").Args
		before := time.Now().Unix()
		out, err := exec.Command(args[0], args[1:]...).CombinedOutput()
		reason, date, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
		seconds, _ := strconv.ParseInt(date, 10, 64)
		if err != nil || reason != want+": operation not permitted" || seconds < before {
			t.Errorf("want %q and the real time; got %v\n%s", want, err, out)
		}
	}
}

func TestClockAfterSwitchingUsers(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Lacks(t, "run as root, so that the copy can switch users")
	}
	withAndWithoutIsolation(t, func(t *testing.T, isolate bool) {
		s := openAt(t, Options{Isolate: isolate, KeepRoot: true}, past)
		args := helper("become 65534", "year", "deadlines", "start-dates 1").Args
		wantPrinted(t, s, strings.Repeat("2011\n", 1+8), args...)
	})
}

func buildYear(t *testing.T, arch string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "year-"+arch)
	build := exec.Command(testenv.Need(t, "go"), "build", "-buildvcs=false", "-o", path, "./testdata/year")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+arch)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return path
}

func TestClockOfAStaticProgram(t *testing.T) {
	t.Parallel()
	wantPrinted(t, openAt(t, Options{Isolate: true}, past), "2011", buildYear(t, "amd64"))
}

func TestClockOfA32BitProgramIsReported(t *testing.T) {
	t.Parallel()
	program := buildYear(t, "386")
	want, err := exec.Command(program).CombinedOutput()
	if err != nil {
		testenv.Lacks(t, "this test needs a kernel that runs 32-bit programs: "+err.Error())
	}
	s := openAt(t, Options{Isolate: true}, past)
	if got := printed(t, s, "sh", "-c", program+"; date +%Y"); got != string(want)+"2011" {
		t.Errorf("printed %q", got)
	}
	if got := fmt.Sprint(s.ClockErr()); got != `the clock of "year-386" could not be moved: it is a 32-bit program` {
		t.Error(got)
	}
}

// Each program prints its year, and whether its waits lasted until their deadlines.
const (
	pythonProgram = `
import ctypes, multiprocessing, os, queue, sys, threading, time
libc = ctypes.CDLL(None)
libc.time.restype = ctypes.c_long
timeval = (ctypes.c_long * 2)()
libc.gettimeofday(timeval, None)
COARSE, TAI = 5, 11
readings = [time.time(), time.clock_gettime(COARSE), time.clock_gettime(TAI), libc.time(None), timeval[0]]
def lasts(wait):
    start = time.monotonic()
    try: wait(timeout=0.05)
    except queue.Empty: pass
    return time.monotonic() - start > 0.04
waits = [threading.Event().wait, queue.Queue().get, multiprocessing.Semaphore(0).acquire]
woken = multiprocessing.Semaphore(0)
threading.Timer(0.05, woken.release).start()
ok = all(map(lasts, waits)) and woken.acquire(timeout=3600) and 0 <= timeval[1] < 1e6
ok = ok and abs(time.clock_gettime(time.CLOCK_BOOTTIME) - float(open("/proc/uptime").read().split()[0])) < 3600
print(*{time.gmtime(r).tm_year for r in readings}, str(ok).lower(), flush=True)
os.waitpid(os.posix_spawnp("date", ["date", "+%Y"], os.environ), 0)`

	nodeProgram = `
const start = performance.now()
Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50)
const ok = performance.now() - start > 40
setTimeout(() => {
	console.log(new Date().getFullYear() + " " + ok)
	require("child_process").spawnSync("date", ["+%Y"], {stdio: "inherit"})
}, 50)`

	javaProgram = `
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;
class Main { public static void main(String[] args) throws Exception {
	long deadline = System.currentTimeMillis() + 200;
	int parks = 0;
	for (; System.currentTimeMillis() < deadline; parks++) LockSupport.parkUntil(deadline);
	var fired = new CountDownLatch(1);
	new Timer(true).schedule(new TimerTask() { public void run() { fired.countDown(); } }, new Date(deadline + 50));
	fired.await();
	System.out.println(java.time.Year.now() + " " + (parks < 5));
	new ProcessBuilder("date", "+%Y").inheritIO().start().waitFor();
} }`
)

func TestClockOfOtherLanguages(t *testing.T) {
	t.Parallel()
	for program, args := range map[string][]string{
		"python3": {"-c", pythonProgram},
		"node":    {"-e", nodeProgram},
		"java":    {"-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", writeProgram(t, "Main.java", javaProgram)},
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			command := append([]string{testenv.Need(t, program)}, args...)
			for _, now := range []time.Time{past, future} {
				want := fmt.Sprintf("%d true\n%[1]d", now.Year())
				wantPrinted(t, openAt(t, Options{Isolate: true}, now), want, command...)
			}
		})
	}
}
