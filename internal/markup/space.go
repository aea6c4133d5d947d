package markup

import (
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// An edge is what one side of a tag does to the white space next to it.
type edge uint8

const (
	// transparent lets a run of white space continue through the tag, as for <b>.
	transparent edge = iota
	// lineBreak hides white space, as for <p>.
	lineBreak
	// solid shows white space, as a letter does. It is the safe choice when in doubt.
	solid
	// unseen is transparent at the start of a line, and solid after that, where a script may write text.
	unseen
	// zeroWidth is <wbr> or a zero-width space. It shows a run of spaces, but hides one that has a newline.
	zeroWidth
)

// A line follows text as a browser lays it out. Of a run of white space, which may pass through several inline
// elements, it keeps the first, and that only if something visible lies on both sides.
type line struct {
	started bool
	// trailing is the text that ends in a space, if nothing visible has followed.
	trailing *html.Node
	// hasNewline describes the run of white space that trailing ends in.
	hasNewline bool
	// afterZeroWidth is set until something visible follows a zeroWidth edge.
	afterZeroWidth bool
}

// collapseSpace removes from the text under root the white space that a browser would not show.
func collapseSpace(root *html.Node) {
	new(line).children(root)
}

func (l *line) children(n *html.Node) {
	for child := range n.ChildNodes() {
		switch child.Type {
		case html.TextNode:
			l.text(child)
		case html.ElementNode:
			l.element(child)
		}
	}
}

func (l *line) text(n *html.Node) {
	if strings.Contains(n.Data, "\u200b") {
		l.cross(zeroWidth)
		return
	}
	visible := strings.TrimRight(n.Data, whiteSpace)
	endsInNewline := strings.Contains(n.Data[len(visible):], "\n")
	if l.afterZeroWidth {
		l.afterZeroWidth = visible == ""
		return
	}
	n.Data = collapse(n.Data)
	if !l.started || l.trailing != nil {
		n.Data = strings.TrimPrefix(n.Data, " ")
	}
	if n.Data != "" {
		l.cross(solid)
	}
	if strings.HasSuffix(n.Data, " ") {
		l.trailing = n
	}
	l.hasNewline = l.hasNewline || endsInNewline
}

func (l *line) element(n *html.Node) {
	outside, inside := edgesOf(n)
	l.cross(outside)
	switch {
	case keepsSpace(n):
	case inside == transparent:
		l.children(n)
	default:
		var inner line
		inner.cross(inside)
		inner.children(n)
		inner.cross(inside)
	}
	l.cross(outside)
}

func (l *line) cross(e edge) {
	switch e {
	case lineBreak:
		if l.trailing != nil {
			l.trailing.Data = strings.TrimSuffix(l.trailing.Data, " ")
		}
		*l = line{}
	case solid:
		*l = line{started: true}
	case unseen:
		l.trailing = nil
	case zeroWidth:
		if l.trailing != nil && l.hasNewline {
			l.trailing.Data += "\n"
		}
		*l = line{started: true, afterZeroWidth: true}
	}
}

func edgesOf(n *html.Node) (outside, inside edge) {
	style, _ := attribute(n, "style")
	_, isHidden := attribute(n, "hidden")
	_, isPopover := attribute(n, "popover")
	if isHidden || isPopover || mentions(style, "display", "float", "position") {
		return solid, solid
	}
	outside, inside = defaultEdges(n)
	if outside == transparent && keepsSpace(n) {
		return solid, solid
	}
	return outside, inside
}

func defaultEdges(n *html.Node) (outside, inside edge) {
	if n.Namespace != "" {
		switch n.Data {
		case "svg", "math":
			return solid, lineBreak
		case "tspan", "textPath", "a":
			return solid, solid
		}
		if n.Parent.Data == "text" || n.Parent.Data == "tspan" {
			return solid, solid
		}
		return lineBreak, lineBreak
	}
	switch n.DataAtom {
	case atom.Address, atom.Article, atom.Aside, atom.Blockquote, atom.Body, atom.Br, atom.Caption, atom.Center,
		atom.Col, atom.Colgroup, atom.Dd, atom.Details, atom.Dir, atom.Div, atom.Dl, atom.Dt, atom.Fieldset,
		atom.Figcaption, atom.Figure, atom.Footer, atom.Form, atom.Frame, atom.Frameset, atom.H1, atom.H2, atom.H3,
		atom.H4, atom.H5, atom.H6, atom.Head, atom.Header, atom.Hgroup, atom.Hr, atom.Html, atom.Legend, atom.Li,
		atom.Listing, atom.Main, atom.Menu, atom.Nav, atom.Ol, atom.Optgroup, atom.Option, atom.P, atom.Plaintext,
		atom.Pre, atom.Section, atom.Summary, atom.Table, atom.Tbody, atom.Td, atom.Tfoot, atom.Th, atom.Thead,
		atom.Tr, atom.Ul, atom.Xmp:
		return lineBreak, lineBreak
	case atom.Audio, atom.Button, atom.Datalist, atom.Dialog, atom.Embed, atom.Iframe, atom.Img, atom.Marquee,
		atom.Meter, atom.Progress, atom.Select, atom.Textarea, atom.Video:
		return solid, lineBreak
	case atom.Input:
		if kind, _ := attribute(n, "type"); kind == "hidden" {
			return unseen, lineBreak
		}
		return solid, lineBreak
	case atom.Canvas, atom.Object, atom.Q, atom.Rp, atom.Rt, atom.Ruby:
		return solid, solid
	case atom.Wbr:
		return zeroWidth, solid
	case atom.Base, atom.Link, atom.Meta, atom.Noscript, atom.Script, atom.Source, atom.Style, atom.Title, atom.Track:
		return unseen, lineBreak
	case atom.Template:
		return unseen, solid
	}
	return transparent, transparent
}

// keepsSpace reports whether all white space under n matters.
func keepsSpace(n *html.Node) bool {
	switch n.DataAtom {
	case atom.Iframe, atom.Listing, atom.Noembed, atom.Noframes, atom.Noscript, atom.Plaintext, atom.Pre, atom.Script,
		atom.Style, atom.Textarea, atom.Xmp:
		return true
	case atom.Ruby: // even blocks are inline in it
		return true
	}
	style, _ := attribute(n, "style")
	space, _ := attribute(n, "space") // xml:space, in SVG
	return space == "preserve" || mentions(style, "white-space") && mentions(style, "pre", "break-spaces")
}

func attribute(n *html.Node, name string) (string, bool) {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}

func mentions(style string, words ...string) bool {
	style = strings.ToLower(style)
	for _, word := range words {
		if strings.Contains(style, word) {
			return true
		}
	}
	return false
}

// collapse makes each run of white space one space.
func collapse(text string) string {
	var b strings.Builder
	for {
		i := strings.IndexAny(text, whiteSpace)
		if i < 0 {
			break
		}
		b.WriteString(text[:i])
		b.WriteByte(' ')
		text = strings.TrimLeft(text[i:], whiteSpace)
	}
	if b.Len() == 0 {
		return text
	}
	b.WriteString(text)
	return b.String()
}
