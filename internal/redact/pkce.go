package redact

import (
	"slices"

	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/value/ignore"
)

// noteVerifier stores the challenge of a PKCE verifier that has just been hidden. The client has sent that in a URL
// already, so it gives nothing away, unless the user has asked for it to be redacted there.
func (p *Pass) noteVerifier(verifier string) {
	namesChallenge := func(path ignore.Path) bool { return hasWord(lastName(path.Pattern), "challenge") }
	if !secret.IsVerifier(verifier) || HasPlaceholder(verifier) || slices.ContainsFunc(p.paths, namesChallenge) {
		return
	}
	e := p.labels.entryOf(verifier)
	if e.role != Token {
		return // it is a password too, and its hash would let anyone test a guess
	}
	e.info.Shape = secret.VerifierShape(verifier)
	if p.registry.challenges == nil {
		p.registry.challenges = map[string]string{}
	}
	p.registry.challenges[e.label()] = secret.Challenge(verifier)
}
