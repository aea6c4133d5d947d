package redis

import (
	"strconv"
	"strings"
)

// A kind is a type of RESP value. Most are the byte that starts it.
type kind byte

const (
	absent     kind = 0 // no reply was seen
	status     kind = '+'
	failure    kind = '-'
	integer    kind = ':'
	bulk       kind = '$'
	array      kind = '*'
	null       kind = '_'
	boolean    kind = '#'
	double     kind = ','
	bigNumber  kind = '('
	blobError  kind = '!'
	verbatim   kind = '='
	dictionary kind = '%'
	set        kind = '~'
	push       kind = '>'
	attributed kind = '|' // its items are the names and values of the attributes, and then the value that has them

	nullBulk  kind = 'b' // $-1
	nullArray kind = 'a' // *-1
	silence   kind = 's' // the client asked for no reply
)

// The versions of RESP.
const (
	resp2 = 2
	resp3 = 3
)

const crlf = "\r\n"

// A node is a RESP value. It is never changed once it is built, so copies of an exchange can share it.
type node struct {
	kind  kind
	text  string
	items []node // of a dictionary, each name and then its value
}

func statusOf(text string) node { return node{kind: status, text: text} }
func bulkOf(text string) node   { return node{kind: bulk, text: text} }
func integerOf(n int) node      { return node{kind: integer, text: strconv.Itoa(n)} }
func errorOf(text string) node  { return node{kind: failure, text: text} }

var okReply = statusOf("OK")

func (k kind) isAggregate() bool {
	return k == array || k == dictionary || k == set || k == push || k == attributed
}

// hasLength reports whether the value is a string that is sent after its length.
func (k kind) hasLength() bool { return k == bulk || k == blobError || k == verbatim }

func (k kind) isNull() bool { return k == null || k == nullBulk || k == nullArray }

func (k kind) isError() bool { return k == failure || k == blobError }

// onlyInRESP3 reports whether a server that sends this kind must be speaking RESP3.
func (k kind) onlyInRESP3() bool { return strings.IndexByte("_#,(!=%~>|", byte(k)) >= 0 }

// itemCount returns how many values follow the header of an aggregate that announces n.
func (k kind) itemCount(n int64) int64 {
	switch k {
	case dictionary:
		return 2 * n
	case attributed:
		return 2*n + 1
	}
	return n
}

// bare returns n without its attributes.
func (n node) bare() node {
	for n.kind == attributed && len(n.items) > 0 {
		n = n.items[len(n.items)-1]
	}
	return n
}

func (n node) failed() bool { return n.bare().kind.isError() }

// item returns the text of an item, or "" if there is none.
func (n node) item(i int) string {
	if i >= len(n.items) {
		return ""
	}
	return n.items[i].text
}

func (n node) weight() int {
	const nodeSize = 48
	total := nodeSize + len(n.text)
	for _, item := range n.items {
		total += item.weight()
	}
	return total
}

// parseNode reads the value at the start of wire, which a scanner has accepted, and returns what follows it. An
// aggregate that the scanner cut short has only the items that it kept.
func parseNode(wire string) (_ node, rest string) {
	end := strings.IndexByte(wire, '\n')
	if end < 0 {
		return node{kind: nullBulk}, ""
	}
	k := kind(wire[0])
	line := wire[1 : end-1]
	rest = wire[end+1:]
	if !k.hasLength() && !k.isAggregate() {
		return node{kind: k, text: line}, rest
	}
	size, _ := parseLength(line)
	switch {
	case size < 0 && k == bulk:
		return node{kind: nullBulk}, rest
	case size < 0:
		return node{kind: nullArray}, rest
	case k.hasLength():
		return node{kind: k, text: rest[:size]}, rest[int(size)+len(crlf):]
	}
	const shortestItem = len("_\r\n")
	count := k.itemCount(size)
	n := node{kind: k, items: make([]node, 0, min(count, int64(len(rest)/shortestItem), maxPreallocated))}
	for ; count > 0 && rest != ""; count-- {
		var item node
		item, rest = parseNode(rest)
		n.items = append(n.items, item)
	}
	return n, rest
}

// maxPreallocated bounds the room that is made for an aggregate's items on the word of its header.
const maxPreallocated = 1024

// parseLength reads a length or a count in the only spelling that Redis writes or accepts. -1 stands for null.
func parseLength[T string | []byte](digits T) (n int64, ok bool) {
	const longest = 12
	if len(digits) == 2 && digits[0] == '-' && digits[1] == '1' {
		return -1, true
	}
	if len(digits) == 0 || len(digits) > longest || digits[0] == '0' && len(digits) > 1 {
		return 0, false
	}
	for i := range len(digits) {
		if digits[i] < '0' || digits[i] > '9' {
			return 0, false
		}
		n = n*10 + int64(digits[i]-'0')
	}
	return n, true
}

// appendWire appends n as it is sent.
func (n node) appendWire(dst []byte) []byte {
	switch {
	case n.kind == silence:
		return dst
	case n.kind == nullBulk:
		return append(dst, "$-1\r\n"...)
	case n.kind == nullArray:
		return append(dst, "*-1\r\n"...)
	case n.kind.hasLength():
		return append(append(appendHeader(dst, n.kind, len(n.text)), n.text...), crlf...)
	case !n.kind.isAggregate():
		return appendLine(dst, n)
	}
	count := len(n.items)
	if n.kind == dictionary || n.kind == attributed {
		count /= 2
	}
	dst = appendHeader(dst, n.kind, count)
	for _, item := range n.items {
		dst = item.appendWire(dst)
	}
	return dst
}

func appendHeader(dst []byte, k kind, size int) []byte {
	return append(strconv.AppendInt(append(dst, byte(k)), int64(size), 10), crlf...)
}

// appendLine appends a value that is one line. A line end that a replay has put into its text becomes a space.
func appendLine(dst []byte, n node) []byte {
	dst = append(dst, byte(n.kind))
	for _, c := range []byte(n.text) {
		if c == '\r' || c == '\n' {
			c = ' '
		}
		dst = append(dst, c)
	}
	return append(dst, crlf...)
}
