package redact

import (
	"os"
	"strings"
)

// ShortestCredential is the minimum length of a credential. A dummy such as "none" would be redacted from every result.
const ShortestCredential = 8

// CredentialIn returns the credential in an environment variable, or "" if it is unset or too short to be one.
func CredentialIn(env string) string {
	secret := strings.TrimSpace(os.Getenv(env))
	if len(secret) < ShortestCredential {
		return ""
	}
	return secret
}

// AddCredential is [Redactor.AddSecret] for a secret that may start with a scheme, such as "Bearer".
func (r *Redactor) AddCredential(secret string) {
	r.AddSecret(secret)
	// A server may echo the token without its scheme.
	if _, token, ok := strings.Cut(secret, " "); ok && len(token) >= ShortestCredential {
		r.AddSecret(strings.TrimSpace(token))
	}
}
