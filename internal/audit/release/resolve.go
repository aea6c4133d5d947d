package release

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/text/textfile"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

// resolve returns the published version that a command line names, and the directory where its relative paths start.
// The name is a file, ID@VERSION or an id. Only an id is resolved by day; [Choose] checks the dates of the others.
func (r *Registry) resolve(name, day string, opts rule.CompileOptions) (v *Version, dir string, err error) {
	if r.namesFile(name) {
		v, err = r.forFile(name, opts)
		return v, filepath.Dir(name), err
	}
	dir = filepath.Dir(r.Path)
	id, version, pinned := strings.Cut(name, "@")
	if !pinned {
		v, err = r.InForce(id, day)
		return v, dir, err
	}
	v, err = r.Find(Identity{id, version})
	if err != nil {
		return nil, "", err
	}
	return v, dir, v.Runnable()
}

// namesFile reports whether a name is meant as a path. A rule's id wins over anything but an existing .dvl file.
func (r *Registry) namesFile(name string) bool {
	info, err := os.Stat(name)
	isFile := err == nil && !info.IsDir()
	isSource := strings.EqualFold(filepath.Ext(name), ".dvl")
	if isFile && isSource {
		return true
	}
	id, _, _ := strings.Cut(name, "@")
	return r.Versions(id) == nil && (isFile || isSource || strings.ContainsAny(name, `/\`))
}

// ForFile returns the published version that is the file at path with its imports, its tables and its own files,
// or a [*RefusalError]. It compares those, not artifacts, so a published version still runs after an upgrade to a
// compiler that emits different bytecode for it. One that has only source runs even if that compiler rejects it.
func (r *Registry) ForFile(path string, limits rule.Limits) (*Version, error) {
	return r.forFile(path, rule.CompileOptions{Limits: limits})
}

func (r *Registry) forFile(path string, opts rule.CompileOptions) (*Version, error) {
	program, err := rule.CompileFileWith(path, opts)
	if _, uncompilable := errors.AsType[*rule.CompileError](err); uncompilable {
		for _, v := range r.All() {
			if !isOnDisk(v.artifact.Files, path) {
				continue
			}
			published, loadErr := v.Program()
			if loadErr != nil {
				return nil, loadErr
			}
			if a := compiled.Of(published).Artifact; a.Tables == nil && a.Scopes() == nil {
				return v, v.Runnable()
			}
			return nil, refuse("%s has the source of %v, but does not compile with the files that it reads now:\n%v\n"+
				"hint: to run the published version with its own copies, name it as %v", path, v.Identity, err, v.Identity)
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
	approved := v.artifact.Files
	given := program.Sources()
	for i := range max(len(approved), len(given)) {
		if i >= len(approved) || i >= len(given) {
			return nil, refuse("%s is not a published version: it imports other files than the %v in the registry",
				path, v.Identity)
		}
		if approved[i].Text != given[i].Text {
			return nil, refuse("%s is not a published version: %s:%d differs from the %v in the registry\n"+
				"hint: to release the change, give it a new version and propose that",
				path, given[i].Name, firstDifference(approved[i].Text, given[i].Text), v.Identity)
		}
	}
	if program.Hash() == v.Artifact {
		return v, v.Runnable()
	}
	published, err := v.Program()
	if err != nil {
		return nil, err
	}
	if file := changedFile(compiled.Of(published).Artifact, compiled.Of(program).Artifact); file != "" {
		return nil, refuse("%s is not a published version: %s differs from the %v in the registry\n"+
			"hint: to release the change, give the rule a new version and propose that", path, file, v.Identity)
	}
	return v, v.Runnable()
}

// changedFile names a table's file or an own file in which two artifacts with the same source differ, or returns "".
func changedFile(approved, given *bytecode.Artifact) string {
	if approved.InstructionSet < bytecode.StrictSet {
		return "" // it reads its files live, so none is part of it
	}
	for i, t := range given.Tables {
		if i >= len(approved.Tables) || !isSameJSON(approved.Tables[i], t) {
			return t.File
		}
	}
	for _, f := range given.Data {
		if old := approved.DataFile(f.Key()); old == nil || !value.Equal(old.Value, f.Value) {
			return f.Path
		}
	}
	for _, f := range approved.Data {
		if given.DataFile(f.Key()) == nil {
			return f.Path
		}
	}
	return ""
}

func isSameJSON[T any](a, b T) bool {
	textA, errA := json.Marshal(a)
	textB, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(textA, textB)
}

func firstDifference(a, b string) (line int) {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return strings.Count(a[:n], "\n") + 1
}

// isOnDisk reports whether the main source is at path, and each import is beside a file that was found before it.
func isOnDisk(sources []bytecode.File, path string) bool {
	found := []string{path}
	if !fileContains(path, sources[0].Text) {
		return false
	}
	for _, imported := range sources[1:] {
		place := func(beside string) string {
			if filepath.IsAbs(imported.Name) {
				return imported.Name
			}
			return filepath.Join(filepath.Dir(beside), imported.Name)
		}
		i := slices.IndexFunc(found, func(beside string) bool { return fileContains(place(beside), imported.Text) })
		if i < 0 {
			return false
		}
		found = append(found, place(found[i]))
	}
	return true
}

func fileContains(path, source string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	enough := 2*int64(len(source)) + 4096 // with CRLF, and blank lines at the end
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), enough))
	return err == nil && int64(len(text)) < enough && syntax.NormalizeLineEnds(string(text)) == source
}
