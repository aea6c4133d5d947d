// Package rulefile reads from disk what a rule is compiled from: its source, its imports, its tables and, if it is
// governed, its own files. Start at [Reader].
package rulefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/text/textfile"
)

// A Reader reads the files of one rule. Set its fields, parse the rule with it, and then give it to the compiler.
type Reader struct {
	// SourceBytes bounds the source with its imports, FileBytes each own file, and Nesting the depth of both.
	SourceBytes, FileBytes int64
	Nesting                int

	// Dir is the absolute directory where the paths of own files start. Without one, none can be read.
	Dir     string
	Secrets *Secrets // that no own file may hold; it may be nil

	left    int64 // bytes of source that may still be read
	seen    []seenFile
	entries int // of directories, read for the current path
}

type seenFile struct {
	info   fs.FileInfo
	source syntax.Source
}

// Parse parses source that imports nothing. name stands for its file in messages.
func (r *Reader) Parse(name string, source []byte) (*syntax.Program, error) {
	r.left = r.SourceBytes
	main, err := r.source(name, name, source)
	if err != nil {
		return nil, err
	}
	noImports := func(syntax.Source, string) (syntax.Source, error) { return syntax.Source{}, errNoFile }
	return syntax.Parse(main, noImports, r.Nesting), nil
}

var errNoFile = errors.New("this rule was not compiled from a file")

// ParseFile parses the rule at path, with the files that it imports.
func (r *Reader) ParseFile(path string) (*syntax.Program, error) {
	r.left = r.SourceBytes
	main, err := r.read(path)
	if err != nil {
		return nil, err
	}
	return syntax.Parse(main, r.find, r.Nesting), nil
}

func (r *Reader) source(path, id string, data []byte) (syntax.Source, error) {
	r.left -= int64(len(data))
	if r.left < 0 {
		return syntax.Source{}, fmt.Errorf("%s: the rule is larger than %d bytes (limits.source_bytes)",
			path, r.SourceBytes)
	}
	text, err := textfile.Decode(data)
	return syntax.Source{Path: path, ID: id, Text: string(text)}, err
}

func (r *Reader) read(path string) (syntax.Source, error) {
	file, err := os.Open(path)
	if err != nil {
		return syntax.Source{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return syntax.Source{}, err
	}
	if i := slices.IndexFunc(r.seen, func(s seenFile) bool { return os.SameFile(s.info, info) }); i >= 0 {
		return r.seen[i].source, nil
	}
	data, err := io.ReadAll(io.LimitReader(file, max(r.left, 0)+1))
	if err != nil {
		return syntax.Source{}, err
	}
	source, err := r.source(path, path, data)
	if err == nil {
		r.seen = append(r.seen, seenFile{info, source})
	}
	return source, err
}

// find looks for an imported file beside the one that imports it, then in its project.
func (r *Reader) find(from syntax.Source, name string) (syntax.Source, error) {
	places := []string{name}
	if !filepath.IsAbs(name) {
		dir := filepath.Dir(from.Path)
		places = []string{filepath.Join(dir, name)}
		if project := projectOf(dir); project != "" {
			for _, folder := range []string{"", "devlish", "lib"} {
				places = append(places, filepath.Join(project, folder, name))
			}
		}
	}
	for _, path := range places {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return r.read(path)
		}
	}
	return syntax.Source{}, errors.New("the file was not found")
}

// projectOf returns the nearest directory, from dir upward, that contains devlish.toml, or "".
func projectOf(dir string) string {
	dir, err := filepath.Abs(dir)
	for ; err == nil; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "devlish.toml")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return ""
}
