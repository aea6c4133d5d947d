package redact

import (
	"cmp"
	"slices"
	"strings"
)

// html returns the edits that redact a text which may have tags in it.
func (p *Pass) html(text string) (edits []Edit) {
	outside := prose
	searched := 0
	forms := p.newFormReader()
	search := func(end int, d dialect) {
		edits = append(edits, Shift(p.inDialect(text[searched:end], d), searched)...)
		searched = end
	}
	for at := 0; ; {
		t, ok := nextTag(text, at)
		if !ok {
			edits = p.appendKeys(edits, text, at, len(text))
			break
		}
		edits = p.appendKeys(edits, text, at, t.start)
		at = t.end
		forms.read(text, t)
		switch {
		case t.closes:
			outside = page
		case t.is("script"), t.is("style"):
			outside = page
			search(t.end, page)
			at = rawTextEnd(text, t)
			search(at, code)
		case t.is("input"), t.is("param"):
			edits = p.appendField(edits, text, t, t.attribute(text, "value"))
		case t.is("meta"):
			edits = p.appendField(edits, text, t, t.attribute(text, "content"))
		case t.is("textarea"):
			edits = p.appendField(edits, text, t, attribute{start: t.end, end: indexAnyFrom(text, t.end, "<")})
		}
	}
	forms.finish(text)
	search(len(text), outside)
	return joinOverlaps(edits)
}

// captionTypes are the inputs whose value is a caption or a fixed choice.
var captionTypes = []string{"submit", "button", "reset", "checkbox", "radio", "image"}

func fieldName(text string, t tag) string {
	return cmp.Or(t.attribute(text, "name").value(text), t.attribute(text, "id").value(text))
}

// appendField appends the edit for the content of a form's field or a meta tag.
func (p *Pass) appendField(edits []Edit, text string, t tag, content attribute) []Edit {
	if content.start == content.end {
		return edits
	}
	name := fieldName(text, t)
	inputType := strings.ToLower(t.attribute(text, "type").value(text))
	plain := content.value(text)
	isTemplate := strings.HasPrefix(plain, "{{") || strings.HasPrefix(plain, "${")
	if slices.Contains(captionTypes, inputType) || isTemplate || strings.TrimSpace(plain) == "" {
		return edits
	}
	role := p.judgeParameter(name, plain, "")
	switch {
	case inputType == "password", p.rules == ForRecording && isPasswordInput(text, t):
		role = Password
	case IsSecretName(name):
		role = roleOfName(name)
	}
	role = p.DecideField(bodyPath, name, role != 0).Or(role)
	switch {
	case role != 0:
		return p.appendHidden(edits, text, content.start, content.end, plain, p.inTextRole(role))
	case t.is("input") && inputType != "hidden" && !isIDName(name):
		return p.appendKeys(edits, text, content.start, content.end)
	}
	return edits
}

// mentionsField reports whether text has the start of a tag that [Pass.appendField] examines.
func mentionsField(text string) bool {
	for at := 0; ; {
		t, ok := nextTag(text, at)
		if !ok || t.is("input") || t.is("param") || t.is("meta") || t.is("textarea") {
			return ok
		}
		at = t.attributesFrom
	}
}
