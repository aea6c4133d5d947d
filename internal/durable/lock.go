package durable

import (
	"context"
	"errors"
	"io/fs"
	"os"
)

// LockMode says who else may hold a file's lock.
type LockMode bool

// A lock has one exclusive holder, or any number of shared ones.
const (
	Shared    LockMode = false
	Exclusive LockMode = true
)

// ErrLocked means that a lock could not be taken without waiting.
var ErrLocked = errors.New("locked by another process")

// OpenLocked opens path and waits for its advisory lock, which lasts until
// [File.Unlock], [File.Close] or the death of the process. If the file is
// replaced during the wait, it is the new one that is opened and locked.
func OpenLocked(ctx context.Context, path string, flag int, mode LockMode) (*File, error) {
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		f, err := OpenFile(path, flag)
		if err != nil {
			return nil, err
		}
		if err := f.lockOrClose(ctx, mode); err != nil {
			return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
		}
		held, err := f.Stat()
		if err != nil {
			return nil, errors.Join(err, f.Close())
		}
		if named, err := os.Stat(path); err == nil && os.SameFile(held, named) {
			return f, nil
		}
		if err := f.Close(); err != nil {
			return nil, err
		}
	}
}

// TryOpenLocked is [OpenLocked] for a file that is never replaced. In place of
// waiting it returns an error that matches [ErrLocked].
func TryOpenLocked(path string, flag int, mode LockMode) (*File, error) {
	f, err := OpenFile(path, flag)
	if err != nil {
		return nil, err
	}
	if err := lock(f.f, mode, false); err != nil {
		return nil, errors.Join(&fs.PathError{Op: "lock", Path: path, Err: err}, f.Close())
	}
	f.locked.Store(true)
	return f, nil
}

func (f *File) lockOrClose(ctx context.Context, mode LockMode) error {
	err := lock(f.f, mode, false)
	if errors.Is(err, ErrLocked) {
		got := make(chan error, 1)
		go func() { got <- lock(f.f, mode, true) }()
		select {
		case err = <-got:
		case <-ctx.Done():
			// The system call cannot be interrupted, so release the lock once that call returns.
			go func() { _ = errors.Join(<-got, unlock(f.f), f.f.Close()) }()
			return ctx.Err()
		}
	}
	if err != nil {
		return errors.Join(err, f.Close())
	}
	f.locked.Store(true)
	return nil
}

// Unlock gives up the lock taken by [OpenLocked] and leaves the file open.
func (f *File) Unlock() error {
	if !f.locked.Swap(false) {
		return nil
	}
	return unlock(f.f)
}
