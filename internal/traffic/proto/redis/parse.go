package redis

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/value"
)

// Parse implements [proto.Protocol].
func (Protocol) Parse(op string, args, result value.Value) (*recording.Operation, error) {
	if op != opCommand && op != opTransaction && op != opPush {
		return nil, recording.ErrUnknownKind
	}
	b := new(block)
	b.op.Exchange = &b.Exchange
	var p parser
	p.want(args, value.KindRecord)
	if args.Len() > 0 {
		p.request(&b.Exchange, op, args)
	}
	if !result.IsNil() {
		p.response(&b.Exchange, result)
	}
	if p.err != nil {
		return nil, fmt.Errorf("not an entry of Redis: %w", p.err)
	}
	return &b.op, nil
}

// A parser reads a stored exchange, and remembers the first fault that it finds.
type parser struct{ err error }

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *parser) want(v value.Value, kind value.Kind) {
	if v.Kind() != kind {
		p.fail(fmt.Errorf("found %s where %s belongs", v.Kind(), kind))
	}
}

func (p *parser) text(v value.Value) string {
	p.want(v, value.KindText)
	raw, err := fromTextForm(v.Text())
	p.fail(err)
	return raw
}

func (p *parser) optional(v value.Value) string {
	if v.IsNil() {
		return ""
	}
	return p.text(v)
}

func (p *parser) texts(v value.Value) []string {
	texts := make([]string, len(v.Items()))
	for i, item := range v.Items() {
		texts[i] = p.text(item)
	}
	return texts
}

func (p *parser) number(v value.Value) int {
	n, ok := v.Int64()
	if !ok {
		p.fail(fmt.Errorf("found %s where a whole number belongs", v.Kind()))
	}
	return int(n)
}

func (p *parser) command(v value.Value) command {
	p.want(v.Field("args"), value.KindList)
	return command{
		spec:    specNamed(p.text(v.Field("command"))),
		args:    p.texts(v.Field("args")),
		omitted: omission{why: p.optional(v.Field("omitted")), sha256: p.optional(v.Field("omitted_sha256"))},
		sha1:    p.optional(v.Field("sha1")),
	}
}

func (p *parser) request(x *Exchange, op string, args value.Value) {
	x.request = p.command(args)
	if op == opPush {
		x.request.spec = pushSpecNamed(x.request.name)
	}
	for _, queued := range args.Field("commands").Items() {
		x.queued = append(x.queued, p.command(queued))
	}
	x.database = p.number(args.Field("database"))
	x.end = p.optional(args.Field("end"))
	x.origin = p.optional(args.Field("origin"))
	x.redacted = p.texts(args.Field("redacted"))
}

func (p *parser) response(x *Exchange, result value.Value) {
	stored, hasReply := result.Get("reply")
	x.resp = p.number(result.Field("resp"))
	if !x.HasRequest() || !hasReply || x.resp != resp2 && x.resp != resp3 {
		p.fail(errors.New(`a result needs a command, a "reply", and a "resp" of 2 or 3`))
	}
	x.reply = p.node(stored, x.resp)
	x.replyOmitted = p.optional(result.Field("omitted"))
	for _, r := range result.Field("rejected").Items() {
		x.rejected = append(x.rejected, rejection{p.number(r.Field("index")), p.node(r.Field("reply"), x.resp)})
	}
}

var kindsByTag = func() map[string]kind {
	kinds := map[string]kind{}
	for k, tag := range tags {
		kinds[tag] = k
	}
	return kinds
}()

func (p *parser) node(v value.Value, resp int) node {
	switch v.Kind() {
	case value.KindNil:
		return node{kind: usualNull(resp)}
	case value.KindBool:
		return node{kind: boolean, text: strconv.FormatBool(v.Bool())[:1]}
	case value.KindNumber:
		if !isPlainInteger(v.String()) {
			p.fail(errors.New("a reply has a number that is not a 64-bit integer"))
		}
		return node{kind: integer, text: v.String()}
	case value.KindText:
		return bulkOf(p.text(v))
	case value.KindList:
		return p.aggregate(array, v, resp)
	}
	if v.Len() != 1 || kindsByTag[v.Keys()[0]] == absent {
		p.fail(errors.New("a reply has a record that names no type"))
		return node{}
	}
	k := kindsByTag[v.Keys()[0]]
	if k.isAggregate() {
		return p.aggregate(k, v.At(0), resp)
	}
	return node{kind: k, text: p.text(v.At(0))}
}

func (p *parser) aggregate(k kind, list value.Value, resp int) node {
	p.want(list, value.KindList)
	n := node{kind: k, items: make([]node, len(list.Items()))}
	for i, item := range list.Items() {
		n.items[i] = p.node(item, resp)
	}
	if odd := len(n.items)%2 == 1; k == dictionary && odd || k == attributed && !odd {
		p.fail(errors.New("a map has a name with no value"))
	}
	return n
}
