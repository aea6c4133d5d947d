package httpredact

import (
	"encoding/base64"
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
	m.Header = mapFields(m.Header, p.field)
	m.Trailer = mapFields(m.Trailer, p.field)
}

func (p *pass) field(f httpmsg.Field) string {
	decision := redact.Retain
	secret := redact.IsSecretName(f.Name) || redact.IsJWT(f.Value)
	if f.Value != "" && (secret || p.HasPaths() && !describesBody(f)) {
		decision = p.Decide(fieldPath(f), secret)
	}
	if decision == redact.Retain {
		clean := p.Value(f.Value)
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
			cookies[i] = p.cookie(cookie)
		}
		return strings.Join(cookies, ";")
	case f.Is("Set-Cookie") && !strings.Contains(f.Value, "\n"):
		cookie, _, _ := strings.Cut(f.Value, ";")
		return p.cookie(cookie) + f.Value[len(cookie):]
	}
	scheme, credential := redact.CutScheme(f.Value)
	placeholder := p.Hide(credential, decision == redact.HideByName)
	if strings.EqualFold(strings.TrimSpace(scheme), "basic") {
		if plain, err := base64.StdEncoding.DecodeString(credential); err == nil {
			p.RememberPassword(string(plain), placeholder)
		}
	}
	return scheme + placeholder
}

// describesBody reports whether the field is needed to read the body.
func describesBody(f httpmsg.Field) bool {
	return f.Is("Content-Type") || f.Is("Content-Encoding") || f.Is("Content-Length") || f.Is("Transfer-Encoding")
}

func (p *pass) cookie(cookie string) string {
	name, text, found := strings.Cut(cookie, "=")
	// Base64 padding makes a nameless token look like a name.
	if !found || strings.Trim(text, "=") == "" && (text != "" || len(name) > 20) {
		bare := strings.Trim(cookie, " \t")
		return strings.Replace(cookie, bare, p.Hide(bare, true), 1)
	}
	return name + "=" + p.Hide(strings.Trim(text, `"`), isSessionCookie(name) || redact.IsJWT(text))
}

// headerEchoes removes echoes from the headers. It comes last, when the body's secrets are known too.
func (p *pass) headerEchoes(m *httpmsg.Message) {
	if !p.KnowsSecrets() {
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

// sessionWords occur in the names of cookies that authenticate a user.
var sessionWords = []string{"sess", "sid", "auth", "token", "csrf", "xsrf", "jwt", "secret", "remember"}

func isSessionCookie(name string) bool {
	name = strings.ToLower(name)
	return redact.IsSecretName(name) ||
		slices.ContainsFunc(sessionWords, func(w string) bool { return strings.Contains(name, w) })
}
