package dbredact

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/value"
)

// json returns a JSON text without its secrets, so that the rest of it is still compared. A number has no room for a
// label, so a text in which one is secret is kept whole.
func (p *Pass) json(c Column, text string, at func() value.Path) string {
	var (
		edits []redact.Edit
		whole secret.Kind
	)
	redact.EachLeaf(text, nil, func(inner value.Path, spelled string, start int) {
		decided := p.decideInside(c, inner, at)
		switch {
		case decided == show:
		case spelled[0] == '"':
			edits = appendChange(edits, spelled, start, func(plain string) string {
				if decided == hide {
					return p.keep(plain, secret.Private)
				}
				return p.jsonString(c, inner, plain, at)
			})
		case decided == hide:
			whole = secret.Private
		case isSecretNumber(inner, spelled) && whole == "":
			whole = secret.Session
		}
	})
	if whole != "" {
		return p.keep(text, whole)
	}
	return redact.Splice(text, edits)
}

// appendChange appends the edit, if there is one, that passes the JSON string at an offset through change.
func appendChange(edits []redact.Edit, spelled string, start int, change func(plain string) string) []redact.Edit {
	plain := spelled[1 : len(spelled)-1]
	if strings.Contains(plain, `\`) {
		unquoted, _ := jsontext.AppendUnquote(nil, spelled) // the only error is invalid UTF-8, which it replaces
		plain = string(unquoted)
	}
	if clean := change(plain); clean != plain {
		return append(edits, redact.Replace(start, start+len(spelled), string(value.AppendString(nil, clean))))
	}
	return edits
}

// echoes removes the secrets that are known from a cell. In JSON each is labelled without its escapes.
func (p *Pass) echoes(text string) string {
	if !strings.Contains(text, `\`) || !isJSON(text) {
		return p.pass.Echoes(text)
	}
	var edits []redact.Edit
	redact.EachLeaf(text, nil, func(_ value.Path, spelled string, start int) {
		if strings.Contains(spelled, `\`) {
			edits = appendChange(edits, spelled, start, p.pass.Echoes)
		}
	})
	return p.pass.Echoes(redact.Splice(text, edits))
}

func (p *Pass) decideInside(c Column, inner value.Path, at func() value.Path) decision {
	if !p.hasSettings() {
		return undecided
	}
	return max(p.decideColumn(c, inner), p.decidePath(slices.Concat(at(), inner)))
}

func (p *Pass) jsonString(c Column, inner value.Path, plain string, at func() value.Path) string {
	member := classOfMember(c, inner)
	if member == password || p.depth >= document.MaxNesting || !isJSON(plain) {
		return p.scalar(member, plain)
	}
	// JSON inside a string is kept whole if it has a secret, since a replay adds only one layer of escapes.
	p.depth++
	defer func() { p.depth-- }()
	nested := Column{table: c.table, name: c.name, class: member}
	path := func() value.Path { return slices.Concat(at(), inner) }
	if p.json(nested, plain, path) != plain {
		return p.keep(plain, secret.Session)
	}
	return plain
}

// classOfMember judges a string by its own name. Under a secret name further out, it must look generated.
func classOfMember(c Column, inner value.Path) class {
	isOwn := true
	for _, step := range slices.Backward(inner) {
		if step.Kind != value.StepKey {
			continue
		}
		found := classes.of("", step.Key)
		switch {
		case found == ordinary, found == settingName, found == settingValue:
		case isOwn:
			return found
		default:
			return random
		}
		isOwn = false
	}
	switch {
	case c.class != token && c.class != code:
		return ordinary
	case isOwn:
		return c.class // it is a list of them
	}
	return random
}

func isSecretNumber(inner value.Path, spelled string) bool {
	if len(inner) == 0 {
		return false
	}
	found := classes.of("", inner[len(inner)-1].Key)
	return (found == password || found == code) && code.hides(spelled)
}
