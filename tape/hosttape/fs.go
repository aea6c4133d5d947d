package hosttape

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/internal/stored"
)

// NewFS returns a file system that reads live through d. With a [tape.Playback], live may be nil. The result is
// also an [fs.StatFS] and an [fs.ReadLinkFS], and its files can seek.
//
// Its effects have the ability "file" and the ops "open", "stat", "lstat" and
// "readlink". Opening reads a directory or a file whole, up to 64 MiB, so how the
// program then reads it does not matter to the tape.
//
// Errors are [*fs.PathError], live and replayed, and have the same text on every system for a
// file that is missing or forbidden.
func NewFS(d tape.Deck, live fs.FS) fs.FS {
	return fileSystem{d.Wrap(tape.NewFrame("file",
		fileOp("open", live, readWhole),
		fileOp("stat", live, statWith(fs.Stat)),
		fileOp("lstat", live, statWith(fs.Lstat)),
		fileOp("readlink", live, func(live fs.FS, name string) (stored.Data, error) {
			target, err := fs.ReadLink(live, name)
			return stored.Data(target), err
		}),
	))}
}

type fileArgs struct {
	Path string `json:"path"`
}

func fileOp[R any](name string, live fs.FS, do func(fs.FS, string) (R, error)) tape.Op {
	if live == nil {
		return tape.Op{Name: name}
	}
	return tape.Handle(name, func(_ context.Context, args fileArgs) (R, error) {
		result, err := do(live, args.Path)
		return result, cause(err)
	})
}

// cause strips from err whatever depends on the machine, such as a full path or the system's wording.
func cause(err error) error {
	for _, sentinel := range []error{fs.ErrNotExist, fs.ErrPermission, fs.ErrInvalid} {
		if errors.Is(err, sentinel) {
			return sentinel
		}
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

func statWith(stat func(fs.FS, string) (fs.FileInfo, error)) func(fs.FS, string) (fileInfo, error) {
	return func(live fs.FS, name string) (fileInfo, error) {
		info, err := stat(live, name)
		if err != nil {
			return fileInfo{}, err
		}
		return infoOf(info), nil
	}
}

// contents is the result of "open".
type contents struct {
	Info    fileInfo    `json:"info"`
	Data    stored.Data `json:"data,omitzero"`
	Entries []fileInfo  `json:"entries,omitzero"`
}

var errTooLarge = fmt.Errorf("the file is larger than hosttape's limit of %d MiB", stored.MaxSize>>20)

func readWhole(live fs.FS, name string) (contents, error) {
	f, err := live.Open(name)
	if err != nil {
		return contents{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return contents{}, err
	}
	c := contents{Info: infoOf(info)}
	if info.IsDir() {
		c.Entries, err = list(live, name)
		return c, err
	}
	if info.Size() > stored.MaxSize {
		return c, errTooLarge
	}
	data, err := io.ReadAll(io.LimitReader(f, stored.MaxSize+1))
	if len(data) > stored.MaxSize {
		return c, errTooLarge
	}
	c.Data = stored.Data(data)
	return c, err
}

func list(live fs.FS, name string) ([]fileInfo, error) {
	entries, err := fs.ReadDir(live, name)
	var infos []fileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue // It was removed after the listing.
		}
		if err != nil {
			return nil, err
		}
		infos = append(infos, infoOf(info))
	}
	return infos, err
}

type fileSystem struct{ frame *tape.Frame }

func call[R any](f fileSystem, op, name string) (result R, err error) {
	err = fs.ErrInvalid
	if fs.ValidPath(name) {
		result, err = tape.Call[R](context.Background(), f.frame, op, fileArgs{name})
	}
	if err != nil {
		return result, &fs.PathError{Op: op, Path: name, Err: err}
	}
	return result, nil
}

func (f fileSystem) Open(name string) (fs.File, error) {
	c, err := call[contents](f, "open", name)
	if err != nil {
		return nil, err
	}
	return c.open(name), nil
}

func (f fileSystem) Stat(name string) (fs.FileInfo, error)  { return f.describe("stat", name) }
func (f fileSystem) Lstat(name string) (fs.FileInfo, error) { return f.describe("lstat", name) }

func (f fileSystem) describe(op, name string) (fs.FileInfo, error) {
	info, err := call[fileInfo](f, op, name)
	if err != nil {
		return nil, err
	}
	return info, nil
}

func (f fileSystem) ReadLink(name string) (string, error) {
	target, err := call[stored.Data](f, "readlink", name)
	return string(target), err
}
