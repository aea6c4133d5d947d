// Package credential decides what a replay puts where the recording has a placeholder. It knows no protocol, and it
// never has a captured credential to give. Start with [NewSource], tell it of each operation with [Source.Survey], and
// then walk each message with a [Filler].
//
// A label gets the first of these that there is:
//
//  1. the value that the service issued for it in this replay, such as a session cookie;
//  2. a value that the user supplied, found by its fingerprint or named by its label;
//  3. its own value, if that was stored encrypted, as what is no credential and what a database holds are;
//  4. for a JWT that a recorded key verified, its claims signed with a key made for this run;
//  5. a stand-in of the same shape.
package credential

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/issuer"
)

// A Source gives the labels of one recording their values. After the survey it is safe for concurrent use.
type Source struct {
	// RealTokens, which must be set before the survey, says that requests get tokens from their real issuer and are not
	// signed again. Its key set is then left as it is, unless its own answers have tokens to sign.
	RealTokens bool
	// OnOpen, if set, is told of each value of a database that is decrypted, so that no report shows it.
	OnOpen func(plain string, kind secret.Kind)

	recordingID string
	keyring     *secret.Keyring // nil without the user's key
	values      *fresh.Table

	// supplied is by fingerprint, and found has those that some label has.
	supplied map[string]string
	found    map[string]bool
	// origins is by the start of a fingerprint: see [Source.Recorded].
	origins map[uint64]origin
	keys    *issuer.Keys
	signers map[string]string // by label
	keySets [][]byte
	// resigned has the signers whose tokens this replay signs. Only their key sets are replaced.
	resigned map[string]bool
	// verifiers has the label for each recorded challenge that is bound. seenEarlier has the labels that could be
	// verifiers, and first appeared as something else.
	verifiers   map[string]string
	seenEarlier map[string]bool
	challenged  sync.Map // the labels whose challenge has been put in a request
}

// NewSource returns a source that keeps the values which it gives in a replay's table. keyring may be nil.
func NewSource(recordingID string, keyring *secret.Keyring, values *fresh.Table) *Source {
	return &Source{
		recordingID: recordingID,
		keyring:     keyring,
		values:      values,
		supplied:    map[string]string{},
		found:       map[string]bool{},
		origins:     map[uint64]origin{},
		keys:        issuer.NewKeys(),
		signers:     map[string]string{},
		resigned:    map[string]bool{},
		verifiers:   map[string]string{},
		seenEarlier: map[string]bool{},
	}
}

// Supply offers a value for whichever label has its fingerprint. Call it before the survey, with a keyring.
func (s *Source) Supply(value string) { s.supplied[s.keyring.Fingerprint(value)] = value }

// Has reports, after the survey, whether the recording had a value that was supplied.
func (s *Source) Has(value string) bool { return s.found[s.keyring.Fingerprint(value)] }

// SupplyLabel gives a label the user's value.
func (s *Source) SupplyLabel(label, value string) {
	if label != "" && s.verifiers[secret.Challenge(value)] == label {
		return // it is the recorded verifier, whose stand-in fits the challenge that will be sent
	}
	s.values.SetSecret(label, fresh.Secret{Plain: value, Origin: fresh.Supplied})
}

// Bounds on what a survey remembers. A token past them gets a stand-in for its signature.
const (
	maxSigned  = 1 << 20
	maxKeySets = 64
)

// Survey notes the secrets of an operation. answer is the decoded body of a dependency's answer, or nil.
func (s *Source) Survey(op *recording.Operation, answer []byte) {
	for _, info := range op.Secrets {
		if _, ok := s.supplied[info.Fingerprint]; ok {
			s.found[strings.Clone(info.Fingerprint)] = true
		}
		s.surveyVerifier(op, info)
		s.surveyProvenance(op, info)
		signs := info.Signer != "" && (!s.RealTokens || bytes.Contains(answer, []byte("_"+info.Label+"__")))
		if signs && len(s.signers) < maxSigned && s.signers[info.Label] == "" {
			s.signers[strings.Clone(info.Label)] = strings.Clone(info.Signer)
			s.resigned[strings.Clone(info.Signer)] = true
		}
	}
	isKnown := func(set []byte) bool { return string(set) == string(answer) }
	if len(issuer.Signers(answer)) > 0 && len(s.keySets) < maxKeySets && !slices.ContainsFunc(s.keySets, isKnown) {
		s.keys.Note(answer)
		s.keySets = append(s.keySets, slices.Clone(answer))
	}
}

// MakeKeys makes this run's signing keys, which would otherwise delay the answer that has them.
func (s *Source) MakeKeys() {
	for _, set := range s.keySets {
		s.KeySet(set)
	}
}

// KeySet returns an answer with this run's public keys, if it is the key set of an issuer for whom this run signs.
func (s *Source) KeySet(body []byte) (_ []byte, replaced bool) {
	isResigned := func(signer string) bool { return s.resigned[signer] }
	if len(s.resigned) == 0 || !slices.ContainsFunc(issuer.Signers(body), isResigned) {
		return body, false
	}
	return s.keys.Replace(body)
}

// A Policy says which values may be given, besides those that the service issued and those given to a label by name.
type Policy struct {
	Restore bool // what was stored encrypted
	Sign    bool // a JWT that is signed again
	StandIn bool
	// ToService is true for a request to the service, and false for a dependency's answer to it.
	ToService bool
}

// value returns what a label gets under a policy. stored is its placeholder, with the claims of a JWT.
func (s *Source) value(info secret.Info, stored string, f *Filler) (_ fresh.Secret, ok bool) {
	policy := f.Policy
	known, ok := s.values.Secret(info.Label)
	if ok && policy.allows(known.Origin, info) && (known.Origin != fresh.Signed || !f.outlived(stored, known.Plain)) {
		f.LacksKey = f.LacksKey || known.Origin == fresh.StandIn && info.Sealed != "" && s.keyring == nil
		return known, true
	}
	given, ok := s.newValue(info, stored, f)
	// A bulk read must not push the sessions out of the table. Its values are known by their fingerprints.
	isBulk := given.Origin == fresh.Restored && info.Kind.InDatabase() && len(f.Secrets) > fewSecrets
	if ok && info.Label != "" && !isBulk {
		s.values.SetSecret(info.Label, given)
	}
	return given, ok
}

func (p Policy) allows(o fresh.Origin, info secret.Info) bool {
	switch o {
	case fresh.Restored:
		// What only looks like a key may be one, so it is never presented to the service.
		return p.Restore && (info.Kind.IsData() || !p.ToService)
	case fresh.Signed:
		return p.Sign
	case fresh.StandIn:
		return p.StandIn
	default:
		return true
	}
}

func (s *Source) newValue(info secret.Info, stored string, f *Filler) (_ fresh.Secret, ok bool) {
	policy := f.Policy
	signer := s.signers[info.Label]
	// A real token of that issuer would not verify with this run's keys.
	if plain, ok := s.supplied[info.Fingerprint]; ok && signer == "" {
		return fresh.Secret{Plain: plain, Origin: fresh.Supplied}, true
	}
	if info.Sealed != "" && signer == "" && policy.allows(fresh.Restored, info) {
		if plain, ok := s.open(info, f); ok {
			return fresh.Secret{Plain: plain, Origin: fresh.Restored}, true
		}
		f.LacksKey = true
	}
	unsigned, isJWS := f.unsigned(stored)
	if isJWS && signer != "" && policy.Sign {
		if token, ok := s.keys.Sign(signer, unsigned); ok {
			return fresh.Secret{Plain: token, Origin: fresh.Signed}, true
		}
	}
	if !policy.StandIn {
		return fresh.Secret{}, false
	}
	standIn := secret.StandIn(s.recordingID, info)
	if isJWS {
		standIn = s.keys.UpdateThumbprints(unsigned + "." + standIn)
	}
	return fresh.Secret{Plain: standIn, Origin: fresh.StandIn}, true
}

func (s *Source) open(info secret.Info, f *Filler) (plain string, ok bool) {
	if s.keyring == nil {
		return "", false
	}
	plain, err := s.keyring.Open(info)
	if err != nil || !info.Kind.InDatabase() {
		return plain, err == nil && !redact.HasPlaceholder(plain)
	}
	// The credentials in it were left out of the seal.
	plain = redact.Refill(plain, func(label string) string {
		inner := f.described(label)
		inner.Sealed = ""
		given, _ := s.value(inner, "", f)
		return given.Plain
	})
	if s.OnOpen != nil {
		s.OnOpen(plain, info.Kind)
	}
	return plain, true
}
