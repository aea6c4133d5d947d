package durable

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// syncDir does nothing: Windows cannot sync a directory, and NTFS journals names.
func syncDir(string) error { return nil }

func rename(from, to string) error {
	if err := move(from, to, windows.MOVEFILE_REPLACE_EXISTING); err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

// renameNew renames from to a name that must be free.
func renameNew(from, to string) error {
	if err := move(from, to, 0); err != nil {
		return &fs.PathError{Op: "create", Path: to, Err: err}
	}
	return nil
}

// move writes through, since the directory cannot be synced afterwards.
func move(from, to string, flags uint32) error {
	from16, errFrom := windows.UTF16PtrFromString(from)
	to16, errTo := windows.UTF16PtrFromString(to)
	if err := cmp.Or(errFrom, errTo); err != nil {
		return err
	}
	return retryWhileOpen(func() error { return windows.MoveFileEx(from16, to16, flags|windows.MOVEFILE_WRITE_THROUGH) })
}

func remove(path string) error { return retryWhileOpen(func() error { return os.Remove(path) }) }

// retryWhileOpen retries change for about two seconds. Windows refuses to replace or remove a
// file that is open, as one is for a moment in a reader or a virus scanner.
func retryWhileOpen(change func() error) error {
	for wait := time.Millisecond; ; wait *= 2 {
		err := change()
		busy := errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
		if !busy || wait > 1024*time.Millisecond {
			return err
		}
		time.Sleep(wait)
	}
}

// lockedByte lies past the end of any file, because Windows refuses reads of a locked range.
func lockedByte() *windows.Overlapped { return &windows.Overlapped{OffsetHigh: math.MaxInt32} }

func lock(f *os.File, mode LockMode, wait bool) error {
	var flags uint32
	if mode == Exclusive {
		flags |= windows.LOCKFILE_EXCLUSIVE_LOCK
	}
	if !wait {
		flags |= windows.LOCKFILE_FAIL_IMMEDIATELY
	}
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, lockedByte())
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrLocked
	}
	return err
}

func unlock(f *os.File) error {
	return windows.UnlockFileEx(windows.Handle(f.Fd()), 0, 1, 0, lockedByte())
}

func giveToOwner(*os.File) {} // a new file inherits its directory's rights
