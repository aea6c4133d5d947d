package syntax

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
)

// Diagnostic is a compile error or a warning.
type Diagnostic struct {
	Pos
	Message string
	Hint    string // what to write instead, where that is known
}

// Errorf returns a diagnostic with no hint.
func Errorf(at Pos, format string, args ...any) *Diagnostic {
	return &Diagnostic{Pos: at, Message: fmt.Sprintf(format, args...)}
}

// Hintf sets d's hint and returns d.
func (d *Diagnostic) Hintf(format string, args ...any) *Diagnostic {
	d.Hint = fmt.Sprintf(format, args...)
	return d
}

// maxErrors is how many errors are worth reading at once.
const maxErrors = 10

// Sources is the files of a program and what was found wrong in them.
type Sources struct {
	Files    []bytecode.File
	Paths    []string // where each file was found, for messages
	Errors   []*Diagnostic
	Warnings []*Diagnostic
	Notes    []string // what was skipped or chosen in the own files of Read CSV; each is among the warnings too

	warned     map[Diagnostic]bool
	firstLines []bytecode.Line
	nextLine   bytecode.Line
}

// Report adds an error, unless its line already has one or there are already maxErrors.
func (s *Sources) Report(d *Diagnostic) {
	if s.HasRoom(d.Line) {
		s.Errors = append(s.Errors, d)
	}
}

// HasRoom reports whether [Sources.Report] would keep an error on a line.
func (s *Sources) HasRoom(line bytecode.Line) bool {
	return !s.full() && !slices.ContainsFunc(s.Errors, func(e *Diagnostic) bool { return e.Line == line })
}

// Warn adds a warning, unless it has been given. A function is checked at each of its calls.
func (s *Sources) Warn(d *Diagnostic) {
	if s.warned == nil {
		s.warned = map[Diagnostic]bool{}
	}
	if !s.warned[*d] {
		s.warned[*d] = true
		s.Warnings = append(s.Warnings, d)
	}
}

// Note adds a note on how a Read CSV read its own file.
func (s *Sources) Note(at Pos, note string) {
	s.Notes = append(s.Notes, note)
	s.Warn(Errorf(at, "%s", note).Hintf("if that is not what is meant, correct the file"))
}

func (s *Sources) full() bool { return len(s.Errors) >= maxErrors }

// FileOf returns the index of the file that holds a line.
func (s *Sources) FileOf(line bytecode.Line) int {
	i, found := slices.BinarySearch(s.firstLines, line)
	if found {
		return i
	}
	return max(i-1, 0)
}

// Locate returns the index of the file that holds a line, and the line's number there.
func (s *Sources) Locate(line bytecode.Line) (file, number int) {
	file = s.FileOf(line)
	return file, int(line-s.firstLines[file]) + 1
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// NormalizeLineEnds returns a file's text as an artifact stores it: with LF line ends, and exactly one at the end.
func NormalizeLineEnds(text string) string {
	return strings.TrimRight(lineEnds.Replace(text), "\n") + "\n"
}

// add registers a file and returns a reader of its lines.
func (s *Sources) add(name, path, text string) *reader {
	text = NormalizeLineEnds(text)
	first := s.nextLine + 1
	s.Files = append(s.Files, bytecode.File{Name: name, Text: text})
	s.Paths = append(s.Paths, path)
	s.firstLines = append(s.firstLines, first)
	s.nextLine += bytecode.Line(strings.Count(text, "\n"))
	return &reader{rest: text, number: first - 1}
}

// reader reads the physical lines of a file.
type reader struct {
	rest   string
	number bytecode.Line
}

// rawLine is a physical line that is not blank, without its comment.
type rawLine struct {
	number       bytecode.Line
	indent, text string
}

func (l rawLine) pos() Pos { return Pos{l.number, int32(len(l.indent)) + 1} }

func (r *reader) next() (rawLine, bool) {
	for r.rest != "" {
		var line string
		line, r.rest, _ = strings.Cut(r.rest, "\n")
		r.number++
		text := strings.TrimLeft(line, " \t")
		if code := strings.TrimRight(withoutComment(text), " \t"); strings.TrimSpace(code) != "" {
			return rawLine{r.number, line[:len(line)-len(text)], code}, true
		}
	}
	return rawLine{}, false
}

func (r *reader) peek() (rawLine, bool) {
	ahead := *r
	return ahead.next()
}

func withoutComment(line string) string {
	quoted := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && quoted:
			i++
		case c == '#' && !quoted:
			return line[:i]
		}
	}
	return line
}

// catch runs f and returns the diagnostic that it panicked with, if any. The parser is deeply recursive and has
// only one way to fail, so its errors unwind by panic. No such panic leaves this package.
func catch(f func()) (d *Diagnostic) {
	defer func() {
		if r := recover(); r != nil {
			var ok bool
			if d, ok = r.(*Diagnostic); !ok {
				panic(r)
			}
		}
	}()
	f()
	return nil
}

// brief shortens source text for a message.
func brief(s string) string { return fmt.Sprintf("%.60s", s) }
