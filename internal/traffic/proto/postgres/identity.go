package postgres

import (
	"cmp"
	"encoding/base64"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/sqltext"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/postgres/pgvalue"
	"github.com/reprise/reprise/internal/value"
)

// A view turns cells into the values that paths name. It goes by their form alone, since whether a value's type is
// known depends on the driver's cache. So a number is text, like any other scalar.
type view struct {
	normalize func([]byte) []byte // may be nil
	sortSets  bool
	// forms has the position and the form of each cell that was not plain text. It tells {a} from ["a"].
	forms []byte
	cells int
}

func (v *view) cell(c cell) value.Value {
	v.cells++
	if c.kind == nullCell {
		return value.Value{}
	}
	text := c.data
	if data, ok := c.fromHex(); ok {
		v.note("hex")
		text = data
	}
	if v.normalize != nil && utf8.ValidString(text) {
		text = value.AsString(v.normalize(value.AsBytes(text)))
	}
	if document, ok := asJSON(text); ok {
		v.note("json")
		return document
	}
	if array, ok := asArray(text); ok {
		v.note("array")
		items := make([]value.Value, len(array.Elements))
		for i, e := range array.Elements {
			if e.Valid {
				items[i] = value.Text(e.String)
			}
		}
		return value.List(items)
	}
	return value.Text(proto.TextForm(text)) // in which a placeholder among the bytes can still be found
}

func (v *view) note(form string) {
	if len(v.forms) > 0 {
		v.forms = append(v.forms, ", "...)
	}
	v.forms = strconv.AppendInt(append(append(v.forms, form...), " at "...), int64(v.cells-1), 10)
}

func startsJSON(text string) bool {
	text = strings.TrimLeft(text, " \t\r\n")
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
}

func asJSON(text string) (_ value.Value, ok bool) {
	if !startsJSON(text) {
		return value.Value{}, false
	}
	document, err := value.ParseString(text)
	return document, err == nil
}

// asArray reads an array of one dimension. Other text that starts with a brace is not taken for one: it must be spelled
// as the server would spell it, or with every element in quotes, as several drivers do.
func asArray(text string) (_ pgvalue.Array, ok bool) {
	if !strings.HasPrefix(text, "{") || !utf8.ValidString(text) {
		return pgvalue.Array{}, false
	}
	array, ok := pgvalue.ParseArray(text)
	if !ok || len(array.Dims) != 1 {
		return array, false
	}
	return array, string(array.Append(nil)) == text || string(array.AppendQuoted(nil)) == text
}

func textValue(text string) value.Value {
	if utf8.ValidString(text) {
		return value.Text(text)
	}
	return value.Record(field("base64", value.Text(base64.StdEncoding.EncodeToString(value.AsBytes(text)))))
}

func field(key string, v value.Value) value.Field { return value.Field{Key: key, Value: v} }

// appendQuery appends the members sql, params, params_type and comments.
func (v view) appendQuery(fields []value.Field, q *query) []value.Field {
	cells := q.values()
	if v.sortSets {
		q.sortSets(cells)
	}
	params := make([]value.Value, len(cells))
	for i, c := range cells {
		params[i] = v.cell(c)
		if name := q.columnOf(i).Name; name != "" {
			params[i] = value.Record(field(printable(name), params[i]))
		}
	}
	var comments []value.Value
	for _, comment := range q.statement().Comments {
		comments = append(comments, textValue(comment.Value))
	}
	fields = append(fields,
		field("comments", value.List(comments)),
		field("params", value.List(params)),
		field("sql", textValue(q.statement().Text)))
	if v.forms != nil {
		fields = append(fields, field("params_type", value.Text(string(v.forms))))
	}
	return fields
}

// rows returns a list of records, or of lists if the columns are not known.
func (v *view) rows(r *rows, names *columnNames) value.Value {
	var list []value.Value
	for _, row := range r.all() {
		if len(row) != len(names.keys) {
			list = append(list, value.List(v.row(row)))
			continue
		}
		fields := make([]value.Field, len(row))
		for i, c := range row {
			fields[i] = field(names.keys[i], v.cell(c))
		}
		list = append(list, value.Record(fields...))
	}
	return value.List(list)
}

func (v *view) row(row []cell) []value.Value {
	values := make([]value.Value, len(row))
	for i, c := range row {
		values[i] = v.cell(c)
	}
	return values
}

// Identity has the SQL without its literals, the values, the comments, the database, the connection's settings and the
// transaction. For COPY it has the rows, and for a cursor its declaration and how often it has been read.
func (x *Exchange) Identity(opts proto.IdentityOptions) proto.Identity {
	r := &x.request
	v := view{normalize: opts.Normalize, sortSets: opts.SortSets}
	fields := append(make([]value.Field, 0, 8), field("database", textValue(r.database)))
	add := func(present bool, key string, member value.Value) {
		if present {
			fields = append(fields, field(key, member))
		}
	}
	add(r.settings != "", "settings", textValue(r.settings))
	add(r.op == opNotification, "channel", textValue(r.channel))
	add(r.op == opStatement && !r.statement().anywhere, "transaction", textValue(r.transaction))
	add(r.op == opDescribe, "describe", value.Bool(true))
	add(r.aborted, "aborted", value.Bool(true))
	add(r.fetch != 0, "fetch", value.Int(int64(r.fetch)))
	if r.op == opStatement || r.op == opDescribe {
		fields = v.appendQuery(fields, &r.query)
	}
	if r.cursor != nil {
		add(true, "cursor", value.Record(v.appendQuery(nil, r.cursor)...))
	}
	if r.copied.omitted != "" {
		add(true, "rows", value.Int(int64(r.copied.count)))
	} else if r.statement().action == actCopyIn {
		add(true, "rows", v.rows(&r.copied, x.copiedColumns(&r.copied)))
		add(v.forms != nil, "rows_type", value.Text(string(v.forms)))
	}
	return proto.Identity{Value: value.Record(fields...), SizeOnly: r.copied.omitted != ""}
}

// RequestValue is the identity.
func (x *Exchange) RequestValue(recording.Limits) value.Value {
	if !x.HasRequest() {
		return value.Value{}
	}
	return x.Identity(proto.IdentityOptions{}).Value
}

// ResponseValue has the members rows, tag, error, notices, columns and parameters, where they apply.
func (x *Exchange) ResponseValue(recording.Limits) value.Value {
	if !x.answered {
		return value.Value{}
	}
	r := &x.response
	var fields []value.Field
	if r.rows.omitted != "" {
		fields = append(fields, field("rows_omitted", textValue(r.rows.omitted)))
	} else if r.rows.count > 0 || r.description != nil && x.request.op != opDescribe {
		fields = append(fields, field("rows", new(view).rows(&r.rows, x.resultColumns())))
	}
	if r.tag != "" {
		fields = append(fields, field("tag", textValue(r.tag)))
	}
	if err := r.failure(); err != nil {
		fields = append(fields, field("error", err.value()))
	}
	if len(r.notices) > 0 {
		fields = append(fields, field("notices", listOf(r.notices, notice.value)))
	}
	if r.description != nil && x.request.op != opNotification {
		name := func(c column) value.Value { return textValue(c.name) }
		fields = append(fields, field("columns", listOf(r.description.columns, name)))
	}
	if len(r.parameters) > 0 {
		var settings []value.Field
		for _, p := range r.parameters {
			settings = append(settings, field(printable(p.name), textValue(p.value)))
		}
		fields = append(fields, field("parameters", value.Record(settings...)))
	}
	return value.Record(fields...)
}

func (n notice) value() value.Value {
	var fields []value.Field
	n.each(func(i int, name string, _ bool) { fields = append(fields, field(name, textValue(n[i].text))) })
	return value.Record(fields...)
}

func listOf[T any](items []T, convert func(T) value.Value) value.Value {
	values := make([]value.Value, len(items))
	for i, item := range items {
		values[i] = convert(item)
	}
	return value.List(values)
}

// Changes implements [proto.Statement].
func (x *Exchange) Changes() []proto.Change {
	if !x.HasRequest() || !x.MayWrite() {
		return nil
	}
	r := &x.request
	a := r.statement()
	if r.numbers != nil {
		literals := make([]string, len(a.Literals))
		for i, literal := range a.Literals {
			literals[i] = cmp.Or(r.numbers[i], literal.Value)
		}
		a = analyze(a.Rewrite(literals, nil), a.options)
	}
	var v view
	var found []sqltext.Change
	if a.action == actCopyIn && r.copied.omitted == "" {
		var copied [][]value.Value
		for i, row := range r.copied.all() {
			if i > 0 || !a.copy.header {
				copied = append(copied, v.row(row))
			}
		}
		found = a.CopyChanges(copied)
	} else {
		found = a.Changes(v.row(r.params))
	}
	changes := make([]proto.Change, len(found))
	for i, c := range found {
		changes[i] = proto.Change(c)
	}
	return changes
}
