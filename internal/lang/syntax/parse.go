package syntax

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/lang/bytecode"
)

// Source is a file's text and where it was found.
type Source struct {
	Path string // for messages, and to look for its imports
	ID   string // the same for every route to one file
	Text string
}

// Importer finds the file that an Import in from names.
type Importer func(from Source, name string) (Source, error)

// loader reads a file and all that it imports.
type loader struct {
	*Sources
	scope
	importer  Importer
	reached   map[string]bool
	files     []*file
	functions []*Function
	tables    []*Table
}

type file struct {
	header *header
	lines  []line
}

// Parse reads a rule. The program is complete only if it has no Errors.
func Parse(main Source, importer Importer, maxDepth int) (p *Program) {
	l := &loader{
		Sources: new(Sources), importer: importer, reached: map[string]bool{},
		scope: scope{known: newKnownNames(), maxDepth: maxDepth, work: new(spareWork)},
	}
	defer func() {
		if r := recover(); r != nil {
			at, ok := r.(overBudget)
			if !ok {
				panic(r)
			}
			l.Report(Errorf(Pos(at), "this statement can be read in too many ways").
				Hintf("add parentheses, or split it into several"))
			p = &Program{Sources: l.Sources}
		}
	}()
	f := l.load("", main)
	l.Warnings = f.header.warnings
	l.known.add(f.header.inputs)
	l.gatherDefinitions()
	l.gatherNames()
	body := (&blocks{loader: l, lines: f.lines}).statements("")
	return &Program{
		Header: f.header.Header, Inputs: f.header.inputs, InputType: &f.header.inputType,
		Tables: l.tables, Functions: l.functions, Body: body, Sources: l.Sources,
	}
}

var importLine = regexp.MustCompile(`(?i)^import(\s+|$|\b")`)

func (l *loader) load(name string, source Source) *file {
	l.reached[source.ID] = true
	r := l.add(name, source.Path, source.Text)
	f := &file{header: new(header)}
	l.files = append(l.files, f)
	if d := checkEncoding(*r); d != nil {
		l.Report(d)
		return f
	}
	f.header = l.readHeader(r)
	imported := map[string]bool{}
	for raw, ok := r.next(); ok && !l.full(); raw, ok = r.next() {
		next := line{Pos: raw.pos(), indent: raw.indent}
		d := catch(func() {
			if importLine.MatchString(raw.text[:min(len(raw.text), 8)]) {
				next.imports = l.follow(raw, source, imported)
			} else {
				next.tokens = scan(raw, r)
			}
		})
		if d != nil {
			l.Report(l.nameConstruct(raw, d))
		}
		f.lines = append(f.lines, next)
	}
	return f
}

// nameConstruct replaces the scanner's error d with one that names a Devlish construct, if the line starts with one.
func (l *loader) nameConstruct(raw rawLine, d *Diagnostic) *Diagnostic {
	if d.Line == raw.number && d.Column > raw.pos().Column {
		characters := []rune(raw.text)
		raw.text = string(characters[:d.Column-raw.pos().Column])
		_ = catch(func() { // if the start of the line has an error too, d stays
			if p := l.parser(scan(raw, &reader{})); p.assigns() < 0 && len(p.find("must|should")) == 0 {
				if named := p.findConstruct(constructs); named != nil {
					d = named
				} else if p.statementForm().phrase == "" && p.match(p.wordsEnd(0), "is") > 1 {
					d = glossary.diagnostic(raw.pos())
				}
			}
		})
	}
	return d
}

func checkEncoding(r reader) *Diagnostic {
	if utf8.ValidString(r.rest) && !strings.Contains(r.rest, "\x00") {
		return nil
	}
	at := Pos{r.number + 1, 1}
	for i, c := range r.rest {
		if c == 0 || c == utf8.RuneError && !strings.HasPrefix(r.rest[i:], "\uFFFD") {
			break
		}
		at.Column++
		if c == '\n' {
			at = Pos{at.Line + 1, 1}
		}
	}
	return Errorf(at, "the file is not UTF-8 text").Hintf("save it as UTF-8, or as UTF-16 with a byte-order mark")
}

// follow loads the file that an Import names, or gives an empty one if it was reached before.
func (l *loader) follow(raw rawLine, from Source, imported map[string]bool) *file {
	at := raw.pos()
	name := strings.TrimSpace(raw.text[len("import"):])
	if strings.HasPrefix(name, `"`) {
		p := l.parser(scan(raw, &reader{}))
		p.i++
		name = p.quotedText("the file")
		p.finish()
	} else if before, _, assigns := strings.Cut(" "+strings.ToLower(name)+" ", " equals "); assigns {
		panic(Errorf(at, `a line that opens with "Import" is that statement, not an assignment`).
			Hintf("use underscores: write %s", brief(Key(strings.Fields("import"+before)))))
	}
	if name == "" {
		panic(Errorf(at, "Import needs a file").Hintf(`write Import "file.dvl"`))
	}
	if raw.indent != "" {
		panic(Errorf(at, "Import cannot be inside a block").Hintf("move it out, and do not indent it"))
	}
	source, err := l.importer(from, name)
	if err != nil {
		panic(Errorf(at, "cannot import %q: %v", brief(name), err).
			Hintf("a file is looked for beside this one, then by the nearest devlish.toml and in its devlish and lib folders"))
	}
	if imported[source.ID] {
		panic(Errorf(at, "%q is imported twice by this file", brief(name)).Hintf("remove one Import"))
	}
	imported[source.ID] = true
	if l.reached[source.ID] {
		return new(file)
	}
	return l.load(name, source)
}

// gatherNames is the first pass. It collects the names that the program binds, so that the second pass knows them
// on every line. A line that cannot be parsed without those names is tried again after the others.
func (l *loader) gatherNames() {
	l.known.add([]*Name{{Key: bytecode.LastError}})
	var later [][]token
	gather := func(tokens []token, first bool) {
		p := l.parser(tokens)
		p.gathering = first
		if s, err := p.statement(); err == nil {
			l.known.add(s.Binds())
		} else if first {
			later = append(later, tokens)
		}
	}
	for _, f := range l.files {
		for _, line := range f.lines {
			const bindsNoName = "if|otherwise|case|when|while|until|require|respond|print|show"
			if line.tokens != nil && !oneOf(line.tokens[0].word, bindsNoName) {
				gather(line.tokens, true)
			}
		}
	}
	for _, tokens := range later {
		gather(tokens, false)
	}
}
