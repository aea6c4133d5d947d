package redact

import (
	"strings"

	"github.com/reprise/reprise/internal/document"
)

// URL redacts the user, the password and the parameters of a message's own URL. Call [Pass.FinishURL] once the rest
// of the message has been searched.
func (p *Pass) URL(text string) string {
	origin, rest := document.SplitURL(text)
	if at := strings.LastIndexByte(origin, '@'); at >= 0 {
		start := strings.Index(origin, "://") + len("://")
		user := document.Unescape(origin[start:at])
		placeholder := p.hideUserInfo(user)
		p.Note(urlPath)
		text = origin[:start] + placeholder + origin[at:] + rest
	}
	rest, fragment, hasFragment := strings.Cut(text, "#")
	before, query, hasQuery := strings.Cut(rest, "?")
	// Servlet containers put the session in the path, after a semicolon.
	if edits := p.inText(before); edits != nil {
		p.Note(urlPath)
		before = applyToString(before, edits)
	}
	if !hasQuery && !hasFragment {
		return before
	}
	if hasQuery {
		edits, _ := p.form(query, queryPath)
		before += "?" + applyToString(query, edits)
	}
	if hasFragment {
		before += applyToString("#"+fragment, p.inText("#"+fragment))
	}
	return before
}

// FinishURL removes echoes from a URL's path and query, and the credential from the path of a known webhook.
func (p *Pass) FinishURL(text string) string {
	if p.SearchesEchoes() {
		before, query, hasQuery := strings.Cut(text, "?")
		origin, path := document.SplitURL(before)
		if clean := p.Echoes(path); clean != path {
			p.Note(urlPath)
			text = origin + clean + text[len(before):]
			before = origin + clean
		}
		if clean := p.Echoes(query); hasQuery && clean != query {
			p.Note(queryPath)
			text = before + "?" + clean
		}
	}
	// This comes last, since a secret that was given may cover more of the path.
	clean := p.webhookSecrets(text)
	if clean != text {
		p.Note(urlPath)
	}
	return clean
}

// redactURLs returns the edits that remove the secret parameters and passwords of URLs in any text.
func (p *Pass) redactURLs(text string) []Edit {
	var edits []Edit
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
		secret := IsSecretName(name)
		if !secret && len(p.paths) == 0 || p.Decide(queryPath.Key(name), secret) == Retain {
			continue
		}
		n := strings.IndexAny(text[at:], "&#;\"'<>\\) \t\r\n")
		if n < 0 {
			n = len(text) - at
		}
		role := Chosen
		if secret {
			role = roleOfName(name)
		}
		if clean := p.Hide(document.Unescape(text[at:at+n]), role); clean != text[at:at+n] {
			edits = append(edits, Replace(at, at+n, clean))
		}
		at += n
	}
	return p.redactURLPasswords(text, edits)
}

// redactURLPasswords finds the passwords of scheme://user:password@host, and merges their edits in order with others.
func (p *Pass) redactURLPasswords(text string, others []Edit) (edits []Edit) {
	for at := 0; ; {
		i := strings.IndexByte(text[at:], '@')
		if i < 0 && edits == nil {
			return others
		}
		if i < 0 {
			return append(edits, others...)
		}
		before := text[at : at+i]
		end := at + i
		at = end + 1
		start := strings.LastIndexAny(before, "/?#\"'<>\\ \t\r\n") + 1
		_, password, _ := strings.Cut(before[start:], ":")
		if password == "" || isPlaceholder(password) || !strings.HasSuffix(before[:start], "://") {
			continue
		}
		for len(others) > 0 && others[0].end <= end-len(password) {
			edits = append(edits, others[0])
			others = others[1:]
		}
		if len(others) == 0 || others[0].start >= end {
			edits = append(edits, Replace(end-len(password), end, p.Hide(document.Unescape(password), Password)))
		}
	}
}

// parameterBefore returns the name at the end of text, if it follows one of the characters that introduce a URL's
// parameter. If first is true, a name at the very start also counts, as the first field of a form.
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
