package redact

import (
	"html"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// xml returns the edits that redact the text of elements, such as SOAP's wsse:Password. It decides by each element's
// local name alone. The document need not be well formed.
func (p *Pass) xml(text string, root value.Path) (edits []Edit) {
	for rest := text; ; {
		var found bool
		_, rest, found = strings.Cut(rest, "<")
		if !found {
			return edits
		}
		n := strings.IndexAny(rest, "<>/ \t\r\n")
		if n <= 0 {
			continue
		}
		name := rest[strings.LastIndexByte(rest[:n], ':')+1 : n]
		secret := IsSecretName(name)
		if !secret && len(p.paths) == 0 {
			continue
		}
		decision := p.Decide(root.Key(name), secret)
		tagEnd := strings.IndexAny(rest, "<>")
		if decision == Retain || tagEnd < 0 || rest[tagEnd] == '<' || rest[tagEnd-1] == '/' {
			continue
		}
		rest = strings.TrimLeft(rest[tagEnd+1:], " \t\r\n")
		terminator := "<"
		unescape := html.UnescapeString
		if inside, ok := strings.CutPrefix(rest, "<![CDATA["); ok {
			rest = inside
			terminator = "]]>"
			unescape = strings.Clone
		}
		content, _, _ := strings.Cut(rest, terminator)
		content = strings.TrimRight(content, " \t\r\n")
		if content == "" {
			continue
		}
		p.Note(root.Key(name))
		start := len(text) - len(rest)
		if clean := p.Hide(unescape(content), decision.Role(name)); clean != content {
			edits = append(edits, Replace(start, start+len(content), clean))
		}
		rest = rest[len(content):]
	}
}
