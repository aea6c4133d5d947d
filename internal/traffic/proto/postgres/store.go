package postgres

import (
	"encoding/base64"
	"strconv"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/traffic/proto/postgres/pgvalue"
	"github.com/reprise/reprise/internal/value"
)

// This file writes an exchange as canonical JSON, so the members of each object must come in the order of their names.
// It is written by hand because the recorder calls it for every statement. docs/formats.md specifies the result.

// AppendArgs implements [recording.Exchange].
func (x *Exchange) AppendArgs(dst []byte) []byte {
	r := &x.request
	o := object{buf: dst}
	o.flag("aborted", r.aborted)
	o.text("channel", r.channel)
	if r.cursor != nil {
		o.key("cursor")
		o.buf = r.cursor.appendJSON(o.buf)
	}
	o.text("database", r.database)
	o.flag("escapes", r.statement().options.BackslashEscapes)
	o.numberUnless("fetch", int64(r.fetch), 0)
	o.numbers(&r.query)
	o.text("origin", r.origin)
	o.params(&r.query)
	if len(r.redacted) > 0 {
		o.key("redacted")
		o.buf = appendList(o.buf, r.redacted, appendText)
	}
	o.rows(&r.copied)
	o.text("settings", r.settings)
	o.text("sql", r.statement().SQL)
	o.parameters("startup", r.startup)
	o.text("transaction", r.transaction)
	o.numberUnless("transaction_number", int64(r.number), 0)
	return o.end()
}

func (q *query) appendJSON(dst []byte) []byte {
	o := object{buf: dst}
	o.flag("escapes", q.statement().options.BackslashEscapes)
	o.numbers(q)
	o.params(q)
	o.text("sql", q.statement().SQL)
	return o.end()
}

// AppendResult implements [recording.Exchange].
func (x *Exchange) AppendResult(dst []byte) []byte {
	r := &x.response
	o := object{buf: dst}
	if r.description != nil {
		o.key("columns")
		o.buf = r.description.appendJSON(o.buf)
	}
	o.notice("commit_error", r.commitErr)
	if r.copy != nil {
		o.key("copy_columns")
		o.buf = strconv.AppendInt(o.buf, int64(r.copy.columns), 10)
	}
	o.notice("error", r.err)
	if len(r.notices) > 0 {
		o.key("notices")
		o.buf = appendList(o.buf, r.notices, appendNotice)
	}
	o.flag("own", r.own)
	if len(r.paramTypes) > 0 {
		o.key("param_types")
		o.buf = appendList(o.buf, r.paramTypes, func(dst []byte, oid pgvalue.OID) []byte {
			return strconv.AppendUint(dst, uint64(oid), 10)
		})
	}
	o.parameters("parameters", r.parameters)
	o.rows(&r.rows)
	o.flag("suspended", r.suspended)
	o.text("tag", r.tag)
	return o.end()
}

// An object writes a JSON object, and leaves out the members that are empty.
type object struct {
	buf   []byte
	begun bool
}

func (o *object) key(name string) {
	separator := byte(',')
	if !o.begun {
		separator = '{'
		o.begun = true
	}
	o.buf = append(append(append(o.buf, separator, '"'), name...), '"', ':')
}

func (o *object) end() []byte {
	if !o.begun {
		return append(o.buf, "{}"...)
	}
	return append(o.buf, '}')
}

func (o *object) text(name, text string) {
	if text != "" {
		o.key(name)
		o.buf = appendText(o.buf, text)
	}
}

func (o *object) flag(name string, set bool) {
	if set {
		o.key(name)
		o.buf = append(o.buf, "true"...)
	}
}

func (o *object) numberUnless(name string, n, usual int64) {
	if n != usual {
		o.key(name)
		o.buf = strconv.AppendInt(o.buf, n, 10)
	}
}

func (o *object) notice(name string, n notice) {
	if n != nil {
		o.key(name)
		o.buf = appendNotice(o.buf, n)
	}
}

func (o *object) parameters(name string, parameters []parameter) {
	if len(parameters) > 0 {
		o.key(name)
		o.buf = appendList(o.buf, parameters, func(dst []byte, p parameter) []byte {
			return appendList(dst, []string{p.name, p.value}, appendText)
		})
	}
}

func (o *object) numbers(q *query) {
	if q.numbers != nil {
		o.key("numbers")
		o.buf = appendList(o.buf, q.numbers, appendText)
	}
}

func (o *object) params(q *query) {
	if len(q.params) == 0 {
		return
	}
	o.key("params")
	o.buf = appendList(o.buf, q.params, func(dst []byte, c cell) []byte {
		switch c.kind {
		case nullCell:
			return append(dst, "null"...)
		case binaryCell:
			return append(appendText(append(dst, `{"binary":`...), c.data), '}')
		}
		return appendText(dst, c.data)
	})
}

func (o *object) rows(r *rows) {
	o.numberUnless("row_count", int64(r.count), 0)
	if r.kept() {
		o.key("rows")
		o.buf = appendText(o.buf, value.AsString(r.data))
	}
	o.text("rows_omitted", r.omitted)
}

func appendNotice(dst []byte, n notice) []byte {
	o := object{buf: dst}
	n.each(func(i int, name string, _ bool) {
		o.key(name)
		o.buf = appendText(o.buf, n[i].text)
	})
	return o.end()
}

func appendList[T any](dst []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	dst = append(dst, '[')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendItem(dst, item)
	}
	return append(dst, ']')
}

// appendText appends a string, or {"base64":...} for bytes that are not UTF-8.
func appendText(dst []byte, text string) []byte {
	if utf8.ValidString(text) {
		return value.AppendString(dst, text)
	}
	dst = base64.StdEncoding.AppendEncode(append(dst, `{"base64":"`...), value.AsBytes(text))
	return append(dst, `"}`...)
}
