package httpmsg

import (
	"html"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// xml returns the edits that redact the text of elements, each known by its own name alone, such
// as SOAP's wsse:Password. The document need not be well formed.
func (p *pass) xml(text string, root value.Path) (edits []edit) {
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
		secret := isSecretName(name)
		if !secret && len(p.paths) == 0 {
			continue
		}
		why, tagEnd := p.judge(root.Key(name), secret), strings.IndexAny(rest, "<>")
		if why == stays || tagEnd < 0 || rest[tagEnd] == '<' || rest[tagEnd-1] == '/' {
			continue
		}
		rest = strings.TrimLeft(rest[tagEnd+1:], " \t\r\n")
		terminator, unescape := "<", html.UnescapeString
		if inside, ok := strings.CutPrefix(rest, "<![CDATA["); ok {
			rest, terminator, unescape = inside, "]]>", strings.Clone
		}
		content, _, _ := strings.Cut(rest, terminator)
		content = strings.TrimRight(content, " \t\r\n")
		if content == "" {
			continue
		}
		p.note(root.Key(name))
		start := len(text) - len(rest)
		if clean := p.hide(unescape(content), why == byName); clean != content {
			edits = append(edits, edit{start, start + len(content), clean})
		}
		rest = rest[len(content):]
	}
}
