package postgres

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/sqltext"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

var (
	channelPath  = value.Path{{Key: "channel"}}
	cursorPath   = value.Path{{Key: "cursor"}}
	errorPath    = value.Path{{Key: "error"}}
	noticesPath  = value.Path{{Key: "notices"}}
	settingsPath = value.Path{{Key: "settings"}}
)

// WalkRequest visits the parameters, the literals, the comments, the channel and the rows of a COPY.
func (x *Exchange) WalkRequest(v proto.Visitor) proto.Replayable {
	w := walker{Visitor: v, table: x.request.subject().Table}
	r := x.request
	r.query = w.query(nil, &r.query)
	if r.cursor != nil {
		r.cursor = new(w.query(cursorPath, r.cursor))
	}
	if r.copied.kept() {
		r.copied = w.rows(&r.copied, x.copiedColumns(&r.copied))
	}
	r.rewriteChannel(func(name string) string { return w.visit(proto.Site{Path: channelPath}, name) })
	if r.settings != "" {
		r.settings = w.visit(proto.Site{Path: settingsPath, Section: proto.Metadata}, r.settings)
	}
	if !w.changed {
		return x
	}
	return &Exchange{request: r, response: x.response, answered: x.answered}
}

// rewriteChannel replaces the name of a channel, which is the one kind of name in SQL that services make from values.
func (r *request) rewriteChannel(edit func(name string) string) {
	if r.channel != "" {
		r.channel = edit(r.channel)
	}
	a := r.statement()
	if !a.namesChannel() || !isName(a.Name) {
		return
	}
	name := edit(a.Name.Value)
	if name == a.Name.Value {
		return
	}
	if scanned := sqltext.Scan(name, a.options); a.Name.Kind != sqltext.Word || len(scanned) != 1 ||
		scanned[0].Kind != sqltext.Word || scanned[0].Value != name {
		name = quoteName(name)
	}
	r.analysis = analyze(a.SQL[:a.Name.Start]+name+a.SQL[a.Name.End:], a.options)
	if len(r.analysis.Literals) != len(a.Literals) {
		r.numbers = nil
	}
}

// WalkResponse visits the cells, the texts of an error or a notice, and the server's parameters that were redacted.
func (x *Exchange) WalkResponse(v proto.Visitor) proto.Replayable {
	if !x.answered {
		return x
	}
	w := walker{Visitor: v, table: x.request.subject().Table}
	r := x.response
	if r.rows.kept() {
		r.rows = w.rows(&r.rows, x.resultColumns())
	}
	r.rewriteTexts(func(at value.Path, text string) string {
		if at[0].Key == "parameters" && !redact.HasPlaceholder(text) {
			return text
		}
		return w.visit(proto.Site{Path: at, Subject: w.table}, text)
	})
	if !w.changed {
		return x
	}
	return &Exchange{request: x.request, response: r, answered: true}
}

// rewriteTexts replaces the free texts of a response. It does not write to the memory that r shares.
func (r *response) rewriteTexts(edit func(at value.Path, text string) string) {
	rewrite := func(n notice, at value.Path) (notice, bool) {
		return n.rewritten(func(name, text string) string { return edit(at.Key(name), text) })
	}
	r.err, _ = rewrite(r.err, errorPath)
	r.commitErr, _ = rewrite(r.commitErr, errorPath)
	r.notices = slices.Clone(r.notices)
	for i, n := range r.notices {
		r.notices[i], _ = rewrite(n, noticesPath.Index(i))
	}
	r.parameters = rewriteParameters(r.parameters, "parameters", edit)
}

func rewriteParameters(parameters []parameter, root string, edit func(value.Path, string) string) []parameter {
	parameters = slices.Clone(parameters)
	for i, p := range parameters {
		parameters[i].value = edit(value.Path{{Key: root}, {Key: printable(p.name)}}, p.value)
	}
	return parameters
}

// A walker shows a visitor the values of one message, and notes whether it has changed any.
type walker struct {
	proto.Visitor
	table   string
	changed bool
}

func (w *walker) visit(at proto.Site, text string) string {
	if text == "" {
		return text
	}
	out := w.Visit(at, text)
	w.changed = w.changed || out != text
	return out
}

func (w *walker) query(root value.Path, q *query) query {
	changed := false
	cells := q.values()
	for i := range cells {
		at := proto.Site{Path: q.pathOf(root, i), Subject: cmp.Or(q.columnOf(i).Table, w.table)}
		changed = w.cell(at, &cells[i]) || changed
	}
	comments := q.comments()
	for i, comment := range comments {
		at := proto.Site{Path: root.Key("comments").Index(i), Subject: w.table, Section: proto.Metadata}
		comments[i] = w.visit(at, comment)
		changed = changed || comments[i] != comment
	}
	if !changed {
		return *q
	}
	return q.with(cells, comments)
}

func (w *walker) rows(r *rows, names *columnNames) rows {
	out, _ := r.rewritten(func(n int, row []cell) (changed bool) {
		for i := range row {
			at := proto.Site{Path: names.pathOf(n, i), Subject: w.table}
			if i < len(names.sources) {
				at.Subject = cmp.Or(names.sources[i].Table, w.table)
			}
			changed = w.cell(at, &row[i]) || changed
		}
		return changed
	})
	return out
}

// cell walks c in place. Bytes that are not text are visited only for the placeholders in them.
func (w *walker) cell(at proto.Site, c *cell) (changed bool) {
	text, isHex := c.fromHex()
	if !isHex {
		text = c.data
	}
	if w.Cell != nil {
		w.Cell(at.Path, text)
	}
	if (!utf8.ValidString(text) || strings.Contains(text, "\x00")) && !redact.HasPlaceholder(text) {
		return false
	}
	out := w.content(at, text)
	if out == text {
		return false
	}
	if isHex {
		out = toHex(out)
	}
	c.data = out
	w.changed = true
	return true
}

// content walks the parts of JSON or of an array, and otherwise visits text as a whole.
func (w *walker) content(at proto.Site, text string) string {
	if !startsJSON(text) {
		return w.visit(at, text)
	}
	if document.ValidJSON(value.AsBytes(text)) {
		if out, ok := w.WalkJSON(at, value.AsBytes(text)); ok {
			return value.AsString(out)
		}
	}
	array, ok := asArray(text)
	if !ok {
		return w.visit(at, text)
	}
	changed := false
	whole := at.Path
	for i, e := range array.Elements {
		at.Path = whole.Index(i)
		array.Elements[i].String = w.visit(at, e.String)
		changed = changed || array.Elements[i] != e
	}
	if !changed {
		return text
	}
	return string(array.Append(nil))
}
