package redact

import (
	"strings"

	"github.com/reprise/reprise/internal/document"
)

// URL redacts the user, the password and the parameters of a message's own URL. Call [Pass.FinishURL] once the rest
// of the message has been searched.
func (p *Pass) URL(text string) string {
	if p.sweeping {
		return text
	}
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
func (p *Pass) redactURLs(text string, d dialect) []Edit {
	var edits []Edit
	examined := 0 // the end of the last value that was not secret, within which other parameters may start
	for at := 0; ; {
		i := strings.IndexByte(text[at:], '=')
		if i < 0 {
			break
		}
		name := p.parameterBefore(text[at:at+i], at == 0)
		before := text[:at+i-len(name)]
		at += i + 1
		if name == "" {
			continue
		}
		isSecret := IsSecretName(name)
		decision := Retain
		if isSecret || p.HasPaths() {
			decision = p.Decide(queryPath.Key(name), isSecret)
		}
		if decision == Retain && (isSecret || at < examined || p.rules == ForFirstFormat) {
			continue
		}
		end := p.parameterEnd(text, at, name, d)
		plain := document.Unescape(text[at:end])
		role := decision.Role(name)
		if decision == Retain {
			examined = end
			role = p.judgeParameter(name, plain, text[max(0, at-nearby):min(len(text), end+nearby)])
		}
		switch {
		case decision == HideByName && p.rules == ForRecording && isCode(before, name, plain, d):
			at = end
		case role == 0:
			edits = append(edits, Shift(p.nestedURLs(text[at:end]), at)...)
		case decision != Retain || !p.Keeps(queryPath.Key(name)):
			edits = p.appendHidden(edits, text, at, end, plain, role)
			at = end
		}
	}
	return p.redactURLPasswords(text, d, joinOverlaps(edits))
}

// nearby is how far from a parameter the others of its URL are looked for.
const nearby = 256

// parameterEnd returns where the value that starts at an offset ends.
func (p *Pass) parameterEnd(text string, at int, name string, d dialect) int {
	const terminators = "&#;\"'<>\\) \t\r\n"
	switch {
	case p.rules != ForRecording:
	case strings.EqualFold(name, "jsessionid"):
		return indexAnyFrom(text, at, terminators+"?/")
	case d == code:
		return indexAnyFrom(text, at, terminators+"`,")
	}
	return indexAnyFrom(text, at, terminators)
}

// isCode reports whether what looks like a secret parameter, after the given text, is part of a program: an assignment
// such as ;token=t, or a template such as ?token=${t}.
func isCode(before, name, value string, d dialect) bool {
	isStatement := before == "" || strings.HasSuffix(before, "&&") ||
		strings.HasSuffix(before, ";") && !strings.HasSuffix(before, "&amp;")
	switch {
	case d == page && strings.EqualFold(name, "jsessionid"):
		return false
	case d == code && isStatement:
		return !isToken(value) || strings.Contains(value, ".") && !strings.ContainsAny(value, "0123456789")
	case d == code, d == page && isStatement:
		return !isPlausible(value)
	}
	return false
}

// nestedURLs returns the edits for a parameter's value that may hold another URL, or JSON, in percent escapes.
func (p *Pass) nestedURLs(spelled string) []Edit {
	if strings.IndexByte(spelled, '%') < 0 || p.depth >= document.MaxNesting {
		return nil
	}
	plain := undoEscapes(spelled, percents)
	inner := Pass{Redactor: p.Redactor, Side: p.Side, depth: p.depth + 1, probing: p.probing, foundAnew: true}
	edits := inner.inDialect(plain, prose)
	if !strings.Contains(plain, "=") && plain != spelled {
		edits = merge(edits, inner.nestedURLs(plain))
	}
	return percents.relocate(edits, asBytes(spelled))
}

// redactURLPasswords finds the passwords of scheme://user:password@host, and merges their edits in order with others.
func (p *Pass) redactURLPasswords(text string, d dialect, others []Edit) (edits []Edit) {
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
		if password == "" || IsPlaceholder(password) || !strings.HasSuffix(before[:start], "://") {
			continue
		}
		if d == code && p.rules == ForRecording && !isPlausible(password) {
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
func (p *Pass) parameterBefore(text string, first bool) string {
	start := len(text)
	for start > 0 && (foldName(text[start-1]) != 0 || strings.IndexByte("_-.[]%", text[start-1]) >= 0) {
		start--
	}
	// JSON encoders write the & of a URL as \u0026.
	if name, ok := strings.CutPrefix(text[max(0, start-1):], `\u0026`); ok && p.rules == ForRecording {
		return name
	}
	if start == 0 && !first || start > 0 && strings.IndexByte("?&#;", text[start-1]) < 0 {
		return ""
	}
	return text[start:]
}
