package sqltext

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// A condition is one of the terms that a WHERE joins with AND.
type condition struct {
	// operator is the whole text of a term that does not compare a column.
	operator string
	column   string
	value    value.Value
}

// mirrored has the operator that means the same with its operands swapped.
var mirrored = map[string]string{"=": "=", "<>": "<>", "<": ">", ">": "<", "<=": ">=", ">=": "<="}

func (c changeReader) conditions(where run) []condition {
	var all []condition
	for _, term := range c.terms(nil, where, 0) {
		found, ok := c.columnConditions(term)
		if !ok {
			text, values := c.canonical(term, true)
			found = []condition{{operator: text, value: value.List(values)}}
		}
		all = append(all, found...)
	}
	return all
}

// terms appends the operands of the ANDs in r.
func (c changeReader) terms(dst []run, r run, depth int) []run {
	if r.empty() {
		return dst
	}
	if depth > maxDepth {
		return append(dst, r)
	}
	if inside, ok := c.enclosed(r); ok && !c.isQuery(inside) {
		return c.terms(dst, inside, depth+1)
	}
	if c.find(r, "or", "case") < r.to {
		return append(dst, r)
	}
	for from := r.from; ; {
		end := c.find(run{from, r.to}, "and", "between")
		if c.at(r, end).Is("between") {
			end = c.find(r.after(c.find(r.after(end), "and")), "and")
		}
		if from == r.from && end == r.to {
			return append(dst, r)
		}
		dst = c.terms(dst, run{from, end}, depth+1)
		if end == r.to {
			return dst
		}
		from = end + 1
	}
}

// ownColumn returns the column of the written table that r is, if it is nothing else.
func (c changeReader) ownColumn(r run) (name string, ok bool) {
	for range maxWrappers {
		if inside, ok := c.enclosed(r); ok {
			r = inside
		}
	}
	ref, ok := c.plainColumn(r)
	if _, inRow := c.cell(ref); !ok || inRow {
		return "", false
	}
	return ref.name, c.isOwn(ref)
}

func (c changeReader) isOwn(ref reference) bool {
	return ref.qualifier == "" || ref.qualifier == c.w.alias || c.w.alias == "" && ref.qualifier == c.w.table.name
}

// columnConditions reads a term that compares a column of the written table with something.
func (c changeReader) columnConditions(term run) ([]condition, bool) {
	if c.find(term, "or", "case") < term.to {
		return nil, false
	}
	flag := term
	negated := c.accept(&flag, "not")
	if name, ok := c.ownColumn(flag); ok {
		return []condition{{"=", name, value.Bool(!negated)}}, true
	}
	parts, ok := c.comparison(term)
	if !ok {
		return nil, false
	}
	operator, _ := c.canonical(parts.operator, false)
	name, ok := c.ownColumn(parts.left)
	other := parts.right
	if !ok && mirrored[operator] != "" {
		name, ok = c.ownColumn(parts.right)
		operator = mirrored[operator]
		other = parts.left
	}
	if _, chained := c.comparison(other); !ok || chained {
		return nil, false
	}
	switch {
	case operator == "between" && !c.first(other).Is("symmetric"):
		and := c.find(other, "and")
		return []condition{{">=", name, c.value(other.before(and))}, {"<=", name, c.value(other.after(and))}}, true
	case operator == "is" && c.value(other).Kind() == value.KindBool:
		operator = "="
	case operator == "in" || operator == "not in":
		if items, ok := c.tuple(other); ok {
			return []condition{listCondition(operator, name, c.values(items))}, true
		}
	case operator == "=" && c.accept(&other, "any"):
		items, ok := c.array(other)
		return []condition{listCondition("in", name, items)}, ok
	case operator == "<>" && c.accept(&other, "all"):
		items, ok := c.array(other)
		return []condition{listCondition("not in", name, items)}, ok
	}
	return []condition{{operator, name, c.value(other)}}, true
}

// setOperator marks a condition whose value is a set of values, where "in" is followed by a subquery.
const setOperator = "in list"

func listCondition(operator, column string, items []value.Value) condition {
	items = sortedValues(items)
	items = slices.CompactFunc(items, value.Equal)
	switch {
	case len(items) == 1 && operator == "in":
		return condition{"=", column, items[0]}
	case len(items) == 1:
		return condition{"<>", column, items[0]}
	}
	return condition{operator + " list", column, value.List(items)}
}

func sortedValues(items []value.Value) []value.Value {
	type keyed struct {
		key   string
		value value.Value
	}
	all := make([]keyed, len(items))
	for i, item := range items {
		all[i] = keyed{string(value.AppendJSON(nil, item)), item}
	}
	// Shorter first puts whole numbers in order, so that ids which have all moved keep their places.
	slices.SortFunc(all, func(a, b keyed) int {
		if len(a.key) != len(b.key) {
			return len(a.key) - len(b.key)
		}
		return strings.Compare(a.key, b.key)
	})
	sorted := make([]value.Value, len(all))
	for i := range all {
		sorted[i] = all[i].value
	}
	return sorted
}

// onlyList returns the index of the one condition that lists values for a column, or -1.
func onlyList(conditions []condition) int {
	found := -1
	for i, c := range conditions {
		if c.operator != setOperator || c.value.Len() == 0 {
			continue
		}
		if found >= 0 {
			return -1
		}
		found = i
	}
	return found
}

func conditionRecord(conditions []condition) value.Value {
	type place struct{ operator, column string }
	values := map[place][]value.Value{}
	for _, c := range conditions {
		at := place{c.operator, c.column}
		values[at] = append(values[at], c.value)
	}
	var fields []value.Field
	byOperator := map[string][]value.Field{}
	for at, all := range values {
		v := all[0]
		if len(all) > 1 {
			v = value.Record(field("all", value.List(sortedValues(all))))
		}
		switch {
		case at.column == "":
			// The parentheses keep a term's text from being taken for a column or an operator.
			fields = append(fields, field("("+at.operator+")", v))
		case at.operator == "=" && isPlainName(at.column) && !reserved[at.column] && at.column != "between":
			fields = append(fields, field(at.column, v))
		default:
			byOperator[at.operator] = append(byOperator[at.operator], field(at.column, v))
		}
	}
	for operator, columns := range byOperator {
		fields = append(fields, field(operator, value.Record(columns...)))
	}
	return value.Record(fields...)
}

func isPlainName(name string) bool {
	for i := range len(name) {
		if !isNamePart(name[i]) {
			return false
		}
	}
	return name != "" && isLetter(name[0])
}
