package catalog

import (
	"slices"

	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/issuer"
)

// signers implements [redact.Signers] with the key sets that a service's dependencies publish.
type signers struct {
	verifier issuer.Verifier
	outbound bool              // whether the operation being redacted is a call to a dependency
	late     []issuer.Verified // the earlier tokens that its response verifies
}

func (s *signers) SawToken(label, token string) string { return s.verifier.Saw(label, token) }

func (s *signers) SawResponse(body []byte) (changed bool) {
	if s.outbound {
		s.late = append(s.late, s.verifier.Learn(body)...)
	}
	return s.outbound
}

// appendLate adds to an operation's descriptions the signers of the earlier tokens that its response verifies.
func (s *signers) appendLate(infos []secret.Info) []secret.Info {
	for _, token := range s.late {
		i := slices.IndexFunc(infos, func(info secret.Info) bool { return info.Label == token.Label })
		if i < 0 {
			infos = append(infos, secret.Info{Label: token.Label, Kind: secret.JWT, Signer: token.Signer})
		} else {
			infos[i].Signer = token.Signer
		}
	}
	s.late = nil
	return infos
}
