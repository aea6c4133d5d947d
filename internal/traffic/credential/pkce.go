package credential

import (
	"strings"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// With PKCE (RFC 7636) a client first sends a challenge, and later the verifier whose hash that is. The verifier gets a
// stand-in, so the challenge must become the stand-in's. That is bound like any fresh value, before anything is sent.
//
// A verifier that was wrong has a challenge which no request sent, so it stays wrong. With the method plain, the
// challenge is the verifier, and has its placeholder.

// maxVerifiers bounds each of the sets that surveyVerifier keeps.
const maxVerifiers = 1 << 18

// surveyVerifier binds the challenge of a label, if that is a verifier which a client of the service made up.
func (s *Source) surveyVerifier(op *recording.Operation, info secret.Info) {
	_, supplied := s.supplied[info.Fingerprint]
	switch {
	case !info.Shape.FitsVerifier() || supplied || s.verifiers[info.Challenge] != "" || s.seenEarlier[info.Label]:
	case info.Challenge == "":
		// If it is presented as a verifier later, the service has issued it, and will make its own challenge.
		if len(s.seenEarlier) < maxVerifiers {
			s.seenEarlier[strings.Clone(info.Label)] = true
		}
	case op.Direction == recording.In && len(s.verifiers) < maxVerifiers:
		s.verifiers[strings.Clone(info.Challenge)] = strings.Clone(info.Label)
		draft := s.values.NewDraft()
		draft.Bind(new(proto.Site), info.Challenge, secret.Challenge(secret.StandIn(s.recordingID, info)), "challenge")
		draft.Commit()
	}
}

// noteChallenge notes the verifier whose challenge a request sends at a site, if there is one.
func (f *Filler) noteChallenge(at *proto.Site, text string) {
	label := f.Source.verifiers[text]
	if label == "" && redact.HasPlaceholder(text) && fresh.NameAt(at) == "code_challenge" {
		label = redact.Label(text) // the method is plain
	}
	if label != "" && f.Policy.ToService {
		f.Source.challenged.Store(strings.Clone(label), true)
	}
}

// fitsChallenge reports whether a label is a verifier whose challenge has been sent. Its stand-in is then as good as
// the recorded value, and explains no refusal.
func (s *Source) fitsChallenge(label string) bool {
	_, ok := s.challenged.Load(label)
	return ok
}
