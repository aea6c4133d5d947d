package sqltext

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// A Change is a write to one table, in a form that does not depend on how its statement was spelled.
//
// Its Value is a record. The member values has what each column is set to, and the member where has the conditions:
//
//	SET total = 5                  values.total = 5
//	SET total = total + 5          values.total = ["total + ?", 5]
//	WHERE id = 7                   where.id = 7
//	WHERE total > 5                where[">"].total = 5
//	WHERE a = 1 OR b = 2           where["(a = ? or b = ?)"] = [{"a": 1}, {"b": 2}]
//	ON CONFLICT (id) DO NOTHING    where["on conflict"].target = "id"
//
// A write of several rows gives a change for each, and so does a condition id IN (1, 2). A write that cannot be read in
// this way has the members sql, its text without quoting and in lower case, and params, its values in that order.
type Change struct {
	Verb  string
	Table string
	Value value.Value
}

// Changes returns what the statement writes when params are bound to $1 and on. There is at least one change if
// MayWrite is true, and none otherwise.
func (s *Statement) Changes(params []value.Value) []Change {
	if !s.MayWrite {
		return nil
	}
	c := changeReader{syntax: newSyntax(s.Tokens), s: s, params: params, budget: new(int)}
	size := len(s.Tokens)
	for _, param := range params {
		size += int(value.JSONLength(param)) / 2
	}
	for _, literal := range s.Literals {
		size += len(literal.Value) / 2
	}
	*c.budget = workPerToken*size + minBudget
	records, ok := c.read()
	if !ok || len(records) == 0 || *c.budget < 0 {
		whole := changeReader{syntax: c.syntax, s: s, params: params, budget: new(int)}
		text, values := whole.canonical(c.whole(), true)
		records = []value.Value{value.Record(field("sql", value.Text(text)), field("params", value.List(values)))}
	}
	changes := make([]Change, len(records))
	for i, record := range records {
		changes[i] = Change{s.Verb, s.Table, record}
	}
	return changes
}

// CopyChanges returns the rows of a COPY FROM as the INSERTs that would do the same.
func (s *Statement) CopyChanges(rows [][]value.Value) []Change {
	changes := make([]Change, len(rows))
	for i, row := range rows {
		fields := make([]value.Field, len(row))
		for j, cell := range row {
			fields[j] = field(columnName(s.CopyColumns, j), uniform(cell))
		}
		changes[i] = Change{"INSERT", s.Table, value.Record(field("values", value.Record(fields...)))}
	}
	return changes
}

func field(key string, v value.Value) value.Field { return value.Field{Key: validText(key), Value: v} }

// columnName names a column by its place, from 1, if there is no list.
func columnName(names []string, i int) string {
	if i < len(names) {
		return names[i]
	}
	return strconv.Itoa(i + 1)
}

// The clauses that rows share are read once for each row. A budget of tokens keeps that linear in the size of the
// statement and its values; past it the statement is compared by its text.
const (
	workPerToken = 32
	minBudget    = 1 << 12
)

type changeReader struct {
	syntax
	s      *Statement
	params []value.Value
	budget *int
	w      write
	// row has the current row of a list of values that the statement reads from, or the row that is excluded.
	row      map[string]value.Value
	rowAlias string
	// key is the column whose condition was split into a change for each value, and keyValue the current one.
	key      string
	keyValue value.Value
}

func (c changeReader) spend(r run) bool {
	*c.budget -= r.to - r.from + 1
	return *c.budget >= 0
}

func (c changeReader) read() ([]value.Value, bool) {
	r := c.whole()
	verb := c.keyword(r, 0)
	several := slices.ContainsFunc(c.tokens, func(t Token) bool { return t.Is(";") })
	if several || verb != "insert" && verb != "update" && verb != "delete" {
		return nil, false
	}
	var ok bool
	if c.w, ok = c.writeParts(verb, r.after(0)); !ok || !c.w.stray.empty() {
		return nil, false
	}
	if verb == "insert" {
		return c.inserts()
	}
	if c.w.from.empty() {
		return c.updates()
	}
	list, ok := c.valueList(c.w.from)
	if !ok {
		return nil, false
	}
	var records []value.Value
	for _, row := range list.rows {
		more, ok := c.onRow(list, row).updates()
		if !ok {
			return nil, false
		}
		records = append(records, more...)
	}
	return records, true
}

func (c changeReader) inserts() ([]value.Value, bool) {
	rows, ok := c.insertedRows()
	if !ok {
		return nil, false
	}
	names := c.names(c.w.columns)
	if len(names) > 0 && c.w.columns.to-c.w.columns.from != 2*len(names)-1 {
		return nil, false // it sets a part of a column
	}
	records := make([]value.Value, len(rows))
	for i, row := range rows {
		var fields []value.Field
		for j, v := range row {
			if !value.Equal(v, defaultValue) {
				fields = append(fields, field(columnName(names, j), v))
			}
		}
		values := value.Record(fields...)
		records[i] = value.Record(field("values", values))
		if c.w.conflict.empty() {
			continue
		}
		conflict, ok := c.onConflict(values)
		if !ok {
			return nil, false
		}
		records[i] = records[i].With("where", value.Record(field("on conflict", conflict)))
	}
	return records, true
}

var defaultValue = value.List([]value.Value{value.Text("default")})

func (c changeReader) insertedRows() ([][]value.Value, bool) {
	r := c.w.rows
	if c.accept(&r, "default", "values") {
		return [][]value.Value{nil}, r.empty()
	}
	if c.accept(&r, "values") {
		return c.tuples(r)
	}
	if !c.accept(&r, "select") {
		return nil, false
	}
	list, _, from, rest := c.selectParts(r)
	if c.first(list).Is("distinct") || !rest.empty() && !c.first(rest).Is("order") ||
		c.find(r, "limit", "offset", "fetch", "union", "intersect", "except") < r.to {
		return nil, false
	}
	items := c.items(list)
	for i, item := range items {
		items[i], _ = c.labelled(item)
	}
	if from.empty() {
		return c.selectedRows(items)
	}
	source, ok := c.valueList(from)
	if !ok || len(items) == 1 && c.at(list, list.to-1).Is("*") {
		return source.rows, ok
	}
	rows := make([][]value.Value, len(source.rows))
	for i, row := range source.rows {
		if !c.spend(list) || !c.spend(run{0, len(row)}) {
			return nil, false
		}
		rows[i] = c.onRow(source, row).values(items)
	}
	return rows, true
}

func (c changeReader) onConflict(excluded value.Value) (value.Value, bool) {
	if !c.spend(c.w.conflict) {
		return value.Value{}, false
	}
	target, set, where := c.conflictParts(c.w.conflict)
	text, values := c.canonical(target, true)
	if items, ok := c.tuple(target); ok && len(values) == 0 {
		names := make([]string, len(items))
		for i, item := range items {
			names[i], _ = c.canonical(item, false)
		}
		slices.Sort(names)
		text = strings.Join(names, ", ")
	}
	fields := []value.Field{field("target", value.Text(text))}
	if len(values) > 0 {
		fields = append(fields, field("params", value.List(values)))
	}
	c.rowAlias = "excluded"
	c.row = map[string]value.Value{}
	for i, name := range excluded.Keys() {
		c.row[name] = excluded.Values()[i]
	}
	if !set.empty() {
		assigned, ok := c.assigned(c.assignments(set), nil)
		if !ok {
			return value.Value{}, false
		}
		fields = append(fields, field("values", assigned))
	}
	if !where.empty() {
		fields = append(fields, field("where", conditionRecord(c.conditions(where))))
	}
	return value.Record(fields...), true
}

// updates reads an UPDATE or a DELETE.
func (c changeReader) updates() ([]value.Value, bool) {
	if !c.spend(c.w.where) || !c.spend(c.w.set) {
		return nil, false
	}
	conditions := c.conditions(c.w.where)
	keys := []value.Value{{}}
	split := onlyList(conditions)
	if split >= 0 {
		c.key = conditions[split].column
		keys = conditions[split].value.Items()
	}
	branches := map[int]map[string]run{}
	assignments := c.assignments(c.w.set)
	records := make([]value.Value, len(keys))
	for i, key := range keys {
		if split >= 0 {
			c.keyValue = key
			conditions[split] = condition{operator: "=", column: c.key, value: key}
		}
		if !c.spend(run{0, 4 * len(conditions)}) {
			return nil, false
		}
		records[i] = value.Record(field("where", conditionRecord(conditions)))
		if c.w.set.empty() {
			continue
		}
		assigned, ok := c.assigned(assignments, branches)
		if !ok {
			return nil, false
		}
		records[i] = records[i].With("values", assigned)
	}
	return records, *c.budget >= 0
}

// assigned returns the values of a SET. branches caches the CASE expressions that choose by the key.
func (c changeReader) assigned(set []assignment, branches map[int]map[string]run) (value.Value, bool) {
	var fields []value.Field
	for _, a := range set {
		values := []run{a.value}
		if a.tuple {
			values, _ = c.tuple(a.value)
		}
		width := 2*len(a.columns) - 1
		if a.tuple {
			width += 2
		}
		if len(values) != len(a.columns) || a.target.to-a.target.from != width {
			return value.Value{}, false
		}
		for i, r := range values {
			r = c.branchFor(r, branches)
			if !c.spend(r) {
				return value.Value{}, false
			}
			fields = append(fields, field(a.columns[i], c.value(r)))
		}
	}
	return value.Record(fields...), true
}

// branchFor returns the result for the current key, if r is CASE WHEN id = 1 THEN a WHEN id = 2 THEN b END, as an ORM
// writes an update of many rows. Otherwise it returns r.
func (c changeReader) branchFor(r run, cache map[int]map[string]run) run {
	if c.key == "" || cache == nil {
		return r
	}
	branches, known := cache[r.from]
	if !known {
		branches = c.branches(c.bare(r))
		cache[r.from] = branches
	}
	return cmp.Or(branches[c.keyValue.String()], r)
}

func (c changeReader) branches(r run) map[string]run {
	if !c.accept(&r, "case") || !c.at(r, r.to-1).Is("end") {
		return nil
	}
	r.to--
	if c.find(r, "case") < r.to {
		return nil
	}
	subject := r.before(c.find(r, "when"))
	if name, ok := c.ownColumn(subject); !subject.empty() && (!ok || name != c.key) {
		return nil
	}
	r.from = subject.to
	branches := map[string]run{}
	for c.accept(&r, "when") {
		then := c.find(r, "then")
		end := c.find(r.after(then), "when", "else")
		key := c.value(r.before(then))
		if subject.empty() {
			tests := c.conditions(r.before(then))
			if len(tests) != 1 || tests[0].operator != "=" || tests[0].column != c.key {
				return nil
			}
			key = tests[0].value
		}
		if key.Kind() == value.KindList {
			return nil
		}
		if _, earlier := branches[key.String()]; !earlier {
			branches[key.String()] = run{min(then+1, end), end}
		}
		r.from = end
	}
	return branches
}
