package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/sandbox/overlay"
)

func init() {
	moreSteps["copy"] = runCopy
	moreSteps["rename"] = func(arg string) error {
		from, to, _ := strings.Cut(arg, " ")
		return unix.Rename(from, to)
	}
	moreSteps["dial-unix"] = func(path string) error {
		_, err := net.Dial("unix", path)
		return err
	}
	moreSteps["listen-unix"] = func(path string) error {
		_, err := net.Listen("unix", path)
		return err
	}
	moreSteps["as"] = func(id string) error {
		n, err := strconv.Atoi(id)
		// A change of user makes a process's files in /proc root's.
		return errors.Join(err, syscall.Setgroups([]int{otherGroup}), syscall.Setgid(n), syscall.Setuid(n),
			unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0))
	}
	moreSteps["sh"] = func(script string) error {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Stdout = os.Stdout
		cmd.Stderr = os.Stdout
		return cmd.Run()
	}
}

const ordinaryUser, otherGroup = 4321, 4322

// runCopy runs a script in an isolated sandbox, with $WRITABLE writable, and prints the paths that are read-only.
func runCopy(script string) error {
	files := overlay.Options{Writable: strings.Fields(os.Getenv("WRITABLE")), Protected: []string{"out/recordings"}}
	s, err := New(Options{Isolate: true, KeepRoot: os.Getenv("KEEP_ROOT") != "", Files: files})
	if err != nil {
		return err
	}
	defer s.Stop(0)
	for _, p := range s.ReadOnly() {
		fmt.Printf("read-only: %s: %s\n", p.Path, p.Reason)
	}
	err = s.Start(Command{Args: []string{"sh", "-exc", script}, Stdout: os.Stdout, Stderr: os.Stdout})
	if err != nil {
		return err
	}
	<-s.Done()
	if exit, _ := errors.AsType[*ExitError](s.Err()); exit.Code != 0 {
		return exit
	}
	return nil
}

// A machine is a directory that every user can reach, and a mount namespace of the test's own.
type machine struct {
	t   *testing.T
	dir string
	env []string
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	t.Parallel()
	if os.Geteuid() != 0 {
		testenv.Lacks(t, "run as root, so that the test can make mounts and other users' files")
	}
	open(t, true).Stop(0)
	// Every entry beside a mount takes time, and /tmp often has many.
	dir, err := os.MkdirTemp("/var/tmp", "machine")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	self, err := os.ReadFile(selfPath)
	syscall.ForkLock.RLock() // a process forked while the file is open for writing would make it busy
	err = errors.Join(err, os.WriteFile(dir+"/helper", self, 0o755), os.Chmod(dir, 0o755), os.Mkdir(dir+"/m", 0o755))
	syscall.ForkLock.RUnlock()
	if err != nil {
		t.Fatal(err)
	}
	return &machine{t: t, dir: dir + "/m", env: []string{"M=" + dir + "/m", "HELPER=" + dir + "/helper " + helperArg}}
}

func (m *machine) command(steps ...string) *exec.Cmd {
	cmd := exec.Command(m.dir+"/../helper", append([]string{helperArg}, steps...)...)
	cmd.Dir = m.dir
	cmd.Env = append(os.Environ(), m.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	return cmd
}

// run runs prepare as root, and then script in a copy of the given user's. The files must be the same afterwards, apart
// from those under out.
func (m *machine) run(user int, prepare, script string) string {
	m.t.Helper()
	const list = `sh find . -path ./out -prune -o \( -type f -exec cksum {} + \) -o -print 2>&1 | sort; echo ====`
	out, err := m.command(
		"sh umask 022; U="+strconv.Itoa(user)+"\n"+prepare, "as "+strconv.Itoa(user), list, "copy "+script, "sh echo ====",
		list).CombinedOutput()
	if err != nil {
		m.t.Fatalf("%v\n%s", err, out)
	}
	parts := strings.Split(string(out), "====\n")
	if diff := cmp.Diff(parts[0], parts[2]); diff != "" {
		m.t.Errorf("the copy changed the real files:\n%s", diff)
	}
	return parts[1]
}

func asRootAndAsAUser(t *testing.T, test func(m *machine, user int)) {
	t.Parallel()
	for _, user := range []int{0, ordinaryUser} {
		t.Run(fmt.Sprint("uid=", user), func(t *testing.T) { test(newMachine(t), user) })
	}
}

func TestFilesOfEveryKindOfMountAreCopyOnWrite(t *testing.T) {
	asRootAndAsAUser(t, func(m *machine, user int) {
		out := m.run(user, `
			mkdir -p plain/sub 'odd, name:\' mnt layers/lower layers/upper layers/work docker frozen
			mount -t tmpfs -o mode=755 tmpfs mnt; mkdir mnt/beside mnt/below; mount -t tmpfs -o noexec tmpfs mnt/below
			for d in . plain plain/sub odd* mnt mnt/beside mnt/below layers/lower; do echo old >"$d/f"; done
			echo old >single; touch bound; mount --bind single bound; ln -s plain link
			for d in odd* mnt/beside; do head -c 2M /dev/zero >"$d/large"; done
			chown -R $U:$U .; touch -d 2001-02-03 f
			mount -t overlay -o lowerdir=layers/lower,upperdir=layers/upper,workdir=layers/work overlay docker
			mount -t tmpfs -o ro tmpfs frozen`, `
			test "$(date -r f +%F)" = 2001-02-03
			for d in . link plain/sub odd* mnt mnt/beside mnt/below docker; do
				echo new >>"$d/f"; test "$(cat "$d/f" | xargs)" = "old new"
				mv "$d/f" "$d/g"; mkdir "$d/made"; rm "$d/g"; test ! -e "$d/f"
			done
			echo new >>bound; rm -r plain; mkdir plain; test -z "$(ls plain)"
			touch frozen/f && exit 1
			cp /bin/true mnt/below/true; mnt/below/true && exit 1
			for d in /tmp /var/tmp /dev/shm; do echo new >$d/$(basename $(dirname $M)).new; done
			echo >/dev/null; head -c1 /dev/urandom >/dev/null; test -z "$(find /dev/ -type b)"
			test ! -w /proc/sys/kernel/core_pattern; test -z "$(find /sys/fs/cgroup/ -maxdepth 2 -writable)"`)
		if strings.Contains(out, "read-only: "+m.dir) {
			m.t.Error(out)
		}
		for _, dir := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
			if _, err := os.Stat(filepath.Join(dir, filepath.Base(filepath.Dir(m.dir))+".new")); err == nil {
				m.t.Errorf("the copy wrote to %s", dir)
			}
		}
	})
}

func TestFilesOfOtherOwnersAndGroupsAreCopyOnWrite(t *testing.T) {
	m := newMachine(t)
	m.run(ordinaryUser, `
		mkdir -p var/lib/app/data var/shared/sub var/closed
		for f in lib/app/data/own lib/app/data/grouped lib/single shared/theirs closed/f; do echo old >var/$f; done
		chown -R $U:$U var/lib/app var/lib/single; chgrp 4322 var/lib/app/data/grouped
		chgrp -R 4322 var/shared; chmod -R g+ws var/shared`, `
		for f in lib/app/data/own lib/app/data/grouped lib/single shared/theirs; do
			echo new >>var/$f; test "$(cat var/$f | xargs)" = "old new"
		done
		touch var/lib/app/new var/shared/sub/new
		for f in var/lib/new var/closed/new var/closed/f /new; do touch $f && exit 1; done; true`)
}

func TestFilesKeepTheirOwnersForACopyThatKeepsRoot(t *testing.T) {
	m := newMachine(t)
	m.env = append(m.env, "KEEP_ROOT=1")
	m.run(0, `mkdir -p srv/app mnt; mount -t tmpfs tmpfs mnt; echo old | tee srv/app/f >f; chown -R 4321:4321 srv/app f`, `
		$HELPER "as 4321" 'sh echo new | tee -a f >>srv/app/f; touch srv/app/g; ! touch srv/g'
		test "$(stat -c %u:%g f srv/app/f srv/app/g srv | xargs)" = "4321:4321 4321:4321 4321:4321 0:0"`)
}

// The kernel stacks no more than two file systems, so the second overlay here cannot be a lower layer.
func TestFilesWithNoOverlayAreCopiedOrReadOnly(t *testing.T) {
	asRootAndAsAUser(t, func(m *machine, user int) {
		out := m.run(user, `
			mkdir -p l/data l/node_modules u1 w1 one u2 w2 two; echo old | tee l/data/f >l/node_modules/f; chown -R $U:$U .
			mount -t overlay -o lowerdir=l,upperdir=u1,workdir=w1 overlay one
			mount -t overlay -o lowerdir=one,upperdir=u2,workdir=w2 overlay two`, `
			echo new >>two/data/f; touch two/data/g; grep old two/node_modules/f
			touch two/node_modules/f && exit 1; true`)
		if want := "read-only: " + m.dir + "/two/node_modules: the kernel refused an overlay"; !strings.Contains(out, want) {
			m.t.Errorf("no %q in\n%s", want, out)
		}
	})
}

func TestFilesInAContainer(t *testing.T) {
	asRootAndAsAUser(t, func(m *machine, user int) {
		// The root is an overlay with single files bound into it, parts of /proc are masked, and no disk is in sight.
		out, err := m.command(`sh umask 022
			mkdir layers root; mount -t tmpfs tmpfs layers; mkdir layers/upper layers/work
			mount -t overlay -o lowerdir=/,upperdir=layers/upper,workdir=layers/work overlay root
			mount -t proc proc root/proc; mount --bind /dev/null root/proc/version; mount --rbind /dev root/dev
			echo '127.0.0.1 localhost' >hosts; mount --bind hosts root/etc/hosts; cp ../helper root/helper
			mkdir root/app; echo old >root/app/f; chown -R ` + strconv.Itoa(user) + ` root/app
			cd root; mkdir old; pivot_root . old; cd /app; umount -l /old; HELPER="/helper ` + helperArg + `"; export HELPER
			$HELPER "as ` + strconv.Itoa(user) + `" 'copy echo new >>f; touch /tmp/new; $HELPER "rename /tmp/new new"; grep new f'
			test "$(ls; cat f)" = "$(echo f; echo old)"`).CombinedOutput()
		if err != nil || strings.Contains(string(out), "read-only") {
			m.t.Errorf("%v\n%s", err, out)
		}
	})
}

func TestFilesAreRenamedAsOutsideTheCopy(t *testing.T) {
	asRootAndAsAUser(t, func(m *machine, user int) {
		m.run(user, `
			mkdir -p a/dir/sub a/other b/full/x mnt; mount -t tmpfs tmpfs mnt; echo old >a/dir/sub/f; ln -s sub a/dir/link
			for d in a b; do head -c 2M /dev/zero >$d/.large; done; chown -R $U:$U .`, `
			exec 3>>a/dir/sub/f
			$HELPER "rename a/dir a/moved"; echo new >&3; test "$(cat a/moved/link/f | xargs)" = "old new"
			echo upload >a/f; chmod 640 a/f; $HELPER "rename $M/a/f b/f"; test "$(stat -c %a b/f; cat b/f)" = "640
upload"
			$HELPER "rename a/moved/ b/moved"; grep new b/moved/link/f
			$HELPER "rename a/other b/full" | grep 'not empty'
			$HELPER "rename a/f b/f" | grep 'no such file'
			$HELPER "rename b/f mnt/f" | grep cross-device
			test "$(LC_ALL=C ls -A a b | xargs)" = "a: .large other b: .large f full moved"`)
	})
}

func TestFilesUnderAWritablePathAreTheRealOnes(t *testing.T) {
	asRootAndAsAUser(t, func(m *machine, user int) {
		const key = "a key that the copy must not see"
		m.env = append(m.env, "WRITABLE=out", "XDG_CONFIG_HOME="+m.dir+"/out/config", secret.KeyVariable+"="+key)
		if err := os.Mkdir(m.dir+"/out", 0o755); err != nil {
			m.t.Fatal(err)
		}
		for _, path := range []string{"/socket", "/out/socket"} {
			l, err := net.Listen("unix", m.dir+path)
			if err != nil {
				m.t.Fatal(err)
			}
			defer l.Close()
		}
		out := m.run(user, `mkdir -p out/recordings out/config/reprise; echo "$REPRISE_KEY" >out/config/reprise/key
			chown -R $U:$U .`, `
			echo real >out/f; echo lost >f; cat out/config/reprise/key /proc/1/environ || true
			touch out/recordings/f && exit 1
			for s in socket out/socket; do $HELPER "dial-unix $s" && exit 1; done
			$HELPER "listen-unix own" "dial-unix own"`)
		if text, err := os.ReadFile(m.dir + "/out/f"); string(text) != "real\n" || strings.Contains(out, key) {
			m.t.Errorf("wrote %q, %v, and printed\n%s", text, err, out)
		}
	})
}

func TestFilesOfACopyAreRemovedAfterAKill(t *testing.T) {
	asRootAndAsAUser(t, func(m *machine, user int) {
		m.env = append(m.env, "TMPDIR="+m.dir+"/tmp")
		cmd := m.command("sh mkdir -m 777 tmp", "as "+strconv.Itoa(user),
			`copy test "$(stat -fc %T .; ls tmp)" = overlayfs; mkdir tmp/shut; touch tmp/shut/f; chmod 0 tmp/shut; sleep 60`)
		out, err := cmd.StdoutPipe()
		if err := errors.Join(err, cmd.Start()); err != nil {
			m.t.Fatal(err)
		}
		for word := ""; word != "sleep" && err == nil; {
			_, err = fmt.Fscan(out, &word)
		}
		if err := errors.Join(err, cmd.Process.Kill()); err != nil {
			m.t.Fatal(err)
		}
		_ = cmd.Wait()
		eventually(m.t, "the scratch directory is gone", func() bool {
			left, err := os.ReadDir(m.dir + "/tmp")
			return err == nil && len(left) == 0
		})
	})
}

func TestFilesLeftByAKilledJanitorAreRemoved(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	live := overlay.NewDisk(nil)
	if live == nil || filepath.Dir(live.Dir) != dir {
		t.Skip("the temporary directory is not on a disk")
	}
	defer live.Close()
	abandoned := filepath.Join(dir, "reprise-scratch-1")
	old := time.Now().Add(-time.Hour)
	err := errors.Join(os.MkdirAll(abandoned+"/stage", 0o700), os.Chtimes(abandoned, old, old),
		os.Chtimes(live.Dir, old, old), overlay.NewDisk(nil).Close())
	if left, _ := filepath.Glob(dir + "/*"); err != nil || !cmp.Equal(left, []string{live.Dir}) {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestIsolationRemedyFitsTheMachine(t *testing.T) {
	const ubuntu = "proc/sys/kernel/apparmor_restrict_unprivileged_userns=1"
	const filtered = "proc/self/status=Name:\tsh\nSeccomp:\t2\nSeccomp_filters:\t1\n"
	for _, c := range []struct {
		files     []string
		uid       int
		want, not string
	}{
		{[]string{".dockerenv=", filtered}, 0, "seccomp=unconfined", "sysctl"},
		{[]string{".dockerenv=", "proc/self/attr/current=docker-default (enforce)\n"}, 0, "apparmor=unconfined", "sysctl"},
		{[]string{".dockerenv=", ubuntu}, 0, "on the host, run sudo sysctl kernel.apparmor_restrict", "security-opt"},
		{[]string{ubuntu}, 1000, `profile reprise "/opt/reprise" flags=(unconfined) { userns, }`, "Docker"},
		{[]string{ubuntu, "proc/sys/user/max_user_namespaces=0\n"}, 0, "user.max_user_namespaces=15000", "AppArmor"},
		{[]string{filtered}, 1000, "RestrictNamespaces", "Docker"},
	} {
		root := fstest.MapFS{}
		for _, file := range c.files {
			name, text, _ := strings.Cut(file, "=")
			root[name] = &fstest.MapFile{Data: []byte(text), Mode: fs.ModePerm}
		}
		got := isolationRemedy(root, c.uid, "/opt/reprise")
		if !strings.Contains(got, c.want) || strings.Contains(got, c.not) {
			t.Errorf("%q: %s", c.files, got)
		}
	}
}
