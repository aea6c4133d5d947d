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
	text []byte, contentType string, at value.Path,
) (edits []Edit, actual document.Syntax, ok bool) {
	declared := document.SyntaxOf(contentType)
	switch {
	case p.sweeping && document.StartsJSON(text) && document.ValidJSON(text):
		return nil, document.JSON, true
	case p.sweeping, len(text) == 0:
		return nil, document.Opaque, true
	case p.Side == Response && p.depth == 0 && p.registry != nil:
		p.registry.sawResponse(text)
	}
	mayBeJSON := declared == document.JSON || document.StartsJSON(text)
	if mayBeJSON && document.ValidJSON(text) {
		return p.json(text, at), document.JSON, true
	}
	if start, end, wrapped := document.Unwrap(text); wrapped && p.rules != ForFirstFormat {
		edits = p.searchAnew(func() []Edit { return p.json(text[start:end], at) })
		return Shift(edits, start), document.Opaque, true
	}
	if mayBeJSON {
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
		edits = p.text(asString(text), contentType, at)
	}
	return edits, declared, ok
}

// searchAnew makes a search that [ForFirstFormat] would not make.
func (p *Pass) searchAnew(search func() []Edit) []Edit {
	was := p.foundAnew
	p.foundAnew = true
	defer func() { p.foundAnew = was }()
	return search()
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
			edits = append(edits, Shift(p.text(asString(line), "", at), end-len(line))...)
		}
	}
	return edits, true
}

// form redacts a query or a form. wellFormed is false if an escape is broken.
func (p *Pass) form(text string, root value.Path) (edits []Edit, wellFormed bool) {
	wellFormed = true
	grant := strings.Contains(text, "grant_type=")
	passwords := p.passwordsInForm(text, root)
	index := -1
	for item := range document.Pairs(text) {
		index++
		name, nameErr := url.QueryUnescape(item.Name)
		plain, err := url.QueryUnescape(item.Value)
		if nameErr != nil || err != nil {
			name = document.Unescape(item.Name)
			plain = document.Unescape(item.Value)
			wellFormed = false
		}
		// curl -d sends a bare token as a form, in which it is a name.
		if p.rules != ForFirstFormat && strings.Contains(item.Name, jwtStart) {
			edits = append(edits, p.jwtsInName(item, root)...)
		}
		if plain == "" {
			continue
		}
		var clean string
		role := p.fieldRole(root, name, plain, text, grant)
		if passwords[index] {
			role = p.DecideField(root, name, true).Or(Password)
		}
		if role != 0 {
			clean = p.HideField(Field{Name: name, Value: plain}, role, passwords[index])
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

func (p *Pass) jwtsInName(item document.Pair, root value.Path) []Edit {
	edits := p.jwts(item.Name)
	if len(edits) > 0 {
		p.Note(root)
	}
	start := item.Offset - len(item.Name)
	if !item.Bare {
		start -= len("=")
	}
	return Shift(edits, start)
}

// fieldRole returns the role of a field of a form, or 0 if it is not to be hidden as a whole.
func (p *Pass) fieldRole(root value.Path, name, plain, form string, grant bool) Role {
	var role Role
	if IsSecretName(name) || isSecretParameter(name, plain, grant) || IsJWT(plain) {
		role = roleOfName(name)
	} else {
		role = p.judgeParameter(name, plain, form[:min(len(form), 8*nearby)])
	}
	if role == 0 && p.isKeyLike(name, plain) {
		role = KeyLike
	}
	return p.DecideField(root, name, role != 0).Or(role)
}
