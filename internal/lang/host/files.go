package host

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/heap"
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/fileaccess"
	"github.com/reprise/reprise/internal/text/textfile"
	"github.com/reprise/reprise/internal/value"
)

var errNotRegular = errors.New("it is not a regular file")

// A readFunc reads the file that has a name under root.
type readFunc func(root *os.Root, name string) (value.Value, error)

// reading checks that the rule may read the path in args, and calls f on it.
func (h *Host) reading(args value.Value, f readFunc) (result value.Value, err error) {
	p, err := h.locate(args.Field("path").Text(), bytecode.MayRead)
	if err != nil {
		return result, err
	}
	err = fileaccess.Open(p.root, p.path, func(root *os.Root, name string) (err error) {
		result, err = f(root, name)
		return err
	})
	if err != nil {
		return result, unreadable{p.failed("read", err), err}
	}
	return result, nil
}

// unreadable keeps the cause of a failed read beside the message for the rule.
type unreadable struct {
	error
	cause error
}

// readBytes reads the file at the path in args, and passes its bytes to parse.
func (h *Host) readBytes(args value.Value, parse func(data []byte) (value.Value, error)) (value.Value, error) {
	return h.reading(args, func(root *os.Root, name string) (value.Value, error) {
		info, err := root.Stat(name)
		switch {
		case err != nil:
			return value.Value{}, err
		case !info.Mode().IsRegular():
			return value.Value{}, errNotRegular
		case info.Size() > h.ResponseBytes:
			return value.Value{}, h.tooLarge("it")
		}
		heap.Prepare(info.Size())
		data, err := root.ReadFile(name)
		if err != nil {
			return value.Value{}, err
		}
		return parse(data)
	})
}

// readAs is readBytes for a file of text.
func (h *Host) readAs(args value.Value, parse func(text []byte) (value.Value, error)) (value.Value, error) {
	return h.readBytes(args, func(data []byte) (value.Value, error) {
		data, err := textfile.Decode(data)
		if err != nil {
			return value.Value{}, err
		}
		if !utf8.Valid(data) {
			return value.Value{}, errors.New("it is not UTF-8 text; save it as UTF-8")
		}
		return parse(data)
	})
}

func (h *Host) readText(_ context.Context, args value.Value) (value.Value, error) {
	return h.readAs(args, func(text []byte) (value.Value, error) { return value.Text(value.AsString(text)), nil })
}

func (h *Host) readJSON(_ context.Context, args value.Value) (value.Value, error) {
	return h.readAs(args, func(text []byte) (value.Value, error) {
		return value.ParsePacked(value.AsString(text), h.withoutSecrets)
	})
}

func (h *Host) exists(_ context.Context, args value.Value) (value.Value, error) {
	found, err := h.reading(args, func(root *os.Root, name string) (value.Value, error) {
		_, err := root.Stat(name)
		return value.Bool(true), err
	})
	if e, ok := errors.AsType[unreadable](err); ok && fileaccess.IsAbsent(e.cause) {
		return value.Bool(false), nil
	}
	return found, err
}

func (h *Host) info(_ context.Context, args value.Value) (value.Value, error) {
	return h.reading(args, func(root *os.Root, name string) (value.Value, error) {
		info, err := root.Stat(name)
		if err != nil {
			return value.Value{}, err
		}
		kind := "file"
		if info.IsDir() {
			kind = "directory"
		}
		return value.Record(
			value.Field{Key: "path", Value: args.Field("path")},
			value.Field{Key: "type", Value: value.Text(kind)},
			value.Field{Key: "size", Value: value.Int(info.Size())},
			value.Field{Key: "modified", Value: value.Int(info.ModTime().Unix())},
		), nil
	})
}

func (h *Host) list(_ context.Context, args value.Value) (value.Value, error) {
	return h.reading(args, func(root *os.Root, name string) (value.Value, error) {
		if err := fileaccess.NeedDirectory(root, name); err != nil {
			return value.Value{}, err
		}
		return fileaccess.List(root.FS(), filepath.ToSlash(name))
	})
}

func (h *Host) find(ctx context.Context, args value.Value) (value.Value, error) {
	dir := args.Field("path").Text()
	pattern := args.Field("pattern").Text()
	if !doublestar.ValidatePattern(pattern) || path.IsAbs(pattern) || hasDotDot(pattern) {
		return value.Value{}, failure(
			`%q is not a pattern of paths under a directory; it may use *, ?, [...] and **, and no ".."`, pattern)
	}
	ctx, cancel := h.withTimeout(ctx)
	defer cancel()
	return h.reading(args, func(root *os.Root, name string) (value.Value, error) {
		inner, err := fileaccess.OpenDirectory(root, name)
		if err != nil {
			return value.Value{}, err
		}
		defer inner.Close()
		size := int64(0)
		return fileaccess.Find(inner.FS(), dir, pattern, func(match string) error {
			size += int64(len(match))
			if size > h.ResponseBytes {
				return h.tooLarge("the list of matches")
			}
			return context.Cause(ctx)
		})
	})
}

// writing checks that the rule may write the path in args, creates its directories and calls f.
func (h *Host) writing(args value.Value, f func(p resolvedPath, old fs.FileInfo, text []byte) error) (value.Value, error) {
	p, err := h.locate(args.Field("path").Text(), bytecode.MayWrite)
	if err != nil {
		return value.Value{}, err
	}
	old, _ := os.Stat(p.path) // if this fails for a file that exists, the write reports why
	if old != nil && !old.Mode().IsRegular() {
		return value.Value{}, p.failed("write", errNotRegular)
	}
	if err := durable.MkdirAll(filepath.Dir(p.path)); err != nil {
		return value.Value{}, p.failed("write", err)
	}
	if err := f(p, old, value.AsBytes(args.Field("text").Text())); err != nil {
		return value.Value{}, p.failed("write", err)
	}
	return value.Value{}, nil
}

func (h *Host) write(_ context.Context, args value.Value) (value.Value, error) {
	return h.writing(args, func(p resolvedPath, old fs.FileInfo, text []byte) error {
		if err := durable.WriteFile(p.path, text); err != nil || old == nil {
			return err
		}
		return os.Chmod(p.path, old.Mode().Perm())
	})
}

func (h *Host) appendTo(_ context.Context, args value.Value) (value.Value, error) {
	return h.writing(args, func(p resolvedPath, old fs.FileInfo, text []byte) error {
		return fileaccess.Open(p.root, p.path, func(root *os.Root, name string) error {
			file, err := root.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
			if err != nil {
				return err
			}
			_, err = file.Write(text)
			if err = errors.Join(err, file.Sync(), file.Close()); err != nil || old != nil {
				return err
			}
			return durable.SyncDir(filepath.Dir(p.path))
		})
	})
}
