package markup

import (
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/reprise/reprise/internal/value"
)

// HTML reads a page or a fragment as a browser reads a page, so a fragment's elements are under html.head or
// html.body. A fragment of a table keeps its rows and cells.
//
// White space is collapsed and trimmed as a browser's own style sheet would have it. Elements such as pre and script
// keep theirs, and so does one whose style attribute sets white-space. The content of noscript is exact text.
//
// It returns false if the text is too deep, or if the tree would lack something that the tags say.
func HTML(text []byte) (value.Value, bool) {
	source, encoding, ok := decode(text)
	if !ok {
		return value.Value{}, false
	}
	tags, ok := scanTags(source)
	if !ok {
		return value.Value{}, false
	}
	root, err := html.Parse(strings.NewReader(source))
	if err == nil && !tags.fitPage(root) {
		root, err = parseTableParts(source)
		ok = err == nil && tags.fitFragment(root)
	}
	if err != nil || !ok || isDeeperThan(root, maxDepth) {
		return value.Value{}, false
	}
	collapseSpace(root)

	var document element
	if encoding != "" {
		document.set(EncodingKey, encoding)
	}
	for child := range root.ChildNodes() {
		if child.Type == html.DoctypeNode {
			child.Data = tags.doctype // the node lacks any mistakes, which put a browser in quirks mode
		}
		document.addHTML(child)
	}
	return document.value(), true
}

// parseTableParts reads source as the content of a template, where rows and cells need no table.
func parseTableParts(source string) (*html.Node, error) {
	nodes, err := html.ParseFragment(strings.NewReader(source), newNode(atom.Template))
	if err != nil {
		return nil, err
	}
	body := newNode(atom.Body)
	for _, node := range nodes {
		body.AppendChild(node)
	}
	page := newNode(atom.Html)
	page.AppendChild(newNode(atom.Head))
	page.AppendChild(body)
	root := &html.Node{Type: html.DocumentNode}
	root.AppendChild(page)
	return root, nil
}

func newNode(tag atom.Atom) *html.Node {
	return &html.Node{Type: html.ElementNode, DataAtom: tag, Data: tag.String()}
}

// isDeeperThan is needed because the parser limits only its open elements, and repairs can nest closed ones.
func isDeeperThan(n *html.Node, depth int) bool {
	if depth < 0 {
		return n.Type == html.ElementNode
	}
	for child := range n.ChildNodes() {
		if isDeeperThan(child, depth-1) {
			return true
		}
	}
	return false
}

func (e *element) addHTML(n *html.Node) {
	switch n.Type {
	case html.TextNode:
		if n.Data != "" {
			e.add(TextKey, value.Text(n.Data))
		}
	case html.DoctypeNode:
		e.add(DoctypeKey, value.Text(n.Data))
	case html.ElementNode:
		var inner element
		for _, a := range n.Attr {
			if a.Namespace != "" {
				a.Key = a.Namespace + ":" + a.Key
			}
			inner.set(AttributePrefix+a.Key, a.Val)
		}
		for child := range n.ChildNodes() {
			inner.addHTML(child)
		}
		e.add(n.Data, inner.value())
	default:
		e.add(CommentKey, value.Text(n.Data))
	}
}
