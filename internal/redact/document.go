package redact

import (
	"bytes"
	"net/url"
	"strings"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/value"
)

// Document returns the edits that redact a document at a path, by the names in it and by Options.Paths. It also
// returns the syntax that the document turned out to have.
//
// ok is false if the document cannot be searched, and must therefore not be stored: it does not have its declared
// syntax, or actual is [document.Multipart], whose parts the caller has to find and pass in one by one.
func (p *Pass) Document(
	text []byte, declared document.Syntax, at value.Path,
) (edits []Edit, actual document.Syntax, ok bool) {
	if len(text) == 0 {
		return nil, document.Opaque, true
	}
	if declared == document.JSON || document.StartsJSON(text) {
		if document.ValidJSON(text) {
			return p.json(text, at), document.JSON, true
		}
		// JSON Lines is often sent as application/json.
		if edits, ok := p.lines(text, "", at); ok {
			return edits, document.JSONLines, true
		}
		if declared == document.JSON && p.mayKeepMalformed(text, at) {
			declared = document.Opaque
		}
		if declared == document.JSON || MentionsSecretMember(text) {
			return nil, document.Opaque, false
		}
	}
	switch declared {
	case document.JSONLines:
		edits, ok = p.lines(text, "", at)
	case document.Events:
		edits, ok = p.lines(text, "data:", at)
	case document.Form:
		edits, ok = p.form(asString(text), at)
	case document.Multipart:
		return nil, declared, false
	default:
		ok = true
		edits = p.inText(asString(text))
		if edits != nil {
			p.Note(at)
		}
		if declared == document.XML {
			edits = joinOverlaps(append(edits, p.xml(asString(text), at)...))
		}
	}
	return edits, declared, ok
}

// mayKeepMalformed applies Options.KeepMalformed. A \u escape could spell a secret name that no search would find.
func (p *Pass) mayKeepMalformed(text []byte, at value.Path) bool {
	return p.keepMalformed && !p.hasPathUnder(at) && !bytes.Contains(text, []byte(`\u00`))
}

// DocumentEchoes returns the edits that remove known secrets from a document. JSON stays valid under them.
func (p *Pass) DocumentEchoes(text []byte, syntax document.Syntax, at value.Path) []Edit {
	edits := p.echoes(text)
	if len(edits) == 0 {
		return nil
	}
	if syntax == document.JSON {
		return p.editsInJSON(text, at, edits)
	}
	p.Note(at)
	return edits
}

// lines redacts a document that has one JSON value per line. With a prefix, as in an event stream, only the lines that
// start with it are examined, and they need not be JSON.
func (p *Pass) lines(text []byte, prefix string, at value.Path) (edits []Edit, ok bool) {
	end := 0
	index := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		line, prefixed := bytes.CutPrefix(line, asBytes(prefix))
		switch {
		case !prefixed, len(bytes.TrimSpace(line)) == 0:
		case document.ValidJSON(line):
			outer := p.outer
			if p.registry != nil {
				p.outer = p.fullPath(at).Index(index)
			}
			edits = append(edits, Shift(p.json(line, at), end-len(line))...)
			p.outer = outer
			index++
		case prefix == "", MentionsSecretMember(line):
			return nil, false
		default:
			if found := p.inText(asString(line)); found != nil {
				p.Note(at)
				edits = append(edits, Shift(found, end-len(line))...)
			}
		}
	}
	return edits, true
}

// form redacts a query or a form. wellFormed is false if an escape is broken.
func (p *Pass) form(text string, root value.Path) (edits []Edit, wellFormed bool) {
	wellFormed = true
	grant := strings.Contains(text, "grant_type=")
	for item := range document.Pairs(text) {
		name, nameErr := url.QueryUnescape(item.Name)
		plain, err := url.QueryUnescape(item.Value)
		if nameErr != nil || err != nil {
			name = document.Unescape(item.Name)
			plain = document.Unescape(item.Value)
			wellFormed = false
		}
		if plain == "" {
			continue
		}
		decision := Retain
		secret := IsSecretName(name) || isSecretParameter(name, plain, grant) || IsJWT(plain)
		if secret || len(p.paths) > 0 {
			decision = p.Decide(root.Key(name), secret)
		}
		var clean string
		if decision != Retain {
			clean = p.Hide(plain, decision.Role(name))
		} else {
			clean = p.Value(plain, func() value.Path { return root.Key(name) })
			if clean == plain {
				continue
			}
		}
		p.Note(root.Key(name))
		if clean != plain {
			edits = append(edits, Replace(item.Offset, item.Offset+len(item.Value), url.QueryEscape(clean)))
		}
	}
	return edits, wellFormed
}
