package replay

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/catalog"
)

func TestACopyMayBeReadAndNotWritten(t *testing.T) {
	t.Parallel()
	observer := serve(t, always("200"))
	opts := command(t, behaviour{"/read": {"say SELF/a"}, "/write": {"need " + observer.addr}}, IsolateNever)
	opts.Allowed.Write = false
	// The recorded destination is listening, and must not be used as a fallback.
	recordings := recordStarted(t, in("GET "+observer.url()+"/read", "200\n\n"+observer.url()+"/a"),
		in("POST "+observer.url()+"/write", "200"))
	report := replay(t, recordings, opts)
	wantCounts(t, report, outcome.Counts{Passed: 1, Skipped: 1})
	observer.wantNothing(t)
	wantText(t, report.Warnings[0], "not isolated")
	if report.Isolated || report.Verdict != VerdictPassed {
		t.Errorf("%+v", report)
	}
}

func TestAnIsolatedCopyReachesOnlyWhatIsForwarded(t *testing.T) {
	t.Parallel()
	production := serve(t, always("200"))
	database := serve(t, always("200"))
	opts := isolated(t, behaviour{
		"start": {"need localhost:5432"}, "/a": {"try " + production.addr, "try cache.test:6379"},
	})
	recordings := recordStarted(t, in("GET /a", "200"))
	report, err := runNamed(t.Context(), recordings, opts)
	for _, mention := range []string{"the service gives up", "tried to reach 127.0.0.1:5432;", "--forward 5432="} {
		wantError(t, err, outcome.ExitStorage, mention)
	}
	database.wantNothing(t)
	if report != nil {
		t.Error("a copy that never listened has a report")
	}

	opts.Forwards = []string{"5432=" + database.addr}
	report = replay(t, recordings, opts)
	production.wantNothing(t)
	database.wantLines(t, "GET /raw")
	wantCounts(t, report, outcome.Counts{Passed: 1, Failed: 2})
	wantText(t, problems(report), "call "+production.addr+": a connection was tried", "call cache.test:6379")
	wantText(t, report.Warnings[0], "can write there")
	if !report.Isolated {
		t.Error("not isolated")
	}
}

func TestACopyNeedsOneListenerOfItsOwn(t *testing.T) {
	t.Parallel()
	stranger := serve(t, always("200"))
	recordings := recordStarted(t, in("GET "+stranger.url()+"/a", "200"))
	refused := func(opts Options, kind outcome.ExitCode, mention string) {
		t.Helper()
		_, err := runNamed(t.Context(), recordings, opts)
		wantError(t, err, kind, mention)
	}
	refused(command(t, behaviour{"start": {"listen 127.0.0.1:0"}}, IsolateNever), outcome.ExitRefused, "--port")
	opts := command(t, behaviour{}, IsolateNever)
	port, _ := strconv.Atoi(stranger.addr[len("127.0.0.1:"):])
	opts.Port = uint16(port)
	refused(opts, outcome.ExitRefused, "did not start")
	refused(Options{Copy: Copy{Command: []string{"sleep", "60"}, StartTimeout: time.Millisecond, Isolate: IsolateNever}},
		outcome.ExitRefused, "--start-timeout")
	refused(Options{Copy: Copy{Command: []string{"true"}, Isolate: IsolateNever}}, outcome.ExitRefused, "no listener")
	refused(Options{Copy: Copy{Command: []string{"reprise-no-such-program"}, Isolate: IsolateNever}}, outcome.ExitStorage,
		"reprise-no-such-program")
	stranger.wantNothing(t)
}

func TestNoProcessStartsBeforeThePlanIsComplete(t *testing.T) {
	t.Parallel()
	started := filepath.Join(t.TempDir(), "started")
	opts := Options{Copy: Copy{Command: []string{"touch", started}}}
	recordings := recordStarted(t, in("GET /a", "200"), in("GET /b", "200\n\nold"))
	edit(t, filepath.Join(recordings.Dir, "recordings", "r", "recording.jsonl"), "old", "new")
	_, err := runNamed(t.Context(), recordings, opts)
	wantError(t, err, outcome.ExitVerifyFailed, "changed")
	_, err = runNamed(t.Context(), recordStarted(t, in("GET /a", "200"), in("GET http://other.test/b", "200")), opts)
	wantError(t, err, outcome.ExitRefused, "--service")
	if _, err := os.Stat(started); err == nil {
		t.Error("the command was started")
	}
}

func TestACopyThatDiesShowsItsLastOutput(t *testing.T) {
	t.Parallel()
	opts := isolated(t, behaviour{"/b": {"die out of luck with AUTH"}})
	opts.Settings.AuthEnv = []string{"TOKEN"}
	opts.Environ = []string{"TOKEN=s3cret-token"}
	report, err := runNamed(t.Context(), recordStarted(t,
		in("GET /a", "200"), in("POST /b\nAuthorization: Bearer x", "200"), in("GET /c", "200"), in("GET /d", "200")), opts)
	wantError(t, err, outcome.ExitUnreachable, "| the service gives up: out of luck")
	if strings.Contains(fmt.Sprint(err), "s3cret") {
		t.Errorf("the credential is in: %v", err)
	}
	if report.Verdict != VerdictFailed || report.Counts.Passed != 1 {
		t.Error(problems(report))
	}
}

func TestACopyThatAnswersNothingShowsItsOutputEarly(t *testing.T) {
	t.Parallel()
	opts := isolated(t, behaviour{"start": {"log no workers"}, "/a": {"sh exec sleep 60"}})
	told := make(chan string, 8)
	opts.Timeout = 100 * time.Millisecond
	opts.Warn = func(message string) { told <- message }
	report := replay(t, recordStarted(t, in("GET /a", "200"), in("GET /a", "200"), in("GET /a", "200")), opts)
	wantCounts(t, report, outcome.Counts{Failed: 3})
	if len(told) != 1 || strings.Contains(everything(t, report), "no workers") {
		t.Fatalf("%d warnings, and %s", len(told), everything(t, report))
	}
	wantText(t, <-told, "has answered nothing", "| no workers")
}

// As root, nginx hands its work to another user.
func TestNginxPassesUntilItIsReconfigured(t *testing.T) {
	t.Parallel()
	opts := isolated(t, nil)
	dir := t.TempDir()
	opts.KeepRoot = true
	opts.Command = []string{testenv.Need(t, "nginx"), "-e", "stderr", "-p", dir, "-c", "nginx.conf"}
	recordings := recordStarted(t, in("GET /", "200\nContent-Type: text/plain\nX-Frame-Options: DENY\n\nhi"))
	for frames, want := range map[string]outcome.Counts{"DENY": {Passed: 1}, "SAMEORIGIN": {Failed: 1}} {
		conf := `daemon off; pid pid; events {} http { access_log off;
			client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
			server { listen 8080; add_header X-Frame-Options ` + frames + `; return 200 hi; } }`
		if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(conf), 0o600); err != nil {
			t.Fatal(err)
		}
		wantCounts(t, replay(t, recordings, opts), want)
	}
}

func TestTheProcessTreeIsGoneAfterAnInterruption(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	observer, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer observer.Close()
	go func() {
		if conn, err := observer.Accept(); err == nil {
			interrupt()
			_ = conn.Close()
		}
	}()
	tag := rand.Text()
	opts := command(t,
		behaviour{"/a": {"sh setsid sh -c 'sleep 60; : " + tag + "' >/dev/null 2>&1 &",
			"need " + observer.Addr().String(), "sh sleep 1"}},
		IsolateNever)
	_, err = runNamed(ctx, recordStarted(t, in("GET /a", "200")), opts)
	wantError(t, err, outcome.ExitInterrupted, "")
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if args, _ := os.ReadFile(file); strings.Contains(string(args), tag) {
			t.Errorf("still running: %q", args)
		}
	}
}

func TestSetupRunsInTheCopysNetwork(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "curl")
	opts := isolated(t, behaviour{
		"/mint": {"say minted-token-1"}, "/me": {`sh test "AUTH" = "Bearer minted-token-1" && echo ann`},
	})
	opts.Settings.AuthEnv = []string{"cred1=ANN"}
	recordings := recordStarted(t, in("GET /me\nAuthorization: Bearer old-token-1", "200\n\nann\n"))
	opts.Setup = `echo seeding; printf 'ANN=%s\r\n' "$(curl -sS "$REPRISE_TARGET/mint")"`
	wantCounts(t, replay(t, recordings, opts), outcome.Counts{Passed: 1})

	opts.Setup = "echo ANN=minted-token-1; echo no seed for minted-token-1 >&2; exit 5"
	_, err := runNamed(t.Context(), recordings, opts)
	wantError(t, err, outcome.ExitStorage, "status 5\nits last output:\n  | no seed")
	if strings.Contains(fmt.Sprint(err), "minted") {
		t.Errorf("the credential is in: %v", err)
	}
	opts.Setup = "true"
	_, err = runNamed(t.Context(), recordings, opts)
	wantError(t, err, outcome.ExitUsage, "ANN is not set")
}

// The test runs itself again as the root of a user namespace in which no further one may be made.
func TestWhereTheKernelRefusesToIsolate(t *testing.T) {
	t.Parallel()
	const inside = "REPRISE_TEST_INSIDE"
	if os.Getenv(inside) == "" {
		isolated(t, nil)
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), inside+"=1", "GORACE=atexit_sleep_ms=0")
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	if err := os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0); err != nil {
		t.Fatal(err)
	}
	observer := serve(t, always("200"))
	b := behaviour{"start": {"need " + observer.addr}}
	read := in("GET /a", "200")
	for _, c := range []struct {
		isolate    Isolation
		recordings catalog.Catalog
		mention    string
	}{
		{IsolateAlways, recordStarted(t, read), "refused to isolate"},
		{IsolateAuto, recordStarted(t, in("POST /a", "200")), "--isolate never"},
		{"", recordStarted(t, out("GET "+observer.url()+"/b", "200"), read), "--isolate never"},
	} {
		_, err := runNamed(t.Context(), c.recordings, command(t, b, c.isolate))
		wantError(t, err, outcome.ExitRefused, c.mention)
	}
	observer.wantNothing(t)
	report := replay(t, recordStarted(t, read), command(t, nil, IsolateAuto))
	wantText(t, report.Warnings[0], "not isolated")
	if report.Isolated || report.Verdict != VerdictPassed {
		t.Errorf("%+v", report)
	}
}

func TestAgainAsAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Lacks(t, "run as root, so that the other tests run both with and without privileges")
	}
	t.Parallel()
	dir, err := os.MkdirTemp("", "replay")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	path := filepath.Join(dir, "test")
	// Copied by another process, so that no fork of ours holds it open for writing.
	copyErr := exec.Command("cp", os.Args[0], path).Run()
	if err := errors.Join(copyErr, os.Chmod(dir, 0o755), os.Chmod(path, 0o755)); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(path, "-test.run=TestAnIsolatedCopy|TestCallsAreAnswered/without_a_proxy")
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
