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

// json returns a JSON text without its secrets, so that the rest of it is still compared. A string is labelled as it is
// spelled, with its escapes. A number has no room for a label, so a text in which one is secret is kept whole.
func (p *Pass) json(c Column, text string, at func() value.Path) string {
	var (
		edits []redact.Edit
		whole secret.Kind
	)
	redact.EachLeaf(text, nil, func(inner value.Path, spelled string, start int) {
		isString := spelled[0] == '"'
		if isString {
			spelled = spelled[1 : len(spelled)-1]
			start++
		}
		clean := spelled
		decided := p.decideInside(c, inner, at)
		switch {
		case spelled == "", decided == show:
		case decided == hide && isString:
			clean = p.keep(spelled, secret.Private)
		case decided == hide:
			whole = secret.Private
		case isString:
			clean = p.jsonString(c, inner, spelled, at)
		case isSecretNumber(inner, spelled) && whole == "":
			whole = secret.Session
		}
		if clean != spelled {
			edits = append(edits, redact.Replace(start, start+len(spelled), clean))
		}
	})
	if whole != "" {
		return p.keep(text, whole)
	}
	return redact.Splice(text, edits)
}

func (p *Pass) decideInside(c Column, inner value.Path, at func() value.Path) decision {
	if !p.hasSettings() {
		return undecided
	}
	return max(p.decideColumn(c, inner), p.decidePath(slices.Concat(at(), inner)))
}

func (p *Pass) jsonString(c Column, inner value.Path, spelled string, at func() value.Path) string {
	member := classOfMember(c, inner)
	if member == ordinary && strings.Contains(spelled, `\"`) && len(inner) < document.MaxNesting {
		// JSON inside a string is kept whole if it has a secret.
		plain, _ := jsontext.AppendUnquote(nil, `"`+spelled+`"`) // the only error is invalid UTF-8
		nested := Column{table: c.table, name: c.name}
		path := func() value.Path { return slices.Concat(at(), inner) }
		if text := string(plain); isJSON(text) && p.json(nested, text, path) != text {
			return p.keep(spelled, secret.Session)
		}
	}
	return p.scalar(member, spelled)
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
