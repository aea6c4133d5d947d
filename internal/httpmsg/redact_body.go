package httpmsg

import (
	"bytes"
	"errors"
	"net/url"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// maxNesting bounds documents inside documents, such as JSON in a form in a part.
const maxNesting = 4

func (p *pass) body(m *Message) {
	if len(m.Body.Data) == 0 {
		if m.Body.SHA256 != "" && p.named(bodyPath) {
			m.Body.Omitted, m.Body.SHA256 = Withheld, ""
		}
		return
	}
	omit := func(why Omission) { m.Body = Body{Omitted: why, Size: m.Body.Len()} }
	if p.named(bodyPath) {
		p.note(bodyPath)
		omit(Withheld)
		return
	}
	plain, err := m.Decoded(p.limits)
	if errors.Is(err, ErrBodyTooLarge) {
		m.Body = Oversized(m.Body.Data)
		return
	}
	if err != nil {
		omit(Undecodable)
		return
	}
	edits, seen, ok := p.content(plain, m.Header.Get("Content-Type"), bodyPath)
	if !ok {
		omit(Undecodable)
		return
	}
	chunks, changed := m.Body.Chunks, false
	apply := func(edits []edit) {
		if len(edits) > 0 {
			plain, chunks, changed = applyEdits(plain, edits), moveChunks(chunks, edits), true
		}
	}
	apply(edits)
	if p.KnowsSecrets() {
		edits = findEchoes(plain, p.search)
		if len(edits) > 0 && seen == jsonSyntax {
			edits = p.placeInJSON(plain, edits)
		} else if len(edits) > 0 {
			p.note(bodyPath)
		}
		apply(edits)
	}
	if !changed {
		return
	}
	if seen == jsonSyntax && !validJSON(plain) || m.SetDecoded(plain) != nil {
		omit(Undecodable)
	} else if len(chunks) > 1 && len(m.codings()) == 0 {
		m.Body.Chunks = chunks
	}
}

// content returns the edits that redact a document by names and paths, and the
// syntax that it turned out to have. It fails if that is not the declared one.
func (p *pass) content(text []byte, contentType string, at value.Path) (edits []edit, seen syntax, ok bool) {
	declared := declaredSyntax(contentType)
	if len(text) == 0 {
		return nil, opaqueSyntax, true
	}
	if declared == jsonSyntax || opensJSON(text) {
		if validJSON(text) {
			return p.json(text, at), jsonSyntax, true
		}
		// Several values, a line each, are often sent under the type for one.
		if edits, ok := p.lines(text, "", at); ok {
			return edits, jsonLinesSyntax, true
		}
		if declared == jsonSyntax && p.keepMalformed && !bytes.Contains(text, []byte(`\u00`)) {
			declared = opaqueSyntax
		}
		if declared == jsonSyntax || mentionsSecretMember(text) {
			return nil, declared, false
		}
	}
	switch declared {
	case jsonLinesSyntax:
		edits, ok = p.lines(text, "", at)
	case eventSyntax:
		edits, ok = p.lines(text, "data:", at)
	case formSyntax:
		edits, ok = p.pairs(asString(text), at)
	case multipartSyntax:
		edits, ok = p.parts(text, contentType, at)
	default:
		edits, ok = p.links(asString(text)), true
		if edits != nil {
			p.note(at)
		}
		if declared == xmlSyntax {
			edits = joinOverlaps(append(edits, p.xml(asString(text), at)...))
		}
	}
	return edits, declared, ok
}

func shifted(edits []edit, by int) []edit {
	for i := range edits {
		edits[i].start += by
		edits[i].end += by
	}
	return edits
}

// lines redacts JSON that comes a value a line. With a prefix, as in an event
// stream, only the lines that have it count, and they need not be JSON.
func (p *pass) lines(text []byte, prefix string, at value.Path) (edits []edit, ok bool) {
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		line, marked := bytes.CutPrefix(line, asBytes(prefix))
		switch {
		case !marked, len(bytes.TrimSpace(line)) == 0:
		case validJSON(line):
			edits = append(edits, shifted(p.json(line, at), end-len(line))...)
		case prefix == "", mentionsSecretMember(line):
			return nil, false
		default:
			if found := p.links(asString(line)); found != nil {
				p.note(at)
				edits = append(edits, shifted(found, end-len(line))...)
			}
		}
	}
	return edits, true
}

// pairs redacts a query or a form. wellFormed is false if an escape is broken.
func (p *pass) pairs(text string, root value.Path) (edits []edit, wellFormed bool) {
	wellFormed = true
	grant := strings.Contains(text, "grant_type=")
	for item := range pairs(text) {
		name, nameErr := url.QueryUnescape(item.name)
		plain, err := url.QueryUnescape(item.value)
		if nameErr != nil || err != nil {
			name, plain, wellFormed = unescape(item.name), unescape(item.value), false
		}
		if plain == "" {
			continue
		}
		why := stays
		if secret := isSecretName(name) || isSecretParameter(name, plain, grant) || isJWT(plain); secret || len(p.paths) > 0 {
			why = p.judge(root.Key(name), secret)
		}
		var clean string
		if why != stays {
			clean = p.hide(plain, why == byName)
		} else if clean = p.inner(plain); clean == plain {
			continue
		}
		p.note(root.Key(name))
		if clean != plain {
			edits = append(edits, edit{item.at, item.at + len(item.value), url.QueryEscape(clean)})
		}
	}
	return edits, wellFormed
}

func (p *pass) parts(text []byte, contentType string, root value.Path) (edits []edit, ok bool) {
	parts, outside, ok := splitParts(text, contentType)
	if !ok || p.depth >= maxNesting || mentionsSecretMember(asBytes(outside)) {
		return nil, false
	}
	p.depth++
	defer func() { p.depth-- }()
	for _, part := range parts {
		at, content := root.Key(part.name), text[part.start:part.end]
		if why := p.judge(at, isSecretName(part.name)); why != stays && len(content) > 0 {
			p.note(at)
			edits = append(edits, edit{part.start, part.end, p.hide(string(content), why == byName)})
			continue
		}
		found, _, ok := p.content(content, part.header.Get("Content-Type"), at)
		if !ok {
			return nil, false
		}
		edits = append(edits, shifted(found, part.start)...)
	}
	return edits, true
}

// inner redacts what a single value holds: JSON, or URLs.
func (p *pass) inner(text string) string {
	if p.depth < maxNesting && opensJSON(asBytes(text)) && validJSON(asBytes(text)) {
		nested := pass{Redactor: p.Redactor, depth: p.depth + 1}
		return editString(text, nested.json(asBytes(text), bodyPath))
	}
	return editString(text, p.links(text))
}

// links finds the secret parameters and passwords of URLs in any text.
func (p *pass) links(text string) []edit {
	var edits []edit
	for at := 0; ; {
		i := strings.IndexByte(text[at:], '=')
		if i < 0 {
			break
		}
		name := parameterBefore(text[at:at+i], at == 0)
		at += i + 1
		if name == "" {
			continue
		}
		secret := isSecretName(name)
		if !secret && len(p.paths) == 0 || p.judge(queryPath.Key(name), secret) == stays {
			continue
		}
		n := strings.IndexAny(text[at:], "&#;\"'<>\\) \t\r\n")
		if n < 0 {
			n = len(text) - at
		}
		if clean := p.hide(unescape(text[at:at+n]), secret); clean != text[at:at+n] {
			edits = append(edits, edit{at, at + n, clean})
		}
		at += n
	}
	return p.linkPasswords(text, edits)
}

// linkPasswords merges the passwords of scheme://user:password@host with the later edits.
func (p *pass) linkPasswords(text string, later []edit) (edits []edit) {
	for at := 0; ; {
		i := strings.IndexByte(text[at:], '@')
		if i < 0 && edits == nil {
			return later
		}
		if i < 0 {
			return append(edits, later...)
		}
		before, end := text[at:at+i], at+i
		at = end + 1
		start := strings.LastIndexAny(before, "/?#\"'<>\\ \t\r\n") + 1
		_, password, _ := strings.Cut(before[start:], ":")
		if password == "" || isPlaceholder(password) || !strings.HasSuffix(before[:start], "://") {
			continue
		}
		for len(later) > 0 && later[0].end <= end-len(password) {
			edits, later = append(edits, later[0]), later[1:]
		}
		if len(later) == 0 || later[0].start >= end {
			edits = append(edits, edit{end - len(password), end, p.hide(unescape(password), true)})
		}
	}
}

// parameterBefore returns the name that text ends with, if it stands where a URL's
// parameter does, or a form's first one if nothing comes before text.
func parameterBefore(text string, first bool) string {
	start := len(text)
	for start > 0 && (foldName(text[start-1]) != 0 || strings.IndexByte("_-.[]%", text[start-1]) >= 0) {
		start--
	}
	if start == 0 && !first || start > 0 && strings.IndexByte("?&#;", text[start-1]) < 0 {
		return ""
	}
	return text[start:]
}
