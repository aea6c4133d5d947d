package redis

import (
	"slices"
	"strconv"
	"strings"
)

// replyIn returns the recorded reply as a server sends it in a version of RESP. ok is false if that cannot be known:
// some commands arrange their replies differently in the two.
func (x *Exchange) replyIn(resp int) (_ node, ok bool) {
	switch {
	case x.resp == resp:
		return x.reply, true
	case x.isTransaction() && x.reply.kind.isNull():
		return timeoutIn(resp), true
	case !x.isTransaction() || len(x.reply.items) == 0:
		return x.request.convert(x.reply, resp)
	}
	ok = true
	reply := x.eachResult(x.reply.bare(), func(c *command, result node) node {
		converted, known := c.convert(result, resp)
		ok = ok && known
		return converted
	})
	return reply, ok
}

// timeoutIn returns the reply to a blocking read that found nothing, or to a transaction whose watched key changed.
func timeoutIn(resp int) node {
	if resp == resp3 {
		return node{kind: null}
	}
	return node{kind: nullArray}
}

// convert returns the reply to c, which is in the other version of RESP, in this one.
func (c *command) convert(reply node, resp int) (_ node, ok bool) {
	n := reply.bare()
	withScores := strings.HasPrefix(c.name, "Z") &&
		slices.ContainsFunc(c.args, func(arg string) bool { return strings.EqualFold(arg, "WITHSCORES") })
	hasCount := (c.name == "LPOP" || c.name == "RPOP") && len(c.args) > 1
	// A script can return a map or a double, which RESP2 shows as an array or a string.
	mayHideTypes := resp == resp3 && c.isOpaque()
	switch {
	case n.kind.isNull() && (c.is(givesNullArray) || hasCount):
		return timeoutIn(resp), true
	case (c.is(reshaped) || withScores || mayHideTypes) && (len(n.items) > 0 || n.kind == bulk || n.kind == dictionary):
		return n, false
	case resp == resp2:
		return toRESP2(n), true
	case n.kind == array && c.is(givesMap) && len(n.items)%2 == 0:
		n.kind = dictionary
	case n.kind == array && c.is(givesSet):
		n.kind = set
	case n.kind == array && pushSpecs[c.name] == c.spec:
		n.kind = push
	case n.kind == bulk && c.is(givesVerbatim):
		return node{kind: verbatim, text: "txt:" + n.text}, true
	}
	return toRESP3(n, c.is(givesDoubles)), true
}

func toRESP2(reply node) node {
	n := reply.bare()
	switch n.kind {
	case null:
		return node{kind: nullBulk}
	case boolean:
		return integerOf(strings.Count(n.text, "t"))
	case double, bigNumber:
		return bulkOf(n.text)
	case verbatim:
		return bulkOf(n.text[min(len(n.text), len("txt:")):])
	case blobError:
		return errorOf(n.text)
	case array, dictionary, set, push:
		return node{kind: array, items: convertAll(n.items, toRESP2)}
	}
	return n
}

func toRESP3(n node, stringsAreDoubles bool) node {
	switch {
	case n.kind.isNull():
		return node{kind: null}
	case n.kind == bulk && stringsAreDoubles:
		n.kind = double
	}
	n.items = convertAll(n.items, func(item node) node { return toRESP3(item, stringsAreDoubles) })
	return n
}

func convertAll(items []node, convert func(node) node) []node {
	converted := make([]node, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// hasHiddenNumber reports whether a number in n is still a placeholder, or was replaced by something else that no
// client could read as a number.
func (n node) hasHiddenNumber() bool {
	switch n.kind {
	case integer, bigNumber:
		return strings.Trim(n.text, "+-0123456789") != ""
	case double:
		_, err := strconv.ParseFloat(strings.TrimPrefix(n.text, "-"), 64)
		return err != nil
	}
	return slices.ContainsFunc(n.items, node.hasHiddenNumber)
}
