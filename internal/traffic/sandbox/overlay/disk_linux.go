package overlay

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	scratchPattern = "reprise-scratch-*"
	// janitorName is the name under which this executable only removes a scratch directory.
	janitorName = "reprise-janitor"
)

// init turns this process into the janitor if it was started under that name.
func init() {
	if len(os.Args) != 2 || os.Args[0] != janitorName {
		return
	}
	if matched, _ := filepath.Match(scratchPattern, filepath.Base(os.Args[1])); matched {
		removeUnlocked(os.Args[1], 0)
	}
	unix.Exit(0)
}

// A Disk is a scratch directory on a disk, so that what a copy writes takes no memory. We hold a lock on it, and a
// process of its own, the janitor, waits for that lock and then removes the directory. So it goes even if we are
// killed. If the janitor is killed too, the next [NewDisk] removes it.
type Disk struct {
	Dir     string
	lock    *os.File
	janitor *exec.Cmd
}

// NewDisk returns nil if no directory for temporary files is on a disk that can hold an upper layer. In a container
// there is often none.
func NewDisk(writable []string) *Disk {
	parents := []string{os.TempDir(), "/var/tmp"}
	if cache, err := os.UserCacheDir(); err == nil {
		parents = append(parents, cache)
	}
	for _, parent := range existing(parents) {
		if !holdsUpperLayers(parent) || WithinAny(parent, existing(writable)) {
			continue
		}
		if d, err := newDiskIn(parent); err == nil {
			return d
		}
	}
	return nil
}

func holdsUpperLayers(dir string) bool {
	const leastFree = 1 << 30
	kinds := []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC}
	var disk unix.Statfs_t
	return unix.Statfs(dir, &disk) == nil && slices.Contains(kinds, uint32(disk.Type)) &&
		disk.Flags&unix.ST_NOEXEC == 0 && disk.Bavail*uint64(disk.Bsize) >= leastFree
}

func newDiskIn(parent string) (*Disk, error) {
	removeAbandoned(parent)
	dir, err := os.MkdirTemp(parent, scratchPattern)
	if err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	janitor := &exec.Cmd{
		Path:        "/proc/self/exe",
		Args:        []string{janitorName, dir},
		Env:         []string{},
		Dir:         "/",
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX); err == nil {
		err = janitor.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir), lock.Close())
	}
	return &Disk{Dir: dir, lock: lock, janitor: janitor}, nil
}

// Close returns when the directory is gone.
func (d *Disk) Close() error { return errors.Join(d.lock.Close(), d.janitor.Wait()) }

// removeAbandoned leaves a new directory alone, since its maker may not have locked it yet.
func removeAbandoned(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if matched, _ := filepath.Match(scratchPattern, entry.Name()); !matched || !entry.IsDir() {
			continue
		}
		info, err := entry.Info()
		if err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() && time.Since(info.ModTime()) > time.Minute {
			removeUnlocked(filepath.Join(parent, entry.Name()), unix.LOCK_NB)
		}
	}
}

func removeUnlocked(dir string, lockFlags int) {
	lock, err := os.Open(dir)
	if err != nil {
		return
	}
	defer lock.Close()
	err = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|lockFlags)
	}
	if err != nil {
		return
	}
	// A copy whose parent was killed may go on writing for a moment.
	for range 50 {
		unlockDirs(dir)
		if os.RemoveAll(dir) == nil {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// unlockDirs lets the owner empty every directory below dir. Through an [os.Root], no link can lead outside.
func unlockDirs(dir string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	unlockBelow(root)
}

func unlockBelow(root *os.Root) {
	entries, _ := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		_ = root.Chmod(entry.Name(), 0o700) // the removal shows a failure
		if below, err := root.OpenRoot(entry.Name()); err == nil {
			unlockBelow(below)
			_ = below.Close()
		}
	}
}
