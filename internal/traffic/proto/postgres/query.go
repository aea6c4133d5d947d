package postgres

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/redact/dbredact"
	"github.com/reprise/reprise/internal/sqltext"
	"github.com/reprise/reprise/internal/traffic/proto/postgres/pgvalue"
	"github.com/reprise/reprise/internal/value"
)

// A query is one statement's SQL with its bound parameters. Its values are those and then the literals of the SQL.
type query struct {
	analysis *analysis // nil for no SQL
	params   []cell
	// numbers has an item for each literal, or is nil. An item that is not empty is the placeholder of a number that
	// was redacted, for which the SQL has 0. A string in its place would make it another statement.
	numbers []string
}

func (q *query) statement() *analysis { return cmp.Or(q.analysis, noSQL) }

func (q *query) weight() int {
	n := q.statement().weight()
	for _, p := range q.params {
		n += 24 + len(p.data)
	}
	return n
}

// values returns a new slice with the parameters and the literals.
func (q *query) values() []cell {
	literals := q.statement().Literals
	cells := append(make([]cell, 0, len(q.params)+len(literals)), q.params...)
	for i, literal := range literals {
		text := literal.Value
		if q.numbers != nil {
			text = cmp.Or(q.numbers[i], text)
		}
		cells = append(cells, cell{textCell, text})
	}
	return cells
}

// columnOf returns the column of one of the values.
func (q *query) columnOf(i int) sqltext.Column {
	if i < len(q.params) {
		return q.statement().Param(i + 1)
	}
	return q.statement().Literals[i-len(q.params)].Column
}

// pathOf returns the path of one of the values, below root.
func (q *query) pathOf(root value.Path, i int) value.Path {
	at := append(append(make(value.Path, 0, len(root)+3), root...),
		value.Step{Key: "params"}, value.Step{Kind: value.StepIndex, Index: i})
	if name := q.columnOf(i).Name; name != "" {
		return append(at, value.Step{Key: printable(name)})
	}
	return at
}

func (q *query) comments() []string {
	var comments []string
	for _, c := range q.statement().Comments {
		comments = append(comments, c.Value)
	}
	return comments
}

// with returns the query with other values and comments.
func (q *query) with(values []cell, comments []string) query {
	a := q.statement()
	out := query{params: slices.Clip(values[:len(q.params)])}
	literals := make([]string, len(a.Literals))
	for i, literal := range a.Literals {
		text := values[len(q.params)+i].data
		if literal.Kind == sqltext.Number && text != literal.Value && !value.SpellsNumber(text) {
			if out.numbers == nil {
				out.numbers = make([]string, len(literals))
			}
			out.numbers[i] = text
			text = "0"
		}
		literals[i] = text
	}
	out.analysis = analyze(a.Rewrite(literals, comments), a.options)
	if len(out.analysis.Literals) != len(literals) {
		out.numbers = nil // only SQL that is not valid can be read differently after its values have changed
	}
	return out
}

// columnNames says where the cells of some rows come from.
type columnNames struct {
	of      *analysis
	keys    []string // distinct, for paths; nil if the columns are not known
	sources []sqltext.Column
	secrets []dbredact.Column
}

func newColumnNames(a *analysis, names []string, source func(i int, name string) sqltext.Column) *columnNames {
	n := &columnNames{of: a}
	uses := make(map[string]int, len(names))
	for i, name := range names {
		from := source(i, name)
		key := printable(name)
		for uses[key] > 0 {
			uses[key]++
			key += "#" + strconv.Itoa(uses[key])
		}
		uses[key] = 1
		n.keys = append(n.keys, key)
		n.sources = append(n.sources, from)
		n.secrets = append(n.secrets, dbredact.SQLColumn(from.Table, from.Name))
	}
	return n
}

// pathOf returns the path of a cell.
func (n *columnNames) pathOf(row, i int) value.Path {
	at := append(make(value.Path, 0, 3), value.Step{Key: "rows"}, value.Step{Kind: value.StepIndex, Index: row})
	if i < len(n.keys) {
		return append(at, value.Step{Key: n.keys[i]})
	}
	return append(at, value.Step{Kind: value.StepIndex, Index: i})
}

// copiedColumns names the columns of a COPY by its SQL, or else by its header.
func (x *Exchange) copiedColumns(r *rows) *columnNames {
	a := x.request.statement()
	if len(a.CopyColumns) == 0 && !a.copy.header {
		n := columnsBySQL(a, r)
		for i, source := range n.sources {
			if source.Name == "" {
				n.secrets[i] = dbredact.UnnamedColumn(source.Table)
			}
		}
		return n
	}
	names := a.CopyColumns
	if len(names) == 0 {
		for _, c := range r.first() {
			names = append(names, c.data)
		}
	}
	return newColumnNames(a, names, a.Source)
}

// resultColumns names the columns of the answer.
func (x *Exchange) resultColumns() *columnNames {
	a := x.request.subject()
	d := x.response.description
	switch {
	case x.response.copy != nil:
		return x.copiedColumns(&x.response.rows)
	case d == nil:
		return columnsBySQL(a, &x.response.rows)
	}
	if known := d.named.Load(); known != nil && known.of.Text == a.Text {
		return known
	}
	names := make([]string, len(d.columns))
	for i, c := range d.columns {
		names[i] = c.name
	}
	named := newColumnNames(a, names, a.Source)
	d.named.Store(named)
	return named
}

// columnsBySQL is for rows that came with no description. Their paths have no names.
func columnsBySQL(a *analysis, r *rows) *columnNames {
	n := newColumnNames(a, make([]string, len(r.first())), a.Source)
	n.keys = nil
	return n
}

func (r *rows) first() []cell {
	for _, row := range r.all() {
		return row
	}
	return nil
}

// fromHex returns the bytes that a cell has in a bytea's hex format, if it is text of that form. It is a bytea whose
// type was not known, such as a literal.
func (c cell) fromHex() (data string, ok bool) {
	if c.kind == binaryCell || !strings.HasPrefix(c.data, `\x`) || strings.ContainsAny(c.data, "ABCDEF") {
		return "", false
	}
	decoded, ok := pgvalue.AppendBytea(nil, c.data)
	return value.AsString(decoded), ok
}

func toHex(data string) string { return `\x` + hex.EncodeToString(value.AsBytes(data)) }
