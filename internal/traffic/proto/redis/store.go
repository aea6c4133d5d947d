package redis

import (
	"strconv"

	"github.com/reprise/reprise/internal/value"
)

// This file writes an entry's args and result, as docs/formats.md specifies them. It is written by hand because the
// recorder runs it for every command. Members are in the order of their names.

// AppendArgs implements [recording.Exchange].
func (x *Exchange) AppendArgs(dst []byte) []byte {
	if !x.HasRequest() {
		return append(dst, "{}"...)
	}
	dst = x.request.appendStart(dst)
	if len(x.queued) > 0 {
		dst = appendList(append(dst, `,"commands":`...), x.queued, func(dst []byte, c command) []byte {
			return c.appendJSON(dst)
		})
	}
	dst = strconv.AppendInt(append(dst, `,"database":`...), int64(x.database), 10)
	dst = appendMember(dst, `,"end":`, x.end)
	dst = appendMember(dst, `,"omitted":`, x.request.omitted.why)
	dst = appendMember(dst, `,"omitted_sha256":`, x.request.omitted.sha256)
	dst = appendMember(dst, `,"origin":`, x.origin)
	if len(x.redacted) > 0 {
		dst = appendList(append(dst, `,"redacted":`...), x.redacted, appendText)
	}
	return append(appendMember(dst, `,"sha1":`, x.request.sha1), '}')
}

func (c *command) appendStart(dst []byte) []byte {
	dst = appendList(append(dst, `{"args":`...), c.args, appendText)
	return appendText(append(dst, `,"command":`...), c.name)
}

func (c *command) appendJSON(dst []byte) []byte {
	dst = appendMember(c.appendStart(dst), `,"omitted_sha256":`, c.omitted.sha256)
	return append(appendMember(dst, `,"sha1":`, c.sha1), '}')
}

// AppendResult implements [recording.Exchange].
func (x *Exchange) AppendResult(dst []byte) []byte {
	dst = append(dst, '{')
	if x.replyOmitted != "" {
		dst = append(appendMember(dst, `"omitted":`, x.replyOmitted), ',')
	}
	if len(x.rejected) > 0 {
		dst = appendList(append(dst, `"rejected":`...), x.rejected, func(dst []byte, r rejection) []byte {
			dst = strconv.AppendInt(append(dst, `{"index":`...), int64(r.index), 10)
			return append(r.reply.appendJSON(append(dst, `,"reply":`...), x.resp), '}')
		})
		dst = append(dst, ',')
	}
	dst = x.reply.appendJSON(append(dst, `"reply":`...), x.resp)
	return append(strconv.AppendInt(append(dst, `,"resp":`...), int64(x.resp), 10), '}')
}

// tags name the kinds that JSON has no form for. Such a value is stored as a record with its tag as the one member.
var tags = map[kind]string{
	status: "status", failure: "error", blobError: "blob_error", integer: "integer", double: "double",
	bigNumber: "big_number", verbatim: "verbatim", dictionary: "map", set: "set", push: "push",
	attributed: "attributed",
	null:       "null", nullBulk: "null_string", nullArray: "null_array", silence: "none",
}

// usualNull returns the kind that is stored as JSON's null.
func usualNull(resp int) kind {
	if resp == resp3 {
		return null
	}
	return nullBulk
}

func (n node) appendJSON(dst []byte, resp int) []byte {
	switch {
	case n.kind == bulk:
		return appendText(dst, n.text)
	case n.kind == integer && isPlainInteger(n.text):
		return append(dst, n.text...)
	case n.kind == array:
		return n.appendItems(dst, resp)
	case n.kind == boolean:
		return strconv.AppendBool(dst, n.text == "t")
	case n.kind == usualNull(resp):
		return append(dst, "null"...)
	}
	dst = append(append(append(dst, `{"`...), tags[n.kind]...), `":`...)
	if n.kind.isAggregate() {
		return append(n.appendItems(dst, resp), '}')
	}
	return append(appendText(dst, n.text), '}')
}

func (n node) appendItems(dst []byte, resp int) []byte {
	return appendList(dst, n.items, func(dst []byte, item node) []byte { return item.appendJSON(dst, resp) })
}

// isPlainInteger reports whether text is how both JSON and Redis spell an integer.
func isPlainInteger(text string) bool {
	var room [20]byte
	n, err := strconv.ParseInt(text, 10, 64)
	return err == nil && string(strconv.AppendInt(room[:0], n, 10)) == text
}

func appendText(dst []byte, raw string) []byte { return value.AppendString(dst, textForm(raw)) }

// appendMember appends a member unless it is empty.
func appendMember(dst []byte, start, text string) []byte {
	if text == "" {
		return dst
	}
	return appendText(append(dst, start...), text)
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
