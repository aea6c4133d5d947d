package rule

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/reprise/reprise/internal/lang/compile"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/text/textfile"
)

// Compile compiles source that imports nothing. name stands for its file in messages.
// A mistake in the source gives a [*CompileError].
func Compile(name string, source []byte, limits Limits) (*Program, error) {
	f, err := newSourceReader(limits)
	if err != nil {
		return nil, err
	}
	main, err := f.source(name, name, source)
	if err != nil {
		return nil, err
	}
	return f.compile(main, func(syntax.Source, string) (syntax.Source, error) {
		return syntax.Source{}, errors.New("this rule was not compiled from a file")
	})
}

// CompileFile compiles the rule at path, with the files that it imports.
func CompileFile(path string, limits Limits) (*Program, error) {
	f, err := newSourceReader(limits)
	if err != nil {
		return nil, err
	}
	main, err := f.read(path)
	if err != nil {
		return nil, err
	}
	p, err := f.compile(main, f.find)
	if err != nil {
		return nil, err
	}
	p.dir, err = filepath.Abs(filepath.Dir(path))
	return p, err
}

// sourceReader reads the source files of one rule, within the limit on their total size.
type sourceReader struct {
	limits Limits
	left   int64 // bytes that may still be read
	seen   []seenFile
}

type seenFile struct {
	info   fs.FileInfo
	source syntax.Source
}

func newSourceReader(limits Limits) (*sourceReader, error) {
	limits, err := limits.Resolved()
	return &sourceReader{limits: limits, left: limits.SourceBytes}, err
}

func (f *sourceReader) compile(main syntax.Source, importer syntax.Importer) (*Program, error) {
	parsed := syntax.Parse(main, importer, f.limits.Nesting)
	artifact := compile.Program(parsed, f)
	if artifact == nil {
		return nil, &CompileError{diagnostics(parsed.Sources, parsed.Errors)}
	}
	if err := artifact.Check(); err != nil {
		return nil, fmt.Errorf("%s cannot be compiled: %w", main.Path, err)
	}
	encoded, err := artifact.Encode()
	if err != nil {
		return nil, err
	}
	p := newProgram(artifact, encoded)
	p.paths = parsed.Paths
	p.warnings = diagnostics(parsed.Sources, parsed.Warnings)
	return p, nil
}

func (f *sourceReader) source(path, id string, data []byte) (syntax.Source, error) {
	f.left -= int64(len(data))
	if f.left < 0 {
		return syntax.Source{}, fmt.Errorf("%s: the rule is larger than %d bytes (limits.source_bytes)",
			path, f.limits.SourceBytes)
	}
	text, err := textfile.Decode(data)
	return syntax.Source{Path: path, ID: id, Text: string(text)}, err
}

func (f *sourceReader) read(path string) (syntax.Source, error) {
	file, err := os.Open(path)
	if err != nil {
		return syntax.Source{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return syntax.Source{}, err
	}
	if i := slices.IndexFunc(f.seen, func(s seenFile) bool { return os.SameFile(s.info, info) }); i >= 0 {
		return f.seen[i].source, nil
	}
	data, err := io.ReadAll(io.LimitReader(file, max(f.left, 0)+1))
	if err != nil {
		return syntax.Source{}, err
	}
	source, err := f.source(path, path, data)
	if err == nil {
		f.seen = append(f.seen, seenFile{info, source})
	}
	return source, err
}

// find looks for an imported file beside the one that imports it, then in its project.
func (f *sourceReader) find(from syntax.Source, name string) (syntax.Source, error) {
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
			return f.read(path)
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
