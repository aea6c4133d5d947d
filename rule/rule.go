// Package rule compiles and runs rules.
//
// Start with [CompileFile] and [Program.Run]. A [Runner] is the fast way to run one
// program many times. This package makes no live call and keeps no record: a
// run's effects go to the frames that it is given. Package reprise supplies live
// ones, and the audit log.
package rule

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/vm"
)

// ErrNewer is matched by the error of [Load] for an artifact from a later version of reprise.
var ErrNewer = bytecode.ErrNewer

// Program is a compiled rule. It is safe for concurrent use.
type Program struct {
	holder
	artifact   *bytecode.Artifact
	encoded    []byte
	hash       [sha256.Size]byte
	code       *vm.Program
	paths      []string // of the files, if it was compiled from them
	dir        string
	warnings   []Diagnostic
	firstLines []int // the number of each file's first line, among all the lines
	runners    sync.Pool
}

// holder shares a program's artifact with the other packages of this module.
type holder = compiled.Holder

// Load reads an artifact, and checks it so that no run of it can crash.
func Load(artifact []byte) (*Program, error) {
	artifact = bytes.Clone(artifact)
	a, err := bytecode.Decode(artifact)
	if err != nil {
		return nil, err
	}
	return newProgram(a, artifact, nil), nil
}

func newProgram(a *bytecode.Artifact, encoded []byte, notes []string) *Program {
	p := &Program{artifact: a, encoded: encoded, hash: sha256.Sum256(encoded), code: vm.Load(a)}
	p.holder = compiled.Hold(compiled.Parts{Artifact: a, Encoded: encoded, Code: p.code, Notes: notes})
	first := 1
	for _, f := range a.Files {
		p.paths = append(p.paths, f.Name)
		p.firstLines = append(p.firstLines, first)
		first += strings.Count(f.Text, "\n")
	}
	return p
}

// Artifact returns the compiled form. Its bytes depend only on the source, and on the tables, files and time zones
// that are part of it.
func (p *Program) Artifact() []byte { return bytes.Clone(p.encoded) }

// Hash returns the SHA-256 of the artifact.
func (p *Program) Hash() [sha256.Size]byte { return p.hash }

// Dir returns the absolute directory where p's relative paths started when it was compiled: [CompileOptions.Dir], or
// else that of its file. It returns "" if there was neither.
func (p *Program) Dir() string { return p.dir }

// Warnings returns the compiler's warnings. A program from [Load] has none.
func (p *Program) Warnings() []Diagnostic { return slices.Clone(p.warnings) }

// HasEffects reports whether any run of p could call the outside or pause. Reading a file that is part of the
// version is not an effect.
func (p *Program) HasEffects() bool { return p.code.HasEffects() }

// ForCaller returns the part of a run's output that may be shown to whoever asked for the run. That is all of it,
// unless p uses instruction set 1 and the run paused. Such a pause records every variable, print and check, and
// ForCaller removes them.
func (p *Program) ForCaller(output []byte) []byte { return p.code.RestrictPause(output, nil) }

// Header is what the sections at the top of a rule say.
type Header struct {
	ID, Version, Author string // ID is empty unless the rule is governed

	// EffectiveFrom and EffectiveUntil are YYYY-MM-DD and inclusive, or empty for an open end.
	EffectiveFrom, EffectiveUntil string

	Inputs      []string // the keys of the names that are declared
	Permissions []Permission
	WriteBounds []string // from "No writes outside"
	Boundaries  []string // the other boundaries, which are notes
	Callers     []string
}

// Permission allows a kind of effect: "read", "write", "http", "model", "service",
// "clock" or "random". An empty Scope allows all of that kind.
type Permission struct {
	Kind, Scope string
	// Changing is set for "Read changing files". They are read at each run, and are not part of the version.
	Changing bool
}

// Governed reports whether the rule has a Rule: section.
func (h Header) Governed() bool { return h.ID != "" }

// Header returns the rule's header.
func (p *Program) Header() Header {
	from := p.artifact.Header
	h := Header{
		ID:             from.ID,
		Version:        from.Version,
		Author:         from.Author,
		EffectiveFrom:  from.From,
		EffectiveUntil: from.Until,
		WriteBounds:    slices.Clone(from.WriteBounds),
		Boundaries:     slices.Clone(from.Boundaries),
		Callers:        slices.Clone(from.Callers),
	}
	for _, permission := range from.Permissions {
		h.Permissions = append(h.Permissions, Permission{string(permission.Kind), permission.Scope, permission.Changing})
	}
	for _, v := range p.artifact.Variables {
		if v.Declared {
			h.Inputs = append(h.Inputs, v.Key)
		}
	}
	return h
}

// Source is one of a program's files. The first is the main file.
type Source struct {
	// Name is the file's path if the program was compiled from it. In a loaded program
	// it is empty for the main file, and what its Import said for another.
	Name string
	Text string // with LF line ends
}

// Sources returns the text that p was compiled from.
func (p *Program) Sources() []Source {
	sources := make([]Source, len(p.paths))
	for i, f := range p.artifact.Files {
		sources[i] = Source{p.paths[i], f.Text}
	}
	return sources
}

// Position is a line of one of [Program.Sources]. Line counts from 1, and is 0 for no line.
type Position struct{ File, Line int }

func (p *Program) position(line bytecode.Line) Position {
	file := len(p.firstLines) - 1
	for file > 0 && int(line) < p.firstLines[file] {
		file--
	}
	return Position{file, int(line) - p.firstLines[file] + 1}
}

// Describe returns a diagnostic that shows message at a line of p's source.
func (p *Program) Describe(at Position, message string) Diagnostic {
	return Diagnostic{
		File:    cmp.Or(p.paths[at.File], p.artifact.Header.ID, "rule"),
		Line:    at.Line,
		Message: message,
		Source:  lineOf(p.artifact.Files[at.File].Text, at.Line),
	}
}
