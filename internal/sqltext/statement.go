package sqltext

import (
	"slices"
	"strings"
)

// A parser fills in a Statement. This file has the kinds of statement that are not queries.
type parser struct {
	syntax
	s      *Statement
	scope  *scope
	depth  int
	tables map[string]bool // those in s.Tables, once there are many
	ctes   map[string]bool
}

func (p *parser) statement(r run) {
	start := r
	for p.first(start).Is("(") {
		start.from++
	}
	if r.empty() {
		return
	}
	verb := p.keyword(start, start.from)
	p.s.Verb = verb
	p.s.MayWrite = !readingVerbs[verb] && verb != "with"
	rest := start.after(start.from)
	switch verb {
	case "select", "with", "values", "table", "insert", "update", "delete", "merge":
		p.s.Verb = p.query(r, nil, true)
		p.s.MayWrite = p.s.MayWrite || !readingVerbs[p.s.Verb]
	case "explain":
		p.explain(rest)
	case "copy":
		p.copy(rest)
	case "declare":
		p.name(rest)
		p.query(rest.after(p.find(rest, "for")), nil, true)
	case "prepare":
		p.prepare(rest)
	case "savepoint", "execute", "close", "listen", "unlisten", "show", "reset":
		p.name(rest)
	case "notify":
		p.name(rest)
		p.expression(rest, Column{Name: "payload"})
	case "release", "deallocate", "fetch", "move":
		p.name(run{max(rest.from, rest.to-1), rest.to})
	case "commit", "rollback":
		p.s.MayWrite = p.first(rest).Is("prepared")
		if p.find(rest, "to") < rest.to {
			p.name(run{rest.to - 1, rest.to})
		}
	case "set":
		p.set(rest)
	case "truncate", "lock":
		p.accept(&rest, "table")
		p.tableList(rest)
	case "create", "alter", "drop":
		p.definition(rest)
	default:
		p.expression(rest, Column{})
	}
	// A text of several statements is not one that only reads.
	p.s.MayWrite = p.s.MayWrite || slices.ContainsFunc(p.tokens, func(t Token) bool { return t.Is(";") })
}

// name takes the name that r starts with as the statement's.
func (p *parser) name(r run) {
	t := p.first(r)
	if !t.isName() || t.Is("all") {
		return
	}
	for i := r.from + 1; p.at(r, i).Is(".") && p.at(r, i+1).isName() && i < r.from+2*maxWrappers; i += 2 {
		t.Value += "." + p.tokens[i+1].Value
	}
	p.s.Name = t
}

func (p *parser) set(r run) {
	if !p.at(r, r.from+1).Is("=") && !p.at(r, r.from+1).Is("to") && !p.accept(&r, "local") {
		p.accept(&r, "session")
	}
	p.name(r)
	name := p.s.Name.Value
	p.nameAll(r, Column{Name: name[strings.LastIndexByte(name, '.')+1:]})
}

func (p *parser) prepare(r run) {
	as := p.find(r, "as")
	if as == r.to {
		p.s.MayWrite = true // PREPARE TRANSACTION
		return
	}
	p.name(r)
	p.query(r.after(as), nil, false)
	p.s.MayWrite = false
}

func (p *parser) explain(r run) {
	options, _ := p.group(&r)
	runs := p.find(options, "analyze", "analyse") < options.to
	if p.accept(&r, "analyze") || p.accept(&r, "analyse") {
		runs = true
	}
	p.accept(&r, "verbose")
	verb := p.query(r, nil, false)
	p.s.MayWrite = runs && (p.s.MayWrite || !readingVerbs[verb])
}

func (p *parser) copy(r run) {
	if query, ok := p.group(&r); ok {
		p.query(query, nil, true)
		return
	}
	p.accept(&r, "binary")
	if ref, ok := p.reference(&r); ok {
		p.addTable(ref.table())
	}
	if columns, ok := p.group(&r); ok {
		p.s.CopyColumns = p.names(columns)
	}
	p.s.MayWrite = !p.accept(&r, "to", "stdout")
}

func (p *parser) tableList(r run) {
	for _, item := range p.items(r) {
		p.accept(&item, "only")
		if ref, ok := p.reference(&item); ok {
			p.addTable(ref.table())
		}
	}
}

// definition reads what follows CREATE, ALTER or DROP.
func (p *parser) definition(r run) {
	head := run{r.from, min(r.to, r.from+4)}
	if kind := p.find(head, "table", "view", "index", "trigger"); kind < head.to {
		rest := r.after(kind)
		if t := p.tokens[kind]; t.Is("index") || t.Is("trigger") {
			rest = rest.after(p.find(rest, "on"))
		}
		if !p.accept(&rest, "if", "exists") {
			p.accept(&rest, "if", "not", "exists")
		}
		p.accept(&rest, "only")
		if ref, ok := p.reference(&rest); ok {
			p.addTable(ref.table())
		}
		if query := rest.after(p.find(rest, "as")); p.isQuery(query) {
			p.query(query, nil, false)
			return
		}
	}
	// A role, a user mapping and a subscription each give a password after a keyword.
	for i := r.from + 1; i < r.to; i++ {
		if before := p.tokens[i-1]; before.isName() && (before.Value == "password" || before.Value == "connection") {
			p.nameValue(i, Column{Name: "password"})
		}
	}
	p.expression(r, Column{})
}

func (p *parser) addTable(name string) {
	const few = 16
	if len(p.s.Tables) < few {
		if !slices.Contains(p.s.Tables, name) {
			p.s.Tables = append(p.s.Tables, name)
		}
		return
	}
	if p.tables == nil {
		p.tables = map[string]bool{}
		for _, known := range p.s.Tables {
			p.tables[known] = true
		}
	}
	if !p.tables[name] {
		p.tables[name] = true
		p.s.Tables = append(p.s.Tables, name)
	}
}
