package rulefile

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/fileaccess"
)

// A place is a path that exists and that a plain scope covers, with its links resolved.
type place struct {
	path string
	root string // the scope's directory, or else the path's own
}

var errNoDir = fmt.Errorf("%w, so it has no directory; use rule.CompileFile", errNoFile)

// locate resolves a cleaned path. Wherever its links lead must be the rule's own too.
func (r *Reader) locate(cleaned string, within *bytecode.Scopes) (place, error) {
	if r.Dir == "" {
		return place{}, errNoDir
	}
	path, err := r.resolve(cleaned)
	if fileaccess.IsAbsent(err) {
		return place{}, fmt.Errorf("there is no %s", r.absolute(cleaned))
	} else if err != nil {
		return place{}, fileaccess.WithoutPath(err)
	}
	plain, isPlain := r.narrowest(within.Plain, path)
	changing, isChanging := r.narrowest(within.Changing, path)
	switch {
	case isChanging && (!isPlain || len(changing) >= len(plain)):
		return place{}, errors.New("it leads to a file that the permissions call changing")
	case !isPlain:
		return place{}, errors.New("a link leads outside the paths that the rule may read")
	case fileaccess.IsWithin("/proc", path):
		return place{}, errors.New("it would show the environment of a process")
	case plain == "" || plain == path:
		return place{path: path, root: filepath.Dir(path)}, nil
	}
	return place{path: path, root: plain}, nil
}

func (r *Reader) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.Dir, path)
}

// resolve does not clean the joined path, because ".." is the parent of where the directory really is.
func (r *Reader) resolve(path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = r.Dir + string(filepath.Separator) + path
	}
	return filepath.EvalSymlinks(path)
}

// narrowest returns the longest of the resolved scopes that cover a resolved path.
func (r *Reader) narrowest(scopes []string, path string) (best string, found bool) {
	for _, scope := range scopes {
		if scope == "" {
			found = true
		} else if dir, err := r.resolve(scope); err == nil && fileaccess.IsWithin(dir, path) && len(dir) > len(best) {
			best = dir
			found = true
		}
	}
	return best, found
}
