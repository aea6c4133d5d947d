package secret

import (
	"crypto/sha256"
	"encoding/base64"
	"strings"
)

// The lengths that RFC 7636 allows a code verifier.
const (
	shortestVerifier = 43
	longestVerifier  = 128
)

// IsVerifier reports whether text is a well-formed PKCE code verifier.
func IsVerifier(text string) bool {
	isForeign := func(r rune) bool { return notAlnum(r) && !strings.ContainsRune("-._~", r) }
	return VerifierShape(text).FitsVerifier() && !strings.ContainsFunc(text, isForeign)
}

// VerifierShape returns the shape of a code verifier, whose stand-in is well formed too.
func VerifierShape(verifier string) Shape {
	return Shape{Length: len(verifier), Random: LooksRandom(verifier), Alphabet: Base64URL}
}

// FitsVerifier reports whether a value of this shape has the length of a code verifier.
func (s Shape) FitsVerifier() bool {
	return shortestVerifier <= s.Length && s.Length <= longestVerifier
}

// Challenge returns the code challenge of a verifier by the method S256.
func Challenge(verifier string) string {
	sum := sha256.Sum256([]byte(verifier))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}
