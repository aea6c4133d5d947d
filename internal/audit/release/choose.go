package release

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/text/textfile"
	"github.com/reprise/reprise/rule"
)

// Resolve returns the published version that a file or ID@VERSION names, or that an id has in
// force on a day, and the directory where its relative paths start. [Choose] checks the dates of the first two.
func (r *Registry) Resolve(name, day string, limits rule.Limits) (v *Version, dir string, err error) {
	id, version, pinned := strings.Cut(name, "@")
	info, _ := os.Stat(name) // what cannot be seen is no file
	isFile, isSource := info != nil && !info.IsDir(), strings.EqualFold(filepath.Ext(name), ".dvl")
	dir = filepath.Dir(r.Path)
	switch {
	case isFile && isSource, r.Versions(id) == nil && (isFile || isSource || strings.ContainsAny(name, `/\`)):
		dir = filepath.Dir(name)
		v, err = r.ForFile(name, limits)
	case pinned:
		if v, err = r.Find(Identity{id, version}); err == nil {
			err = v.Runnable()
		}
	default:
		v, err = r.InForce(id, day)
	}
	return v, dir, err
}

// ForFile returns the published version whose source is the file at path with its imports,
// or a [*RefusalError]. It compares text and not artifacts, so a compiler that would make
// other bytecode of it, or none, locks nothing out.
func (r *Registry) ForFile(path string, limits rule.Limits) (*Version, error) {
	program, err := rule.CompileFile(path, limits)
	if _, uncompilable := errors.AsType[*rule.CompileError](err); uncompilable {
		for _, v := range r.All() {
			if isOnDisk(v.Program.Sources(), path) {
				return v, v.Runnable()
			}
		}
		return nil, refuse("%s is not a published version, and does not compile:\n%v", path, err)
	} else if err != nil {
		return nil, err
	}
	h := program.Header()
	if !h.Governed() {
		return nil, refuse("%s has no Rule: header, so it is not a published version", path)
	}
	v, err := r.Find(Identity{h.ID, h.Version})
	if err != nil {
		return nil, err
	}
	approved, given := v.Program.Sources(), program.Sources()
	for i := range max(len(approved), len(given)) {
		if i >= len(approved) || i >= len(given) {
			return nil, refuse("%s is not a published version: it imports other files than the %v in the registry", path, v.Identity)
		} else if approved[i].Text != given[i].Text {
			return nil, refuse("%s is not a published version: %s:%d differs from the %v in the registry\nhint: to release the change, give it a new version and propose that",
				path, given[i].Name, firstDifference(approved[i].Text, given[i].Text), v.Identity)
		}
	}
	return v, v.Runnable()
}

func firstDifference(a, b string) (line int) {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return strings.Count(a[:n], "\n") + 1
}

// isOnDisk reports whether path holds the main file, and each import is beside a file that was found before it.
func isOnDisk(sources []rule.Source, path string) bool {
	found := []string{path}
	if !holds(path, sources[0].Text) {
		return false
	}
	for _, imported := range sources[1:] {
		place := func(beside string) string {
			if filepath.IsAbs(imported.Name) {
				return imported.Name
			}
			return filepath.Join(filepath.Dir(beside), imported.Name)
		}
		i := slices.IndexFunc(found, func(beside string) bool { return holds(place(beside), imported.Text) })
		if i < 0 {
			return false
		}
		found = append(found, place(found[i]))
	}
	return true
}

func holds(path, source string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	enough := 2*int64(len(source)) + 4096 // with CRLF, and blank lines at the end
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), enough))
	return err == nil && int64(len(text)) < enough && syntax.NormalizeLineEnds(string(text)) == source
}

// Candidate is a version that a command line names.
type Candidate struct {
	Name    string // as it was given, for messages
	Program *rule.Program
	Dates   effective.Dates
}

// Choose returns the index of the one candidate that is in force on a day, YYYY-MM-DD. They must be
// versions of one rule. If none is in force the error is a [*RefusalError].
func Choose(candidates []Candidate, day string) (int, error) {
	chosen := -1
	var windows []string
	for i, c := range candidates {
		h := c.Program.Header()
		switch first := candidates[0].Program.Header(); {
		case !h.Governed():
			return 0, fmt.Errorf("%s has no Rule: header, so it has no effective dates to choose by", c.Name)
		case h.ID != first.ID:
			return 0, fmt.Errorf("%s is %s and %s is %s; a day chooses among versions of one rule", candidates[0].Name, first.ID, c.Name, h.ID)
		case !c.Dates.Include(day):
			windows = append(windows, fmt.Sprintf("%s (%s, %s)", c.Name, h.Version, c.Dates))
		case chosen < 0:
			chosen = i
		case candidates[chosen].Program.Hash() != c.Program.Hash():
			return 0, fmt.Errorf("both %s and %s are in force on %s; their effective dates overlap", candidates[chosen].Name, c.Name, day)
		}
	}
	if chosen < 0 {
		return 0, refuse("no version is in force on %s: %s", day, strings.Join(windows, ", "))
	}
	return chosen, nil
}
