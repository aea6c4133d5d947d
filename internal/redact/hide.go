package redact

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/secret"
)

// Hide returns the placeholder for a credential. With remember, r also removes its echoes from now on.
func (r *Redactor) Hide(text string, remember bool) string {
	p := Pass{Redactor: r}
	if remember {
		return p.Hide(text, Token)
	}
	return p.Hide(text, Confined)
}

// Hide returns what is stored in place of a secret.
func (p *Pass) Hide(text string, role Role) string {
	if text == "" {
		return text
	}
	if IsPlaceholder(text) {
		return p.hideAgain(text)
	}
	if p.sweeping {
		return text
	}
	if p.probing || p.locating {
		return unlabelled
	}
	if p.foundAnew {
		role = p.inTextRole(role)
	}
	if role == Setting && len(text) >= shortestEcho && len(findEchoes(asBytes(text), p.search)) > 0 {
		role = Confined // its seal would hold a credential
	}
	if role == Password {
		p.password = text
	}
	e, kind := p.entryOf(text, role)
	if p.hasEchoes(text, role) {
		p.remember(text, e, role)
	}
	p.noteHolder(e, text, role, kind)
	if p.rules == ForRecording && role != Chosen && e.role != Chosen {
		if stored, ok := p.storedJWT(text, e); ok {
			p.registry.jwt(e, text)
			return stored
		}
	}
	p.registry.hidden(e, text, role)
	return e.placeholder
}

// hasEchoes reports whether other occurrences of a secret are to be removed too.
func (p *Pass) hasEchoes(text string, role Role) bool {
	switch {
	case role == Chosen:
		return IsJWT(text)
	case p.rules != ForRecording:
		return role.remembered()
	case role == Confined:
		return isLongRandom(text)
	case role == Password && len(text) < longEcho && IsSecretName(text) && strings.HasPrefix(text, "pass"):
		return false // forms have fields named password1
	case p.Side == Response && strings.Contains(text, " "):
		return role.remembered() && secret.LooksRandom(text) // translations have "password": "Your password"
	}
	return role.remembered()
}

// hideAgain returns a placeholder as these rules store it. A tape may be given the calls of a recording.
func (p *Pass) hideAgain(placeholder string) string {
	if p.rules == ForRecording {
		return placeholder
	}
	return placeholder[strings.LastIndex(placeholder, placeholderStart):]
}

func (p *Pass) remember(text string, e *entry, role Role) {
	if distinctive(text) && p.seen.add(text, e) {
		p.registry.reveal(text, e, role, p.Side)
	}
}

const (
	shortestEcho = 8
	longEcho     = 16
	longestEcho  = 8 << 10
)

// distinctive reports whether another occurrence of a secret is likely to be an echo and not a coincidence. Removing
// every "password" or "12345678" would hide real differences.
func distinctive(text string) bool {
	if len(text) < shortestEcho || len(text) > longestEcho || HasPlaceholder(text) {
		return false
	}
	if len(text) >= longEcho {
		return true
	}
	notLetter := func(r rune) bool { return !unicode.IsLetter(r) }
	return strings.ContainsFunc(text, unicode.IsLetter) && strings.ContainsFunc(text, notLetter)
}

// isLongRandom reports whether text looks generated, apart from a UUID, which is far more often an id than a secret.
func isLongRandom(text string) bool {
	isUUID := len(text) == 36 && strings.Count(text, "-") == 4 && text[8] == '-'
	return len(text) >= longEcho && !isUUID && secret.LooksRandom(text)
}

// HideCookie returns what is stored in place of a cookie's value, as that was spelled.
func (p *Pass) HideCookie(name, spelled string, decision Decision) string {
	bare := strings.Trim(spelled, `"`)
	role := Confined
	if IsSessionCookie(name) || IsJWT(spelled) {
		role = Token
	}
	if p.rules != ForRecording {
		return p.Hide(bare, role)
	}
	bare = strings.Trim(spelled, "\" \t")
	plain, err := url.PathUnescape(bare)
	if err != nil {
		plain = bare
	}
	switch {
	case decision == HideByPath:
		role = Chosen
	case role == Token:
	case isLongRandom(plain):
		role = Token
	case !hasWord(name, "pass", "pwd", "key") && !secret.LooksRandom(plain):
		role = Setting
	}
	start := strings.Index(spelled, bare)
	p.inCookie = true
	stored := p.Hide(plain, role)
	p.inCookie = false
	if role == Token {
		p.rememberSessionID(plain)
	}
	return spelled[:start] + stored + spelled[start+len(bare):]
}

// IsBasic reports whether a scheme, as [CutScheme] returns it, is Basic.
func IsBasic(scheme string) bool { return strings.EqualFold(strings.TrimSpace(scheme), "basic") }

// HideAuthorization returns what is stored in place of the credential that follows a scheme, which may be empty.
func (p *Pass) HideAuthorization(scheme, credential string, role Role) string {
	if !IsBasic(scheme) {
		return p.Hide(credential, role)
	}
	if strings.Contains(credential, ":") && HasPlaceholder(credential) {
		if p.rules == ForRecording {
			return credential
		}
		return placeholderOf(Label(credential))
	}
	plain, err := base64.StdEncoding.DecodeString(credential)
	if err != nil {
		return p.Hide(credential, role)
	}
	user, password, found := strings.Cut(string(plain), ":")
	if p.rules != ForRecording || role == Chosen || !found || user+password == "" {
		return p.hideWithPassword(credential, string(plain), role)
	}
	stored := p.hideUserAndPassword(user, password)
	// The password may be too short for its own echoes to be found.
	encoded := p.labels.unnumberedEntryOf(credential)
	p.registry.describe(encoded, credential, Password)
	p.remember(credential, encoded, Token)
	return stored
}

// hideWithPassword hides text as a whole, and gives the echoes of the password in userAndPassword the same label.
func (p *Pass) hideWithPassword(text, userAndPassword string, role Role) string {
	placeholder := p.Hide(text, role)
	user, password, _ := strings.Cut(userAndPassword, ":")
	if password == "" {
		password = user // some APIs take the key as the user
	}
	if text != "" && placeholder != text {
		p.remember(password, p.labels.entryOf(text), Password)
	}
	return placeholder
}

// dummyPasswords are what APIs ask for beside a key that is given as the user.
var dummyPasswords = []string{"", "x", "x-oauth-basic", "api_token", "api", "token", "unused", "none", "na", "-", "_"}

// hideUserAndPassword returns "user:PLACEHOLDER". The user gets a placeholder too if it may be the key, or could not
// stand in a header.
func (p *Pass) hideUserAndPassword(user, password string) string {
	isDummy := slices.ContainsFunc(dummyPasswords, func(d string) bool { return strings.EqualFold(d, password) })
	if isDummy {
		// A replay must send the dummy as it was. It may be a poor password all the same, so it is sealed.
		return p.Hide(user, Token) + ":" + p.Hide(password, Setting)
	}
	password = p.Hide(password, Password)
	switch {
	case secret.LooksRandom(user):
		user = p.Hide(user, Confined)
	case !utf8.ValidString(user) || strings.ContainsFunc(user, unicode.IsControl):
		user = p.Hide(user, Setting)
	}
	return user + ":" + password
}

// hideUserInfo returns what is stored in place of the unescaped "user:password" of a message's own URL.
func (p *Pass) hideUserInfo(userInfo string) string {
	return p.hideWithPassword(userInfo, userInfo, Password)
}
