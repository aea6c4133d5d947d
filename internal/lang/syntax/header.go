package syntax

import (
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/types"
)

// header gathers the sections at the top of a file.
type header struct {
	bytecode.Header
	inputs     []*Name
	inputType  types.Type
	inputLines []line         // of the section inputs:, until it ends
	entries    map[string]Pos // of the Rule: section
	warnings   []*Diagnostic
	reader     *reader
	scope
}

// sectionOf returns the reader of a section's entries, or nil if there is no such section.
func sectionOf(name string) func(*header, rawLine) {
	switch name {
	case "rule":
		return (*header).ruleEntry
	case "permissions":
		return (*header).permission
	case "boundaries":
		return (*header).boundary
	case "callers":
		return func(h *header, l rawLine) { h.Callers = append(h.Callers, l.text) }
	case "inputs":
		return (*header).input
	}
	return nil
}

// readHeader reads sections from r until the first statement.
func (l *loader) readHeader(r *reader) *header {
	h := &header{entries: map[string]Pos{}, inputType: types.Type{Kind: types.Record}, reader: r, scope: l.withoutNames()}
	s := l.Sources
	seen := map[string]Pos{}
	for {
		title, _ := r.peek()
		name, rest, hasColon := strings.Cut(title.text, ":")
		name = strings.ToLower(strings.TrimSpace(name))
		entry := sectionOf(name)
		if entry == nil || !hasColon || title.indent != "" {
			break
		}
		r.next()
		if _, twice := seen[name]; twice {
			s.Report(Errorf(title.pos(), "this section appears twice").Hintf("put all its entries under one %s", title.text))
		}
		seen[name] = title.pos()
		first, _ := r.peek()
		if rest != "" || first.indent == "" {
			s.Report(Errorf(title.pos(), "a section's entries go on the lines below it, indented").
				Hintf("add an indented entry, or remove the section"))
		}
		for raw, _ := r.peek(); raw.indent != ""; raw, _ = r.peek() {
			r.next()
			if raw.indent != first.indent && name != "inputs" {
				s.Report(misindented(raw.pos(), raw.indent, first.indent))
			} else if d := catch(func() { entry(h, raw) }); d != nil {
				s.Report(d)
			}
		}
		h.declareInputs(l)
	}
	if at, governed := seen["rule"]; governed {
		h.checkRule(at, s)
	}
	return h
}

var (
	ruleEntry = regexp.MustCompile(`(?i)^(?:(id|version|author)\s*:|(effective\s+(?:from|until))\b(:?))\s*(.*)$`)
	ruleID    = regexp.MustCompile(`^\pL[\pL\pM\d_]*(\.\pL[\pL\pM\d_]*)*$`)
	version   = regexp.MustCompile(`^(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}$`)
)

func (h *header) ruleEntry(l rawLine) {
	m := ruleEntry.FindStringSubmatch(l.text)
	if m == nil {
		panic(Errorf(l.pos(), "this is not an entry of Rule:").
			Hintf(`the entries are "id:", "version:", "author:", "effective from" and "effective until"`))
	}
	name := strings.Join(strings.Fields(strings.ToLower(m[1]+m[2])), " ")
	text := m[4]
	at := Pos{l.number, l.pos().Column + int32(len(l.text)-len(text))}
	if _, twice := h.entries[name]; twice {
		panic(Errorf(l.pos(), "%q appears twice", name).Hintf("remove one"))
	}
	h.entries[name] = at
	if m[1] != "" && len(text) >= 2 && text[0] == '"' && text[len(text)-1] == '"' {
		text = text[1 : len(text)-1]
	}
	switch name {
	case "id":
		h.ID = text
		if !ruleID.MatchString(text) {
			panic(Errorf(at, "an id is parts divided by dots, each a letter followed by letters, digits or _").
				Hintf("write it like depot.fuel_levy"))
		}
	case "version":
		h.Version = text
		if !version.MatchString(text) {
			panic(Errorf(at, "a version is three whole numbers, with no leading zeros and no suffix").
				Hintf("write it like 1.0.0"))
		}
	case "author":
		h.Author = text
	default:
		if m[3] != "" {
			panic(Errorf(l.pos(), "%q is written without a colon", name).Hintf("write %s %s", name, brief(text)))
		}
		if _, err := time.Parse(time.DateOnly, text); err != nil {
			panic(Errorf(at, "%q is not a calendar day written YYYY-MM-DD", brief(text)).
				Hintf("write it like %s 2027-04-01", name))
		}
		if name == "effective from" {
			h.From = text
		} else {
			h.Until = text
		}
	}
}

func (h *header) checkRule(at Pos, s *Sources) {
	for _, required := range [][2]string{{"id", "depot.fuel_levy"}, {"version", "1.0.0"}} {
		if _, ok := h.entries[required[0]]; !ok && len(s.Errors) == 0 {
			s.Report(Errorf(at, "Rule: needs its %s", required[0]).Hintf("add an entry like %s: %s", required[0], required[1]))
		}
	}
	if h.Until != "" && h.Until < h.From {
		s.Report(Errorf(h.entries["effective until"], "effective until is earlier than effective from").
			Hintf("swap the two dates"))
	}
}

var permissionForms = []struct {
	phrase, scoped string
	kinds          []bytecode.PermissionKind
}{
	{"read files", "from", []bytecode.PermissionKind{bytecode.MayRead}},
	{"write files", "to", []bytecode.PermissionKind{bytecode.MayWrite}},
	{"filesystem operations", "on", []bytecode.PermissionKind{bytecode.MayRead, bytecode.MayWrite}},
	{"http requests", "to", []bytecode.PermissionKind{bytecode.MayHTTP}},
	{"call language models", "via", []bytecode.PermissionKind{bytecode.MayModel}},
	{"clock", "", []bytecode.PermissionKind{bytecode.MayClock}},
	{"current time", "", []bytecode.PermissionKind{bytecode.MayClock}},
	{"randomness|random", "", []bytecode.PermissionKind{bytecode.MayRandom}},
}

func (h *header) parserOf(l rawLine) *parser {
	return h.parser(scan(l, &reader{}))
}

// unquotedScope matches a path or URL without quotes, which the scanner would report as a stray character.
var unquotedScope = regexp.MustCompile(`(?i)^[\w\s]+\s(from|to|on)\s+[^"]*[/\\.:-]`)

func (h *header) permission(l rawLine) {
	if unquotedScope.MatchString(l.text) {
		panic(Errorf(l.pos(), "a scope goes in double quotes").Hintf(`write it like: Read files from "data/rates"`))
	}
	p := h.parserOf(l)
	if scope, ok := p.changingFiles(); ok {
		h.Permissions = append(h.Permissions, bytecode.Permission{Kind: bytecode.MayRead, Scope: scope, Changing: true})
		return
	}
	for _, f := range permissionForms {
		p.i = 0
		if !p.accept(f.phrase) {
			continue
		}
		scope := ""
		if f.scoped != "" && p.accept(f.scoped) {
			scope = p.scopeText(f.kinds[0] == bytecode.MayHTTP)
		}
		if !p.done() {
			break
		}
		for _, kind := range f.kinds {
			h.Permissions = append(h.Permissions, bytecode.Permission{Kind: kind, Scope: scope})
		}
		return
	}
	p.i = 0
	if last := p.end - 1; last > 1 && p.at("call") && p.match(last, "service") >= 0 {
		p.i = 1
		h.Permissions = append(h.Permissions, bytecode.Permission{Kind: bytecode.MayService, Scope: p.takeName(last).Key})
		return
	}
	if p.at("run") {
		panic(unsupportedConstruct(l.pos(), "Run catalog tool, with its permission entries,", callAService))
	}
	panic(Errorf(l.pos(), "this is not a permission").
		Hintf(`the permissions are: Read files [from "path"]; Read changing files [from "path"]; ` +
			`Write files [to "path"]; Filesystem operations [on "path"]; HTTP requests [to "scope"]; ` +
			`Call language models [via "provider"]; Call Name service; Clock; Randomness`))
}

// changingFiles reads `Read changing files [from "path"]`, or `Read files [from "path"] that change`.
func (p *parser) changingFiles() (scope string, ok bool) {
	changing := p.accept("read changing files")
	if !changing && !p.accept("read files") {
		return "", false
	}
	if p.accept("from") {
		scope = p.scopeText(false)
	}
	changing = changing || p.accept("[,] that|which change|changes")
	return scope, changing && p.done()
}

// scopeText reads the scope of a permission or a boundary.
func (p *parser) scopeText(isURL bool) string {
	at := p.pos()
	if p.peek().kind != tokenText {
		panic(p.expected("the scope in double quotes").Hintf(`write it like "data/rates"`))
	}
	scope := p.quotedText("the scope")
	if strings.TrimSpace(scope) == "" {
		panic(Errorf(at, "a scope cannot be empty").Hintf("leave the scope out to allow everything"))
	}
	if isURL {
		full := scope
		if !strings.Contains(scope, "://") {
			full = "https://" + scope
		}
		u, err := url.Parse(full)
		if err != nil || u.Hostname() == "" || u.User != nil || strings.ContainsAny(scope, "*?#") ||
			u.Scheme != "http" && u.Scheme != "https" {
			panic(Errorf(at, "an HTTP scope is a host, or a URL with no user, query or wildcard").
				Hintf(`write it like "https://api.example.com/v1"`))
		}
	}
	return scope
}

var writeBound = regexp.MustCompile(`(?i)^no\s+writes\s+outside\b`)

func (h *header) boundary(l rawLine) {
	if !writeBound.MatchString(l.text) {
		h.Boundaries = append(h.Boundaries, l.text)
		h.warnings = append(h.warnings, Errorf(l.pos(), "this boundary is a note and enforces nothing").
			Hintf(`only No writes outside "path" is enforced`))
		return
	}
	p := h.parserOf(l)
	p.expect("no writes outside")
	h.WriteBounds = append(h.WriteBounds, p.scopeText(false))
	p.finish()
}

// input scans a line of inputs:. The lines are parsed together, because they nest.
func (h *header) input(l rawLine) {
	h.inputLines = append(h.inputLines, line{Pos: l.pos(), indent: l.indent})
	next := &h.inputLines[len(h.inputLines)-1]
	if d := catch(func() { next.tokens = scan(l, h.reader) }); d != nil {
		if strings.ContainsAny(l.text, "[]?|") {
			d.Hintf(typesHint)
		}
		panic(d)
	}
}

func (h *header) declareInputs(l *loader) {
	if h.inputLines == nil {
		return
	}
	b := &blocks{loader: l, lines: h.inputLines}
	for _, d := range b.declarations(h.inputLines[0].indent, ofInputs) {
		h.inputs = append(h.inputs, d.name)
		if d.typ != nil {
			h.inputType.Fields = append(h.inputType.Fields, types.Field{Key: d.name.Key, Type: d.typ})
		}
	}
	if len(b.lines) > 0 {
		l.Report(misindented(b.lines[0].Pos, b.lines[0].indent, h.inputLines[0].indent))
	}
	h.inputLines = nil
}
