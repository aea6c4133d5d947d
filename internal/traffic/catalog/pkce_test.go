package catalog

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/credential"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// The example of RFC 7636, appendix B.
const (
	verifier  = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
	challenge = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
)

// replayed records the operations, and returns the value that each request's last parameter has in a replay.
func replayed(t *testing.T, ops ...*recording.Operation) (values []string) {
	t.Helper()
	c, ops, keyring := stored(t, ops...)
	if strings.Contains(onDisk(c), verifier) {
		t.Error("the verifier is stored")
	}
	table := fresh.NewTable()
	source := credential.NewSource("id", keyring, table)
	for _, op := range ops {
		source.Survey(op, nil)
	}
	policy := credential.Policy{ToService: true, StandIn: true}
	for _, op := range ops {
		filler := credential.Filler{Source: source, Draft: table.NewDraft(), Policy: policy, Secrets: op.Secrets}
		sent := http1.Of(op).WalkRequest(proto.Visitor{Visit: filler.Visit}).(*http1.Exchange).Request
		if len(values) == 1 && op.Direction == recording.In {
			fits := values[0] == secret.Challenge(lastValue(&sent)) || values[0] == lastValue(&sent)
			if lacks := len(filler.Given) > 0; lacks == fits {
				t.Errorf("the verifier fits: %v, but the filler gave %+v", fits, filler.Given)
			}
		}
		values = append(values, lastValue(&sent))
	}
	return values
}

func lastValue(sent *httpmsg.Request) string {
	text := strings.TrimSuffix(sent.URL+string(sent.Body.Data), `"}`)
	return text[strings.LastIndexAny(text, `="`)+1:]
}

func authorize(challenge string) *recording.Operation {
	return call(1, "GET /auth?code_challenge="+challenge, "", "")
}

func redeem(n int, verifier string) *recording.Operation {
	return call(n, "POST /token", asForm+"code_verifier="+verifier, "")
}

func TestAChallengeFollowsItsVerifiersStandIn(t *testing.T) {
	plain := strings.Repeat("a.b~", 20)
	inJSON := call(2, "POST /token", asJSON+`{"code_verifier":"`+verifier+`"}`, "")
	for _, sent := range [][]string{
		replayed(t, authorize(challenge), redeem(2, verifier)),
		replayed(t, authorize(challenge), inJSON),
		replayed(t, authorize(secret.Challenge(plain)), redeem(2, plain)),
	} {
		if !secret.IsVerifier(sent[1]) || sent[0] != secret.Challenge(sent[1]) {
			t.Errorf("sent %q", sent)
		}
	}
}

func TestAWrongVerifierStaysWrong(t *testing.T) {
	sent := replayed(t, authorize(challenge), redeem(2, "x"+verifier[1:]), redeem(3, verifier))
	if sent[0] == secret.Challenge(sent[1]) || sent[0] != secret.Challenge(sent[2]) {
		t.Errorf("sent %q", sent)
	}
}

func TestAPlainChallengeIsTheStandIn(t *testing.T) {
	sent := replayed(t, authorize(verifier), redeem(2, verifier))
	if sent[0] != sent[1] || !secret.IsVerifier(sent[0]) {
		t.Errorf("sent %q", sent)
	}
}

func TestTheServicesOwnChallengeIsNotBound(t *testing.T) {
	outbound := redeem(2, verifier)
	outbound.Direction = recording.Out
	issuing := call(1, "GET /auth?code_challenge="+challenge, "", asJSON+`{"code_verifier":"`+verifier+`"}`)
	for _, sent := range [][]string{
		replayed(t, authorize(challenge), outbound),
		replayed(t, issuing, redeem(2, verifier)),
	} {
		if sent[0] != challenge {
			t.Errorf("sent %q", sent)
		}
	}
}
