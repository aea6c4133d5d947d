package rule

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/reprise/reprise/internal/lang/compile"
	"github.com/reprise/reprise/internal/lang/rulefile"
	"github.com/reprise/reprise/internal/lang/syntax"
)

// Compile compiles source that names no other file: it has no Import or Table, and if it is governed, it reads only
// changing files. name stands for its file in messages. A mistake in the source gives a [*CompileError].
func Compile(name string, source []byte, limits Limits) (*Program, error) {
	files, err := CompileOptions{Limits: limits}.reader()
	if err != nil {
		return nil, err
	}
	parsed, err := files.Parse(name, source)
	if err != nil {
		return nil, err
	}
	return compileParsed(parsed, files)
}

// CompileFile compiles the rule at path, with its imports, its tables and, if it is governed, its own files.
func CompileFile(path string, limits Limits) (*Program, error) {
	return CompileFileWith(path, CompileOptions{Limits: limits})
}

// CompileOptions are the settings of [CompileFileWith]. All but Limits concern a governed rule's own files, which are
// the files that it reads and that its permissions do not call changing. They become part of its artifact.
type CompileOptions struct {
	Limits Limits
	// Dir is where the rule's relative paths start. The default is the directory of its file. An Import and a Table
	// are always found from the file that has them.
	Dir string
	// FileBytes is the size of the largest own file. The default is 64 MiB.
	FileBytes int64
	// SecretEnv names environment variables that hold secrets. An own file that has one of those is an error.
	SecretEnv []string
}

// CompileFileWith is [CompileFile] with more settings.
func CompileFileWith(path string, opts CompileOptions) (*Program, error) {
	files, err := opts.reader()
	if err != nil {
		return nil, err
	}
	if files.Dir, err = filepath.Abs(cmp.Or(opts.Dir, filepath.Dir(path))); err != nil {
		return nil, err
	}
	parsed, err := files.ParseFile(path)
	if err != nil {
		return nil, err
	}
	return compileParsed(parsed, files)
}

func (o CompileOptions) reader() (*rulefile.Reader, error) {
	limits, err := o.Limits.Resolved()
	return &rulefile.Reader{
		SourceBytes: limits.SourceBytes,
		FileBytes:   min(cmp.Or(o.FileBytes, compile.MaxDataBytes), compile.MaxDataBytes),
		Nesting:     limits.Nesting,
		Secrets:     rulefile.SecretsIn(o.SecretEnv),
	}, err
}

func compileParsed(parsed *syntax.Program, files *rulefile.Reader) (*Program, error) {
	artifact := compile.Program(parsed, files)
	if artifact == nil {
		return nil, &CompileError{diagnostics(parsed.Sources, parsed.Errors)}
	}
	if err := artifact.Check(); err != nil {
		return nil, fmt.Errorf("%s cannot be compiled: %w", parsed.Paths[0], err)
	}
	encoded, err := artifact.Encode()
	if err != nil {
		return nil, err
	}
	p := newProgram(artifact, encoded, parsed.Notes)
	p.paths = parsed.Paths
	p.dir = files.Dir
	p.warnings = diagnostics(parsed.Sources, parsed.Warnings)
	return p, nil
}
