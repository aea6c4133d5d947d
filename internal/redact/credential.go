package redact

import (
	"bytes"
	"slices"
	"strings"
)

// Names are compared in lowercase with everything but letters and digits
// removed, so api_key, apiKey, X-Api-Key and user[api-key] all end in "apikey".
var (
	// secretNames are secret only as a whole name.
	secretNames = []string{
		"auth", "pass", "pwd", "otp", "totp", "pin", "cvv", "cvc", "cvv2", "sig", "assertion",
		"cookie", "cookies", "setcookie", "bearer", "xauth", "authentication",
	}
	// secretEndings are secret at the end of any name.
	secretEndings = []string{
		"password", "passwd", "passphrase", "passcode", "passwordconfirmation", "passwordconfirm",
		"password1", "password2", "secret", "token", "jwt", "authorization", "credential", "credentials",
		"apikey", "accesskey", "secretkey", "privatekey", "authkey", "signingkey", "subscriptionkey",
		"functionskey", "sessionkey", "sessionid", "phpsessid", "clientassertion", "codeverifier",
		"samlresponse", "cardnumber", "amzsignature", "googsignature", "oauthsignature",
	}
	// harmlessEndings look secret and are not: cursors, deduplication keys and a CORS switch.
	harmlessEndings = []string{
		"pagetoken", "nexttoken", "continuationtoken", "paginationtoken", "synctoken", "cursortoken",
		"idempotencytoken", "allowcredentials",
	}
)

// secretTails holds the last two characters of every secret name. It rules
// out nearly all other names at once, which matters because every JSON key is tested.
var secretTails = func() (tails [128][128]bool) {
	for _, name := range slices.Concat(secretNames, secretEndings, formTokenEndings, coinedEndings, formTokenWords) {
		tails[name[len(name)-2]][name[len(name)-1]] = true
	}
	return tails
}()

// foldName returns a letter in lowercase, a digit unchanged, and 0 for any other byte.
func foldName(c byte) byte {
	if lower := c | 0x20; 'a' <= lower && lower <= 'z' {
		return lower
	}
	if '0' <= c && c <= '9' {
		return c
	}
	return 0
}

// IsSecretName reports whether a field, parameter or header by this name holds a credential.
func IsSecretName[T string | []byte](name T) bool {
	var buf [32]byte
	start := len(buf)
	for i := len(name) - 1; i >= 0 && start > 0; i-- {
		c := foldName(name[i])
		if c == 0 {
			continue
		}
		start--
		buf[start] = c
		if start == len(buf)-2 && !secretTails[c][buf[start+1]] {
			return false
		}
	}
	folded := buf[start:]
	endsWith := func(ending string) bool { return bytes.HasSuffix(folded, []byte(ending)) }
	if slices.ContainsFunc(secretEndings, endsWith) {
		return !slices.ContainsFunc(harmlessEndings, endsWith)
	}
	return slices.ContainsFunc(secretNames, func(s string) bool { return s == string(folded) })
}

// isSecretParameter recognises two secret parameters whose names are too common to decide by: a Google API key, and the
// authorization code in an OAuth token request.
func isSecretParameter(name, value string, grant bool) bool {
	return name == "key" && strings.HasPrefix(value, "AIza") || name == "code" && grant
}

// sessionWords occur in the names of cookies that authenticate a user.
var sessionWords = []string{"sess", "sid", "auth", "token", "csrf", "xsrf", "jwt", "secret", "remember"}

// IsSessionCookie reports whether a cookie by this name authenticates a user or a form.
func IsSessionCookie(name string) bool {
	name = strings.ToLower(name)
	return IsSecretName(name) ||
		slices.ContainsFunc(sessionWords, func(w string) bool { return strings.Contains(name, w) })
}

// authSchemes are left readable in front of a redacted credential. An unknown
// first word might be the secret itself.
var authSchemes = []string{
	"bearer", "basic", "digest", "token", "apikey", "negotiate", "ntlm", "oauth", "dpop", "aws4-hmac-sha256",
}

// CutScheme splits a credential such as "Bearer abc" after its scheme and the blanks that follow.
func CutScheme(value string) (scheme, credential string) {
	word, rest, ok := strings.Cut(value, " ")
	if !ok || !slices.ContainsFunc(authSchemes, func(s string) bool { return strings.EqualFold(s, word) }) {
		return "", value
	}
	rest = strings.TrimLeft(rest, " ")
	return value[:len(value)-len(rest)], rest
}
