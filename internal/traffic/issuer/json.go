package issuer

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/document"
)

// A node is a JSON value and its place in a document, so that it can be replaced while every other byte stays.
type node struct {
	name   string // of a member of an object
	raw    jsontext.Value
	offset int
}

// text returns the value of a string, and "" for anything else.
func (n node) text() string {
	if n.raw.Kind() != '"' {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, bytes.TrimSpace(n.raw)) // it mends invalid UTF-8, and reports it too
	return string(text)
}

type object []node

// get returns the last member with the name, as most parsers do. If there is none, the node's raw is nil.
func (o object) get(name string) node {
	for _, member := range slices.Backward(o) {
		if member.name == name {
			return member
		}
	}
	return node{}
}

func isObject(raw jsontext.Value) bool { return raw.Kind() == '{' && raw.IsValid(document.Lenient...) }

func membersOf(parent node) object { return children(parent, '{') }

func elementsOf(parent node) []node { return children(parent, '[') }

// children returns nil if parent is malformed or of another kind.
func children(parent node, kind jsontext.Kind) []node {
	if parent.raw.Kind() != kind {
		return nil
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(parent.raw), document.Lenient...)
	if _, err := decoder.ReadToken(); err != nil {
		return nil
	}
	var nodes []node
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		var child node
		if kind == '{' {
			name, err := decoder.ReadToken()
			if err != nil {
				return nil
			}
			child.name = name.String()
		}
		raw, err := decoder.ReadValue()
		if err != nil {
			return nil
		}
		end := int(decoder.InputOffset())
		child.raw = parent.raw[end-len(raw) : end]
		child.offset = parent.offset + end - len(raw)
		nodes = append(nodes, child)
	}
	return nodes
}

func quote(text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // it fails only for invalid UTF-8, and text is ASCII
	return quoted
}

// An edit puts other bytes in a node's place.
type edit struct {
	node node
	with []byte
}

// apply returns a copy of source with the edits, which must be in order and must not overlap.
func apply(source []byte, edits []edit) []byte {
	var out []byte
	done := 0
	for _, e := range edits {
		out = append(out, source[done:e.node.offset]...)
		out = append(out, e.with...)
		done = e.node.offset + len(e.node.raw)
	}
	return append(out, source[done:]...)
}
