package redact

import (
	"html"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// maxXMLDepth bounds the part of an element's path that is kept. A path still names a deeper one by its own name.
const maxXMLDepth = 64

// An xmlSearch redacts the text of elements, such as SOAP's wsse:Password, and attributes. It goes by local names, and
// the document need not be well formed.
type xmlSearch struct {
	Pass  // a copy, as in a literal
	text  string
	root  value.Path
	edits []Edit

	open  value.Path // of the innermost open element, from the root
	depth int
	// chosenFrom is the depth of the open element that one of Options.Paths names, or 0. All within it is hidden.
	chosenFrom int
}

func (p *Pass) xml(text string, root value.Path) []Edit {
	x := xmlSearch{Pass: *p, text: text, root: root, open: slices.Clone(root)}
	for at := 0; ; {
		t, ok := nextTag(text, at)
		if !ok {
			p.found = x.found
			return x.edits
		}
		name := localName(t.name)
		role := Role(0)
		if !t.closes {
			role = x.enter(t, name)
		}
		if t.closes || t.empty {
			x.leave()
			role = 0
		}
		if x.chosenFrom > 0 && p.rules != ForFirstFormat {
			role = Chosen
		}
		at = t.end
		if role != 0 && strings.HasSuffix(text[:at], ">") {
			at = x.content(at, name, role)
		}
	}
}

func localName(name string) string { return name[strings.LastIndexByte(name, ':')+1:] }

// enter redacts a start tag, and returns the role of the element's text, or 0.
func (x *xmlSearch) enter(t tag, name string) Role {
	x.depth++
	if x.depth <= maxXMLDepth {
		x.open = append(x.open, value.Step{Key: name})
	}
	role := x.roleOf(name, x.open, IsSecretName(name))
	if x.rules == ForFirstFormat {
		return role
	}
	if role == Chosen && x.chosenFrom == 0 {
		x.chosenFrom = x.depth
	}
	// A setting is often written <property name="password" value="x"/>, or has its value as its text.
	setting := Role(0)
	for a := range t.attributes(x.text) {
		if named := a.value(x.text); (a.name == "name" || a.name == "key") && IsSecretName(named) {
			setting = x.inTextRole(x.roleOf(named, x.open.Key(named), true))
		}
	}
	for a := range t.attributes(x.text) {
		x.attribute(a, max(role, setting))
	}
	return max(role, setting)
}

func (x *xmlSearch) leave() {
	if x.depth == x.chosenFrom {
		x.chosenFrom = 0
	}
	if 0 < x.depth && x.depth <= maxXMLDepth {
		x.open = x.open[:len(x.open)-1]
	}
	x.depth = max(0, x.depth-1)
}

// roleOf returns the role of an element or an attribute, or 0. A path may give its name alone, or its whole path.
func (x *xmlSearch) roleOf(name string, whole value.Path, isSecret bool) Role {
	if !isSecret && !x.HasPaths() {
		return 0
	}
	decision := x.Decide(x.root.Key(name), isSecret)
	if x.rules != ForFirstFormat && decision != HideByPath {
		decision = x.Decide(whole, decision == HideByName)
	}
	if decision == Retain {
		return 0
	}
	return decision.Role(name)
}

// attribute redacts an attribute of an element whose own content has the given role.
func (x *xmlSearch) attribute(a attribute, element Role) {
	isShortcut := a.name == "accesskey" && a.end-a.start == 1 // XHTML's key to press
	if a.start == a.end || isShortcut || strings.HasPrefix(a.name, "xmlns") {
		return
	}
	name := localName(a.name)
	plain := a.value(x.text)
	isSecret := IsSecretName(name) || x.Judge(name, plain) != 0
	role := Role(0)
	if isSecret || x.HasPaths() {
		role = x.roleOf(name, x.open.Key(name), isSecret)
	}
	switch {
	case x.chosenFrom > 0:
		role = Chosen
	case role == 0 && name == "value":
		role = element
	}
	if role != 0 {
		x.Note(x.root.Key(name))
		x.edits = x.appendHidden(x.edits, x.text, a.start, a.end, plain, x.inTextRole(role))
	}
}

// content redacts the text that starts at an offset, and returns where it ends.
func (x *xmlSearch) content(at int, name string, role Role) int {
	for {
		rest := strings.TrimLeft(x.text[at:], " \t\r\n")
		terminator := "<"
		unescape := html.UnescapeString
		if inside, ok := strings.CutPrefix(rest, "<![CDATA["); ok {
			rest = inside
			terminator = "]]>"
			unescape = strings.Clone
		}
		content, _, _ := strings.Cut(rest, terminator)
		start := len(x.text) - len(rest)
		at = start + len(content)
		content = strings.TrimRight(content, " \t\r\n")
		if content != "" {
			x.Note(x.root.Key(name))
			x.edits = x.appendHidden(x.edits, x.text, start, start+len(content), unescape(content), role)
		}
		// The text goes on after a section or a comment.
		rest = x.text[at:]
		switch {
		case x.rules == ForFirstFormat:
			return at
		case terminator == "]]>" && rest != "":
			at += len(terminator)
		case strings.HasPrefix(rest, "<!--"):
			_, rest, _ = strings.Cut(rest, "-->")
			at = len(x.text) - len(rest)
		case !strings.HasPrefix(rest, "<![CDATA["):
			return at
		}
	}
}
