package overlay

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Mover makes two kinds of rename work in a view, as they do outside it. The kernel fails both with EXDEV, and few
// programs expect that of them. One is from one overlay to another on the same real file system, as when an upload
// goes from /tmp to the service's directory. The other is of a directory that exists outside the view, for which an
// overlay needs redirects, and a user namespace cannot have those.
//
// A Mover runs outside the namespace, and reaches the view through descriptors of its directories.
type Mover struct {
	mounts   mountTable
	replaced []string
}

// NewMover returns the Mover for a layout.
func NewMover(l Layout) (*Mover, error) {
	mounts, err := readMounts()
	return &Mover{mounts: mounts, replaced: l.Replaced}, err
}

// An Entry is a name in a directory of the view.
type Entry struct {
	Dir  int // a descriptor
	Name string
}

func (e Entry) open() (*os.Root, error) { return os.OpenRoot(fdPath(e.Dir)) }

func (e Entry) dirPath() string {
	path, _ := os.Readlink(fdPath(e.Dir))
	return filepath.Join("/", path)
}

func (e Entry) mountID() uint64 {
	var stat unix.Statx_t
	_ = unix.Statx(e.Dir, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &stat) // with no id, all count as one mount
	return stat.Mnt_id
}

// Rename is called before the kernel performs a rename. If done is false the kernel is to go on, and otherwise err is
// the result.
func (m *Mover) Rename(from, to Entry, flags uint) (done bool, err error) {
	if flags&^unix.RENAME_NOREPLACE != 0 {
		return false, nil
	}
	if from.mountID() != to.mountID() {
		if m.mounts.of(from.dirPath()).ID != m.mounts.of(to.dirPath()).ID {
			return false, nil // it fails outside the view too
		}
		return true, move(from, to, flags)
	}
	var stat unix.Stat_t
	err = unix.Fstatat(from.Dir, from.Name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	if err == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR && m.hasLowerLayer(from) {
		// The same files in a new directory are all in the upper layer. If that fails, the rename gets EXDEV.
		_ = move(from, from, 0)
	}
	return false, nil
}

func (m *Mover) hasLowerLayer(dir Entry) bool {
	var system unix.Statfs_t
	if unix.Fstatfs(dir.Dir, &system) != nil || system.Type != unix.OVERLAYFS_SUPER_MAGIC {
		return false
	}
	path := filepath.Join(dir.dirPath(), dir.Name)
	real, err := os.Lstat(path)
	return err == nil && real.IsDir() && !WithinAny(path, m.replaced)
}

// move clones from under a temporary name beside to, so that to appears whole, and removes from.
func move(from, to Entry, flags uint) error {
	if err := unix.Faccessat(from.Dir, ".", unix.W_OK, 0); err != nil {
		return err
	}
	source, err := from.open()
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := to.open()
	if err != nil {
		return err
	}
	defer target.Close()
	temporary := ".reprise-" + rand.Text()
	err = clone(source, from.Name, target, temporary)
	if err == nil && from == to {
		if err := removeAll(source, from.Name); err != nil {
			return err // the clone stays, since it may have the only copy of a file
		}
	}
	if err == nil {
		err = unix.Renameat2(to.Dir, temporary, to.Dir, to.Name, flags)
	}
	if err != nil {
		return errors.Join(err, removeAll(target, temporary))
	}
	if from == to {
		return nil
	}
	return removeAll(source, from.Name)
}

func removeAll(dir *os.Root, name string) error {
	if dir.RemoveAll(name) == nil {
		return nil
	}
	_ = dir.Chmod(name, 0o700) // the removal shows a failure
	if below, err := dir.OpenRoot(name); err == nil {
		unlockBelow(below)
		_ = below.Close()
	}
	return dir.RemoveAll(name)
}

// clone makes a hard link where it can, so that a process which has the file open still writes to it.
func clone(source *os.Root, name string, target *os.Root, newName string) error {
	info, err := source.Lstat(name)
	if err != nil {
		return err
	}
	switch {
	case info.IsDir():
		err = cloneDir(source, name, target, newName)
	case link(source, name, target, newName) == nil:
		return nil
	case info.Mode().IsRegular():
		err = cloneFile(source, name, target, newName)
	case info.Mode().Type() == fs.ModeSymlink:
		text, err := source.Readlink(name)
		if err != nil {
			return err
		}
		return target.Symlink(text, newName)
	default:
		err = unix.EXDEV
	}
	if err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	_ = target.Lchown(newName, int(stat.Uid), int(stat.Gid)) // only root can
	return errors.Join(target.Chtimes(newName, time.Time{}, info.ModTime()), target.Chmod(newName, info.Mode()))
}

func link(source *os.Root, name string, target *os.Root, newName string) error {
	from, err := source.Open(".")
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := target.Open(".")
	if err != nil {
		return err
	}
	defer to.Close()
	return unix.Linkat(int(from.Fd()), name, int(to.Fd()), newName, 0)
}

func cloneDir(source *os.Root, name string, target *os.Root, newName string) error {
	from, err := source.OpenRoot(name)
	if err != nil {
		return err
	}
	defer from.Close()
	entries, err := fs.ReadDir(from.FS(), ".")
	if err != nil {
		return err
	}
	if err := target.Mkdir(newName, 0o700); err != nil {
		return err
	}
	to, err := target.OpenRoot(newName)
	if err != nil {
		return err
	}
	defer to.Close()
	for _, entry := range entries {
		if err := clone(from, entry.Name(), to, entry.Name()); err != nil {
			return err
		}
	}
	return nil
}

func cloneFile(source *os.Root, name string, target *os.Root, newName string) error {
	from, err := source.Open(name)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := target.OpenFile(newName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
