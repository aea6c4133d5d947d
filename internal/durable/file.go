package durable

import (
	"errors"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"
)

// File is an open file that remembers a failed sync. The kernel may drop the
// pages it could not write and report the next sync as a success, so after one
// failure every write and sync of this File fails too. Truncate still works,
// for cutting off what was not saved.
type File struct {
	f          *os.File
	syncFailed atomic.Pointer[error]
	locked     atomic.Bool
}

// OpenFile is [os.OpenFile] with mode 0600. A new file's name is durable after
// [SyncDir].
func OpenFile(path string, flag int) (*File, error) {
	var f *os.File
	open := func() (err error) {
		f, err = os.OpenFile(path, flag, fileMode)
		return err
	}
	var err error
	if flag&os.O_CREATE != 0 {
		err = step(Step{Op: OpCreate, Path: path}, open)
	} else {
		err = open()
	}
	if err != nil {
		return nil, err
	}
	if flag&os.O_EXCL != 0 {
		giveToOwner(f)
	}
	return &File{f: f}, nil
}

// Name returns the path the file was opened with.
func (f *File) Name() string { return f.f.Name() }

// Stat describes the open file, even if it has been renamed or removed.
func (f *File) Stat() (fs.FileInfo, error) { return f.f.Stat() }

// ReadAt implements [io.ReaderAt].
func (f *File) ReadAt(p []byte, off int64) (int, error) { return f.f.ReadAt(p, off) }

// Close closes the file without syncing it. It unlocks first, because a child
// process that is being started shares the descriptor for a moment.
func (f *File) Close() error { return errors.Join(f.Unlock(), f.f.Close()) }

// Write implements [io.Writer].
func (f *File) Write(p []byte) (int, error) { return f.write(p, f.f.Write) }

// WriteAt implements [io.WriterAt].
func (f *File) WriteAt(p []byte, off int64) (int, error) {
	return f.write(p, func(p []byte) (int, error) { return f.f.WriteAt(p, off) })
}

func (f *File) write(p []byte, write func([]byte) (int, error)) (n int, err error) {
	if failed := f.syncFailed.Load(); failed != nil {
		return 0, *failed
	}
	err = step(Step{Op: OpWrite, Path: f.Name(), Size: int64(len(p))}, func() (err error) {
		n, err = write(p)
		return err
	})
	if torn, ok := errors.AsType[*Torn](err); ok {
		n, _ = write(p[:min(torn.After, len(p))])
	}
	return n, err
}

// Sync returns once all that was written would survive a power cut. It may run
// while other goroutines write.
func (f *File) Sync() error {
	if failed := f.syncFailed.Load(); failed != nil {
		return *failed
	}
	if err := step(Step{Op: OpSync, Path: f.Name()}, f.f.Sync); err != nil {
		f.syncFailed.Store(&err)
		return err
	}
	return nil
}

// Truncate sets the file's size.
func (f *File) Truncate(size int64) error {
	return step(Step{Op: OpTruncate, Path: f.Name(), Size: size}, func() error { return f.f.Truncate(size) })
}

// CannotSync reports whether a sync failed because the file system, such as a
// read-only one, has no such operation and so nothing waiting to be written.
func CannotSync(err error) bool {
	return errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS) || errors.Is(err, errors.ErrUnsupported)
}
