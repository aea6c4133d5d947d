package sqltext

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// A valueList is rows that a statement carries with it: (VALUES (1, 2)) AS v (a, b), or unnest($1, $2) AS v (a, b).
type valueList struct {
	alias   string
	columns []string
	rows    [][]value.Value
}

func (c changeReader) onRow(list valueList, row []value.Value) changeReader {
	c.rowAlias = list.alias
	c.row = map[string]value.Value{}
	for i, name := range list.columns[:min(len(list.columns), len(row))] {
		c.row[name] = row[i]
	}
	return c
}

// valueList reads a FROM that has nothing else.
func (c changeReader) valueList(r run) (list valueList, ok bool) {
	unnest := c.accept(&r, "unnest")
	inside, _ := c.group(&r)
	list.alias = c.alias(&r)
	columns, _ := c.group(&r)
	list.columns = c.names(columns)
	switch {
	case !r.empty():
	case unnest:
		list.rows, ok = c.unnested(c.items(inside))
		if len(list.columns) == 0 {
			list.columns = []string{list.alias}
		}
	case c.accept(&inside, "values"):
		list.rows, ok = c.tuples(inside)
	}
	return list, ok
}

// tuples reads what follows VALUES.
func (c changeReader) tuples(r run) ([][]value.Value, bool) {
	var rows [][]value.Value
	for _, row := range c.items(r) {
		items, ok := c.tuple(row)
		if !ok {
			return nil, false
		}
		rows = append(rows, c.values(items))
	}
	return rows, true
}

// selectedRows reads a select list that has no FROM. It gives one row of constants, or one for each element of the
// arrays that it unnests.
func (c changeReader) selectedRows(items []run) ([][]value.Value, bool) {
	var arrays []run
	var places []int
	row := make([]value.Value, len(items))
	for i, item := range items {
		array := c.bare(item)
		if c.accept(&array, "unnest") {
			arrays = append(arrays, array)
			places = append(places, i)
			continue
		}
		row[i] = c.value(item)
	}
	if len(arrays) == 0 {
		return [][]value.Value{row}, true
	}
	rows, ok := c.unnested(arrays)
	for i, elements := range rows {
		*c.budget -= len(row)
		if *c.budget < 0 {
			return nil, false
		}
		rows[i] = slices.Clone(row)
		for j, place := range places {
			rows[i][place] = elements[j]
		}
	}
	return rows, ok
}

// unnested puts arrays side by side. As on the server, those that are short are filled with NULL.
func (c changeReader) unnested(arrays []run) ([][]value.Value, bool) {
	var rows [][]value.Value
	for i, array := range arrays {
		elements, ok := c.array(array)
		*c.budget -= len(elements) + len(arrays)*max(0, len(elements)-len(rows))
		if !ok || *c.budget < 0 {
			return nil, false
		}
		for j, element := range elements {
			if j == len(rows) {
				rows = append(rows, make([]value.Value, len(arrays)))
			}
			rows[j][i] = element
		}
	}
	return rows, true
}

// array returns the elements of a constant array of one dimension.
func (c changeReader) array(r run) ([]value.Value, bool) {
	v, ok := c.constant(r, 0)
	switch {
	case ok && v.Kind() == value.KindText:
		return arrayElements(v.Text())
	case ok && v.Kind() == value.KindRecord && v.Field("array").Kind() == value.KindList:
		return v.Field("array").Items(), true
	}
	return nil, false
}

// arrayElements reads an array's text form, such as {1,"a b",NULL}.
func arrayElements(text string) ([]value.Value, bool) {
	if len(text) < 2 || text[0] != '{' || text[len(text)-1] != '}' {
		return nil, false
	}
	var elements []value.Value
	for rest := strings.TrimSpace(text[1 : len(text)-1]); rest != ""; {
		element, after, ok := cutElement(rest)
		if !ok {
			return nil, false
		}
		elements = append(elements, element)
		after, comma := strings.CutPrefix(strings.TrimSpace(after), ",")
		if comma == (after == "") {
			return nil, false
		}
		rest = strings.TrimSpace(after)
	}
	return elements, true
}

func cutElement(text string) (_ value.Value, rest string, ok bool) {
	if text[0] != '"' {
		word, _, _ := strings.Cut(text, ",")
		rest = text[len(word):]
		word = strings.TrimSpace(word)
		if strings.EqualFold(word, "null") {
			return value.Value{}, rest, true
		}
		return uniform(value.Text(word)), rest, word != "" && !strings.ContainsAny(word, `{}"\`)
	}
	var element []byte
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			return uniform(value.Text(string(element))), text[i+1:], true
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		element = append(element, text[i])
	}
	return value.Value{}, "", false
}
