package redact

import (
	"slices"
	"strings"
)

// These are the names that frameworks give to a token against request forgery, or to a session in a URL, and that
// [IsSecretName] does not cover as it does form_token or wpEditToken. They are folded like its names. Each also has
// other uses, such as the switch csrf: "off", so the value decides too.
var (
	// formTokenEndings need a plausible value.
	formTokenEndings = []string{
		"csrf", "xsrf", "csrfnonce", "csrfkey", "csrfvalue",
		"csrfmagic",                                    // pfSense, Cacti
		"formkey",                                      // Magento
		"formhash",                                     // Discuz
		"mypostkey",                                    // MyBB
		"loginnonce", "registernonce", "checkoutnonce", // WooCommerce
	}
	// coinedEndings mean nothing else, so any word will do. One Moodle key in six has no digit.
	coinedEndings = []string{
		"sectok",               // DokuWiki
		"sesskey",              // Moodle
		"wpnonce", "ajaxnonce", // WordPress
		"jenkinscrumb",
		"sessid", // Bitrix
	}
	// formTokenWords are ordinary words. They count only as a whole name, and with a long random value.
	formTokenWords = []string{
		"crumb",         // Jenkins
		"authenticator", // Plone
	}
)

// IsFormTokenName reports whether a value by this name may be a form's token.
func IsFormTokenName(name string) bool {
	if n := len(name); n < 2 || !secretTails[foldName(name[n-2])][foldName(name[n-1])] {
		return false
	}
	return endsInWord(name, formTokenEndings...) || endsInWord(name, coinedEndings...) || isFormTokenWord(name)
}

func isFormTokenWord(name string) bool {
	var buf [64]byte
	return slices.Contains(formTokenWords, asString(appendFolded(buf[:0], name)))
}

// isFormToken reports whether a named value is a form's token.
func isFormToken(name, text string) bool {
	switch {
	case !IsFormTokenName(name):
		return false
	case isFormTokenWord(name):
		return isToken(text)
	case isPlausible(text):
		return true
	}
	const shortest = 10
	isForeign := func(r rune) bool { return r > '~' || foldName(byte(r)) == 0 }
	return endsInWord(name, coinedEndings...) && len(text) >= shortest && !strings.ContainsFunc(text, isForeign)
}
