package postgres

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/sqltext"
	"github.com/reprise/reprise/internal/traffic/proto/postgres/pgvalue"
	"github.com/reprise/reprise/internal/value"
)

// Parse implements [proto.Protocol].
func (Protocol) Parse(op string, args, result value.Value) (*recording.Operation, error) {
	if op != opStatement && op != opDescribe && op != opConnect && op != opNotification {
		return nil, recording.ErrUnknownKind
	}
	o := new(operation)
	o.Exchange = &o.exchange
	var p parser
	if len(p.record("args", args).Keys()) > 0 {
		o.exchange.request = p.request(op, args)
	}
	if !result.IsNil() {
		o.exchange.answered = true
		o.exchange.response = p.response(p.record("result", result))
	}
	if p.err != nil {
		return nil, p.err
	}
	return &o.Operation, nil
}

// A parser reads the members of an entry, and keeps the first error. A member that is absent has its usual value.
type parser struct{ err error }

func (p *parser) require(ok bool, name, want string) {
	if !ok && p.err == nil {
		p.err = fmt.Errorf("%q is not %s", name, want)
	}
}

func (p *parser) request(op string, v value.Value) request {
	r := request{
		op:          op,
		aborted:     v.Field("aborted").Bool(),
		channel:     p.textAt(v, "channel"),
		database:    p.textAt(v, "database"),
		fetch:       int(p.numberAt(v, "fetch", 0, 0, math.MaxInt)),
		origin:      p.textAt(v, "origin"),
		redacted:    listAt(p, v, "redacted", p.text),
		copied:      p.rows(v),
		settings:    p.textAt(v, "settings"),
		query:       p.query(v),
		startup:     listAt(p, v, "startup", p.parameter),
		transaction: p.textAt(v, "transaction"),
		number:      int(p.numberAt(v, "transaction_number", 0, 0, math.MaxInt)),
	}
	if cursor := v.Field("cursor"); !cursor.IsNil() {
		r.cursor = new(p.query(p.record("cursor", cursor)))
	}
	return r
}

func (p *parser) query(v value.Value) query {
	q := query{
		analysis: analyze(p.textAt(v, "sql"), sqltext.Options{BackslashEscapes: v.Field("escapes").Bool()}),
		params:   listAt(p, v, "params", p.cell),
		numbers:  listAt(p, v, "numbers", p.text),
	}
	p.require(q.numbers == nil || len(q.numbers) == len(q.analysis.Literals), "numbers", "one for each literal")
	return q
}

func (p *parser) response(v value.Value) response {
	r := response{
		commitErr:  p.notice("commit_error", v.Field("commit_error")),
		err:        p.notice("error", v.Field("error")),
		notices:    listAt(p, v, "notices", p.notice),
		own:        v.Field("own").Bool(),
		paramTypes: listAt(p, v, "param_types", p.oid),
		parameters: listAt(p, v, "parameters", p.parameter),
		rows:       p.rows(v),
		suspended:  v.Field("suspended").Bool(),
		tag:        p.textAt(v, "tag"),
	}
	if !v.Field("columns").IsNil() {
		r.description = describe(listAt(p, v, "columns", p.column)...)
	}
	if columns := p.numberAt(v, "copy_columns", -1, 0, math.MaxUint16); columns >= 0 {
		r.copy = &copyStart{columns: int(columns)}
	}
	return r
}

// rows leaves the data empty if it is an attachment.
func (p *parser) rows(v value.Value) rows {
	r := rows{
		count:   int(p.numberAt(v, "row_count", 0, 0, math.MaxInt)),
		data:    value.AsBytes(p.textAt(v, "rows")),
		omitted: p.textAt(v, "rows_omitted"),
	}
	p.require(len(r.data) == 0 || bytes.Count(r.data, []byte{'\n'}) == r.count, "row_count", "the number of rows")
	return r
}

func (p *parser) column(name string, v value.Value) column {
	return column{
		name:     p.textAt(p.record(name, v), "name"),
		oid:      p.oid("type", v.Field("type")),
		size:     int16(p.numberAt(v, "size", -1, math.MinInt16, math.MaxInt16)),
		modifier: int32(p.numberAt(v, "modifier", -1, math.MinInt32, math.MaxInt32)),
		table:    uint32(p.numberAt(v, "table", 0, 0, math.MaxUint32)),
		number:   int16(p.numberAt(v, "number", 0, math.MinInt16, math.MaxInt16)),
	}
}

func (p *parser) notice(name string, v value.Value) notice {
	if v.IsNil() {
		return nil
	}
	n := make(notice, 0, p.record(name, v).Len())
	for _, f := range noticeFields {
		if text, ok := v.Get(f.name); ok {
			n = append(n, noticeField{f.kind, p.text(f.name, text)})
		}
	}
	return n
}

func (p *parser) parameter(name string, v value.Value) parameter {
	pair := v.Items()
	p.require(len(pair) == 2, name, "a list of names with their values")
	if len(pair) != 2 {
		return parameter{}
	}
	return parameter{p.text(name, pair[0]), p.text(name, pair[1])}
}

func (p *parser) cell(name string, v value.Value) cell {
	if v.IsNil() {
		return cell{}
	}
	if data, ok := v.Get("binary"); ok {
		return cell{binaryCell, p.text(name, data)}
	}
	return cell{textCell, p.text(name, v)}
}

func (p *parser) record(name string, v value.Value) value.Value {
	p.require(v.Kind() == value.KindRecord, name, "an object")
	return v
}

func (p *parser) textAt(v value.Value, name string) string { return p.text(name, v.Field(name)) }

func (p *parser) text(name string, v value.Value) string {
	if v.IsNil() || v.Kind() == value.KindText {
		return v.Text()
	}
	encoded := v.Field("base64")
	data, err := base64.StdEncoding.DecodeString(encoded.Text())
	p.require(err == nil && encoded.Kind() == value.KindText, name, `a string or {"base64":...}`)
	return string(data)
}

func (p *parser) oid(name string, v value.Value) pgvalue.OID {
	return pgvalue.OID(p.number(name, v, 0, math.MaxUint32))
}

func (p *parser) numberAt(v value.Value, name string, usual, least, most int64) int64 {
	if v.Field(name).IsNil() {
		return usual
	}
	return p.number(name, v.Field(name), least, most)
}

func (p *parser) number(name string, v value.Value, least, most int64) int64 {
	n, ok := v.Int64()
	p.require(ok && least <= n && n <= most, name, "a whole number within its range")
	return n
}

func listAt[T any](p *parser, v value.Value, name string, item func(string, value.Value) T) []T {
	list := v.Field(name)
	p.require(list.IsNil() || list.Kind() == value.KindList, name, "a list")
	if len(list.Items()) == 0 {
		return nil
	}
	items := make([]T, list.Len())
	for i, member := range list.Items() {
		items[i] = item(name, member)
	}
	return items
}
