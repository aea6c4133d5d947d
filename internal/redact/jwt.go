package redact

import (
	"bytes"
	"encoding/base64"
	"strings"

	"github.com/reprise/reprise/internal/document"
)

// jwtStart is {" and a letter, in base64.
const jwtStart = "eyJ"

// IsJWT reports whether a whole value, perhaps after a scheme, is a signed or encrypted JSON Web Token.
// Services issue those under any name, such as "access", and before any request shows what they are.
func IsJWT(text string) bool {
	if !strings.Contains(text, jwtStart) {
		return false
	}
	_, text = CutScheme(text)
	header, _, _ := strings.Cut(text, ".")
	dots := strings.Count(text, ".")
	if dots != 2 && dots != 4 || strings.ContainsAny(text, " \t\r\n") {
		return false
	}
	return isJWTHeader(header)
}

func isJWTHeader(header string) bool {
	plain, err := base64.RawURLEncoding.DecodeString(header)
	return err == nil && bytes.Contains(plain, []byte(`"alg"`))
}

func isBase64URL(c byte) bool { return foldName(c) != 0 || c == '-' || c == '_' }

// segmentEnd returns where the run of base64url characters that starts at an offset ends.
func segmentEnd(text string, at int) int {
	for at < len(text) && isBase64URL(text[at]) {
		at++
	}
	return at
}

// segmentStart returns where the run of base64url characters that ends at an offset starts.
func segmentStart(text string, at int) int {
	for at > 0 && isBase64URL(text[at-1]) {
		at--
	}
	return at
}

// storedJWTStart returns where the header starts if the placeholder at an offset is a JWT's signature, and otherwise
// that offset.
func storedJWTStart(text string, placeholder int) int {
	if placeholder == 0 || text[placeholder-1] != '.' {
		return placeholder
	}
	claims := segmentStart(text, placeholder-1)
	if claims == 0 || text[claims-1] != '.' {
		return placeholder
	}
	// What precedes the header may look like part of it, as the 20 of %20 does.
	run := segmentStart(text, claims-1)
	header := strings.Index(text[run:claims], jwtStart)
	if header < 0 {
		return placeholder
	}
	return run + header
}

// jwts returns the edits that redact the JSON Web Tokens anywhere in a text.
func (p *Pass) jwts(text string) []Edit { return p.jwtsBefore(text, "") }

// jwtsBefore is [Pass.jwts] for the tokens that the given text follows.
func (p *Pass) jwtsBefore(text, next string) (edits []Edit) {
	for at := 0; ; {
		i := strings.Index(text[at:], jwtStart)
		if i < 0 {
			return edits
		}
		start := at + i
		at = segmentEnd(text, start)
		if !strings.HasPrefix(text[at:], ".") || !isJWTHeader(text[start:at]) {
			continue
		}
		segments := 3
		if header, _ := base64.RawURLEncoding.DecodeString(text[start:at]); bytes.Contains(header, []byte(`"enc"`)) {
			segments = 5
		}
		for ; segments > 1 && strings.HasPrefix(text[at:], "."); segments-- {
			at = segmentEnd(text, at+1)
		}
		if segments > 1 || !strings.HasPrefix(text[at:], next) {
			continue
		}
		if clean := p.Hide(text[start:at], p.inTextRole(Token)); clean != text[start:at] {
			edits = append(edits, Replace(start, at, clean))
		}
	}
}

// splitJWS returns the parts of what may be a signed token.
func splitJWS(token string) (header, claims, signature string, ok bool) {
	if !strings.HasPrefix(token, jwtStart) {
		return "", "", "", false
	}
	header, rest, _ := strings.Cut(token, ".")
	claims, signature, ok = strings.Cut(rest, ".")
	return header, claims, signature, ok && segmentEnd(signature, 0) == len(signature)
}

// decodeClaims returns the JSON of a token's claims, or nil if they are not JSON and so cannot be searched.
func decodeClaims(claims string) []byte {
	plain, err := base64.RawURLEncoding.DecodeString(claims)
	if err != nil || !document.StartsJSON(plain) || !document.ValidJSON(plain) {
		return nil
	}
	return plain
}

// storedJWT returns a signed token with its claims redacted and the placeholder of e for its signature.
func (p *Pass) storedJWT(token string, e *entry) (stored string, ok bool) {
	header, claims, signature, ok := splitJWS(token)
	if !ok || p.depth >= document.MaxNesting {
		return "", false
	}
	if e.plainClaims.Load() {
		return token[:len(token)-len(signature)] + e.placeholder, true
	}
	plain := decodeClaims(claims)
	if plain == nil || !isJWTHeader(header) {
		return "", false
	}
	clean, ok := p.redactClaims(claims, plain)
	e.plainClaims.Store(ok && clean == claims)
	return header + "." + clean + "." + e.placeholder, ok
}

// redactStoredJWT searches the claims of a stored token again, for secrets that have become known since.
func (p *Pass) redactStoredJWT(stored string) string {
	header, claims, placeholder, _ := splitJWS(stored)
	plain := decodeClaims(claims)
	if plain == nil || p.depth >= document.MaxNesting {
		return placeholder
	}
	clean, ok := p.redactClaims(claims, plain)
	if !ok {
		return placeholder
	}
	return header + "." + clean + "." + placeholder
}

// redactClaims returns claims, whose JSON is plain, without their secrets.
func (p *Pass) redactClaims(claims string, plain []byte) (_ string, ok bool) {
	nested := p.inside(nil)
	nested.inClaims = true
	nested.Creation = nil
	clean := Apply(plain, nested.json(plain, bodyPath))
	clean = Apply(clean, nested.DocumentEchoes(clean, document.JSON, bodyPath))
	if bytes.Equal(clean, plain) {
		return claims, true
	}
	return base64.RawURLEncoding.EncodeToString(clean), document.ValidJSON(clean)
}
