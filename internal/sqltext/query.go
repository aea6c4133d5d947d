package sqltext

import "cmp"

// A scope is the tables that one SELECT, INSERT, UPDATE, DELETE or MERGE can see.
type scope struct {
	outer   *scope
	sources []source
	reads   bool // it or a scope around it has a table or a subquery among its sources
	calls   bool // it calls a function that is not known to only read
	// feeds has, for a column of a list of values, the column that it is written to.
	feeds map[string]Column
}

type source struct{ alias, table string }

// maxSources bounds the sources of a scope that a name is sought among.
const maxSources = 64

func (p *parser) enter() {
	p.scope = &scope{outer: p.scope, reads: p.scope != nil && p.scope.reads}
}

func (p *parser) leave() {
	if p.scope.calls && !p.scope.reads {
		p.s.MayWrite = true
	}
	p.scope = p.scope.outer
}

func (p *parser) addSource(alias, table string) {
	p.scope.reads = true
	if len(p.scope.sources) < maxSources {
		p.scope.sources = append(p.scope.sources, source{alias, table})
	}
}

// resolve finds a column's table. Without a qualifier that is only known if there is one table to choose from.
func (p *parser) resolve(ref reference) Column {
	sc := p.scope
	for range maxWrappers {
		if sc == nil {
			break
		}
		if ref.qualifier == "" && len(sc.sources) > 1 {
			break
		}
		for _, source := range sc.sources {
			if source.alias != ref.qualifier && ref.qualifier != "" {
				continue
			}
			if inner, ok := p.s.labels[ref.name]; ok && source.table == "" {
				return inner
			}
			return Column{source.table, ref.name}
		}
		sc = sc.outer
	}
	return Column{Name: ref.name}
}

// query reads a statement that can stand in a WITH, and returns its verb. Its output goes to the columns targets, if
// those are known. main is true if its output is the statement's.
func (p *parser) query(r run, targets []Column, main bool) (verb string) {
	if p.depth >= maxDepth {
		p.s.MayWrite = true
		return ""
	}
	p.depth++
	defer func() { p.depth-- }()
	if p.accept(&r, "with") {
		p.with(&r)
	}
	verb = p.keyword(r, r.from)
	switch verb {
	case "insert", "update", "delete", "merge":
		p.write(verb, r.after(r.from), main)
		return verb
	}
	for first := true; !r.empty(); first = false {
		end := p.find(r, "union", "intersect", "except")
		branch := p.branch(r.before(end), targets, main && first)
		if first {
			verb = branch
		}
		r = r.after(end)
		if !p.accept(&r, "all") {
			p.accept(&r, "distinct")
		}
	}
	return verb
}

// with moves r past the queries of a WITH.
func (p *parser) with(r *run) {
	p.accept(r, "recursive")
	if p.ctes == nil {
		p.ctes = map[string]bool{}
	}
	for p.first(*r).isName() {
		name := p.first(*r).Value
		r.from++
		columns, _ := p.group(r)
		p.accept(r, "as")
		p.accept(r, "not")
		p.accept(r, "materialized")
		body, _ := p.group(r)
		p.ctes[name] = true
		p.query(body, columnsOf("", p.names(columns)), false)
		if t := p.first(*r); t.Is("search") || t.Is("cycle") {
			r.from = p.find(*r, "select", "insert", "update", "delete", "merge", "as")
			if p.first(*r).Is("as") {
				p.s.MayWrite = true // the next query's name has been passed, so the rest is not read
				return
			}
		}
		if !p.accept(r, ",") {
			return
		}
	}
}

func columnsOf(table string, names []string) []Column {
	columns := make([]Column, len(names))
	for i, name := range names {
		columns[i] = Column{table, name}
	}
	return columns
}

func columnAt(columns []Column, i int) Column {
	if i < len(columns) {
		return columns[i]
	}
	return Column{}
}

// branch reads one side of a UNION.
func (p *parser) branch(r run, targets []Column, main bool) (verb string) {
	if inside, ok := p.group(&r); ok {
		verb = p.query(inside, targets, main)
		p.expression(r, Column{})
		return verb
	}
	verb = p.keyword(r, r.from)
	rest := r.after(r.from)
	p.enter()
	defer p.leave()
	switch verb {
	case "select":
		p.selection(rest, targets, main)
	case "values":
		end := p.find(rest, "order", "limit", "offset", "fetch")
		for _, row := range p.items(rest.before(end)) {
			p.row(row, targets)
		}
		p.expression(run{end, rest.to}, Column{})
		p.scope.calls = p.scope.calls && len(targets) == 0
	case "table":
		p.from(rest, nil, main)
	default:
		p.expression(r, Column{})
	}
	return verb
}

// row names the items of (a, b), or the outputs of a subquery, after the columns.
func (p *parser) row(r run, columns []Column) {
	if items, ok := p.tuple(r); ok {
		for i, item := range items {
			p.expression(item, columnAt(columns, i))
		}
	} else if inside, ok := p.enclosed(r); ok {
		p.query(inside, columns, false)
	} else {
		p.expression(r, Column{})
	}
}

var afterFrom = []string{"where", "group", "having", "window", "order", "limit", "offset", "fetch", "for"}

// selectParts splits what follows SELECT into its list, its INTO, its FROM and the rest, which keeps its first word.
func (x syntax) selectParts(r run) (list, into, from, rest run) {
	end := x.find(r, afterFrom...)
	for x.at(r, end).Is("group") && x.at(r, end-1).Is("within") {
		end = x.find(r.after(end), afterFrom...)
	}
	head := r.before(end)
	fromAt := x.find(head, "from")
	intoAt := x.find(head.before(fromAt), "into")
	return head.before(intoAt), run{intoAt, fromAt}, head.after(fromAt), run{end, r.to}
}

func (p *parser) selection(r run, targets []Column, main bool) {
	list, into, from, rest := p.selectParts(r)
	if p.accept(&into, "into") {
		p.s.MayWrite = true
		for _, word := range []string{"temp", "temporary", "unlogged", "table"} {
			p.accept(&into, word)
		}
		p.tableList(into)
	}
	if p.accept(&list, "distinct", "on") {
		on, _ := p.group(&list)
		p.expression(on, Column{})
	} else if !p.accept(&list, "distinct") {
		p.accept(&list, "all")
	}
	items := p.items(list)
	var whole []Column
	if len(items) == 1 && p.at(list, list.to-1).Is("*") {
		whole = targets
	}
	for i, item := range items[:min(len(items), len(targets))] {
		expression, _ := p.labelled(item)
		p.feed(expression, targets[i])
	}
	p.from(from, whole, main && into.empty())
	p.outputList(items, targets, main)
	p.expression(rest, Column{})
}

// feed notes that r, if it is a column, is written to target.
func (p *parser) feed(r run, target Column) {
	if ref, ok := p.plainColumn(p.bare(r)); ok {
		if p.scope.feeds == nil {
			p.scope.feeds = map[string]Column{}
		}
		p.scope.feeds[ref.name] = target
	}
}

func (p *parser) outputList(items []run, targets []Column, main bool) {
	for i, item := range items {
		expression, label := p.labelled(item)
		source, _ := p.columnIn(expression, 0)
		target := columnAt(targets, i)
		if target.Name == "" && source.Name == "" {
			target.Name = label
		}
		p.expression(expression, target)
		if label != "" && source.Name != "" {
			if p.s.labels == nil {
				p.s.labels = map[string]Column{}
			}
			p.s.labels[label] = source
		}
		if main {
			if p.s.outputs == nil {
				p.s.outputs = make([]output, 0, len(items))
			}
			p.s.outputs = append(p.s.outputs, output{cmp.Or(label, p.at(item, item.to-1).Value), source})
		}
	}
}

// from reads the sources of a query. whole is where all their columns go, for SELECT *.
func (p *parser) from(r run, whole []Column, main bool) {
	var conditions []run
	for _, item := range p.items(r) {
		for !item.empty() {
			end := p.find(item, "join")
			rest := p.source(item.before(end), whole, main)
			conditions = append(conditions, rest)
			item = item.after(end)
		}
	}
	for _, condition := range conditions {
		p.expression(condition, Column{})
	}
}

// source reads one table, subquery or function, and returns what follows it, such as the condition of a join.
func (p *parser) source(r run, whole []Column, main bool) (rest run) {
	p.accept(&r, "lateral")
	p.accept(&r, "only")
	ref, named := p.reference(&r)
	inside, grouped := p.group(&r)
	p.accept(&r, "with", "ordinality")
	alias := p.alias(&r)
	columns := whole
	if list, ok := p.group(&r); ok && len(whole) == 0 {
		for _, name := range p.names(list) {
			columns = append(columns, cmp.Or(p.scope.feeds[name], Column{Name: name}))
		}
	}
	switch {
	case named && grouped:
		p.noteCall(ref.name)
		if ref.name != "unnest" {
			p.expression(inside, Column{})
			break
		}
		if len(columns) == 0 {
			columns = []Column{cmp.Or(p.scope.feeds[alias], Column{Name: alias})}
		}
		for i, array := range p.items(inside) {
			p.expression(array, columnAt(columns, i))
		}
	case named && ref.qualifier == "" && p.ctes[ref.name]:
		p.addSource(cmp.Or(alias, ref.name), "")
	case named:
		p.addTable(ref.table())
		p.addSource(cmp.Or(alias, ref.name), ref.table())
		if main && p.s.Table == "" {
			p.s.Table = ref.table()
		}
	case grouped && (p.isQuery(inside) || alias != ""):
		p.query(inside, columns, false)
		p.addSource(alias, "")
	case grouped && p.depth < maxDepth:
		p.depth++
		p.from(inside, whole, main)
		p.depth--
	}
	return r
}
