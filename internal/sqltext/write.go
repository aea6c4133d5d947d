package sqltext

import "cmp"

// A write is the parts of an INSERT, UPDATE, DELETE or MERGE. No run has the keyword that starts its clause.
type write struct {
	table reference
	alias string

	columns  run // INSERT's list
	rows     run // INSERT's VALUES or query, with that word
	conflict run
	set      run
	from     run // UPDATE's FROM, or the USING of DELETE or MERGE
	where    run
	actions  run // MERGE's WHEN clauses, with those words

	returning run
	// stray is what fits no clause. A statement that has any is not understood.
	stray run
}

// writeParts splits what follows the verb.
func (x syntax) writeParts(verb string, r run) (w write, ok bool) {
	if !x.accept(&r, "into") {
		x.accept(&r, "from")
	}
	x.accept(&r, "only")
	if w.table, ok = x.reference(&r); !ok {
		return w, false
	}
	if verb != "insert" || x.first(r).Is("as") {
		w.alias = x.alias(&r)
	}
	// cut takes the clause that starts with the keyword off the end of r.
	cut := func(keyword string) run {
		i := x.find(r, keyword)
		clause := r.after(i)
		r.to = i
		return clause
	}
	w.returning = cut("returning")
	switch verb {
	case "insert":
		rest := r
		if list, ok := x.group(&rest); ok && !x.isQuery(list) {
			w.columns = list
			r = rest
		}
		if !x.accept(&r, "overriding", "system", "value") {
			x.accept(&r, "overriding", "user", "value")
		}
		on := x.find(r, "on")
		for on < r.to && !x.at(r, on+1).Is("conflict") {
			on = x.find(r.after(on), "on")
		}
		w.rows = r.before(on)
		w.conflict = r.after(on + 1)
		return w, true
	case "update":
		w.where = cut("where")
		w.from = cut("from")
		w.set = cut("set")
	case "delete":
		w.where = cut("where")
		w.from = cut("using")
	case "merge":
		w.actions = run{x.find(r, "when"), r.to}
		r.to = w.actions.from
		w.from = cut("using")
	}
	w.stray = r
	return w, true
}

// An assignment is an item of SET. It has several columns in SET (a, b) = (1, 2).
type assignment struct {
	target  run
	columns []string
	tuple   bool
	value   run
}

func (x syntax) assignments(r run) []assignment {
	var all []assignment
	for _, item := range x.items(r) {
		equals := item.from
		for equals < item.to && !x.tokens[equals].Is("=") {
			equals = min(x.next(equals), item.to)
		}
		a := assignment{target: item.before(equals), value: item.after(equals)}
		list, ok := x.enclosed(a.target)
		if !ok {
			list = a.target
		}
		a.tuple = ok
		a.columns = x.names(list)
		all = append(all, a)
	}
	return all
}

// conflictParts splits what follows ON CONFLICT. set is empty for DO NOTHING.
func (x syntax) conflictParts(r run) (target, set, where run) {
	do := x.find(r, "do")
	action := r.after(do)
	if !x.accept(&action, "update", "set") {
		return r.before(do), run{}, run{}
	}
	end := x.find(action, "where")
	return r.before(do), action.before(end), action.after(end)
}

func (p *parser) write(verb string, r run, main bool) {
	p.s.MayWrite = true
	w, ok := p.writeParts(verb, r)
	if !ok {
		p.expression(r, Column{})
		return
	}
	table := w.table.table()
	p.addTable(table)
	if main || p.s.Table == "" {
		p.s.Table = table
	}
	p.query(w.rows, columnsOf(table, p.names(w.columns)), false)

	p.enter()
	defer p.leave()
	p.addSource(cmp.Or(w.alias, w.table.name), table)
	assignments := p.assignments(w.set)
	for _, a := range assignments {
		if len(a.columns) == 1 {
			p.feed(a.value, Column{table, a.columns[0]})
		}
	}
	p.from(w.from, nil, false)
	p.assign(table, assignments)
	p.expression(w.where, Column{})
	p.expression(w.stray, Column{})
	if current := w.where; p.accept(&current, "current", "of") {
		p.name(current)
	}

	target, set, where := p.conflictParts(w.conflict)
	p.expression(target, Column{})
	p.assign(table, p.assignments(set))
	p.expression(where, Column{})

	p.mergeActions(table, w.actions)
	p.outputList(p.items(w.returning), nil, main)
}

func (p *parser) assign(table string, assignments []assignment) {
	for _, a := range assignments {
		columns := columnsOf(table, a.columns)
		if a.tuple {
			p.row(a.value, columns)
		} else {
			p.expression(a.value, columnAt(columns, 0))
		}
	}
}

func (p *parser) mergeActions(table string, r run) {
	for !r.empty() {
		then := p.find(r, "then")
		p.expression(r.before(then), Column{})
		r = r.after(then)
		end := p.find(r, "when")
		for end < r.to && !p.at(r, end+1).Is("matched") && !p.at(r, end+2).Is("matched") {
			end = p.find(r.after(end), "when")
		}
		action := r.before(end)
		if p.accept(&action, "update", "set") {
			p.assign(table, p.assignments(action))
		} else if p.accept(&action, "insert") {
			list, _ := p.group(&action)
			p.row(action.after(p.find(action, "values")), columnsOf(table, p.names(list)))
		}
		r.from = end
	}
}
