package httpredact

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/value"
)

// mapFields returns h with each value passed through change, copying h only if one changes.
func mapFields(h httpmsg.Header, change func(httpmsg.Field) string) httpmsg.Header {
	copied := false
	for i, f := range h {
		if text := change(f); text != f.Value {
			if !copied {
				h = slices.Clone(h)
				copied = true
			}
			h[i].Value = text
		}
	}
	return h
}

func fieldPath(f httpmsg.Field) value.Path { return headerPath.Key(strings.ToLower(f.Name)) }

func (p *pass) headers(m *httpmsg.Message) {
	if p.Sweeping() {
		return
	}
	m.Header = mapFields(m.Header, p.field)
	m.Trailer = mapFields(m.Trailer, p.field)
}

func (p *pass) field(f httpmsg.Field) string {
	redact.Adopt(p.Redactor, f.Value)
	decision := redact.Retain
	var role redact.Role
	if redact.IsSecretName(f.Name) || redact.IsJWT(f.Value) {
		role = redact.HideByName.Role(f.Name)
	} else {
		role = p.Judge(f.Name, f.Value)
	}
	secret := role != 0
	if f.Value != "" && (secret || p.HasPaths() && !describesBody(f)) {
		decision = p.Decide(fieldPath(f), secret)
	}
	if decision == redact.Retain {
		clean := p.Value(f.Value, func() value.Path { return fieldPath(f) })
		if clean != f.Value {
			p.Note(fieldPath(f))
		}
		return clean
	}
	p.Note(fieldPath(f))
	switch {
	case f.Is("Cookie"):
		cookies := strings.Split(f.Value, ";")
		for i, cookie := range cookies {
			cookies[i] = p.cookie(cookie, decision)
		}
		return strings.Join(cookies, ";")
	case f.Is("Set-Cookie") && !strings.Contains(f.Value, "\n"):
		cookie, _, _ := strings.Cut(f.Value, ";")
		return p.cookie(cookie, decision) + f.Value[len(cookie):]
	}
	scheme, credential := redact.CutScheme(f.Value)
	return scheme + p.HideAuthorization(scheme, credential, decision.Or(role))
}

// describesBody reports whether the field is needed to read the body.
func describesBody(f httpmsg.Field) bool {
	return f.Is("Content-Type") || f.Is("Content-Encoding") || f.Is("Content-Length") || f.Is("Transfer-Encoding")
}

func (p *pass) cookie(cookie string, decision redact.Decision) string {
	name, text, found := strings.Cut(cookie, "=")
	// Base64 padding makes a nameless token look like a name.
	if !found || strings.Trim(text, "=") == "" && (text != "" || len(name) > 20) {
		bare := strings.Trim(cookie, " \t")
		return strings.Replace(cookie, bare, p.Hide(bare, redact.Token), 1)
	}
	return name + "=" + p.HideCookie(name, text, decision)
}

// headerEchoes removes echoes from the headers. It comes last, when the body's secrets are known too.
func (p *pass) headerEchoes(m *httpmsg.Message) {
	if !p.SearchesEchoes() {
		return
	}
	clean := func(f httpmsg.Field) string {
		if describesBody(f) {
			return f.Value
		}
		text := p.Echoes(f.Value)
		if text != f.Value {
			p.Note(fieldPath(f))
		}
		return text
	}
	m.Header = mapFields(m.Header, clean)
	m.Trailer = mapFields(m.Trailer, clean)
}
