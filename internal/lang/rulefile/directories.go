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
	"github.com/reprise/reprise/internal/lang/fileaccess"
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
	inner, err := fileaccess.OpenDirectory(root, name)
	if err != nil {
		return value.Value{}, err
	}
	defer inner.Close()
	r.entries = 0
	files := r.counted(inner.FS())
	if wanted.Form == bytecode.AsListing {
		return fileaccess.List(files, ".")
	}
	glob := wanted.Pattern
	if !doublestar.ValidatePattern(glob) || path.IsAbs(glob) || slices.Contains(strings.Split(glob, "/"), "..") {
		return value.Value{}, fmt.Errorf(
			`%q is not a pattern of paths under a directory; it may use *, ?, [...] and **, and no ".."`, glob)
	}
	anyMatch := func(string) error { return nil } // files counts its entries
	return fileaccess.Find(files, wanted.Path, glob, anyMatch)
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
	case fileaccess.IsAbsent(err), !utf8.ValidString(at): // no rule can spell such a name
		return nil
	case err != nil:
		return fmt.Errorf("%.200q: %w", at, fileaccess.WithoutPath(err))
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
		return fmt.Errorf("%.200q: %w", at, fileaccess.WithoutPath(err))
	}
	for _, entry := range entries {
		if err := r.walk(path.Join(at, entry.Name()), within, visit, append(above, resolved)); err != nil {
			return err
		}
	}
	return nil
}
