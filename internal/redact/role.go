package redact

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/value"
)

// A Role is what the place of a value says about it. It decides whether the value's echoes are removed, whether it is
// sealed, and how much of its shape is stored. A value that has had several keeps the last in this list.
type Role uint8

// The roles.
const (
	Setting  Role = iota + 1 // hidden only for its name, as auth.role is; sealed
	KeyLike                  // may be a key that was just made; sealed, and its echoes are removed
	Confined                 // a credential whose echoes are left, since it may be ordinary text elsewhere
	Token                    // a credential whose echoes are removed
	Password                 // a Token of whose shape less is stored
	Chosen                   // named by the user's settings; nothing of it is kept, not even a JWT's claims
)

func (r Role) sealed() bool { return r == Setting || r == KeyLike }

func (r Role) remembered() bool { return r == KeyLike || r == Token || r == Password }

// Role returns the role of a value that has the given name and is to be hidden.
func (d Decision) Role(name string) Role {
	if d == HideByPath {
		return Chosen
	}
	return roleOfName(name)
}

// Or returns the role of a value that would have the given one if it were hidden by name. It is 0 if d is Retain.
func (d Decision) Or(byName Role) Role {
	switch d {
	case HideByPath:
		return Chosen
	case HideByName:
		return byName
	}
	return 0
}

func roleOfName(name string) Role {
	if hasWord(name, "pass", "pwd") {
		return Password
	}
	return Token
}

// hasWord reports whether a name contains one of the words, which are in lower case.
func hasWord(name string, words ...string) bool {
	var buf [64]byte
	folded := asString(appendFolded(buf[:0], name))
	for _, word := range words {
		if strings.Contains(folded, word) {
			return true
		}
	}
	return false
}

// endsInWord reports whether a name ends in one of the words, which are in lower case.
func endsInWord(name string, words ...string) bool {
	var buf [64]byte
	folded := asString(appendFolded(buf[:0], name))
	for _, word := range words {
		if strings.HasSuffix(folded, word) {
			return true
		}
	}
	return false
}

func appendFolded(dst []byte, name string) []byte {
	for i := range len(name) {
		if c := foldName(name[i]); c != 0 {
			dst = append(dst, c)
		}
	}
	return dst
}

var (
	// contentWords end the names of members that hold an object's secret itself.
	contentWords = strings.Fields(`key keys code codes value values val data hash pw answer phrase number raw text plain
		new old current confirm confirmation access refresh signature salt seed nonce header basic digest
		secrets tokens`)
	// descriptionWords end the names of members that only describe a secret.
	descriptionWords = strings.Fields(`name user login email role roles type kind scope scopes method provider label
		status version region length count at expires expiresin ttl algorithm description`)
)

// role returns the role of a leaf that is to be hidden.
func (l leaf) role(decision Decision) Role {
	if decision == HideByPath {
		return Chosen
	}
	name, holder := secretNamesIn(l.at)
	isNumber := l.raw.Kind() == '0'
	switch {
	case l.isPassword:
		return Password
	case IsSecretName(name) && isNumber && isQuantity(name, asString(l.raw)):
		return Setting
	case IsSecretName(name):
		return roleOfName(name)
	case endsInWord(name, contentWords...), hasWord(name, "pass"), !isNumber && secret.LooksRandom(asString(l.raw)):
		return Confined
	case endsInWord(holder, "cookie", "cookies") && !IsSessionCookie(name),
		endsInWord(holder, "auth", "authentication", "authorization", "token"),
		// Under a name such as passwords or credentials, an unknown member may be a user's name and hold a password.
		endsInWord(name, descriptionWords...):
		return Setting
	}
	return Confined
}

// secretNamesIn returns the last name in a path, and the last one that is secret.
func secretNamesIn(at value.Path) (last, lastSecret string) {
	for _, step := range slices.Backward(at) {
		if step.Kind != value.StepKey {
			continue
		}
		if last == "" {
			last = step.Key
		}
		if IsSecretName(step.Key) {
			return last, step.Key
		}
	}
	return last, ""
}

// isQuantity reports whether a number with a secret name counts or prices tokens, and so is not a one-time code.
func isQuantity(name, number string) bool {
	const shortestCode = 4
	if endsInWord(name, "pertoken", "firsttoken", "maxtoken", "totaltoken") {
		return true
	}
	return endsInWord(name, "token") && (len(number) < shortestCode || strings.ContainsAny(number, ".-eE"))
}
