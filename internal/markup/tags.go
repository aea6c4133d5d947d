package markup

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Past these limits the parser's work would not be linear.
const (
	maxAttributes = 512
	maxPageTags   = 16 // html and body tags, whose attributes are merged
	maxUnclosed   = 128
)

// tags is what a page's tags say, before the parser repairs them.
type tags struct {
	counts  map[string]int
	doctype string
	// controls counts those that lie between a form's tags.
	controls int
}

// scanTags returns false if parsing would cost far more than the size of source.
func scanTags(source string) (tags, bool) {
	t := tags{counts: map[string]int{}}
	var open unclosed
	budget := 2*len(source) + 10_000
	inForm := false
	tokens := html.NewTokenizer(strings.NewReader(source))
	for tokens.Next() != html.ErrorToken {
		size := len(tokens.Raw())
		token := tokens.Token()
		switch token.Type {
		case html.DoctypeToken:
			if t.doctype == "" {
				t.doctype = doctypeOf(token.Data)
			}
		case html.StartTagToken, html.SelfClosingTagToken:
			t.counts[token.Data]++
			inForm = inForm || token.DataAtom == atom.Form
			if inForm && isControl(token.DataAtom) {
				t.controls++
			}
			open.start(token.DataAtom, 1+len(token.Attr)/4+size/128)
		case html.EndTagToken:
			inForm = inForm && token.DataAtom != atom.Form
			open.end(token.DataAtom)
		}
		budget -= open.weight
		if budget < 0 || len(open.tags) > maxUnclosed || len(token.Attr) > maxAttributes {
			return tags{}, false
		}
	}
	return t, t.counts["html"]+t.counts["body"] <= maxPageTags
}

func doctypeOf(text string) string {
	if n := len("html"); len(text) >= n && strings.EqualFold(text[:n], "html") {
		text = "html" + text[n:]
	}
	return strings.TrimRight(collapse(text), " ")
}

func isControl(tag atom.Atom) bool {
	return tag == atom.Input || tag == atom.Button || tag == atom.Select || tag == atom.Textarea
}

// fitPage reports whether root has every element, but for those that a browser would merge or drop anywhere.
func (t tags) fitPage(root *html.Node) bool {
	return t.fit(root, "html", "head", "body", "form", "image")
}

// fitFragment is fitPage for the result of parseTableParts, which has no place for a page's own tags.
func (t tags) fitFragment(root *html.Node) bool {
	return t.doctype == "" && t.counts["html"]+t.counts["head"]+t.counts["body"] == 0 && t.fit(root)
}

func (t tags) fit(root *html.Node, except ...string) bool {
	counts := map[string]int{}
	controls := 0
	var count func(n *html.Node, inForm bool)
	count = func(n *html.Node, inForm bool) {
		for child := range n.ChildNodes() {
			if child.Type != html.ElementNode {
				continue
			}
			counts[strings.Map(lowerASCII, child.Data)]++
			if inForm && isControl(child.DataAtom) {
				controls++
			}
			count(child, inForm || child.DataAtom == atom.Form)
		}
	}
	count(root, false)
	for tag, n := range t.counts {
		if counts[tag] < n && !slices.Contains(except, tag) {
			return false
		}
	}
	// A form that is badly nested, as between a table and its rows, submits controls that the tree puts outside it.
	return controls >= t.controls
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r - 'A' + 'a'
	}
	return r
}

// unclosed follows the formatting elements, such as b, that have had no end tag. The parser copies all of them into
// each later paragraph, so their weight bounds what one more token can cost.
type unclosed struct {
	tags   []unclosedTag
	weight int
	// scope counts the open elements, such as tables, from within which an end tag closes nothing outside.
	scope int
}

type unclosedTag struct {
	tag           atom.Atom
	weight, scope int
}

func isScope(tag atom.Atom) bool {
	switch tag {
	case atom.Table, atom.Template, atom.Object, atom.Applet, atom.Marquee, atom.Select:
		return true
	}
	return false
}

func (u *unclosed) start(tag atom.Atom, weight int) {
	switch tag {
	case atom.A:
		u.end(tag) // one link ends another
	case atom.B, atom.Big, atom.Code, atom.Em, atom.Font, atom.I, atom.Nobr, atom.S, atom.Small, atom.Strike,
		atom.Strong, atom.Tt, atom.U:
	default:
		if isScope(tag) {
			u.scope++
		}
		return
	}
	u.tags = append(u.tags, unclosedTag{tag, weight, u.scope})
	u.weight += weight
}

func (u *unclosed) end(tag atom.Atom) {
	if isScope(tag) {
		u.scope = max(u.scope-1, 0)
		return
	}
	for i, open := range slices.Backward(u.tags) {
		if open.tag == tag && open.scope >= u.scope {
			u.weight -= open.weight
			u.tags = slices.Delete(u.tags, i, i+1)
			return
		}
	}
}
