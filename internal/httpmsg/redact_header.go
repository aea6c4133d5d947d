package httpmsg

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/value"
)

// mapFields returns h with each value passed through change, copying h only if one changes.
func mapFields(h Header, change func(Field) string) Header {
	copied := false
	for i, f := range h {
		if text := change(f); text != f.Value {
			if !copied {
				h, copied = slices.Clone(h), true
			}
			h[i].Value = text
		}
	}
	return h
}

func fieldPath(f Field) value.Path { return headerPath.Key(strings.ToLower(f.Name)) }

func (p *pass) headers(m *Message) {
	m.Header, m.Trailer = mapFields(m.Header, p.field), mapFields(m.Trailer, p.field)
}

func (p *pass) field(f Field) string {
	why := stays
	if secret := isSecretName(f.Name) || isJWT(f.Value); f.Value != "" && (secret || len(p.paths) > 0 && !describesBody(f)) {
		why = p.judge(fieldPath(f), secret)
	}
	if why == stays {
		clean := p.inner(f.Value)
		if clean != f.Value {
			p.note(fieldPath(f))
		}
		return clean
	}
	p.note(fieldPath(f))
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
	scheme, credential := cutScheme(f.Value)
	placeholder := p.hide(credential, why == byName)
	if strings.EqualFold(trimBlanks(scheme), "basic") {
		if plain, err := base64.StdEncoding.DecodeString(credential); err == nil {
			p.rememberPassword(string(plain), placeholder)
		}
	}
	return scheme + placeholder
}

// describesBody reports whether the body could not be read without the field.
func describesBody(f Field) bool {
	return f.Is("Content-Type") || f.Is("Content-Encoding") || f.Is("Content-Length") || f.Is("Transfer-Encoding")
}

func (p *pass) cookie(cookie string) string {
	name, text, found := strings.Cut(cookie, "=")
	// Base64 padding makes a nameless token look like a name.
	if !found || strings.Trim(text, "=") == "" && (text != "" || len(name) > 20) {
		bare := trimBlanks(cookie)
		return strings.Replace(cookie, bare, p.hide(bare, true), 1)
	}
	return name + "=" + p.hide(strings.Trim(text, `"`), isSessionCookie(name) || isJWT(text))
}

// finish removes echoes from the headers, now that the body's secrets are known too.
func (p *pass) finish(m *Message) {
	if p.KnowsSecrets() {
		clean := func(f Field) string {
			if describesBody(f) {
				return f.Value
			}
			text := p.echoes(f.Value)
			if text != f.Value {
				p.note(fieldPath(f))
			}
			return text
		}
		m.Header, m.Trailer = mapFields(m.Header, clean), mapFields(m.Trailer, clean)
	}
	m.Redacted = p.found
}
