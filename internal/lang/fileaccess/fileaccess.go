// Package fileaccess reaches the files that a rule may read. The host uses it for a live read and package rulefile for
// a rule's own files, so that both give the same answer. Start at [Open].
package fileaccess

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

// IsWithin reports whether a resolved path is dir or under it.
func IsWithin(dir, resolved string) bool {
	rel, err := filepath.Rel(dir, resolved)
	return err == nil && filepath.IsLocal(rel)
}

// Open calls f with dir as an os.Root, and with the name that a resolved path has in it. A link that is made after
// the permission check then cannot lead outside dir.
func Open(dir, resolved string, f func(root *os.Root, name string) error) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return syscall.ENOTDIR
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	name, err := filepath.Rel(dir, resolved)
	if err != nil {
		return err
	}
	return f(root, name)
}

// NeedDirectory must be called before opening a directory, because opening a named pipe would wait for a writer.
func NeedDirectory(root *os.Root, name string) error {
	info, err := root.Stat(name)
	if err == nil && !info.IsDir() {
		return syscall.ENOTDIR
	}
	return err
}

// OpenDirectory opens a directory as a root of its own, which keeps links under it from leading outside it.
func OpenDirectory(root *os.Root, name string) (*os.Root, error) {
	if err := NeedDirectory(root, name); err != nil {
		return nil, err
	}
	return root.OpenRoot(name)
}

// List returns what "List files" gives for a directory of files.
func List(files fs.FS, dir string) (value.Value, error) {
	entries, err := fs.ReadDir(files, dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return sortedTexts(names), err
}

// Find returns what "Find files" gives for files, which the rule calls dir. It stops at the first error from check,
// which sees each path that matches.
func Find(files fs.FS, dir, pattern string, check func(match string) error) (value.Value, error) {
	prefix := bytecode.MatchPrefix(dir)
	var matches []string
	err := doublestar.GlobWalk(files, path.Clean(pattern), func(match string, _ fs.DirEntry) error {
		if match != "." {
			matches = append(matches, prefix+match)
		}
		return check(prefix + match)
	}, doublestar.WithNoFollow(), doublestar.WithFailOnIOErrors())
	return sortedTexts(matches), err
}

func sortedTexts(names []string) value.Value {
	for i, name := range names {
		names[i] = strings.ToValidUTF8(name, "\uFFFD")
	}
	slices.Sort(names)
	items := make([]value.Value, len(names))
	for i, name := range names {
		items[i] = value.Text(name)
	}
	return value.List(items)
}

// IsAbsent reports whether an error means that there is nothing at a path.
func IsAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// WithoutPath drops the path from an error, so that a message can name it as the rule does.
func WithoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
