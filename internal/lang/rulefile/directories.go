package rulefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/value"
)

// mostEntries bounds how much of a tree of directories one path is looked for in.
const mostEntries = 200_000

var errTooManyEntries = fmt.Errorf("there are more than %d files and folders to look through", mostEntries)

// countedFS is a file system whose directories count toward [mostEntries].
type countedFS struct {
	fs.StatFS
	reader *Reader
}

func (r *Reader) counted(files fs.FS) countedFS { return countedFS{files.(fs.StatFS), r} }

// ReadDir implements [fs.ReadDirFS].
func (c countedFS) ReadDir(name string) ([]fs.DirEntry, error) {
	// Opening a named pipe would wait for a writer.
	if info, err := c.Stat(name); err == nil && !info.IsDir() {
		return nil, syscall.ENOTDIR
	}
	dir, err := c.Open(name)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.(fs.ReadDirFile).ReadDir(mostEntries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	c.reader.entries += len(entries)
	if c.reader.entries > mostEntries {
		return nil, errTooManyEntries
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, nil
}

// list reads a directory as "List files" or "Find files" does.
func (r *Reader) list(root *os.Root, name string, wanted *bytecode.DataFile) (value.Value, error) {
	if info, err := root.Stat(name); err == nil && !info.IsDir() {
		return value.Value{}, syscall.ENOTDIR
	}
	// Opening the directory as a root keeps links under it from leading outside it.
	inner, err := root.OpenRoot(name)
	if err != nil {
		return value.Value{}, err
	}
	defer inner.Close()
	r.entries = 0
	var names []string
	if wanted.Form == bytecode.AsMatches {
		names, err = find(r.counted(inner.FS()), wanted)
	} else {
		var entries []fs.DirEntry
		entries, err = r.counted(inner.FS()).ReadDir(".")
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	for i := range names {
		names[i] = strings.ToValidUTF8(names[i], "\uFFFD")
	}
	slices.Sort(names)
	items := make([]value.Value, len(names))
	for i := range names {
		items[i] = value.Text(names[i])
	}
	return value.List(items), err
}

func find(files fs.FS, wanted *bytecode.DataFile) (matches []string, err error) {
	glob := wanted.Pattern
	if !doublestar.ValidatePattern(glob) || path.IsAbs(glob) || slices.Contains(strings.Split(glob, "/"), "..") {
		return nil, fmt.Errorf(`%q is not a pattern of paths under a directory; it may use *, ?, [...] and **, and no ".."`, glob)
	}
	err = doublestar.GlobWalk(files, path.Clean(glob), func(match string, _ fs.DirEntry) error {
		if match != "." {
			matches = append(matches, bytecode.MatchPrefix(wanted.Path)+match)
		}
		return nil
	}, doublestar.WithNoFollow(), doublestar.WithFailOnIOErrors())
	return matches, err
}

// Walk implements [compile.Files]. It follows a link only to where the rule may read.
func (r *Reader) Walk(wanted *bytecode.DataFile, within *bytecode.Scopes, visit func(string, bool) bool) error {
	if r.Dir == "" {
		return errNoDir
	}
	r.entries = 0
	return r.walk(wanted.Path, within, visit, nil)
}

// walk visits a path and what is under it. above has the resolved directories that lead to it.
func (r *Reader) walk(at string, within *bytecode.Scopes, visit func(string, bool) bool, above []string) error {
	resolved, err := r.resolve(at)
	var info fs.FileInfo
	if err == nil {
		info, err = os.Stat(resolved)
	}
	switch {
	case isAbsent(err), !utf8.ValidString(at): // no rule can spell such a name
		return nil
	case err != nil:
		return fmt.Errorf("%.200q: %w", at, withoutPath(err))
	case !visit(at, info.IsDir()) || !info.IsDir():
		return nil
	case slices.Contains(above, resolved):
		return fmt.Errorf("%.200q is a link to a folder that it is in", at)
	}
	_, err = r.locate(at, within)
	var entries []fs.DirEntry
	if err == nil {
		entries, err = r.counted(os.DirFS(resolved)).ReadDir(".")
	}
	if err != nil {
		return fmt.Errorf("%.200q: %w", at, withoutPath(err))
	}
	for _, entry := range entries {
		if err := r.walk(path.Join(at, entry.Name()), within, visit, append(above, resolved)); err != nil {
			return err
		}
	}
	return nil
}
