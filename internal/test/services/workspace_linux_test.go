package services

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/test/testenv"
)

const (
	nobody = "65534"
	// commandTimeout only ends a command that hangs.
	commandTimeout = 5 * time.Minute
)

var passwords = map[string]string{"ANN": annPassword, "BOB": bobPassword, "CAT": catPassword}

// scratch is the temporary directory, if one was made. It outlasts each test because they share the binary.
var scratch string

// root returns the directory that holds the binary and the workspaces. Any user can enter it.
var root = sync.OnceValues(func() (dir string, err error) {
	if *keep != "" {
		if dir, err = filepath.Abs(*keep); err != nil {
			return "", err
		}
		return dir, os.MkdirAll(dir, 0o755)
	}
	if scratch, err = os.MkdirTemp("", "reprise-services-"); err != nil {
		return "", err
	}
	return scratch, os.Chmod(scratch, 0o755)
})

// reprise returns the path of the binary under test.
var reprise = sync.OnceValues(func() (string, error) {
	if *binary != "" {
		return filepath.Abs(*binary)
	}
	dir, err := root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "reprise")
	if out, err := exec.Command("go", "build", "-o", path, "../../../cmd/reprise").CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return path, nil
})

// A workspace is the directory in which one service is recorded and replayed:
//
//	app          the service's code
//	state        the files that it reads and writes
//	home         the user's files, such as reprise's key
//	.reprise     the data directory
//	traffic.txt  what the clients sent and received, unredacted
//	replay.sh    replays, with any further flags
type workspace struct {
	service
	dir    string
	binary string
	listen string   // the relay's address, which is the service's public one
	as     []string // the words that start a command as the service's user, in its environment
}

func newWorkspace(t *testing.T, s service) *workspace {
	parent, err := root()
	must(t, err)
	w := &workspace{service: s, dir: filepath.Join(parent, s.name), listen: "127.0.0.1:" + freePort(t)}
	w.binary, err = reprise()
	must(t, err)
	if _, err := os.Stat(w.path("replay.sh")); err == nil {
		must(t, os.RemoveAll(w.dir)) // an earlier -keep left it
	}
	must(t, os.Mkdir(w.dir, 0o755))
	must(t, os.Mkdir(w.path("home"), 0o755))
	must(t, os.Mkdir(w.path("state"), 0o755))
	must(t, os.CopyFS(w.path("app"), os.DirFS(filepath.Join("testdata", cmp.Or(s.source, s.name)))))

	switchesUser := s.refusesRoot && os.Geteuid() == 0
	if switchesUser {
		w.as = []string{testenv.Need(t, "setpriv"), "--reuid", nobody, "--regid", nobody, "--clear-groups"}
	}
	w.as = append(w.as, "env", "-i", "PATH="+os.Getenv("PATH"), "HOME="+w.path("home"), "LANG=C.UTF-8",
		"APP="+w.path("app"), "STATE="+w.path("state"), "PORT="+freePort(t), "PUBLIC_URL=http://"+w.listen)
	w.as = append(w.as, s.env...)
	must(t, os.WriteFile(w.path("replay.sh"), []byte(w.replayScript()), 0o755))
	if switchesUser {
		w.run(t, "chown", "-R", nobody+":"+nobody, w.dir)
	}
	w.run(t, append(w.withPasswords(), "app/setup.sh")...)
	return w
}

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

func (w *workspace) withPasswords() []string {
	words := slices.Clone(w.as)
	for _, user := range w.users {
		words = append(words, user+"="+passwords[user])
	}
	return words
}

func (w *workspace) replayScript() string {
	flags := "--allow-write --allow-sign-in"
	for _, user := range w.users {
		flags += " --secret-env " + user
	}
	var changes []string
	for _, c := range slices.Concat(w.changes...) {
		changes = append(changes, c.name)
	}
	return fmt.Sprintf(`#!/bin/sh
# Replays, with any further flags. $REPRISE names another binary.
# $PLANT lists changes, with commas: %s.
set -e
cd %s
REPRISE=${REPRISE:-%s}
exec %s PLANT="$PLANT" \
	"$REPRISE" replay %s %s "$@" -- app/start.sh
`, strings.Join(changes, ", "), quote(w.dir), quote(w.binary), quote(w.withPasswords()...), w.name, flags)
}

// record records the service while its driver uses it. The recorder is told no password.
func (w *workspace) record(t *testing.T) *visit {
	var stdout strings.Builder
	args := []string{w.binary, "record", "--name", w.name, "--listen", w.listen, "--json"}
	if w.snapshot {
		args = append(args, "--snapshot", "state")
	}
	args = append(args, "--", "app/start.sh")
	cmd := w.command(t, w.as[0], slices.Concat(w.as[1:], args)...)
	cmd.Stdout = &stdout
	stderr, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	listening, output := watch(stderr)
	stop := sync.OnceValues(func() (string, error) {
		_ = cmd.Process.Signal(os.Interrupt) // if it has ended already, Wait says how
		text := <-output
		return text, cmd.Wait()
	})
	driven := false
	defer func() {
		if !driven {
			text, err := stop()
			t.Logf("the recorder (%v) printed:\n%s%s", err, text[max(len(text)-4000, 0):], &stdout)
		}
	}()
	if !<-listening {
		t.Fatal("the service did not start")
	}

	traffic, err := os.Create(w.path("traffic.txt"))
	must(t, err)
	defer traffic.Close()
	v := &visit{T: t, origin: "http://" + w.listen, traffic: traffic, secrets: map[string]string{}}
	for _, password := range []string{
		annPassword, bobPassword, catPassword, newPassword, wrongPassword, databasePassword, redisPassword,
	} {
		v.secrets[password] = "password"
	}
	w.drive(v)
	if _, err := stop(); err != nil {
		t.Fatalf("record: %v", err)
	}
	driven = true

	var summary struct {
		Inbound, Outbound, Lost int
		States                  map[string]int
	}
	must(t, json.Unmarshal([]byte(stdout.String()), &summary))
	whole := summary.Lost == 0 && summary.States["complete"] == summary.Inbound+summary.Outbound
	if !whole || summary.Inbound != v.operations || v.operations < minOperations {
		t.Fatalf("want all %d operations complete, and at least %d, got %s", v.operations, minOperations, &stdout)
	}
	t.Logf("recorded %d operations and %d calls", summary.Inbound, summary.Outbound)
	return v
}

// watch reads the recorder's messages. It reports whether the relay came to listen, and at the end gives them all.
func watch(stderr io.Reader) (listening <-chan bool, output <-chan string) {
	ready := make(chan bool, 1)
	all := make(chan string, 1)
	go func() {
		defer close(ready)
		var text strings.Builder
		lines := bufio.NewReader(stderr)
		seen := false
		for {
			line, err := lines.ReadString('\n')
			text.WriteString(line)
			if err != nil {
				all <- text.String()
				return
			}
			if !seen && strings.HasPrefix(line, "listening on http://") {
				seen = true
				ready <- true
			}
		}
	}()
	return ready, all
}

func (w *workspace) command(t *testing.T, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), commandTimeout)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = w.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	// SIGTERM lets reprise stop the service too.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

func (w *workspace) run(t *testing.T, words ...string) {
	t.Helper()
	if out, err := w.command(t, words[0], words[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", quote(words...), err, out)
	}
}

// quote returns words as a shell would need them.
func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// freePort returns a port from below the range that the system hands out, so that nothing takes it in the meantime.
func freePort(t *testing.T) string {
	for range 100 {
		port := fmt.Sprint(12000 + rand.IntN(18000))
		if l, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			must(t, l.Close())
			return port
		}
	}
	t.Fatal("found no free port")
	return ""
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
