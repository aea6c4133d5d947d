//go:build unix

package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

func syncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	err = d.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		// Some network and FUSE file systems have no such operation.
		err = nil
	}
	return errors.Join(err, d.Close())
}

func rename(from, to string) error { return os.Rename(from, to) }
func remove(path string) error     { return os.Remove(path) }

// renameNew renames from to a name that must be free.
func renameNew(from, to string) error {
	err := os.Link(from, to)
	switch {
	case err == nil:
		return os.Remove(from)
	case errors.Is(err, fs.ErrExist):
		return &fs.PathError{Op: "create", Path: to, Err: syscall.EEXIST}
	case !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EPERM):
		return err
	}
	// Without hard links (FAT, some shared folders) an empty file reserves the name.
	reserved, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	if err := errors.Join(reserved.Close(), os.Rename(from, to)); err != nil {
		return errors.Join(err, os.Remove(to))
	}
	return nil
}

func lock(f *os.File, mode LockMode, wait bool) error {
	how := syscall.LOCK_SH
	if mode == Exclusive {
		how = syscall.LOCK_EX
	}
	if !wait {
		how |= syscall.LOCK_NB
	}
	for {
		err := syscall.Flock(int(f.Fd()), how)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return ErrLocked
		}
		if !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

func unlock(f *os.File) error { return syscall.Flock(int(f.Fd()), syscall.LOCK_UN) }

// giveToOwner changes the owner of a file that root has just made in another user's private directory to that user.
// Otherwise one command under sudo would leave a store that its own service cannot read.
func giveToOwner(made *os.File) {
	if os.Geteuid() != 0 {
		return
	}
	dir, err := os.OpenRoot(filepath.Dir(made.Name()))
	if err != nil {
		return
	}
	defer dir.Close()
	parent, err := dir.Stat(".")
	if err != nil || parent.Mode().Perm() != dirMode {
		return
	}
	// That user may have swapped a symbolic link, so check that the open file really is in this directory.
	there, _ := dir.Lstat(filepath.Base(made.Name()))
	held, _ := made.Stat()
	if owner, ok := parent.Sys().(*syscall.Stat_t); ok && owner.Uid != 0 && os.SameFile(there, held) {
		_ = made.Chown(int(owner.Uid), int(owner.Gid)) // some file systems have no owners
	}
}
