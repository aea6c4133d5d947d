package postgres

import (
	"slices"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/redact/dbredact"
	"github.com/reprise/reprise/internal/value"
)

// Redact implements [proto.Exchange]. It replaces what it changes, and writes to nothing that a clone shares.
func (x *Exchange) Redact(redactor *redact.Redactor) {
	p := redaction{Pass: dbredact.NewPass(redactor)}
	r := &x.request
	if r.cursor != nil {
		r.cursor = new(p.query(cursorPath, r.cursor))
	}
	r.query = p.query(nil, &r.query)
	if r.copied.kept() {
		r.copied = p.rows(&r.copied, x.copiedColumns(&r.copied), r.statement().copy.header)
	}
	r.settings = p.text(settingsPath, r.settings)
	r.rewriteChannel(func(name string) string { return p.text(channelPath, name) })
	r.startup = rewriteParameters(r.startup, "startup", p.text)
	for _, path := range p.Redacted() {
		if !slices.Contains(r.redacted, path) {
			r.redacted = append(slices.Clip(r.redacted), path)
		}
	}
	if !x.answered {
		return
	}
	p.Response()
	if x.response.rows.kept() {
		x.response.rows = p.rows(&x.response.rows, x.resultColumns(), r.statement().copy.header)
	}
	x.response.rewriteTexts(p.text)
}

type redaction struct {
	*dbredact.Pass
	texts []string // reused
}

func (p *redaction) text(at value.Path, text string) string {
	if text == "" {
		return ""
	}
	return p.Text(text, func() value.Path { return at })
}

// row redacts cells in place.
func (p *redaction) row(columns []dbredact.Column, cells []cell, at func(i int) value.Path) (changed bool) {
	p.texts = slices.Grow(p.texts[:0], len(cells))
	for _, c := range cells {
		text, isHex := c.fromHex()
		if !isHex {
			text = c.data
		}
		p.texts = append(p.texts, text)
	}
	if !p.Row(columns, p.texts, at) {
		return false
	}
	for i, c := range cells {
		cells[i].data = p.texts[i]
		if _, isHex := c.fromHex(); isHex {
			cells[i].data = toHex(p.texts[i])
		}
	}
	return true
}

func (p *redaction) query(root value.Path, q *query) query {
	if q.analysis == nil {
		return *q
	}
	cells := q.values()
	columns := make([]dbredact.Column, len(cells))
	for i := range cells {
		c := q.columnOf(i)
		columns[i] = dbredact.SQLColumn(c.Table, c.Name)
		if c.Name == "" && q.statement().Verb == "INSERT" {
			columns[i] = dbredact.PositionalColumn(c.Table)
		}
	}
	changed := p.row(columns, cells, func(i int) value.Path { return q.pathOf(root, i) })
	comments := q.comments()
	for i, comment := range comments {
		comments[i] = p.text(root.Key("comments").Index(i), comment)
		changed = changed || comments[i] != comment
	}
	if !changed {
		return *q
	}
	return q.with(cells, comments)
}

// rows redacts each row. A header names the columns, so it is not judged by them.
func (p *redaction) rows(r *rows, names *columnNames, header bool) rows {
	out, _ := r.rewritten(func(n int, row []cell) bool {
		columns := names.secrets
		if header && n == 0 {
			columns = nil
		}
		return p.row(columns, row, func(i int) value.Path { return names.pathOf(n, i) })
	})
	return out
}
