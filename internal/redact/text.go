package redact

import (
	"strings"

	"github.com/reprise/reprise/internal/secret"
)

// Text that has no parser, such as a page, a script or a sentence, is searched for what a secret looks like in it: a
// URL's parameter, a JWT, a form's field, or a quoted literal after a secret name. A page also has the label
// "Password", and a script has password = e.value. Every placeholder is a hole in the comparison, so outside data a
// name is not enough: the value must be a plausible credential too.

// A dialect is the kind of text that is being searched.
type dialect uint8

const (
	prose   dialect = iota // a header, a string or a plain text
	page                   // HTML, outside its scripts
	code                   // a script or a style sheet
	graphQL                // its literals are data
)

// inText returns the edits that remove the secrets that can be recognised in a text of unknown syntax.
func (p *Pass) inText(text string) []Edit {
	switch {
	case p.rules == ForFirstFormat:
		return p.redactURLs(text, prose)
	case isGraphQL(text):
		return p.inDialect(text, graphQL)
	case strings.IndexByte(text, '<') >= 0:
		return p.html(text)
	}
	return p.inDialect(text, prose)
}

func (p *Pass) inDialect(text string, d dialect) []Edit {
	edits := merge(p.redactURLs(text, d), p.jwts(text))
	return merge(edits, p.literals(text, d))
}

func isGraphQL(text string) bool {
	start := strings.TrimLeft(text, " \t\r\n")
	for _, keyword := range []string{"{", "query", "mutation", "subscription", "fragment", "# "} {
		if strings.HasPrefix(start, keyword) {
			return strings.Contains(text, "(") && strings.HasSuffix(strings.TrimRight(text, " \t\r\n"), "}")
		}
	}
	return false
}

// inTextRole returns the role of a secret that [ForFirstFormat] would not find. A tape's request does not remember it:
// older tapes hold its echoes in clear, and must still match.
func (p *Pass) inTextRole(role Role) Role {
	if p.rules == ForTape && p.Side == Request && role != Chosen {
		return Confined
	}
	return role
}

// isToken reports whether text is one long generated word.
func isToken(text string) bool {
	foreign := func(r rune) bool {
		return r > '~' || foldName(byte(r)) == 0 && !strings.ContainsRune("-_+/=.:|~%*", r)
	}
	return len(text) >= longEcho && !strings.ContainsFunc(text, foreign) && !strings.Contains(text, "://") &&
		secret.LooksRandom(text)
}

// isPlausible reports whether a value that has a secret name in a page or a script could be a credential, as opposed
// to a label, a keyword, a path, a template or a piece of code.
func isPlausible(text string) bool {
	const shortest = 6
	switch {
	case isToken(text), strings.HasPrefix(text, "-----BEGIN "):
		return true
	case len(text) < shortest, strings.ContainsAny(text, " \t\r\n<>{}()[]"), strings.ContainsAny(text[:1], "/#.+,;"),
		strings.Contains(text, "://"), IsSecretName(text):
		return false
	}
	isLetter := func(r rune) bool { return r < '~' && foldName(byte(r)) > '9' }
	return strings.ContainsAny(text, "0123456789") && strings.ContainsFunc(text, isLetter)
}

// isRepeatName reports whether a field by this name may ask for a password a second time.
func isRepeatName(name string) bool {
	return hasWord(name, "pass", "pw", "retype", "repeat", "confirm", "again", "verif")
}

// Judge decides on a named value that its name alone does not make secret. It returns 0 for one that is not secret.
func (p *Pass) Judge(name, text string) Role {
	switch {
	case p.rules == ForFirstFormat:
	case isFormToken(name, text), p.isKeptCode(name, text):
		return p.inTextRole(Token)
	case p.rules == ForRecording && text == p.password && text != "" && isRepeatName(name):
		return Password // an older tape could not be matched, since it no longer has the password to compare with
	}
	return 0
}

// judgeParameter is [Pass.Judge] for the parameter of a URL or a form. around is the text near it.
func (p *Pass) judgeParameter(name, text, around string) Role {
	isSecret := false
	switch name {
	case "code", "auth_code", "authorization_code", "device_code", "oauth_verifier":
		// Countries and coupons have codes too.
		isSecret = isToken(text) || strings.Contains(around, "state=") && len(text) >= shortestEcho && isPlausible(text)
	case "ticket":
		isSecret = strings.HasPrefix(text, "ST-") && isToken(text)
	case "key":
		isSecret = isSecretParameter(name, text, false)
	}
	if isSecret && p.rules != ForFirstFormat {
		return p.inTextRole(Token)
	}
	return p.Judge(name, text)
}
