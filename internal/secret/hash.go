package secret

import (
	"regexp"
	"strings"
)

// hashSchemes match what a password's hash has before its salt: the algorithm and its costs.
var hashSchemes = []string{
	`\$2[abxy]?\$\d\d\$`,                                           // bcrypt
	`\$argon2(?:id|i|d)\$(?:v=\d+\$)?[a-z0-9=,]+\$`,                // the PHC string format
	`\$(?:scrypt|pbkdf2|bcrypt)[a-z0-9-]*\$[a-z0-9=,]{1,40}\$`,     // the same, and Passlib
	`\$(?:1|5|6|apr1|md5|sha1)\$(?:rounds=\d+\$)?`,                 // crypt(3)
	`\$g?y\$[./0-9A-Za-z]{1,12}\$`,                                 // yescrypt
	`\$7\$[./0-9A-Za-z]{11}`,                                       // scrypt in crypt(3)
	`\$[PHS]\$[./0-9A-Za-z]`,                                       // phpass and Drupal
	`SCRAM-SHA-(?:1|256|512)\$\d+:`,                                // PostgreSQL
	`pbkdf2_sha(?:1|256|512)\$\d+\$`,                               // Django
	`(?:md5|sha1)\$`,                                               // Django
	`scrypt\$\d+\$`,                                                // Django
	`(?:pbkdf2:sha\d+(?::\d+)?|scrypt:\d+:\d+:\d+)\$`,              // Werkzeug
	`\{(?:S?SHA\d*|S?MD5|noop|pbkdf2|scrypt|sha256|PBKDF2)[^}]*\}`, // LDAP and Spring
}

// hashWrappers are what frameworks put before another scheme.
const hashWrappers = `(?:\{[A-Za-z0-9@_.-]{1,40}\}|bcrypt(?:_sha256)?\$|argon2|\$wp)?`

// hashBody is the salt and the hash.
const hashBody = `[./+=$:_0-9A-Za-z-]{20,}`

var (
	hashScheme = hashWrappers + `(?:` + strings.Join(hashSchemes, "|") + `)`
	hashStart  = regexp.MustCompile(`^` + hashScheme)
	hashInText = regexp.MustCompile(hashScheme + hashBody)
)

// shortestHash is the length of the shortest scheme with a body.
const shortestHash = 23

// mayHoldHash is a quick test: every scheme has a $ or a } that is followed by a long body.
func mayHoldHash(text string) bool {
	const shortestRun = 16
	for {
		i := strings.IndexAny(text, "$}")
		if i < 0 || len(text)-i <= shortestRun {
			return false
		}
		text = text[i+1:]
		if isHashBody(text[:shortestRun]) {
			return true
		}
	}
}

func isHashBody(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return notAlnum(r) && !strings.ContainsRune("./+=$:_-", r) })
}

// HashScheme returns the start of a password's hash that gives its algorithm and its costs, such as $2b$12$. It returns
// "" if text is not a hash in a known form.
func HashScheme(text string) string {
	if len(text) < shortestHash || !mayHoldHash(text[:min(len(text), 128)]) {
		return ""
	}
	scheme := hashStart.FindString(text)
	if len(text)-len(scheme) < 20 || !isHashBody(text[len(scheme):]) {
		return ""
	}
	return strings.Clone(scheme)
}

// fieldedHash matches a hash that names no scheme, and has only a salt, a hash and a count of rounds: SALT$ROUNDS$HASH
// in Tomcat, and ROUNDS:SALT:HASH in much code that calls PBKDF2.
var fieldedHash = regexp.MustCompile(`^(?:[0-9a-f]{16,}\$(\d{1,8})\$[0-9a-f]{32,}|` +
	`((?:sha\d+:)?\d{4,7}(?::\d{1,3})?):[0-9A-Za-z+/=]{16,}:[0-9A-Za-z+/=]{24,})$`)

// HashCosts returns the count of rounds in a hash that names no scheme, or "" if text is not one.
func HashCosts(text string) string {
	const (
		shortest = 46
		longest  = 512
	)
	if len(text) < shortest || len(text) > longest || !strings.ContainsAny(text, "$:") || !isHashBody(text) {
		return ""
	}
	found := fieldedHash.FindStringSubmatch(text)
	if found == nil {
		return ""
	}
	return strings.Clone(found[1] + found[2])
}

// FindHashes returns the start and the end of each password hash in a text.
func FindHashes(text string) [][]int {
	switch {
	case HashScheme(text) != "", HashCosts(text) != "":
		return [][]int{{0, len(text)}}
	case len(text) < shortestHash || !mayHoldHash(text):
		return nil
	}
	return hashInText.FindAllStringIndex(text, -1)
}

// hashShape returns the shape of a hash. Its stand-in is well formed, and matches no password.
func hashShape(scheme, hash string) Shape {
	body := hash[len(scheme):]
	shape := Shape{Length: len(hash), Random: true, Prefix: scheme, Classes: alphanumeric.marks()}
	if layout, characters := layoutOf(body, "./+_-"); characters != body && len(body)-len(characters) <= maxSeparators {
		shape.Layout = layout
	}
	return shape
}
