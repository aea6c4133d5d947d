package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/ledger/internal/mark"
)

// OpenFile opens the log in a file. With [Options.Write] it fails unless the
// file can be written and ends in a record, a torn line or nothing. The file's
// directory must exist.
//
// Three things may appear beside the log. PATH.hint saves counting the lines of a long log,
// and can be deleted. PATH.torn-* holds a torn last line. PATH.marks is [Log.Marks].
func OpenFile(ctx context.Context, path string, opts Options) (*Log, error) {
	b := &fileLog{path: path, onTorn: opts.OnTorn, marks: dirMarks{path + ".marks", opts.Write}}
	info, err := os.Stat(path)
	create := opts.Write && !opts.MustExist && errors.Is(err, fs.ErrNotExist)
	if err != nil && !create {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			cause.Op = "open"
		}
		return nil, err
	}
	switch {
	case !create && info.IsDir():
		return nil, fmt.Errorf("%s is a directory, not an audit log", path)
	case !create && !info.Mode().IsRegular():
		if opts.Write {
			return nil, fmt.Errorf("%s is not a regular file, so it cannot keep an audit log", path)
		}
		b.stream = true
	case opts.Write:
		head, err := b.checkWritable(ctx, create)
		if err != nil {
			return nil, err
		}
		opts.Seen = cmp.Or(opts.Seen, head)
	}
	return NewLog(b, opts), nil
}

// fileLog is the [Backend] of a log in a file. It opens and locks the file for each operation, so it always acts on
// the file that has the name now, even after Git or a restore has replaced it. A writer holds the lock from reading
// the head until it has synced.
type fileLog struct {
	path   string
	stream bool // a pipe, which can be read once and not locked
	onTorn func(path string)
	marks  dirMarks

	// Used only by Extend.
	known      seekPoint // the end of the file after our last append
	hinted     int64     // the offset in the hint file, as far as we know
	nameSynced bool      // the directory has been synced, so the file's name is durable
	failed     error     // set if a failed append could not be rolled back; all later appends fail

	lineIndex lineIndex
}

func (b *fileLog) String() string   { return b.path }
func (b *fileLog) Marks() MarkStore { return b.marks }
func (b *fileLog) Close() error     { return nil }

// checkWritable checks that the file can be appended to, and returns its head.
func (b *fileLog) checkWritable(ctx context.Context, create bool) (Position, error) {
	flag := os.O_RDWR
	if create {
		flag |= os.O_CREATE
	}
	f, err := durable.OpenLocked(ctx, b.path, flag, durable.Shared)
	if err != nil {
		return Position{}, err
	}
	defer f.Close()
	end, err := b.findEnd(f, seekPoint{})
	if err != nil {
		return Position{}, fmt.Errorf("cannot append to %s: %w", b.path, err)
	}
	b.known = end.seekPoint
	b.hinted = end.hinted
	return end.head, nil
}

// neighbours returns the mark directories that exist beside the log: its own, and that of the default store.
func (b *fileLog) neighbours() []MarkStore {
	var found []MarkStore
	for _, dir := range []string{b.marks.dir, filepath.Join(b.path+".attachments", mark.Dir)} {
		if _, err := os.Stat(dir); err == nil {
			found = append(found, dirMarks{dir, b.marks.writable})
		}
	}
	return found
}

func (b *fileLog) Head(ctx context.Context) (Position, error) {
	if b.stream {
		return Position{}, fmt.Errorf("%s is not a regular file, so its records cannot be made durable", b.path)
	}
	flag := os.O_RDONLY
	if runtime.GOOS == "windows" {
		flag = os.O_RDWR // Windows syncs only a file that is open for writing
	}
	f, err := durable.OpenLocked(ctx, b.path, flag, durable.Shared)
	if err != nil {
		return Position{}, err
	}
	defer f.Close()
	end, err := b.findEnd(f, seekPoint{})
	if err != nil {
		return Position{}, err
	}
	// A writer that was killed may have left whole records that were never synced.
	if err := f.Sync(); err != nil && !durable.CannotSync(err) {
		return Position{}, err
	}
	return end.head, nil
}

func (b *fileLog) Extend(ctx context.Context, build func(Tail) ([]byte, Position)) error {
	if b.failed != nil {
		return b.failed
	}
	f, err := durable.OpenLocked(ctx, b.path, os.O_RDWR, durable.Exclusive)
	if err != nil {
		return err
	}
	defer f.Close()
	end, err := b.findEnd(f, b.known)
	if err != nil {
		return err
	}
	lines, last := build(fileTail{f, end})
	if len(lines) == 0 {
		return nil
	}
	if !b.nameSynced || end.size == 0 {
		// The process that made the file may have died before it synced the name.
		if err := b.syncName(); err != nil {
			return err
		}
	}
	if end.torn != nil {
		if err := b.setAside(f, end); err != nil {
			return err
		}
	}
	if end.needsNewline {
		lines = append([]byte{'\n'}, lines...)
	}
	_, err = f.WriteAt(lines, end.size)
	if err == nil {
		err = f.Sync()
	}
	if err != nil {
		return b.rollBack(f, end.size, err)
	}
	if wasTruncated(f, end.size, end.size+int64(len(lines))) {
		return fmt.Errorf("%w: it was truncated during an append\n"+
			"hint: if it was rotated, put its records back under this name", ErrCut)
	}
	b.known = seekPoint{end.size + int64(len(lines)), last}
	b.updateHint(end.hinted)
	return nil
}

// updateHint rewrites the hint file if it is far behind the end of the log, or beyond it.
// found is the offset of the hint that this append read, or 0.
func (b *fileLog) updateHint(found int64) {
	b.hinted = max(b.hinted, found)
	if b.known.offset-b.hinted >= hintEvery || b.known.offset < b.hinted {
		writeHint(b.path, b.known)
		b.hinted = b.known.offset
	}
}

// wasTruncated reports whether a program that ignores the lock, such as logrotate with copytruncate, truncated the
// file around a write from start to end. If it did so after the write, the file is too short. If it did so before,
// the write left a hole of zeros before start.
func wasTruncated(f *durable.File, start, end int64) bool {
	var b [1]byte
	if errors.Is(readAt(f, b[:], end-1), errShrank) {
		return true
	}
	return start > 0 && readAt(f, b[:], start-1) == nil && b[0] == 0
}

func (b *fileLog) syncName() error {
	path, err := filepath.EvalSymlinks(b.path)
	if err != nil {
		return err
	}
	if err := durable.SyncDir(filepath.Dir(path)); err != nil {
		return err
	}
	b.nameSynced = true
	return nil
}

// undo cuts off what a failed append wrote. After a failed sync the kernel may
// show bytes that the disk does not have, so nothing may be chained to them.
func (b *fileLog) rollBack(f *durable.File, size int64, cause error) error {
	if err := f.Truncate(size); err != nil {
		b.failed = fmt.Errorf("%w; the write could not be rolled back: %w", cause, err)
		return b.failed
	}
	return cause
}

// setAside moves a torn line to a file of its own. The name depends on the
// line, so doing it again after a crash makes no second copy.
func (b *fileLog) setAside(f *durable.File, end fileEnd) error {
	path := fmt.Sprintf("%s.torn-%d-%.8s", b.path, end.head.Line+1, Sum(end.torn))
	if err := durable.WriteFile(path, end.torn); err != nil {
		return fmt.Errorf("setting aside its torn last line: %w", err)
	}
	if err := f.Truncate(end.size); err != nil {
		return err
	}
	// Without this a power cut could leave new records mixed with the old bytes.
	if err := f.Sync(); err != nil {
		return err
	}
	if b.onTorn != nil {
		b.onTorn(path)
	}
	return nil
}
